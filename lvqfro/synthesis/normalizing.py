"""Step 1: decide each column's role and relations, and bring a sample of rows onto [0, 1]."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Ints
from lvqfro.core.rules import Rows
from lvqfro.errors import InputError, quoted
from lvqfro.relations.keeping import Keeping, plan_keeping
from lvqfro.relations.kinds import Relation
from lvqfro.relations.settling import settle_relations
from lvqfro.settings import Limits, Settings
from lvqfro.table.blocks import BlockTable, Mapper, thread_map
from lvqfro.table.classes import Classes
from lvqfro.table.columns import Column, DrawnColumn, plan_column
from lvqfro.table.roles import Role, chosen_roles
from lvqfro.table.survey import Survey, sample_sizes, survey
from lvqfro.table.values import as_codes, as_numbers

GRANULARITY, FRO_GRANULARITY = 6, 7


def granularity(settings: Settings) -> int:
    return settings.granularity or (FRO_GRANULARITY if settings.method == "fro" else GRANULARITY)


@dataclass(frozen=True, repr=False)
class Normalized:
    survey: Survey
    wanted: Ints  # rows per class in the output
    columns: list[Column]  # all but the target
    drawn: dict[str, DrawnColumn]
    relations: list[Relation]
    keeping: Keeping
    rows: Rows  # the sample

    @property
    def missing(self) -> Ints:
        return self.wanted - self.survey.classes.counts

    def named(self, role: Role) -> list[str]:
        return [column.name for column in self.columns if column.role is role]

    @property
    def output_schema(self) -> pa.Schema:
        schema, dropped = self.survey.sample.schema, self.named(Role.DROP)
        # pandas' metadata would name the dropped columns.
        return pa.schema(f for f in schema if f.name not in dropped) if dropped else schema


def refuse_odd_columns(schema: pa.Schema, limits: Limits) -> None:
    if len(schema) > limits.max_columns:
        raise InputError(
            f"The table has {len(schema):,} columns, and the limit is {limits.max_columns:,}. "
            "Remove some, or raise max_columns."
        )
    if len(set(schema.names)) < len(schema):
        repeated = {name for name in schema.names if len(schema.get_all_field_indices(name)) > 1}
        raise InputError(f"Several columns have the name {quoted(sorted(repeated))}. Rename them.")


def refuse_huge_output(classes: Classes, wanted: Ints, limits: Limits) -> None:
    rows, total = int(classes.per_block.sum()), int(wanted.sum()) + classes.unlabelled
    if total > limits.max_growth * rows:
        raise InputError(
            f"The output would have {total:,} rows, {total / rows:,.0f} times the source, and the "
            f"limit is {limits.max_growth:g} times. Lower the ratio, or raise max_growth."
        )


def normalize(
    table: BlockTable, classes: Classes, wanted: Ints, settings: Settings, mapper: Mapper
) -> Normalized:
    refuse_huge_output(classes, wanted, settings)
    chosen = chosen_roles(settings, table.schema, classes.target)
    sizes = sample_sizes(classes, wanted > classes.counts, len(table.schema))
    found = survey(table, classes, sizes, settings.seed, settings.max_cell_bytes, mapper)
    names = [name for name in table.schema.names if name != classes.target]
    threads = thread_map(settings.n_jobs)
    columns = list(threads(partial(plan_column, found, chosen, granularity(settings)), names))
    drawn = {column.name: column for column in columns if isinstance(column, DrawnColumn)}
    relations = settle_relations(table, found.sample, columns, settings, mapper)
    rows = _encode(found.sample, columns)
    return Normalized(
        found, wanted, columns, drawn, relations, plan_keeping(relations, drawn), rows
    )


def _encode(sample: pa.Table, columns: list[Column]) -> Rows:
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
    return Rows(np.array(fuzzy).reshape(shape).T, np.array(crisp, np.int32).reshape(shape).T)
