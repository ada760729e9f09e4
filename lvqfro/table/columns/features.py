"""A table's columns as the matrix that a classifier takes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.arrays import Flags, Floats
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.values import as_codes, as_numbers, is_ordered, plain

MOST_LEVELS = 254  # rarer categories share one more code, and boosting takes 255
FEW_NUMBERS = 10  # so few numbers are more likely a scale than codes


class Features:
    """Drawn columns stay numbers, others become codes by frequency, and nulls become NaN."""

    def __init__(
        self, sample: pa.Table, columns: list[Column], most_levels: int | None = MOST_LEVELS
    ) -> None:
        self.names = [column.name for column in columns]
        # By column, the values that have a code, commonest first. Flags and scales need none.
        self.levels: dict[str, pa.Array] = {}
        for column in columns:
            if column.role is Role.DRAWN:
                continue
            codes, values = as_codes(sample[column.name])
            is_scale = is_ordered(values.type) and len(values) <= FEW_NUMBERS
            if not is_scale and values.type != pa.bool_():
                counts = np.bincount(codes[codes >= 0])
                commonest = np.argsort(-counts, kind="stable")
                self.levels[column.name] = values.take(commonest[:most_levels])

    @property
    def categorical(self) -> Flags:
        """Which features a model must treat as categories. Two categories do as well as 0 and 1."""
        return np.array([len(self.levels.get(name, ())) > 2 for name in self.names])

    def matrix(self, table: pa.Table) -> Floats:
        """The table as (rows, features)."""
        return np.array([self._encode(name, table[name]) for name in self.names]).T

    def indicators(self, table: pa.Table, name: str, most: int) -> list[Floats | Flags]:
        """For linear models: the number or a flag per common category, and a flag for nulls."""
        values = self._encode(name, table[name])
        if not self.categorical[self.names.index(name)]:
            return [values, np.isnan(values)]
        flags = [values == code for code in range(most)]
        return [*flags, np.isnan(values)]

    def _encode(self, name: str, column: pa.ChunkedArray) -> Floats:
        if column.type == pa.bool_():
            column = column.cast(pa.int8())
        if name not in self.levels:
            return as_numbers(column)
        cells = plain(column)
        levels = self.levels[name]
        codes = pc.index_in(cells, levels).fill_null(len(levels))
        is_null = cells.is_null().to_numpy(zero_copy_only=False)
        return np.where(is_null, np.nan, codes.to_numpy())
