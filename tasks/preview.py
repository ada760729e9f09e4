"""What a run would make of a source, without making anything."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from lvqfro.errors import InfiniteValue, InputError, find_column
from lvqfro.monitoring.leaks import column_aucs, with_findings
from lvqfro.planning import make_plan, refuse_huge_output, take_survey, wanted_counts
from lvqfro.records.evidence import Split
from lvqfro.records.profile import ColumnProfile
from lvqfro.report.profile import profile_source
from lvqfro.settings import Settings
from lvqfro.sources import open_source
from lvqfro.sources.raw import dropped_columns
from lvqfro.splits.splitting import SplitSource, split_source
from lvqfro.storage import LocalLocation
from lvqfro.table.blocks import BlockTable, thread_map
from lvqfro.table.classes import Classes, count_classes
from lvqfro.tasks.cross_validate import check_evidence_settings
from lvqfro.tasks.openable import refuse_unopenable
from lvqfro.versions.catalog import Catalog


class Preview(BaseModel):
    rows: int
    reading: dict[str, Any]
    classes: dict[str, int]
    columns: list[ColumnProfile]
    relations: list[str]
    split: Split
    notes: list[str]


def preview(address: str, target: str, settings: Settings, output: str = "") -> Preview:
    """With `output`, the decisions follow its latest version, as those of a run would."""
    check_evidence_settings(settings)
    threads, catalog = thread_map(settings.n_jobs), Catalog(output) if output else None
    with TemporaryDirectory(prefix="lvqfro-") as staging:
        scratch = LocalLocation(Path(staging))
        source = open_source(address, target, settings, scratch / "source", {})
        table = source.table
        refuse_unopenable(table, threads, dropped_columns(table.schema, settings))
        classes = _classes(table, target, settings)
        raised = wanted_counts(classes, settings) > classes.counts
        survey, roles = take_survey(table, classes, raised, settings, threads)
        found, aucs = SplitSource(table, survey, roles, Split()), {}
        if target:
            folders = scratch / "rest", scratch / "parts"
            found = split_source(table, survey, roles, settings, catalog, *folders, threads)
            latest = catalog.latest() if catalog else None
            aucs = column_aucs(survey, roles, settings, latest.manifest if latest else None)
        table, survey, roles, split, _, notes, _ = found
        wanted = wanted_counts(survey.classes, settings)
        columns = split.group_column, split.time_column
        try:
            plan = make_plan(table, survey, roles, wanted, settings, threads, *columns)
        except InfiniteValue as error:
            raise source.with_row(error) from None
        split = with_findings(split, aucs)
    return Preview(
        rows=source.table.rows,
        reading=source.reading,
        classes=dict(zip(classes.names, classes.counts.tolist(), strict=True)),
        columns=profile_source(plan, settings.n_jobs),
        relations=[str(relation) for relation in plan.relations],
        split=split,
        notes=notes,
    )


def _classes(table: BlockTable, target: str, settings: Settings) -> Classes:
    """Without a target, no row has a label."""
    if not table.rows:
        raise InputError("The table has no rows.")
    if not target:
        rows = np.array([[block.rows] for block in table.blocks])
        return Classes("", pa.array([], pa.string()), rows)
    target = find_column(target, table.schema.names)
    classes = count_classes(table, target, settings.max_classes, thread_map(settings.n_jobs))
    refuse_huge_output(classes, wanted_counts(classes, settings), settings)
    return classes
