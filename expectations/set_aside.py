"""Checking the rows set aside: the files as written, against the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.expectations.cells import differing
from lvqfro.monitoring.splits.sides import Side
from lvqfro.records.evidence import Split
from lvqfro.storage import Location
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.batches import side_by_side
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.clocks import as_times
from lvqfro.table.mappers import Mapper
from lvqfro.table.parquet import parquet_table
from lvqfro.table.values import as_integers, is_number, is_ordered, plain

NAMES = {Side.TRAINING: "training", Side.VALIDATION: "validation", Side.HOLDOUT: "holdout"}


@dataclass(frozen=True)
class _Rows:
    """A run of rows that begins and ends anywhere in a table's blocks."""

    schema: pa.Schema
    blocks: list[Block]
    skip: int  # the rows of the first block that come before the run
    count: int

    @classmethod
    def of(cls, table: BlockTable, start: int, count: int) -> "_Rows":
        blocks: list[Block] = []
        skip = 0
        for block, block_start in zip(table.blocks, table.starts, strict=True):
            if block_start < start + count and start < block_start + block.rows:
                if not blocks:
                    skip = start - block_start
                blocks.append(block)
        return cls(table.schema, blocks, skip, count)

    def batches(self) -> Iterator[pa.Table]:
        skip = self.skip
        remaining = self.count
        for block in self.blocks:
            for batch in block.batches():
                rows = batch.slice(min(skip, len(batch)), remaining)
                skip = max(skip - len(batch), 0)
                remaining -= len(rows)
                yield rows


class _Comparison(NamedTuple):
    """The rows of one source block that went to one side, and what was written for them."""

    side: Side
    block: Block
    is_on_side: Flags  # per row of the block
    written: _Rows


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
    violations = []
    for side in (Side.VALIDATION, Side.HOLDOUT):
        part = folder / NAMES[side]
        files = [part / name for name in part.names() if not name.endswith(".draft")]
        tables[side] = parquet_table(files) if files else BlockTable(schema, [])
        if any(not parquet_table([file]).schema.equals(schema) for file in files):
            violations.append(f"The {NAMES[side]} rows do not have the table's columns and types")

    stated = {
        Side.TRAINING: source.rows - split.validation_rows - split.holdout_rows - split.gap_rows,
        Side.VALIDATION: split.validation_rows,
        Side.HOLDOUT: split.holdout_rows,
    }
    for side, table in tables.items():
        if not table.rows == stated[side] == (sides == side).sum():
            violations.append(f"There are {table.rows:,} {NAMES[side]} rows, not {stated[side]:,}")
    if violations:
        return violations

    changes: set[str] = set()
    for of_block in mapper(_compare, _comparisons(source, sides, tables)):
        changes |= of_block
    if changes:
        return sorted(changes)
    return list(_overlaps(tables, split, date_format))


def _comparisons(
    source: BlockTable, sides: Ints, tables: dict[Side, BlockTable]
) -> list[_Comparison]:
    """Each side keeps the source's order, so a block's rows follow those of the blocks before."""
    comparisons = []
    rows_before = dict.fromkeys(tables, 0)
    for block, start in zip(source.blocks, source.starts, strict=True):
        block_sides = sides[start : start + block.rows]
        for side, table in tables.items():
            is_on_side = block_sides == side
            if count := int(is_on_side.sum()):
                written = _Rows.of(table, rows_before[side], count)
                comparisons.append(_Comparison(side, block, is_on_side, written))
                rows_before[side] += count
    return comparisons


def _compare(comparison: _Comparison) -> set[str]:
    side, block, is_on_side, written = comparison
    names = written.schema.names

    def source_batches() -> Iterator[pa.Table]:
        start = 0
        for batch in block.batches(names):
            mask = is_on_side[start : start + len(batch)]
            start += len(batch)
            yield _comparable(batch).filter(mask)

    changes = set()
    for expected, actual in side_by_side(source_batches(), map(_comparable, written.batches())):
        for name in names:
            if differing(expected[name], actual[name]).any():
                changes.add(f"Column {name!r} of the {NAMES[side]} rows is not the source's")
    return changes


def _comparable(rows: pa.Table) -> pa.Table:
    """Arrow cannot filter its view types."""
    views = (pa.string_view(), pa.binary_view())
    columns = [c.cast(pa.large_binary()) if c.type in views else c for c in rows.columns]
    return pa.table(columns, rows.column_names)


def _overlaps(tables: dict[Side, BlockTable], split: Split, date_format: str) -> Iterator[str]:
    """No group is in two parts, and each part is later than the one before, if that is promised."""
    set_aside = split.set_aside
    if not set_aside:
        return
    if set_aside.group_column:
        yield from _shared_groups(tables, set_aside.group_column)
    if set_aside.time_column and split.is_later:
        yield from _overlapping_times(tables, set_aside.time_column, date_format)


def _shared_groups(tables: dict[Side, BlockTable], name: str) -> Iterator[str]:
    groups = _values_by_side(tables, name)
    for first, second in combinations(groups, 2):
        if pc.any(pc.is_in(groups[second], groups[first])).as_py():
            yield f"A {name!r} is among both the {NAMES[first]} and the {NAMES[second]} rows"


def _overlapping_times(
    tables: dict[Side, BlockTable], name: str, date_format: str
) -> Iterator[str]:
    times = _values_by_side(tables, name)
    columns = list(times.values())
    if columns and not is_ordered(columns[0].type):
        # Dates as text are read together, as their format may show only in some of them.
        seconds = as_times(pa.chunked_array(columns), date_format)
        ends = np.cumsum([len(column) for column in columns])
        columns = [pa.array(part, from_pandas=True) for part in np.split(seconds, ends[:-1])]
        times = dict(zip(times, columns, strict=True))
    elif columns and is_number(tables[min(times)].schema.field(name).type):
        times = _without_impossible_days(times)
    for earlier, later in combinations(times, 2):
        if pc.less_equal(pc.min(times[later]), pc.max(times[earlier])).as_py():
            yield f"Some {NAMES[later]} rows are no later in {name!r} than {NAMES[earlier]} rows"


def _without_impossible_days(times: dict[Side, pa.Array]) -> dict[Side, pa.Array]:
    """Among dates such as 20240131, a number such as 99999999 stands for a missing time."""
    days = {}
    for side, numbers in times.items():
        floats = pd.Series(numbers.cast(pa.float64(), safe=False))
        digits = floats.where(floats.between(1e7, 1e8)).round().astype("Int64").dropna()
        is_day = pd.to_datetime(digits, format="%Y%m%d", errors="coerce").notna()
        days[side] = pa.array(digits[is_day])
    are_mostly_days = 2 * sum(map(len, days.values())) > sum(map(len, times.values()))
    return days if are_mostly_days else times


def _values_by_side(tables: dict[Side, BlockTable], name: str) -> dict[Side, pa.Array]:
    """The column's distinct values on each side whose files have it: a dropped one is in none."""
    return {
        side: _distinct(table, name)
        for side, table in sorted(tables.items())
        if table.rows and name in table.schema.names
    }


def _distinct(table: BlockTable, name: str) -> pa.Array:
    by_batch = []
    for batch in table.batches([name]):
        column = plain(batch[name])
        stored = getattr(column, "storage", column)  # of an extension type, such as a UUID
        by_batch.append(pc.unique(as_integers(stored)))
    return pc.unique(pa.chunked_array(by_batch)).drop_null()
