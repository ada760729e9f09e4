"""Hashing rows by their values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.values import Values, as_codes, as_integers, as_numbers, plain

NULL_HASH = np.uint64(0x9E3779B97F4A7C15)  # stands for a null of any type
NULL = pd.util.hash_array(np.array([NULL_HASH]))[0]  # what `hash_rows` gives for one null cell


def hash_rows(table: pa.Table, names: Sequence[str]) -> Ints:
    """A number per row that depends on its values in these columns alone."""
    hashes = np.zeros(table.num_rows, np.uint64)
    for name in names:
        hashes = pd.util.hash_array(hashes + _hash_cells(table[name]))
    return hashes


def rows_among(rows: pa.Table, others: pa.Table, names: Sequence[str]) -> Flags:
    """Whether each row equals one of the others in these columns."""
    return np.asarray(pc.is_in(hash_rows(rows, names), pa.array(hash_rows(others, names))))


def _hash_cells(column: Values) -> Ints:
    cells = column if pa.types.is_floating(column.type) else as_integers(plain(column))
    if pa.types.is_floating(cells.type):
        numbers = as_numbers(cells) + 0.0  # which turns -0.0 into 0.0
        return np.where(np.isnan(numbers), NULL_HASH, numbers.view(np.uint64))
    if pa.types.is_integer(cells.type):
        bits = cells.fill_null(0).to_numpy().astype(np.uint64)
        return np.where(cells.is_null().to_numpy(zero_copy_only=False), NULL_HASH, bits)

    # Any other value is hashed by its text. An extension type keeps its values in `storage`.
    codes, values = as_codes(getattr(cells, "storage", cells))
    texts = np.array([repr(value) for value in values.to_pylist()], object)
    hash_of_code = pd.util.hash_array(texts, categorize=False)
    hash_of_code = np.append(hash_of_code, NULL_HASH)  # a null's code is -1
    return np.asarray(hash_of_code[codes])
