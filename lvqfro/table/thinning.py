"""A table with only some rows of its largest class, which stay the same from run to run.

Each row gets a priority from its own cells, and the lowest ones stay. So a row keeps its place when
others come and go, or change their order.

A method may favour some rows, which divides their priorities. Its model differs a little in each
run, so a row keeps the favour that it got first.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.hashing import hash_rows
from lvqfro.table.mappers import Mapper
from lvqfro.table.picking import scramble
from lvqfro.table.target import Target
from lvqfro.table.values import take_rows

GOLDEN_STEP = np.uint32(0x9E3779B9)  # its multiples spread evenly over all 32-bit numbers
ROWS_AT_ONCE = 2_000_000  # that are sorted together, which bounds the memory
ROW_BITS = np.uint64(32)  # a sort key has a row's number in so many low bits
MOST_FAVOUR = 3  # so only a shortlist of this many times the kept rows has to be scored
RATE_ROUNDS = 10
FAVOURS_SCHEMA = pa.schema({"priority": pa.uint32(), "favour": pa.float32()})

# For each row: how many times as often as the average row it should stay. It must pickle.
Favours = Callable[[pa.Table], Floats]


class Thinned(NamedTuple):
    table: BlockTable
    favours: pa.Table | None = None  # of the shortlist, sorted by priority, for the next run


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
    table: BlockTable,
    target: Target,
    rows: int,
    key: Sequence[str],
    seed: int,
    mapper: Mapper,
    favours: Favours | None = None,
    earlier_favours: pa.Table | None = None,
) -> Thinned:
    """Keep `rows` rows of the largest class, and all other rows, in their order.

    The cells in the columns `key` decide which rows stay.
    """
    if rows >= target.counts[target.largest]:
        return Thinned(table)

    # `places` count the rows of the largest class. They are in the order of their `priorities`.
    listed_rows = MOST_FAVOUR * rows if favours else rows
    priorities, places = _lowest(_hashes(table, target, key, seed, mapper), listed_rows)
    if not favours:
        return Thinned(_keeping(table, target, places))

    listed_favours = _look_up(priorities, earlier_favours)
    unknown = np.flatnonzero(np.isnan(listed_favours))
    unknown = unknown[np.argsort(places[unknown])]
    listed_favours[unknown] = _score(table, target, places[unknown], favours, mapper)
    chosen = np.argpartition(priorities / listed_favours, rows)[:rows]
    record = pa.table([priorities, listed_favours], schema=FAVOURS_SCHEMA)
    return Thinned(_keeping(table, target, places[chosen]), record)


def thin_sample(
    rows: pa.Table, labels: Ints, weights: Floats, shares: Floats, favours: Favours | None
) -> tuple[Ints, Floats]:
    """Thin a weighted sample as `thin` would thin its table, which keeps `shares` of each class.

    This gives the places of the rows that stay, and how many kept rows each stands for.
    """
    stands_for = weights * shares[labels]
    thinned = np.flatnonzero(shares[labels] < 1)
    if favours and len(thinned):
        row_favours = favours(take_rows(rows, thinned))
        rates = _rates(row_favours, weights[thinned], shares.min())
        stands_for[thinned] = weights[thinned] * rates

    # A row that stands for less than one stays that often: whenever their sum passes a whole row.
    stays = np.ones(len(labels), bool)
    shuffled = thinned[np.argsort(scramble(thinned, 0))]
    rows_so_far = np.ceil(np.cumsum(stands_for[shuffled].clip(max=1)))
    stays[shuffled] = np.diff(rows_so_far, prepend=0) > 0
    return np.flatnonzero(stays), stands_for[stays].clip(min=1)


def _rates(favours: Floats, weights: Floats, share: float) -> Floats:
    """Each row's chance to stay, such that `share` of all do."""
    highest = min(MOST_FAVOUR * share, 1)
    # Each round gives the others what the rows at the highest rate cannot take.
    rates = favours
    for _ in range(RATE_ROUNDS):
        rates = np.minimum(rates * share / np.average(rates, weights=weights), highest)
    return rates


def _block_starts(target: Target) -> Ints:
    """For each block: the rows of the largest class before it. The last entry has all."""
    return np.append(0, np.cumsum(target.per_block[:, target.largest]))


def _keeping(table: BlockTable, target: Target, places: Ints) -> BlockTable:
    return BlockTable(table.schema, _thinned_blocks(table, target, places))


def _thinned_blocks(table: BlockTable, target: Target, places: Ints) -> list[_ThinnedBlock]:
    starts = _block_starts(target)
    stays = np.zeros(starts[-1], bool)
    stays[places] = True
    blocks = []
    for block, flags in zip(table.blocks, np.split(stays, starts[1:-1]), strict=True):
        kept = block.rows - int(np.count_nonzero(~flags))
        blocks.append(_ThinnedBlock(block, target, np.packbits(flags), kept))
    return blocks


def _look_up(priorities: Ints, earlier: pa.Table | None) -> Floats:
    """The favours that these rows had in the last run, or NaN."""
    if not earlier:
        return np.full(len(priorities), np.nan, np.float32)
    known = earlier["priority"].to_numpy()
    nearest = np.searchsorted(known, priorities).clip(max=len(known) - 1)
    return np.where(known[nearest] == priorities, earlier["favour"].to_numpy()[nearest], np.nan)


def _score(
    table: BlockTable, target: Target, places: Ints, favours: Favours, mapper: Mapper
) -> Floats:
    """The favours of the largest class's rows at these sorted places."""
    # In a source that only grows, most blocks have no such row, and are not read.
    blocks = _thinned_blocks(table, target, places)
    to_read = [block for block in blocks if block.packed_flags.any()]
    by_block = mapper(partial(_score_block, favours), to_read)
    return np.concatenate([np.empty(0), *by_block])


def _score_block(favours: Favours, block: _ThinnedBlock) -> Floats:
    by_batch = []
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
