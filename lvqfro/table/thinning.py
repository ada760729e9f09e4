"""A table with only some rows of its largest class, which stay the same from run to run.

Each row gets a priority from its own cells, and the lowest ones stay. So a row keeps its place when
others come and go, or change their order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.hashing import hash_rows
from lvqfro.table.mappers import Mapper
from lvqfro.table.picking import scramble
from lvqfro.table.target import Target
from lvqfro.table.values import take_rows

GOLDEN_STEP = np.uint32(0x9E3779B9)  # its multiples spread evenly over all 32-bit numbers
ROWS_AT_ONCE = 2_000_000  # that are sorted together, which bounds the memory
ROW_BITS = np.uint64(32)  # a sort key has a row's number in so many low bits


@dataclass(frozen=True)
class _ThinnedBlock:
    block: Block
    target: Target
    packed_flags: Ints  # a bit for each row of the largest class, set if it stays
    rows: int

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        pending = np.unpackbits(self.packed_flags.astype(np.uint8)).astype(bool)
        names = None if columns is None else list(dict.fromkeys([*columns, self.target.column]))
        for batch in self.block.batches(names):
            in_largest = self.target.of_rows(batch) == self.target.largest
            stays = ~in_largest
            stays[in_largest] = pending[: in_largest.sum()]
            pending = pending[in_largest.sum() :]
            wanted = batch if columns is None else batch.select(columns)
            yield take_rows(wanted, np.flatnonzero(stays))


def thin(
    table: BlockTable, target: Target, rows: int, key: Sequence[str], seed: int, mapper: Mapper
) -> BlockTable:
    """Keep `rows` rows of the largest class, and all other rows, in their order.

    The cells in the columns `key` decide which rows stay.
    """
    if rows >= target.counts[target.largest]:
        return table

    # The arrays here have an entry for each row of the largest class.
    block_ends = np.cumsum(target.per_block[:, target.largest])
    hashes = np.empty(block_ends[-1], np.uint32)
    hash_block = partial(_hash_block, target, key, seed)
    for end, block_hashes in zip(block_ends, mapper(hash_block, table.blocks), strict=True):
        hashes[end - len(block_hashes) : end] = block_hashes
    stays = _lowest(hashes, rows)

    blocks = []
    for block, flags in zip(table.blocks, np.split(stays, block_ends[:-1]), strict=True):
        kept = block.rows - int(np.count_nonzero(~flags))
        blocks.append(_ThinnedBlock(block, target, np.packbits(flags), kept))
    return BlockTable(table.schema, blocks)


def _hash_block(target: Target, key: Sequence[str], seed: int, block: Block) -> Ints:
    """A 32-bit hash for each of the block's rows of the largest class."""
    by_batch = []
    for batch in block.batches([*key, target.column]):
        hashes = scramble(hash_rows(batch, key), seed).astype(np.uint32)
        by_batch.append(hashes[target.of_rows(batch) == target.largest])
    return np.concatenate(by_batch)


def _lowest(hashes: Ints, count: int) -> Flags:
    """Which rows have the lowest priorities. Equal rows get evenly spread ones, not the same."""
    # Equal hashes fall into the same part, so each part can be sorted alone.
    parts = len(hashes) // ROWS_AT_ONCE + 1
    part_of_row = (hashes % np.uint32(parts)).astype(np.min_scalar_type(parts))
    best = np.empty(0, np.uint64)  # a priority in the upper half of each, and its row in the lower
    for part in range(parts):
        rows = np.flatnonzero(part_of_row == part).astype(np.uint64)
        sort_keys = np.sort(hashes[rows].astype(np.uint64) << ROW_BITS | rows)
        sorted_hashes = (sort_keys >> ROW_BITS).astype(np.uint32)
        priorities = (sorted_hashes + _earlier_twins(sorted_hashes) * GOLDEN_STEP).astype(np.uint64)
        best = np.append(best, priorities << ROW_BITS | sort_keys.astype(np.uint32))
        if len(best) > count:
            best = np.partition(best, count)[:count]
    stays = np.zeros(len(hashes), bool)
    stays[best.astype(np.uint32)] = True
    return stays


def _earlier_twins(sorted_hashes: Ints) -> Ints:
    """For each hash, how many equal ones come before it."""
    places = np.arange(len(sorted_hashes), dtype=np.uint32)
    is_first = np.ones(len(sorted_hashes), bool)
    is_first[1:] = sorted_hashes[1:] != sorted_hashes[:-1]
    place_of_first = np.maximum.accumulate(places * is_first)
    return places - place_of_first
