"""One pass over a table: each column's exact range, and a bounded sample of each class."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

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

Ranges = dict[str, tuple[Any, Any]]
# A block, its first row's number, and the rows of each class that come before it.
Placed = tuple[Block, int, Ints]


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
        """For a sample in which all rows of a class were equally likely."""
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
    ordered = (field.name for field in rows.schema if is_ordered(field.type))
    return {name: ends for name in ordered if (ends := extremes(rows[name]))}


def merge_ranges(parts: Iterable[Ranges]) -> Ranges:
    merged: Ranges = {}
    for name, (low, high) in chain.from_iterable(part.items() for part in parts):
        known = merged.get(name, (low, high))
        merged[name] = min(known[0], low), max(known[1], high)
    return merged


def affordable_rows(rows: pa.Table) -> int:
    """How many rows like these a sample may hold, which limits tables of long texts."""
    return max(SAMPLE_BYTES * len(rows) // max(int(row_bytes(rows).sum()), 1), 1)


def sample_sizes(table: BlockTable, target: Target, raised: Flags) -> Ints:
    """How many rows to sample per class, and last from the unlabelled rows."""
    totals = target.per_block.sum(axis=0)
    raised = np.append(raised, False)
    columns = len(table.schema)
    parents = min(PARENT_ROWS, PARENT_CELLS // columns) // max(raised.sum(), 1)
    others = min(OTHER_ROWS, OTHER_CELLS // columns) // max((~raised & (totals > 0)).sum(), 1)
    sizes = np.minimum(totals, np.maximum(np.where(raised, parents, others), LEAST_ROWS))
    if all(is_ordered(field.type) for field in table.schema):
        return np.asarray(sizes)
    # Long cells may begin anywhere, so look at the start of a few blocks.
    blocks = table.blocks[:: len(table.blocks) // 3 + 1]
    most = min(affordable_rows(next(block.batches())) for block in blocks)
    if sizes.sum() > most:
        sizes = np.minimum(sizes, max(most // int(np.count_nonzero(sizes)), LEAST_LONG_ROWS))
    return np.asarray(sizes)


def place_blocks(table: BlockTable, target: Target) -> list[Placed]:
    earlier = np.cumsum(target.per_block, axis=0) - target.per_block
    return list(zip(table.blocks, table.starts, earlier, strict=True))


def pick_rows(
    target: Target, sizes: Ints, seed: int, placed: Placed
) -> Iterator[tuple[pa.Table, Ints]]:
    """Each batch of a block, with its share of `sizes` random rows per class."""
    block, _, seen = placed
    totals = target.per_block.sum(axis=0).tolist()
    for batch in block.batches():
        codes = target.of_rows(batch)
        found = np.bincount(codes, minlength=len(totals))
        picked = [
            np.flatnonzero(codes == c)[
                pick_ranks(totals[c], int(sizes[c]), seed, int(seen[c]), int(seen[c] + found[c]))
            ]
            for c in np.flatnonzero(found)
        ]
        seen = seen + found
        yield batch, np.sort(np.concatenate([np.arange(0), *picked]))


def survey_table(
    table: BlockTable, target: Target, sizes: Ints, seed: int, largest_cell: int, mapper: Mapper
) -> Survey:
    scan = partial(_scan, target, sizes, seed, largest_cell)
    samples, rows, ranges = zip(*mapper(scan, place_blocks(table, target)), strict=True)
    sample = join_rows(samples)
    return Survey.of_random_rows(target, sample, np.concatenate(rows), merge_ranges(ranges))


def _scan(
    target: Target, sizes: Ints, seed: int, largest_cell: int, placed: Placed
) -> tuple[pa.Table, Ints, Ranges]:
    samples = []
    rows = []
    ranges = []
    start = placed[1]
    for batch, picked in pick_rows(target, sizes, seed, placed):
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            _refuse_huge_cells(name, column, largest_cell)
        samples.append(batch if len(picked) == len(batch) else take_rows(batch, picked))
        rows.append(start + picked)
        ranges.append(find_ranges(batch))
        start += batch.num_rows
    return pa.concat_tables(samples), np.concatenate(rows), merge_ranges(ranges)


def _refuse_huge_cells(name: str, column: pa.ChunkedArray, most: int) -> None:
    kind = column.type
    if pa.types.is_primitive(kind) or pa.types.is_nested(kind):
        return
    if column.get_total_buffer_size() <= most:
        return
    if (largest := max(cell_bytes(chunk).max(initial=0) for chunk in column.chunks)) > most:
        raise InputError(
            f"Column {name!r} has a cell of {largest:,} bytes, and the limit is {most:,}. "
            "Remove the column, or raise max_cell_bytes."
        )
