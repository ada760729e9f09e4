"""A table with only some rows of each class, chosen at random without reading it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Ints
from lvqfro.core.picking import pick_ranks
from lvqfro.table.blocks import BlockTable
from lvqfro.table.survey import Placed, pick_rows, place_blocks
from lvqfro.table.target import Target
from lvqfro.table.values import take_rows


@dataclass(frozen=True)
class _ThinnedBlock:
    target: Target
    sizes: Ints
    seed: int
    placed: Placed
    rows: int

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        for batch, picked in pick_rows(self.target, self.sizes, self.seed, self.placed):
            yield take_rows(batch if columns is None else batch.select(columns), picked)


def thin(table: BlockTable, target: Target, kept: Ints, seed: int) -> BlockTable:
    """`kept` rows of each class, and every row without a label, in their order."""
    if (kept == target.counts).all():
        return table
    sizes, totals = np.append(kept, target.unlabelled), target.per_block.sum(axis=0)
    blocks = []
    for placed, counts in zip(place_blocks(table, target), target.per_block, strict=True):
        per_class = np.column_stack([totals, sizes, placed[2], placed[2] + counts]).tolist()
        rows = sum(len(pick_ranks(total, size, seed, *ranks)) for total, size, *ranks in per_class)
        blocks.append(_ThinnedBlock(target, sizes, seed, placed, rows))
    return BlockTable(table.schema, blocks)
