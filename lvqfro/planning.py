"""From a table and the user's settings to the values that the engine takes."""

import pyarrow as pa

from lvqfro.core.arrays import Flags, Ints
from lvqfro.engine.model import Options
from lvqfro.engine.plan import Plan, plan_columns
from lvqfro.errors import InputError, find_column, quoted
from lvqfro.methods import default_terms
from lvqfro.relations.confirming import confirm_relations
from lvqfro.settings import Limits, Settings
from lvqfro.table.blocks import BlockTable, Mapper, thread_map
from lvqfro.table.classes import Classes
from lvqfro.table.roles import Column, Role, decide_roles, parse_roles
from lvqfro.table.survey import Survey, sample_sizes, survey_table


def take_survey(
    table: BlockTable, classes: Classes, raised: Flags, settings: Settings, mapper: Mapper
) -> tuple[Survey, list[Column]]:
    """The one pass that samples a table, and each column's role by that sample."""
    chosen = parse_roles(settings.roles, table.schema, classes.target)
    sizes = sample_sizes(classes, raised, len(table.schema))
    survey = survey_table(table, classes, sizes, settings.seed, settings.max_cell_bytes, mapper)
    for name, use in ((settings.group_column, "group"), (settings.time_column, "time")):
        if name and (name := find_column(name, table.schema.names)) == classes.target:
            raise InputError(f"{name!r} is the target, so it cannot be the {use} column.")
        if name:
            chosen.setdefault(name, (Role.PARENT, f"the {use} column"))
    return survey, decide_roles(survey, chosen, _terms(settings), thread_map(settings.n_jobs))


def make_plan(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    wanted: Ints,
    settings: Settings,
    mapper: Mapper,
    group: str | None = None,
    time: str | None = None,
) -> Plan:
    """Fit each column's grid and scale, and confirm the relations on every row."""
    columns = plan_columns(survey, roles, thread_map(settings.n_jobs))
    relations = confirm_relations(
        table, survey.sample, columns, settings.relations, settings.ignore_relations, mapper
    )
    return Plan(survey, wanted - survey.classes.counts, columns, relations, group, time)


def method_options(settings: Settings) -> Options:
    return Options(
        settings.seed, _terms(settings), settings.spread, settings.redraw, settings.n_jobs
    )


def _terms(settings: Settings) -> int:
    return settings.granularity or default_terms(settings.method)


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
