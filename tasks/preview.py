"""What a run would make of a source, without making anything."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from lvqfro.errors import InputError, find_column
from lvqfro.planning import make_plan, refuse_odd_columns, take_survey
from lvqfro.report.profile import profile_source
from lvqfro.settings import Settings
from lvqfro.sources import open_source
from lvqfro.storage import LocalLocation
from lvqfro.table.blocks import thread_map
from lvqfro.table.classes import Classes, count_classes
from lvqfro.versions.profile import ColumnProfile


class Preview(BaseModel):
    rows: int
    reading: dict[str, Any]
    classes: dict[str, int]
    columns: list[ColumnProfile]
    relations: list[str]


def preview(address: str, target: str, settings: Settings) -> Preview:
    threads = thread_map(settings.n_jobs)
    with TemporaryDirectory(prefix="lvqfro-") as staging:
        source = open_source(address, target, settings, LocalLocation(Path(staging)), {})
        table = source.table
        refuse_odd_columns(table.schema, settings)
        if not table.rows:
            raise InputError("The table has no rows.")
        if target:
            target = find_column(target, table.schema.names)
            classes = count_classes(table, target, settings.max_classes, threads)
            wanted = classes.raised_to(1)
        else:
            rows = np.array([[block.rows] for block in table.blocks])
            classes, wanted = Classes("", pa.array([], pa.string()), rows), np.arange(0)
        survey, roles = take_survey(table, classes, wanted > classes.counts, settings, threads)
        plan = make_plan(table, survey, roles, wanted, settings, threads)
    return Preview(
        rows=table.rows,
        reading=source.reading,
        classes=dict(zip(classes.names, classes.counts.tolist(), strict=True)),
        columns=profile_source(plan, settings.n_jobs),
        relations=[str(relation) for relation in plan.relations],
    )
