"""Checking the rows set aside: the files as written, against the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.expectations.cells import differing
from lvqfro.monitoring.splits.sides import Side
from lvqfro.records.evidence import Split
from lvqfro.storage import Location
from lvqfro.table.arrays import Ints
from lvqfro.table.batches import side_by_side
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.clocks import as_times
from lvqfro.table.mappers import Mapper
from lvqfro.table.parquet import parquet_table
from lvqfro.table.values import as_integers, is_ordered, plain

NAMES = {Side.TRAINING: "training", Side.VALIDATION: "validation", Side.HOLDOUT: "holdout"}


@dataclass(frozen=True)
class _Rows:
    """A run of rows that begins and ends anywhere in a table's blocks."""

    schema: pa.Schema
    blocks: list[Block]
    skip: int
    count: int

    @classmethod
    def of(cls, table: BlockTable, start: int, count: int) -> "_Rows":
        placed = zip(table.blocks, table.starts, strict=True)
        own = [(b, at) for b, at in placed if at < start + count and start < at + b.rows]
        return cls(table.schema, [b for b, _ in own], start - own[0][1] if own else 0, count)

    def batches(self) -> Iterator[pa.Table]:
        skip = self.skip
        left = self.count
        for batch in (batch for block in self.blocks for batch in block.batches()):
            rows = batch.slice(min(skip, len(batch)), left)
            skip = max(skip - len(batch), 0)
            left = left - len(rows)
            yield rows


def set_aside_violations(
    folder: Location,
    schema: pa.Schema,
    source: BlockTable,
    training: BlockTable,
    sides: Ints,
    split: Split,
    date_format: str,
    mapper: Mapper,
) -> list[str]:
    """Each source row must be in its own part, unchanged, and in no other.

    `training` is what the real rows of data/ are checked against. `schema` is the output's.
    """
    tables = {Side.TRAINING: training}
    wrong = []
    stated = {Side.VALIDATION: split.validation_rows, Side.HOLDOUT: split.holdout_rows}
    for side in stated:
        part = folder / NAMES[side]
        files = [part / name for name in part.names() if not name.endswith(".draft")]
        tables[side] = parquet_table(files) if files else BlockTable(schema, [])
        if any(not parquet_table([file]).schema.equals(schema) for file in files):
            wrong.append(f"The {NAMES[side]} rows do not have the table's columns and types")
    stated[Side.TRAINING] = source.rows - sum(stated.values()) - split.gap_rows
    for side, table in tables.items():
        if not table.rows == stated[side] == (sides == side).sum():
            wrong.append(f"There are {table.rows:,} {NAMES[side]} rows, not {stated[side]:,}")
    if wrong:
        return wrong

    jobs = []
    done = dict.fromkeys(tables, 0)
    for block, start in zip(source.blocks, source.starts, strict=True):
        own = sides[start : start + block.rows]
        for side, table in tables.items():
            if count := int((own == side).sum()):
                rows = _Rows.of(table, done[side], count)
                jobs.append((NAMES[side], block, own == side, rows))
                done[side] += count
    wrong = sorted({found for own in mapper(_compare, jobs) for found in own})
    return wrong or list(_overlaps(tables, split, date_format))


def _compare(job: tuple[str, Block, Any, _Rows]) -> set[str]:
    part, block, chosen, written = job
    names = written.schema.names

    def expected() -> Iterator[pa.Table]:
        start = 0
        for batch in block.batches(names):
            mask = chosen[start : start + len(batch)]
            start = start + len(batch)
            yield _comparable(batch).filter(mask)

    return {
        f"Column {name!r} of the {part} rows is not the source's"
        for left, right in side_by_side(expected(), map(_comparable, written.batches()))
        for name in names
        if differing(left[name], right[name]).any()
    }


def _comparable(rows: pa.Table) -> pa.Table:
    """Arrow cannot filter its view types."""
    views = (pa.string_view(), pa.binary_view())
    columns = [c.cast(pa.large_binary()) if c.type in views else c for c in rows.columns]
    return pa.table(columns, rows.column_names)


def _overlaps(tables: dict[Side, BlockTable], split: Split, date_format: str) -> Iterator[str]:
    """No group is in two parts, and each part is later than the one before, if that is promised."""
    by = split.set_aside
    if by and by.group_column:
        groups = _values_by_side(tables, by.group_column)
        for (first, earlier), (second, later) in combinations(groups.items(), 2):
            if pc.any(pc.is_in(later, earlier)).as_py():
                both = f"the {NAMES[first]} and the {NAMES[second]} rows"
                yield f"A {by.group_column!r} is among both {both}"
    if by and by.time_column and split.is_later:
        times = _values_by_side(tables, by.time_column)
        if times and not is_ordered(next(iter(times.values())).type):
            # Dates as text are read together, as their format may show only in some of them.
            seconds = as_times(pa.chunked_array(times.values()), date_format)
            ends = np.cumsum([len(own) for own in times.values()])[:-1]
            parts = (pa.array(own, from_pandas=True) for own in np.split(seconds, ends))
            times = dict(zip(times, parts, strict=True))
        for (first, earlier), (second, later) in combinations(times.items(), 2):
            if pc.less_equal(pc.min(later), pc.max(earlier)).as_py():
                yield (
                    f"Some {NAMES[second]} rows are no later in {by.time_column!r} than "
                    f"{NAMES[first]} rows"
                )


def _values_by_side(tables: dict[Side, BlockTable], name: str) -> dict[Side, pa.Array]:
    """A column that the user dropped is not in the files, so they cannot show it."""
    return {
        side: _distinct(table, name)
        for side, table in sorted(tables.items())
        if table.rows and name in table.schema.names
    }


def _distinct(table: BlockTable, name: str) -> pa.Array:
    columns = (plain(batch[name]) for batch in table.batches([name]))
    found = [pc.unique(as_integers(getattr(c, "storage", c))) for c in columns]
    return pc.unique(pa.chunked_array(found)).drop_null()
