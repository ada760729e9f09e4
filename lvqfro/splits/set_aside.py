"""Setting real rows aside for validation and testing, before anything is learned."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.columns.roles import Column
from lvqfro.core.arrays import Ints
from lvqfro.engine.plan import without_dropped
from lvqfro.errors import InputError, quoted
from lvqfro.records.evidence import SetAside, Split
from lvqfro.settings import Settings
from lvqfro.splits.earlier import columns_to_go_by, read_earlier
from lvqfro.splits.folds import equal_by_chance, gap_in_units
from lvqfro.splits.row_keys import read_keys
from lvqfro.splits.sides import Shares, Side, at_random, in_time
from lvqfro.storage import Location
from lvqfro.table.blocks import Block, BlockTable, Mapper
from lvqfro.table.classes import Classes, count_classes
from lvqfro.table.parquet import parquet_table, write_parquet
from lvqfro.table.survey import Ranges, Survey, find_ranges, merge_ranges
from lvqfro.table.values import as_numbers, is_number, take_rows
from lvqfro.versions import Version

PARTS = {Side.HOLDOUT: "holdout", Side.VALIDATION: "validation"}
LEAST_RECOGNIZED = 0.5  # of the last version's rows; under this, the user is told


class Assignment(NamedTuple):
    sides: Ints  # of each row of the source
    split: Split
    notes: list[str]


def assign_sides(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    split: Split,
    settings: Settings,
    previous: Version | None,
    mapper: Mapper,
) -> Assignment:
    """Decide each row's side. A row that the last version had keeps its side."""
    classes, schema = survey.classes, table.schema
    shares = Shares(settings.holdout, settings.validation_share)
    if settings.cutoff and settings.holdout:
        raise InputError("holdout and cutoff both say which rows to test on. Set only one.")
    by, previous, notes = columns_to_go_by(survey, roles, split, settings, previous)
    keys = read_keys(table, by, schema, classes, mapper)
    earlier = read_earlier(previous, by, schema, classes, settings, mapper) if previous else None
    if previous and not earlier:
        notes.append(f"Version {previous.number} is damaged, so rows were set aside anew.")
    if by.time_column:
        kind = schema.field(by.time_column).type
        cutoff = _parse_cutoff(settings.cutoff, kind) if settings.cutoff else None
        sides = in_time(
            keys, shares, cutoff, gap_in_units(settings.gap, kind), settings.seed, earlier
        )
    else:
        coarse = equal_by_chance(survey, by.key_columns, keys.contents)
        sides, known = at_random(keys, coarse, len(classes.labels), shares, settings.seed, earlier)
        if earlier and known.sum() < LEAST_RECOGNIZED * min(len(earlier.sides), len(known)):
            notes.append(
                f"Only {known.sum():,} rows were recognized from the last version, so the others "
                "were set aside anew. If values change between runs, set id_column."
            )
    counts = np.array(
        [np.bincount(keys.labels[sides == s], minlength=len(classes.labels) + 1) for s in Side]
    )
    notes += _check(counts[:, :-1], classes, by, settings)
    rows = counts.sum(axis=1).tolist()
    found = {f"{side.name.lower()}_rows": rows[side] for side in (*PARTS, Side.GAP)}
    return Assignment(sides, split.model_copy(update={**found, "set_aside": by}), notes)


def _parse_cutoff(text: str, kind: pa.DataType) -> float:
    """In the column's units. A time with no zone is in the column's zone."""
    try:
        if is_number(kind):
            return float(text)
        moment, zone = pd.to_datetime(text, format="ISO8601"), getattr(kind, "tz", None)
        moment = moment.tz_localize(zone) if zone and not moment.tz else moment
        return float(as_numbers(pa.array([moment]).cast(kind, safe=False))[0])
    except (ValueError, pa.ArrowException):
        example = "a number" if is_number(kind) else "2024-10-01 or 2024-10-01T12:00"
        raise InputError(
            f"The time column holds {kind}, so write the cutoff {text!r} as {example}."
        ) from None


def _check(counts: Ints, classes: Classes, by: SetAside, settings: Settings) -> list[str]:
    """Refuse a useless split, given the rows per side and class. Gives notes on a weak one."""
    columns = [name for name in (by.group_column, by.time_column) if name]
    how = f" by {quoted(columns)}" if columns else ""
    otherwise = ", or split by another column." if columns else "."
    sides = {"cutoff": Side.HOLDOUT, "holdout": Side.HOLDOUT, "validation_share": Side.VALIDATION}
    asked = {
        side: (name, value) for name, side in sides.items() if (value := getattr(settings, name))
    }
    notes = []
    for side, (name, value) in asked.items():
        if not counts[side].any():
            change = "Choose an earlier" if name == "cutoff" else "Raise"
            raise InputError(
                f"A {name} of {value}{how} would hold no labelled rows. {change} {name}{otherwise}"
            )
        if untested := [classes.names[label] for label in np.flatnonzero(counts[side] == 0)]:
            part = "holdout" if side is Side.HOLDOUT else "validation part"
            notes.append(f"The {part} has no rows of {quoted(untested)}, so it cannot test them.")
    if lost := [classes.names[label] for label in np.flatnonzero(counts[Side.TRAINING] == 0)]:
        what = " and ".join(f"{name} of {value}" for name, value in asked.values())
        raise InputError(
            f"A {what}{how} would leave no training rows of {quoted(lost)}. "
            f"Set fewer rows aside{otherwise}"
        )
    return notes


def write_sides(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    sides: Ints,
    settings: Settings,
    staging: Location,
    folder: Location,
    mapper: Mapper,
) -> tuple[BlockTable, Survey]:
    """Write the parts under `folder`. Gives the training rows, in `staging`, and their survey."""
    parts = {side: folder / name for side, name in PARTS.items() if (sides == side).any()}
    digits = max(5, len(str(len(table.blocks))))
    jobs = [
        _Job(block, sides[start : start + block.rows], f"part-{number:0{digits}}.parquet")
        for number, (block, start) in enumerate(zip(table.blocks, table.starts, strict=True))
    ]
    write = partial(
        _write_block, table.schema, without_dropped(table.schema, roles), staging, parts
    )
    ranges = merge_ranges(list(mapper(write, jobs)))
    rest = parquet_table([staging / job.name for job in jobs])
    classes = count_classes(rest, survey.classes.target, settings.max_classes, mapper)
    sampled = np.flatnonzero(sides[survey.rows] == Side.TRAINING)
    rows = np.searchsorted(np.flatnonzero(sides == Side.TRAINING), survey.rows[sampled])
    return rest, Survey.of_random_rows(classes, take_rows(survey.sample, sampled), rows, ranges)


@dataclass(frozen=True)
class _Job:
    block: Block
    sides: Ints
    name: str


def _write_block(
    schema: pa.Schema,
    published: pa.Schema,
    staging: Location,
    parts: dict[Side, Location],
    job: _Job,
) -> Ranges:
    """Write a block's file of each side, and give the ranges of its training rows."""
    ranges = []
    with ExitStack() as stack:
        files = {
            side: stack.enter_context((part / job.name).create()) for side, part in parts.items()
        }
        writers = {s: stack.enter_context(pq.ParquetWriter(f, published)) for s, f in files.items()}

        def training() -> Iterator[pa.Table]:
            pending = job.sides
            for batch in job.block.batches():
                sides, pending = pending[: len(batch)], pending[len(batch) :]
                shown = batch.select(published.names)
                for side, writer in writers.items():
                    writer.write_table(take_rows(shown, np.flatnonzero(sides == side)))
                rows = take_rows(batch, np.flatnonzero(sides == Side.TRAINING))
                ranges.append(find_ranges(rows))
                yield rows

        write_parquet(staging / job.name, schema, training())
    return merge_ranges(ranges)
