"""Which rows an earlier source had, whatever their order: a Bloom filter of row hashes.

A row whose bit is not set is certainly new. A new row is missed only if its bit is set by chance,
so the rows that are found are a fair sample of the added ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from lvqfro.columns.roles import Column, Role
from lvqfro.core.arrays import Flags, Ints
from lvqfro.monitoring.breaks import is_pandas_index
from lvqfro.records.statistics import SourceStatistics
from lvqfro.storage import Location
from lvqfro.table.blocks import Block, BlockTable, Mapper
from lvqfro.table.hashing import hash_rows
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_numbers, is_number, is_scalar

FILTER_FILE = "drift/rows.zst"
BITS = 1 << 27  # 16 MB. Against 100 million earlier rows, it still finds 47% of the added ones.
KEY_SAMPLE_ROWS = 50_000
ADDED_SAMPLE_ROWS, ADDED_SAMPLE_CELLS = 20_000, 2_000_000


class RowFilter:
    def __init__(self, key: Sequence[str], rows: int, bits: Ints | None = None) -> None:
        self.key, self.rows = tuple(key), rows
        self.bits = np.zeros(BITS // 8, np.uint8) if bits is None else bits

    def add(self, positions: Ints) -> None:
        np.bitwise_or.at(self.bits, positions >> 3, (1 << (positions & 7)).astype(np.uint8))

    def lacks(self, positions: Ints) -> Flags:
        return np.asarray((self.bits[positions >> 3] >> (positions & 7)) & 1 == 0)

    def unset_share(self) -> float:
        """Of the bits, which is the chance that a new row is found."""
        return max(1 - int.from_bytes(self.bits.tobytes()).bit_count() / BITS, 1 / BITS)

    def write(self, folder: Location) -> None:
        (folder / FILTER_FILE).write_bytes(pa.compress(self.bits, "zstd", asbytes=True))

    @classmethod
    def read(cls, folder: Location, statistics: SourceStatistics) -> "RowFilter | None":
        """None if the version has no usable filter."""
        try:
            content = (folder / FILTER_FILE).read_bytes()
        except FileNotFoundError:
            return None
        try:
            bits = np.frombuffer(pa.decompress(content, BITS // 8, "zstd"), np.uint8)
        except OSError:  # damaged, which must not block the run that replaces it
            return None
        return cls(statistics.row_key, statistics.rows, bits) if statistics.row_key else None


@dataclass(frozen=True)
class UnseenRows:
    count: int  # corrected for those that the filter missed
    sampled: Ints  # the sorted row numbers of a random sample
    # Added rows that repeat an earlier row cannot be found, and they are the most typical ones.
    hidden_share: float


def choose_key(survey: Survey, columns: Sequence[Column], measured: SourceStatistics) -> list[str]:
    """The fewest columns that tell the rows apart, since each one must be read and hashed.

    IDs come last, as an export may number its rows afresh. The target is never used, so a row
    whose label arrives late is the same row.
    """
    distinct = {column.name: column.distinct for column in measured.columns}
    usable = [
        column.name
        for column in columns
        if column.role is not Role.DROP
        and is_scalar(survey.sample[column.name].type)
        and not is_pandas_index(column.name)
    ]
    features = sorted((name for name in usable if distinct[name] > 1), key=lambda n: -distinct[n])
    others = [name for name in usable if not distinct[name]]
    keys = [features[:size] for size in (3, 6, 12, 32)] + [features[:32] + others[:8]]
    sample, told_apart = survey.sample[:KEY_SAMPLE_ROWS], []
    for key in keys:
        told_apart.append(len(np.unique(_hashes(sample, key))))
        if told_apart[-1] == len(sample):
            break
    # Rows that look alike grow with the square of the table. This allows about 1% of them.
    enough = max(told_apart) - 0.01 * len(sample) ** 2 / survey.table_rows
    return next(key for key, count in zip(keys, told_apart, strict=False) if count >= enough)


def scan_rows(
    table: BlockTable, key: Sequence[str], earlier: RowFilter | None, mapper: Mapper
) -> tuple[RowFilter, UnseenRows | None]:
    """The table's own filter, and its rows that the earlier filter lacks, in one pass."""
    hashable = {field.name for field in table.schema if not pa.types.is_nested(field.type)}
    if earlier and not set(earlier.key) <= hashable:
        earlier = None
    own, rng = RowFilter(key, table.rows), np.random.default_rng(0)
    keys = {own.key, earlier.key} if earlier else {own.key}
    size = min(ADDED_SAMPLE_ROWS, ADDED_SAMPLE_CELLS // len(table.schema))
    found, sampled, priorities = 0, np.arange(0), np.empty(0)
    blocks = mapper(partial(_positions, keys), table.blocks)
    for start, positions in zip(table.starts, blocks, strict=True):
        own.add(positions[own.key])
        if earlier:
            unseen = start + np.flatnonzero(earlier.lacks(positions[earlier.key]))
            found += len(unseen)
            sampled = np.append(sampled, unseen)
            priorities = np.append(priorities, rng.random(len(unseen)))
            if len(sampled) > size:
                lowest = np.argpartition(priorities, size)[:size]
                sampled, priorities = sampled[lowest], priorities[lowest]
    if not earlier:
        return own, None
    unset = earlier.unset_share()
    count, growth = min(round(found / unset), table.rows), table.rows - earlier.rows
    distinct_share = -BITS * math.log(unset) / earlier.rows
    visible = min(1.0, distinct_share, count / growth if growth > 0 else 1.0)
    return own, UnseenRows(count, np.sort(sampled), 1 - visible)


def _positions(keys: set[tuple[str, ...]], block: Block) -> dict[tuple[str, ...], Ints]:
    parts: dict[tuple[str, ...], list[Ints]] = {key: [] for key in keys}
    for batch in block.batches(sorted({name for key in keys for name in key}) or None):
        for key in keys:
            parts[key].append((_hashes(batch, key) % BITS).astype(np.uint32))
    return {key: np.concatenate(found) for key, found in parts.items()}


def _hashes(rows: pa.Table, key: Sequence[str]) -> Ints:
    """Numbers count as floats, because one new fraction changes a CSV column's type."""
    for name in key:
        if is_number(rows[name].type):
            place = rows.schema.get_field_index(name)
            rows = rows.set_column(place, name, pa.array(as_numbers(rows[name])))
    return hash_rows(rows, key)
