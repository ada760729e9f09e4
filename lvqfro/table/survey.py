"""One pass over a table: each column's exact range, and a bounded sample of each class."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.batches import cell_bytes, row_bytes
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.mappers import Mapper, thread_map
from lvqfro.table.picking import pick_ranks
from lvqfro.table.target import Target
from lvqfro.table.values import extremes, is_ordered, join_rows, take_rows

# The sample's bounds, in rows and in cells. Rows of raised classes become parents.
PARENT_ROWS = 200_000
PARENT_CELLS = 6_400_000
OTHER_ROWS = 20_000
OTHER_CELLS = 2_000_000
SAMPLE_BYTES = 100_000_000
LEAST_ROWS = 500  # per class, however many columns there are
LEAST_LONG_ROWS = 10  # per class, however long the cells are
THREADED_ROWS = 25_000  # on shorter columns, threads only wait for the interpreter lock

Ranges = dict[str, tuple[Any, Any]]  # by column, its least and greatest value


class _PlacedBlock(NamedTuple):
    block: Block
    start: int  # the number of its first row in the table
    earlier_rows: Ints  # by class, how many rows come before the block


class _BlockSurvey(NamedTuple):
    sample: pa.Table
    rows: Ints  # each sampled row's number in the table
    ranges: Ranges


@dataclass(frozen=True)
class Survey:
    target: Target
    sample: pa.Table  # in source order
    rows: Ints  # each sampled row's number in the table
    labels: Ints  # and its class
    weights: Floats  # and how many of the table's rows it stands for
    ranges: Ranges  # over all rows, for the ordered columns that hold a value

    @classmethod
    def of_random_rows(
        cls, target: Target, sample: pa.Table, rows: Ints, ranges: Ranges
    ) -> "Survey":
        """The survey of a sample in which all rows of a class were equally likely."""
        labels = target.of_rows(sample)
        totals = target.per_block.sum(axis=0)
        weights = totals[labels] / np.bincount(labels)[labels]
        return cls(target, sample, rows, labels, weights, ranges)

    @property
    def labelled(self) -> Flags:
        return self.target.labelled(self.labels)

    @property
    def table_rows(self) -> int:
        return int(self.target.per_block.sum())

    @cached_property
    def affordable_rows(self) -> int:
        return affordable_rows(self.sample)

    def by_column(self, threads: Mapper) -> Mapper:
        """A map for work on each sampled column."""
        return threads if len(self.rows) >= THREADED_ROWS else thread_map(1)

    def take(self, chosen: Ints) -> "Survey":
        """The same table, with only some of the sampled rows."""
        if np.array_equal(chosen, np.arange(len(self.rows))):
            return self
        sample = take_rows(self.sample, chosen)
        labels = self.labels[chosen]
        return Survey(
            self.target, sample, self.rows[chosen], labels, self.weights[chosen], self.ranges
        )

    def subset(self, chosen: Ints, weights: Floats, names: Sequence[str]) -> "Survey":
        """Some sampled rows and columns as a table of their own, such as a training fold."""
        sample = take_rows(self.sample.select(names), chosen)
        labels = self.labels[chosen]
        target = replace(self.target, per_block=self.target.tally(labels)[np.newaxis])
        return Survey(target, sample, np.arange(len(chosen)), labels, weights, find_ranges(sample))


def find_ranges(rows: pa.Table) -> Ranges:
    ranges: Ranges = {}
    for field in rows.schema:
        ends = extremes(rows[field.name]) if is_ordered(field.type) else None
        if ends:
            ranges[field.name] = ends
    return ranges


def merge_ranges(parts: Iterable[Ranges]) -> Ranges:
    merged: Ranges = {}
    for part in parts:
        for name, (low, high) in part.items():
            known_low, known_high = merged.get(name, (low, high))
            merged[name] = min(known_low, low), max(known_high, high)
    return merged


def affordable_rows(rows: pa.Table) -> int:
    """How many rows like these a sample may hold, which limits tables of long texts."""
    total_bytes = max(int(row_bytes(rows).sum()), 1)
    return max(SAMPLE_BYTES * len(rows) // total_bytes, 1)


def sample_sizes(table: BlockTable, target: Target, raised: Flags) -> Ints:
    """How many rows to sample per class, and last from the unlabelled rows."""
    totals = target.per_block.sum(axis=0)
    is_raised = np.append(raised, False)
    is_other = ~is_raised & (totals > 0)

    # The raised classes share one budget equally, and the other classes another.
    columns = len(table.schema)
    parent_budget = min(PARENT_ROWS, PARENT_CELLS // columns)
    other_budget = min(OTHER_ROWS, OTHER_CELLS // columns)
    per_raised_class = parent_budget // max(is_raised.sum(), 1)
    per_other_class = other_budget // max(is_other.sum(), 1)
    allowed = np.where(is_raised, per_raised_class, per_other_class)
    sizes = np.minimum(totals, np.maximum(allowed, LEAST_ROWS))
    if all(is_ordered(field.type) for field in table.schema):
        return np.asarray(sizes)

    # Long cells may begin anywhere, so look at the start of a few blocks.
    blocks = table.blocks[:: len(table.blocks) // 3 + 1]
    affordable = min(affordable_rows(next(block.batches())) for block in blocks)
    if sizes.sum() > affordable:
        per_class = affordable // int(np.count_nonzero(sizes))
        sizes = np.minimum(sizes, max(per_class, LEAST_LONG_ROWS))
    return np.asarray(sizes)


def survey_table(
    table: BlockTable, target: Target, sizes: Ints, seed: int, largest_cell: int, mapper: Mapper
) -> Survey:
    scan = partial(_scan, target, sizes, seed, largest_cell)
    parts = list(mapper(scan, _place_blocks(table, target)))
    sample = join_rows([part.sample for part in parts])
    rows = np.concatenate([part.rows for part in parts])
    ranges = merge_ranges(part.ranges for part in parts)
    return Survey.of_random_rows(target, sample, rows, ranges)


def _place_blocks(table: BlockTable, target: Target) -> list[_PlacedBlock]:
    earlier_rows = np.cumsum(target.per_block, axis=0) - target.per_block
    places = zip(table.blocks, table.starts, earlier_rows, strict=True)
    return [_PlacedBlock(block, start, earlier) for block, start, earlier in places]


def _scan(
    target: Target, sizes: Ints, seed: int, largest_cell: int, placed: _PlacedBlock
) -> _BlockSurvey:
    samples = []
    rows = []
    ranges = []
    start = placed.start
    for batch, picked in _pick_rows(target, sizes, seed, placed):
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            _refuse_huge_cells(name, column, largest_cell)
        samples.append(batch if len(picked) == len(batch) else take_rows(batch, picked))
        rows.append(start + picked)
        ranges.append(find_ranges(batch))
        start += batch.num_rows
    return _BlockSurvey(pa.concat_tables(samples), np.concatenate(rows), merge_ranges(ranges))


def _pick_rows(
    target: Target, sizes: Ints, seed: int, placed: _PlacedBlock
) -> Iterator[tuple[pa.Table, Ints]]:
    """Each batch of a block, and the places in it of its share of `sizes` random rows per class."""
    totals = target.per_block.sum(axis=0).tolist()
    earlier_rows = placed.earlier_rows
    for batch in placed.block.batches():
        labels = target.of_rows(batch)
        counts = np.bincount(labels, minlength=len(totals))
        picked: list[Ints] = [np.arange(0)]  # an empty batch must have something to concatenate
        for label in np.flatnonzero(counts):
            # A row's rank is its place among all the table's rows of its class.
            start = int(earlier_rows[label])
            stop = start + int(counts[label])
            chosen = pick_ranks(totals[label], int(sizes[label]), seed, start, stop)
            picked.append(np.flatnonzero(labels == label)[chosen])
        earlier_rows = earlier_rows + counts
        yield batch, np.sort(np.concatenate(picked))


def _refuse_huge_cells(name: str, column: pa.ChunkedArray, most: int) -> None:
    kind = column.type
    if pa.types.is_primitive(kind) or pa.types.is_nested(kind):
        return
    if column.get_total_buffer_size() <= most:
        return
    largest = max(cell_bytes(chunk).max(initial=0) for chunk in column.chunks)
    if largest > most:
        raise InputError(
            f"Column {name!r} has a cell of {largest:,} bytes, and the limit is {most:,}. "
            "Remove the column, or raise max_cell_bytes."
        )
