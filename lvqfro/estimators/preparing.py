"""A table in memory, taken through the steps that a run's first stages take."""

from typing import NamedTuple

from lvqfro.evaluation.split_columns import choose_columns, with_split_roles
from lvqfro.records.evidence import Split
from lvqfro.settings import Settings
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.planning import (
    Quotas,
    count_target,
    make_plan,
    normalize_columns,
    survey_source,
)
from lvqfro.table.blocks import BlockTable
from lvqfro.table.columns.roles import Column
from lvqfro.table.mappers import thread_map


class Prepared(NamedTuple):
    plan: Plan
    split: Split
    roles: list[Column]


def prepare(
    table: BlockTable,
    column: str,
    settings: Settings,
    quotas: Quotas | None = None,
    expect_classes: bool = False,
) -> Prepared:
    """Count, survey, decide the roles and plan. No rows are set aside."""
    threads = thread_map(settings.n_jobs)
    target = count_target(table, column, settings, threads, expect_classes=expect_classes)
    survey, roles, wanted = survey_source(table, target, settings, threads, quotas)
    split = choose_columns(survey, roles, settings)
    roles = with_split_roles(roles, split)
    columns = normalize_columns(survey, roles, settings)
    plan = make_plan(table, survey, columns, split, settings, threads, wanted)
    return Prepared(plan, split, roles)
