"""The whole split of a source, for a run and its preview alike."""

from typing import NamedTuple

from lvqfro.columns.roles import Column
from lvqfro.core.arrays import Ints
from lvqfro.records.evidence import Split
from lvqfro.settings import Settings
from lvqfro.splits.set_aside import assign_sides, write_sides
from lvqfro.splits.split_columns import choose_columns, with_split_roles
from lvqfro.storage import Location
from lvqfro.table.blocks import BlockTable, Mapper
from lvqfro.table.survey import Survey
from lvqfro.versions import Version


class SplitSource(NamedTuple):
    table: BlockTable  # the training rows
    survey: Survey
    roles: list[Column]
    record: Split
    sides: Ints | None = None  # where each source row went, if any were set aside
    notes: list[str] = []


def split_source(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    settings: Settings,
    previous: Version | None,
    staging: Location,
    folder: Location,
    mapper: Mapper,
) -> SplitSource:
    """Rows that are set aside are written under `folder`, and then the others under `staging`."""
    record = choose_columns(survey, roles, settings, previous.manifest if previous else None)
    roles = with_split_roles(roles, record)
    if not (settings.holdout or settings.validation_share or settings.cutoff):
        return SplitSource(table, survey, roles, record)
    sides, record, notes = assign_sides(table, survey, roles, record, settings, previous, mapper)
    table, survey = write_sides(table, survey, roles, sides, settings, staging, folder, mapper)
    return SplitSource(table, survey, roles, record, sides, notes)
