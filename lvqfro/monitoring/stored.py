"""Taking a source's statistics and sample, storing them with a version, and reading them back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from lvqfro.errors import InputError
from lvqfro.monitoring.measuring import described_columns, measure_source
from lvqfro.monitoring.sample import RowSample, plan_sample, sample_rows
from lvqfro.monitoring.splits.identity import choose_id_column, rank_columns, telling_columns
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.errors import unless_damaged
from lvqfro.outputs.targets import stored_target
from lvqfro.records.manifest import Manifest
from lvqfro.records.rare import RareValues
from lvqfro.records.statistics import ColumnStatistics, SourceStatistics
from lvqfro.settings import Settings
from lvqfro.storage import Location
from lvqfro.table.blocks import BlockTable
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.mappers import Mapper, thread_map
from lvqfro.table.numeric import rare_values
from lvqfro.table.survey import Survey, sample_sizes, survey_table

STATISTICS_FILE = "drift/statistics.json"
SAMPLE_FILE = "drift/rows.parquet"


@dataclass(frozen=True)
class Observed:
    """All that is compared of one night's source."""

    statistics: SourceStatistics
    sample: RowSample | None  # None if a stored version's rows cannot be had
    target: str
    address: str
    fingerprint: str
    settings: dict[str, Any]
    version: int = 0
    rare: RareValues | None = None  # the bounds of a numeric target

    def write(self, folder: Location) -> None:
        (folder / STATISTICS_FILE).write_bytes(self.statistics.model_dump_json().encode())
        if self.sample:
            self.sample.write(folder / SAMPLE_FILE)


def observe(
    table: BlockTable,
    survey: Survey,
    roles: Sequence[Column],
    settings: Settings,
    earlier: Observed | None,
    mapper: Mapper,
) -> tuple[SourceStatistics, RowSample]:
    """Rows are picked and recognized by the same columns as in `earlier`, where they can be."""
    before = earlier.sample.layout if earlier and earlier.sample else None
    earlier_statistics = earlier.statistics if earlier else None
    earlier_id_column = before.id_column if before else None
    described = described_columns(survey, roles, earlier_statistics)
    id_column = choose_id_column(survey, roles, settings, earlier_id_column)
    bits = rank_columns(survey, roles, id_column)
    picked_by = [id_column] if id_column else telling_columns(bits, table.rows, spare=0)
    if before and set(before.picked_by) <= {*bits, id_column}:
        picked_by = before.picked_by

    # A numeric target can break as any column can: by another unit, or a filler in every row.
    columns = list(bits)
    if rare_values(survey.target):
        target = survey.target.column
        roles = [*roles, Column(target, Role.DRAWN, "the target")]
        described.add(target)
        columns.append(target)
    layout = plan_sample(table.rows, columns, described, picked_by, id_column)
    statistics = measure_source(survey, roles, described, thread_map(settings.n_jobs))
    return statistics, sample_rows(table, survey.target, layout, mapper)


def read_observed(version: Version, with_sample: bool = True) -> Observed:
    """What earlier releases did not store, or is damaged, is taken from the version's rows."""
    manifest = version.manifest
    statistics = None
    with unless_damaged():
        content = (version.folder / STATISTICS_FILE).read_bytes()
        statistics = SourceStatistics.model_validate_json(content)
    sample = RowSample.read(version.folder / SAMPLE_FILE) if with_sample else None
    if not statistics or (with_sample and not sample):
        with suppress(InputError), unless_damaged():
            measured, sampled = _observe_files(version)
            # Rows that the version left out would count as added.
            if measured.rows == manifest.source.rows:
                statistics = statistics or measured
                sample = sample or sampled
    source = manifest.source
    return Observed(
        statistics or _from_manifest(manifest),
        sample,
        manifest.target,
        source.address,
        source.fingerprint,
        manifest.settings,
        version.number,
        manifest.rare,
    )


def _observe_files(version: Version) -> tuple[SourceStatistics, RowSample]:
    manifest = version.manifest
    parts = version.real_rows()
    blocks = [block for part in parts.values() for block in part.blocks]
    table = BlockTable(parts["data"].schema, blocks)
    settings = Settings(id_column=manifest.settings.get("id_column", ""))
    mapper = thread_map(settings.n_jobs)
    target = stored_target(manifest, table, mapper)
    sizes = sample_sizes(table, target, np.zeros(target.strata, bool))
    survey = survey_table(table, target, sizes, 0, np.iinfo(np.int64).max, mapper)
    stored = [column for column in manifest.source.profile if column.name in table.schema.names]
    roles = [Column(column.name, Role(column.role), column.reason) for column in stored]
    if settings.id_column not in table.schema.names:
        settings = Settings()
    return observe(table, survey, roles, settings, None, mapper)


def _from_manifest(manifest: Manifest) -> SourceStatistics:
    """The statistics that a manifest alone can give: counts, types and nulls, but no values."""
    return SourceStatistics(
        rows=manifest.source.rows,
        sampled_rows=manifest.source.rows,
        classes={count.label: count.before for count in manifest.classes},
        columns=[
            ColumnStatistics(name=column.name, type=column.type, null_share=column.empty_share)
            for column in manifest.source.profile
        ],
    )
