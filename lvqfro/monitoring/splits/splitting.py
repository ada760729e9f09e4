"""The whole split of a source, for a run and its preview alike."""

from typing import NamedTuple

from lvqfro.evaluation.split_columns import choose_columns, with_split_roles
from lvqfro.monitoring.splits.ledger import LedgerUpdate, ledger_files, read_ledgers
from lvqfro.monitoring.splits.set_aside import Assignment, assign_sides
from lvqfro.monitoring.splits.writing import write_sides
from lvqfro.outputs.catalog import Catalog, Version
from lvqfro.records.evidence import Split
from lvqfro.settings import Settings
from lvqfro.storage import Location
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.columns.roles import Column
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Survey


class SplitSource(NamedTuple):
    table: BlockTable  # the training rows
    survey: Survey
    roles: list[Column]
    record: Split
    sides: Ints | None = None  # where each source row went, if any were set aside
    notes: list[str] = []
    ledgers: LedgerUpdate = LedgerUpdate()


def split_source(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    settings: Settings,
    output: Catalog | None,
    staging: Location,
    folder: Location,
    mapper: Mapper,
) -> SplitSource:
    """Rows that are set aside are written under `folder`, and then the others under `staging`."""
    latest = output.latest() if output else None
    record = choose_columns(survey, roles, settings, latest.manifest if latest else None)
    roles = with_split_roles(roles, record)
    if not (settings.holdout or settings.validation_share or settings.cutoff):
        update = LedgerUpdate(None, ledger_files(output) if output else [])
        return SplitSource(table, survey, roles, record, ledgers=update)

    def assign(previous: Version | None) -> tuple[Assignment, list[Location]]:
        ledgers, files = read_ledgers(output) if output else ([], [])
        assignment = assign_sides(table, survey, roles, record, settings, previous, ledgers, mapper)
        return assignment, files

    assignment, replaced_files = output.with_latest(assign) if output else assign(None)
    table, survey = write_sides(table, survey, roles, assignment.sides, staging, folder, mapper)
    return SplitSource(
        table=table,
        survey=survey,
        roles=roles,
        record=assignment.split,
        sides=assignment.sides,
        notes=assignment.notes,
        ledgers=LedgerUpdate(assignment.ledger, replaced_files),
    )
