"""The plan: all that is decided about a table before a method sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Ints
from lvqfro.core.rules import EncodedRows
from lvqfro.relations.kinds import Relation
from lvqfro.relations.repair import Repair, plan_repair
from lvqfro.table.blocks import Mapper
from lvqfro.table.columns import DrawnColumn, plan_column
from lvqfro.table.roles import Column, Role
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_codes, as_numbers


@dataclass(frozen=True, repr=False)
class Plan:
    survey: Survey
    missing: Ints  # new rows per class
    columns: list[Column]  # all but the target
    relations: list[Relation]
    group: str | None = None  # the columns that every split of the rows must respect
    time: str | None = None

    def on(self, survey: Survey, missing: Ints, threads: Mapper) -> "Plan":
        """The same roles and relations, with grids and scales from other rows of the table."""
        names = set(survey.sample.column_names)
        columns = plan_columns(survey, [c for c in self.columns if c.name in names], threads)
        relations = [relation for relation in self.relations if names.issuperset(relation.columns)]
        return Plan(survey, missing, columns, relations, self.group, self.time)

    @property
    def wanted(self) -> Ints:
        """Rows per class in the output."""
        return self.survey.classes.counts + self.missing

    @property
    def raised(self) -> list[int]:
        """The classes that get new rows."""
        return list(np.flatnonzero(self.missing).tolist())

    @cached_property
    def drawn(self) -> dict[str, DrawnColumn]:
        return {column.name: column for column in self.columns if isinstance(column, DrawnColumn)}

    @cached_property
    def repair(self) -> Repair:
        return plan_repair(self.relations, self.drawn)

    @cached_property
    def rows(self) -> EncodedRows:
        """The sample, min-max normalized."""
        return _encode(self.survey.sample, self.columns)

    def named(self, role: Role) -> list[str]:
        return [column.name for column in self.columns if column.role is role]

    @property
    def output_schema(self) -> pa.Schema:
        return without_dropped(self.survey.sample.schema, self.columns)


def plan_columns(survey: Survey, roles: Sequence[Column], threads: Mapper) -> list[Column]:
    return list(threads(partial(plan_column, survey), roles))


def without_dropped(schema: pa.Schema, columns: Sequence[Column]) -> pa.Schema:
    dropped = {column.name for column in columns if column.role is Role.DROP}
    # A new schema, because pandas' metadata would name the dropped columns.
    return pa.schema(field for field in schema if field.name not in dropped) if dropped else schema


def _encode(sample: pa.Table, columns: list[Column]) -> EncodedRows:
    fuzzy, crisp = [], []
    for column in columns:
        if column.role is Role.CATEGORY:
            crisp.append(as_codes(sample[column.name])[0])
        elif isinstance(column, DrawnColumn):
            fuzzy.append(column.axis.scale.normalize(column.ticks))
            if column.axis.keeps_zeros:  # being zero is a crisp term beside the fuzzy ones
                numbers = as_numbers(sample[column.name])
                crisp.append(np.where(np.isnan(numbers), -1, numbers == 0))
    shape = (-1, sample.num_rows)
    return EncodedRows(np.array(fuzzy).reshape(shape).T, np.array(crisp, np.int32).reshape(shape).T)
