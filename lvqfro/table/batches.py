"""Batches that are bounded in bytes as well as in rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.arrays import Ints

BATCH_BYTES = 1 << 24  # of strings, binaries and lists; the number of rows bounds the rest

_WITH_OFFSETS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def cell_bytes(cells: pa.Array) -> Ints:
    """The size of each cell once a dictionary is decoded, or 0 if the type has a fixed size."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        sizes = pa.array(cell_bytes(cells.dictionary)).take(cells.indices)
    elif kind in _WITH_OFFSETS:
        sizes = pc.binary_length(cells)
    elif kind in (pa.string_view(), pa.binary_view()) and len(cells):
        # binary_length refuses views. Each is four integers, and the first is the length.
        lengths = np.frombuffer(cells.buffers()[1], np.int32)[4 * cells.offset :: 4]
        is_valid = cells.is_valid().to_numpy(zero_copy_only=False)
        return np.where(is_valid, lengths[: len(cells)], 0)
    elif isinstance(kind, pa.BaseExtensionType):
        return cell_bytes(cells.storage)
    else:
        average = cells.nbytes // max(len(cells), 1) if pa.types.is_nested(kind) else 0
        return np.full(len(cells), average)
    return np.asarray(sizes.fill_null(0))


def row_bytes(table: pa.Table) -> Ints:
    sizes = np.zeros(len(table), np.int64)
    for column in table.columns:
        if column.num_chunks and not pa.types.is_primitive(column.type):
            sizes += np.concatenate([cell_bytes(chunk) for chunk in column.chunks])
    return sizes


def rebatch(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in batches that end at `rows` rows, or with the row that fills BATCH_BYTES."""
    held = []
    rows_left = rows
    bytes_left = BATCH_BYTES
    for table in tables:
        start = 0
        bytes_before = np.append(0, np.cumsum(row_bytes(table)))  # by row, and then for the end
        while start < len(table):
            end_by_bytes = int(np.searchsorted(bytes_before, bytes_before[start] + bytes_left))
            end = min(end_by_bytes, start + rows_left, len(table))
            held.append(table.slice(start, end - start))
            rows_left -= end - start
            bytes_left -= bytes_before[end] - bytes_before[start]
            start = end
            if not rows_left or bytes_left <= 0:
                yield _drain(held)
                rows_left = rows
                bytes_left = BATCH_BYTES
    if held:
        yield _drain(held)


def _drain(pieces: list[pa.Table]) -> pa.Table:
    """Join the pieces and let go of them, or they would stay in memory beside their batch."""
    batch = pa.concat_tables(pieces).combine_chunks()
    pieces.clear()
    return batch


def side_by_side(*streams: Iterable[pa.Table]) -> Iterator[list[pa.Table]]:
    """Equally long slices of several streams of batches, until the shortest ends."""
    sources = [filter(len, stream) for stream in streams]
    pending = [pa.table({})] * len(sources)  # what is left of each stream's current batch
    while True:
        for place, source in enumerate(sources):
            if not len(pending[place]):
                pending[place] = next(source, pending[place])
        rows = min(map(len, pending))
        if not rows:
            return
        yield [table.slice(0, rows) for table in pending]
        pending = [table.slice(rows) for table in pending]
