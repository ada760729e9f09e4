"""Rows whose columns many formulas read. Each column is converted only once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.values import Values, as_numbers, take


class Reading:
    """A table's rows, with a cache of the arrays that have been worked out from them."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._known: dict[tuple[Any, ...], Floats] = {}

    @staticmethod
    def of(rows: "pa.Table | Reading") -> "Reading":
        return rows if isinstance(rows, Reading) else Reading(rows)

    def type(self, name: str) -> pa.DataType:
        return self.table.field(name).type

    def cells(self, name: str) -> Values:
        return self.table[name]

    def convert(self, name: str) -> Floats:
        return as_numbers(self.cells(name))

    def numbers(self, name: str) -> Floats:
        return self.once(_convert, name)

    def logarithms(self, name: str) -> Floats:
        return self.once(_logarithms, name)

    def once(self, per_row: Callable[..., Floats], *arguments: Any) -> Floats:
        """The result of `per_row(self, *arguments)`. Later calls share it, so do not change it."""
        key = per_row, *arguments
        if key not in self._known:
            self._known[key] = self._work_out(per_row, *arguments)
        return self._known[key]

    def forget(self, name: str) -> None:
        """Drop what may depend on a column that has changed.

        A result without arguments may have read any column, so it goes too.
        """
        stale_arguments = [(), (name,)]
        self._known = {
            key: known for key, known in self._known.items() if key[1:] not in stale_arguments
        }

    def _work_out(self, per_row: Callable[..., Floats], *arguments: Any) -> Floats:
        return per_row(self, *arguments)

    def take(self, rows: Ints) -> "Reading":
        return _Taken(self, rows)


class _Taken(Reading):
    """Some rows of another reading, which does the work for all that are taken from it."""

    def __init__(self, source: Reading, rows: Ints) -> None:
        super().__init__(source.table)  # for its types
        self.source = source
        self.rows = rows

    def cells(self, name: str) -> Values:
        return take(self.source.cells(name), self.rows)

    def take(self, rows: Ints) -> Reading:
        return _Taken(self.source, self.rows[rows])

    def _work_out(self, per_row: Callable[..., Floats], *arguments: Any) -> Floats:
        return self.source.once(per_row, *arguments)[self.rows]


def _convert(rows: Reading, name: str) -> Floats:
    return rows.convert(name)


def _logarithms(rows: Reading, name: str) -> Floats:
    with np.errstate(all="ignore"):
        return np.log(rows.numbers(name))
