"""One pass over a table: each column's exact range, and a bounded sample of each class."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.core.picking import pick_ranks
from lvqfro.errors import InputError
from lvqfro.table.blocks import Block, BlockTable, Mapper
from lvqfro.table.classes import Classes
from lvqfro.table.values import extremes, is_ordered, take_rows

# The sample's bounds, in rows and in cells. Rows of raised classes become parents.
PARENT_ROWS, PARENT_CELLS = 200_000, 6_400_000
OTHER_ROWS, OTHER_CELLS = 20_000, 2_000_000
LEAST_ROWS = 500  # per class, however wide the table

Ranges = dict[str, tuple[Any, Any]]
# A block, its first row's number, and the rows of each class that come before it.
Placed = tuple[Block, int, Ints]


@dataclass(frozen=True)
class Survey:
    classes: Classes
    sample: pa.Table  # in source order
    rows: Ints  # each sampled row's number in the table
    labels: Ints  # and its class
    ranges: Ranges  # over all rows, for the ordered columns that hold a value

    @property
    def table_rows(self) -> int:
        return int(self.classes.per_block.sum())

    @property
    def stands_for(self) -> Floats:
        """How many of the table's rows each sampled row represents."""
        totals = self.classes.per_block.sum(axis=0)
        return np.asarray(totals[self.labels] / np.bincount(self.labels)[self.labels])


def sample_sizes(classes: Classes, raised: Flags, columns: int) -> Ints:
    """How many rows to sample per class, and last from the unlabelled rows."""
    totals, raised = classes.per_block.sum(axis=0), np.append(raised, False)
    parents = min(PARENT_ROWS, PARENT_CELLS // columns) // max(raised.sum(), 1)
    others = min(OTHER_ROWS, OTHER_CELLS // columns) // max((~raised & (totals > 0)).sum(), 1)
    return np.asarray(np.minimum(totals, np.maximum(np.where(raised, parents, others), LEAST_ROWS)))


def place_blocks(table: BlockTable, classes: Classes) -> list[Placed]:
    earlier = np.cumsum(classes.per_block, axis=0) - classes.per_block
    return list(zip(table.blocks, table.starts, earlier, strict=True))


def pick_rows(
    classes: Classes, sizes: Ints, seed: int, placed: Placed
) -> Iterator[tuple[pa.Table, Ints]]:
    """Each batch of a block, with its share of `sizes` random rows per class."""
    block, _, seen = placed
    totals = classes.per_block.sum(axis=0).tolist()
    for batch in block.batches():
        codes = classes.of_rows(batch)
        found = np.bincount(codes, minlength=len(totals))
        picked = [
            np.flatnonzero(codes == c)[
                pick_ranks(totals[c], int(sizes[c]), seed, int(seen[c]), int(seen[c] + found[c]))
            ]
            for c in np.flatnonzero(found)
        ]
        seen = seen + found
        yield batch, np.sort(np.concatenate([np.arange(0), *picked]))


@dataclass
class _Findings:
    samples: list[pa.Table] = field(default_factory=list)
    rows: list[Ints] = field(default_factory=list)
    ranges: Ranges = field(default_factory=dict)

    def widen(self, name: str, low: Any, high: Any) -> None:
        known = self.ranges.get(name, (low, high))
        self.ranges[name] = min(known[0], low), max(known[1], high)


def survey(
    table: BlockTable, classes: Classes, sizes: Ints, seed: int, cell_bytes: int, mapper: Mapper
) -> Survey:
    found = _Findings()
    scan = partial(_scan, classes, sizes, seed, cell_bytes)
    for part in mapper(scan, place_blocks(table, classes)):
        found.samples += part.samples
        found.rows += part.rows
        for name, ends in part.ranges.items():
            found.widen(name, *ends)
    sample = pa.concat_tables(found.samples).unify_dictionaries().combine_chunks()
    labels = classes.of_rows(sample)
    return Survey(classes, sample, np.concatenate(found.rows), labels, found.ranges)


def _scan(classes: Classes, sizes: Ints, seed: int, cell_bytes: int, placed: Placed) -> _Findings:
    found, start = _Findings(), placed[1]
    for batch, picked in pick_rows(classes, sizes, seed, placed):
        found.samples.append(take_rows(batch, picked))
        found.rows.append(start + picked)
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            if not is_ordered(column.type):
                _refuse_huge_cells(name, column, cell_bytes)
            elif ends := extremes(column):
                found.widen(name, *ends)
        start += batch.num_rows
    return found


def _refuse_huge_cells(name: str, column: pa.ChunkedArray, most: int) -> None:
    texts = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    if column.type in texts and column.nbytes > most:
        largest = pc.max(pc.binary_length(column)).as_py() or 0
        if largest > most:
            raise InputError(
                f"Column {name!r} has a cell of {largest:,} bytes, and the limit is {most:,}. "
                "Remove the column, or raise max_cell_bytes."
            )
