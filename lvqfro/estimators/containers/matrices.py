"""NumPy arrays, nested lists and sparse matrices. Their columns are named x0, x1 and so on."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from lvqfro.errors import InputError
from lvqfro.estimators.containers.base import Container
from lvqfro.estimators.containers.frames import PandasFrame
from lvqfro.synthesis.in_memory import GeneratedRows
from lvqfro.table.arrays import Ints
from lvqfro.table.mappers import thread_map
from lvqfro.table.values import plain

SPARSE_COLUMNS = 256  # the most that take part in the rules; the others come from the donor
TILE_CELLS = 30_000  # transposing this many at a time stays in the cache
LEAST_TILE_ROWS = 64
TILES_PER_COPY = 16  # that a thread copies at once


def _places(names: Sequence[str]) -> list[int]:
    return [int(name[1:]) for name in names]


def _schema(places: Any, dtype: Any) -> pa.Schema:
    if dtype.kind == "c" or dtype.itemsize > 8:
        raise InputError(f"X holds {dtype}. Convert it to float64.")
    return pa.schema((f"x{place}", pa.from_numpy_dtype(dtype)) for place in places)


def _require_matrix(matrix: Any) -> None:
    if matrix.ndim != 2:
        raise InputError(f"X must have two dimensions, rows and columns, but has {matrix.ndim}.")


def _require_floats(added: GeneratedRows, dtype: Any) -> None:
    if added.emptied and dtype.kind != "f":
        raise InputError(f"A matrix of {dtype} cannot hold nulls. Use a data frame.")


class DenseMatrix:
    def __init__(self, matrix: Any) -> None:
        self.matrix = np.asarray(matrix, matrix.dtype.newbyteorder("="))
        _require_matrix(self.matrix)
        self.rows, columns = self.matrix.shape
        self.schema = _schema(range(columns), self.matrix.dtype)
        self.tile_rows = max(TILE_CELLS // max(columns, 1), LEAST_TILE_ROWS)

    @staticmethod
    def holds(X: Any) -> bool:
        return isinstance(X, np.ndarray) and X.dtype.kind in "fiub"

    def read(self, start: int, stop: int, names: Sequence[str]) -> list[pa.Array]:
        rows = self.matrix[start:stop]
        # A few columns are read one by one. For more, the whole block is transposed.
        if len(names) < rows.shape[1] / 4:
            return [pa.array(rows[:, place]) for place in _places(names)]
        columns = np.empty(rows.shape[::-1], rows.dtype)
        for first in range(0, len(rows), self.tile_rows):
            tile = slice(first, first + self.tile_rows)
            columns[:, tile] = rows[tile].T
        return [pa.array(columns[place]) for place in _places(names)]

    def extend(self, added: GeneratedRows) -> Any:
        _require_floats(added, self.matrix.dtype)
        dropped = _places(added.dropped)
        real = np.delete(self.matrix, dropped, axis=1) if dropped else self.matrix
        output = np.empty((self.rows + len(added.parent_rows), real.shape[1]), real.dtype)
        names = [name for name in self.schema.names if name not in added.dropped]
        real_part = output[: self.rows]
        new_part = output[self.rows :]
        step = TILES_PER_COPY * self.tile_rows

        def copy_real(start: int) -> None:
            real_part[start : start + step] = real[start : start + step]

        def fill(block: int) -> None:
            table = added.make(block, names)
            columns = np.array([table[name].to_numpy() for name in names], real.dtype)
            start, stop = added.starts[block : block + 2]
            new_part[start:stop] = columns.T.reshape(stop - start, len(names))

        list(added.mapper(copy_real, range(0, self.rows, step)))
        list(added.mapper(fill, range(added.blocks)))
        return output


class _ObjectMatrix(PandasFrame):
    """Lists, and arrays of text or objects, in which each column has a type of its own."""

    def __init__(self, cells: Any, source: Any) -> None:
        super().__init__(pd.DataFrame(cells, dtype=object).add_prefix("x"), thread_map(1))
        self.source = source

    def extend(self, added: GeneratedRows) -> Any:
        cells = super().extend(added).to_numpy(object)
        return cells.astype(self.source.dtype) if hasattr(self.source, "dtype") else cells.tolist()


def object_matrix(X: Any) -> Container:
    cells = np.asarray(X, dtype=object)
    _require_matrix(cells)
    return _ObjectMatrix(cells, X)


class SparseMatrix:
    """Made dense only a block at a time, and only in the columns that rare rows use most."""

    def __init__(self, matrix: Any, labels: pa.Array, named: Collection[str]) -> None:
        _require_matrix(matrix)
        self.source = matrix
        self.matrix = matrix.tocsr()
        self.rows = matrix.shape[0]
        places: Ints = np.arange(matrix.shape[1])
        if len(places) > SPARSE_COLUMNS and len(labels) == self.rows:
            places = self._chosen_columns(labels, named)
        self.schema = _schema(places, matrix.dtype)

    def _chosen_columns(self, labels: pa.Array, named: Collection[str]) -> Ints:
        """The places of the columns that rare rows use most, and of those that the user named."""
        width = self.matrix.shape[1]
        codes = pc.fill_null(plain(labels).dictionary_encode().indices, 0).to_numpy()
        largest = np.bincount(codes, minlength=1).argmax()
        rare_rows = self.matrix[codes != largest]
        uses = np.bincount(rare_rows.indices, minlength=width)
        most_used = np.argsort(-uses, kind="stable")[:SPARSE_COLUMNS]
        is_named = [f"x{place}" in named for place in range(width)] if named else []
        return np.union1d(most_used, np.flatnonzero(is_named))

    def read(self, start: int, stop: int, names: Sequence[str]) -> list[pa.Array]:
        dense = self.matrix[start:stop][:, _places(names)].toarray(order="F")
        return [pa.array(column) for column in dense.T]

    def extend(self, added: GeneratedRows) -> Any:
        _require_floats(added, self.matrix.dtype)
        names = [name for name in self.schema.names if name not in added.dropped]
        places = np.array(_places(names), np.int64)

        def new_rows(block: int) -> Any:
            table = added.make(block, names)
            start, stop = added.starts[block : block + 2]

            # A new row starts as its donor, without the cells of the columns that were generated.
            copied = self.matrix[added.donor_rows[start:stop]]
            copied.data[np.isin(copied.indices, places)] = 0

            # `drawn` is (generated columns, new rows), so its rows and columns swap places.
            values = np.array([table[name].to_numpy() for name in names], copied.dtype)
            drawn = sparse.coo_array(values.reshape(len(names), stop - start))
            coordinates = (drawn.col, places[drawn.row])
            return copied + type(copied)((drawn.data, coordinates), shape=copied.shape)

        output = sparse.vstack([self.matrix, *added.mapper(new_rows, range(added.blocks))], "csr")
        if added.dropped:
            kept_columns = np.delete(np.arange(output.shape[1]), _places(added.dropped))
            output = output[:, kept_columns]
        return type(self.source)(output)
