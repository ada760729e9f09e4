"""Hashes that are equal for unchanged data."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.sources.faults import reading_file
from lvqfro.sources.listing import SourceFile
from lvqfro.table.blocks import Block, BlockTable, Mapper

RANGE_BYTES = 1 << 26  # one thread hashes this much
READ_BYTES = 1 << 22


def of_files(files: Sequence[SourceFile], each: Mapper) -> str:
    """Of the files' bytes, in order, and of the values that their folders' names hold."""
    ranges = [(file, start) for file in files for start in range(0, file.size, RANGE_BYTES)]
    whole = hashlib.sha256(json.dumps([(file.size, file.keys) for file in files]).encode())
    for digest in each(_of_range, ranges):
        whole.update(digest)
    return whole.hexdigest()


def _of_range(part: tuple[SourceFile, int]) -> bytes:
    file, start = part
    digest = hashlib.sha256()
    with reading_file(file), file.location.open() as content:
        content.seek(start)
        for _ in range(RANGE_BYTES // READ_BYTES):
            digest.update(content.read(READ_BYTES))
    return digest.digest()


def of_rows(table: BlockTable, each: Mapper) -> str:
    """Of the schema and the rows in any order: the rows' hashes are summed."""
    total = sum(each(_of_block, table.blocks)) % 2**64
    columns = [(field.name, str(field.type)) for field in table.schema]
    return hashlib.sha256(json.dumps([columns, table.rows, total]).encode()).hexdigest()


def _of_block(block: Block) -> int:
    total = 0
    for batch in block.batches():
        hashes = np.zeros(batch.num_rows, np.uint64)
        for column in batch.columns:
            cells = column.combine_chunks()
            # Mixed after each column, so that values count in their own row and column.
            hashes = pd.util.hash_array(hashes + _of_cells(cells))
            hashes = pd.util.hash_array(hashes + cells.is_valid().to_numpy(zero_copy_only=False))
        total += int(hashes.sum())
    return total


def _of_cells(cells: pa.Array) -> np.ndarray:
    if pa.types.is_primitive(cells.type) and cells.type.bit_width >= 8:
        bits = cells.view(pa.type_for_alias(f"uint{cells.type.bit_width}"))
        return np.asarray(bits.fill_null(0).cast(pa.uint64()))
    if pa.types.is_nested(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
        cells = pa.array(map(repr, cells.to_pylist()), pa.string())
    encoded = cells.dictionary_encode(null_encoding="encode")
    values = np.array(list(map(repr, encoded.dictionary.to_pylist())), dtype=object)
    return np.asarray(pd.util.hash_array(values, categorize=False)[encoded.indices.to_numpy()])
