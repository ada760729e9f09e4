"""The plan: all that is decided about a table before a method sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Floats, Ints
from lvqfro.core.rules import EncodedRows
from lvqfro.relations.kinds import KnownPairs, Relation
from lvqfro.relations.repair import Repair, plan_repair
from lvqfro.table.blocks import Mapper
from lvqfro.table.columns import DrawnColumn, plan_column
from lvqfro.table.roles import Column, Role, is_feature, is_identity
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_codes, as_numbers, whole


@dataclass(frozen=True, repr=False)
class Plan:
    survey: Survey
    table_counts: Ints  # rows per class in the whole table, even where the survey is of a fold
    kept: Ints  # real rows per class in the output
    missing: Ints  # new rows per class
    columns: list[Column]  # all but the target
    relations: list[Relation]
    group: str | None = None  # the columns that every split of the rows must respect
    time: str | None = None
    weight: str | None = None  # the column of sample weights

    def on(self, survey: Survey, missing: Ints, threads: Mapper) -> "Plan":
        """The same roles and relations, with grids and scales from other rows of the table."""
        names = set(survey.sample.column_names)
        columns = plan_columns(survey, [c for c in self.columns if c.name in names], threads)
        relations = [
            r.with_pairs(survey.sample) if isinstance(r, KnownPairs) else r
            for r in self.relations
            if names.issuperset(r.columns)
        ]
        # A dependency was confirmed for the first sample's keys, and other keys may break it.
        true = [
            r
            for r in relations
            if not (isinstance(r, KnownPairs) and r.broken(survey.sample).any())
        ]
        kept = np.rint(survey.classes.counts * (self.kept / self.survey.classes.counts))
        return replace(
            self,
            survey=survey,
            kept=kept.astype(np.int64),
            missing=missing,
            columns=columns,
            relations=true,
        )

    @property
    def wanted(self) -> Ints:
        """Rows per class in the output."""
        return self.kept + self.missing

    @property
    def raised(self) -> list[int]:
        """The classes that get new rows."""
        return list(np.flatnonzero(self.missing).tolist())

    @cached_property
    def drawn(self) -> dict[str, DrawnColumn]:
        return {column.name: column for column in self.columns if isinstance(column, DrawnColumn)}

    @cached_property
    def repair(self) -> Repair:
        return plan_repair(self.relations, self.drawn, self.identities if self.relations else [])

    @cached_property
    def rows(self) -> EncodedRows:
        """The sample, min-max normalized."""
        return _encode(self.survey.sample, self.columns)

    @cached_property
    def identities(self) -> list[str]:
        """The columns that say whose row it is. A new row never has another class's."""
        return [
            name
            for name in self.named(Role.PARENT)
            if name not in (self.group, self.time, self.weight)
            and is_identity(name, whole(self.survey.sample[name]))
        ]

    @cached_property
    def tied_to_identity(self) -> list[str]:
        """The other columns of the relations that hold an identity."""
        tied = [r.columns for r in self.relations if set(r.columns) & set(self.identities)]
        return sorted({name for columns in tied for name in columns} - set(self.identities))

    @cached_property
    def features(self) -> list[Column]:
        """The columns that a model may learn from."""
        apart = {self.group, self.time, self.weight, *self.identities}
        return [
            column
            for column in self.columns
            if isinstance(column, DrawnColumn)
            or (
                column.name not in apart
                and is_feature(column, self.survey.sample[column.name].type)
            )
        ]

    def row_weights(self, rows: pa.Table) -> Floats:
        return as_numbers(rows[self.weight]) if self.weight else np.ones(len(rows))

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
