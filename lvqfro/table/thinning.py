"""A table with only some rows of its largest class, which stay the same from run to run.

Each row gets a priority from its own cells, and the lowest ones stay. So a row keeps its place when
others come and go, or change their order.

A method may favour some rows, which divides their priorities. Its model differs a little in each
run, so the favours are stored for the next one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.favours import FAVOURS_SCHEMA, MOST_FAVOUR, Favours, steadied
from lvqfro.table.hashing import hash_rows
from lvqfro.table.mappers import Mapper
from lvqfro.table.picking import scramble
from lvqfro.table.target import Target
from lvqfro.table.values import take_rows

GOLDEN_STEP = np.uint32(0x9E3779B9)  # its multiples spread evenly over all 32-bit numbers
ROWS_AT_ONCE = 2_000_000  # that are sorted together, which bounds the memory
ROW_BITS = np.uint64(32)  # a sort key has a row's number in so many low bits


class Thinned(NamedTuple):
    table: BlockTable
    favours: pa.Table | None = None  # of the shortlist, sorted by priority, for the next run


@dataclass(frozen=True)
class ThinnedBlock:
    block: Block
    target: Target
    packed_flags: Ints  # a bit for each row of the largest class, set if it stays
    rows: int
    # If some rows were favoured: for each that stays, how many times the average row it stands for.
    relative_weights: Floats | None = None

    @property
    def flags(self) -> Flags:
        return np.unpackbits(self.packed_flags.astype(np.uint8)).astype(bool)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        pending = self.flags
        names = None if columns is None else list(dict.fromkeys([*columns, self.target.column]))
        for batch in self.block.batches(names):
            in_largest = self.target.of_rows(batch) == self.target.largest
            stays = ~in_largest
            stays[in_largest] = pending[: in_largest.sum()]
            pending = pending[in_largest.sum() :]
            wanted = batch if columns is None else batch.select(columns)
            yield take_rows(wanted, np.flatnonzero(stays))


def thin(
    table: BlockTable,
    target: Target,
    rows: int,
    key: Sequence[str],
    seed: int,
    mapper: Mapper,
    favours: Favours | None = None,
    earlier_favours: pa.Table | None = None,
) -> Thinned:
    """Keep only `rows` rows of the largest class, and all other rows, in their order.

    The cells in the columns `key` decide which rows stay.
    """
    # `places` count the rows of the largest class. They are in the order of their `priorities`.
    listed_rows = MOST_FAVOUR * rows if favours else rows
    priorities, places = _lowest(_hashes(table, target, key, seed, mapper), listed_rows)
    shortlist = _thinned_blocks(table, target, places)
    if not favours:
        return Thinned(BlockTable(table.schema, shortlist))

    in_table_order = np.argsort(places)
    fresh = np.empty(len(places), np.float32)
    fresh[in_table_order] = np.concatenate([*mapper(partial(_score_block, favours), shortlist)])
    listed_favours = steadied(fresh, priorities, earlier_favours)
    favoured_priorities = priorities / listed_favours
    is_chosen = np.zeros(len(places), bool)
    is_chosen[np.argpartition(favoured_priorities, rows)[:rows]] = True
    chosen = in_table_order[is_chosen[in_table_order]]

    # A row's chance to stay goes by the highest priority at which it would have.
    last_favoured = favoured_priorities[chosen].max()
    chances = np.minimum(last_favoured * listed_favours[chosen], priorities[-1])
    blocks = _thinned_blocks(table, target, places[chosen])
    blocks = _weighted(blocks, 1 / chances.astype(float))
    record = pa.table([priorities, listed_favours], schema=FAVOURS_SCHEMA)
    return Thinned(BlockTable(table.schema, blocks), record)


def _weighted(blocks: list[ThinnedBlock], weights: Floats) -> list[ThinnedBlock]:
    """`weights` has an entry for each row of the largest class that stays."""
    ends = np.cumsum([np.count_nonzero(block.flags) for block in blocks])
    by_block = np.split(weights / weights.mean(), ends[:-1])
    return [
        replace(block, relative_weights=block_weights)
        for block, block_weights in zip(blocks, by_block, strict=True)
    ]


def _block_starts(target: Target) -> Ints:
    """For each block: the rows of the largest class before it. The last entry has all."""
    return np.append(0, np.cumsum(target.per_block[:, target.largest]))


def _thinned_blocks(table: BlockTable, target: Target, places: Ints) -> list[ThinnedBlock]:
    starts = _block_starts(target)
    stays = np.zeros(starts[-1], bool)
    stays[places] = True
    blocks = []
    for block, flags in zip(table.blocks, np.split(stays, starts[1:-1]), strict=True):
        kept = block.rows - int(np.count_nonzero(~flags))
        blocks.append(ThinnedBlock(block, target, np.packbits(flags), kept))
    return blocks


def _score_block(favours: Favours, block: ThinnedBlock) -> Floats:
    """The favours of the block's rows of the largest class."""
    by_batch = [np.empty(0)]
    for batch in block.batches():
        in_largest = block.target.of_rows(batch) == block.target.largest
        if in_largest.any():
            by_batch.append(favours(batch)[in_largest])
    return np.concatenate(by_batch)


def _hashes(
    table: BlockTable, target: Target, key: Sequence[str], seed: int, mapper: Mapper
) -> Ints:
    """A 32-bit hash for each row of the largest class."""
    starts = _block_starts(target)
    hashes = np.empty(starts[-1], np.uint32)
    hash_block = partial(_hash_block, target, key, seed)
    for start, block_hashes in zip(starts[:-1], mapper(hash_block, table.blocks), strict=True):
        hashes[start : start + len(block_hashes)] = block_hashes
    return hashes


def _hash_block(target: Target, key: Sequence[str], seed: int, block: Block) -> Ints:
    """A 32-bit hash for each of the block's rows of the largest class."""
    by_batch = []
    for batch in block.batches([*key, target.column]):
        hashes = scramble(hash_rows(batch, key), seed).astype(np.uint32)
        by_batch.append(hashes[target.of_rows(batch) == target.largest])
    return np.concatenate(by_batch)


def _lowest(hashes: Ints, count: int) -> tuple[Ints, Ints]:
    """The lowest priorities in order, and their rows. Equal rows get evenly spread ones."""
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
    best.sort()
    return (best >> ROW_BITS).astype(np.uint32), best.astype(np.uint32)


def _earlier_twins(sorted_hashes: Ints) -> Ints:
    """For each hash, how many equal ones come before it."""
    places = np.arange(len(sorted_hashes), dtype=np.uint32)
    is_first = np.ones(len(sorted_hashes), bool)
    is_first[1:] = sorted_hashes[1:] != sorted_hashes[:-1]
    place_of_first = np.maximum.accumulate(places * is_first)
    return places - place_of_first
