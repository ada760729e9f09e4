"""Tables with named columns: Arrow, pandas and Polars.

Only drawn columns are converted back. The others are taken from the input, so any type survives.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.synthesis.in_memory import GeneratedRows
from lvqfro.table.mappers import Mapper
from lvqfro.table.values import take


class _Frame:
    def __init__(self, table: pa.Table, rows: int) -> None:
        self.table = table
        self.rows = rows
        self.schema = pa.schema((field.name, field.type) for field in table.schema)

    def read(self, start: int, stop: int, names: Sequence[str]) -> list[pa.Array]:
        return [self.table[name].slice(start, stop - start) for name in names]


class ArrowTable(_Frame):
    def __init__(self, source: pa.Table | pa.RecordBatch) -> None:
        self.is_batch = isinstance(source, pa.RecordBatch)
        table = pa.Table.from_batches([source]) if self.is_batch else source
        super().__init__(table, len(source))

    def extend(self, added: GeneratedRows) -> Any:
        real = self.table.drop_columns(added.dropped)
        drawn = added.table(added.drawn)

        def cells(field: pa.Field) -> Any:
            if field.name in added.emptied:
                return pa.nulls(len(added.parent_rows), field.type)
            if field.name in added.drawn:
                return drawn[field.name]
            return take(real[field.name], added.copied_from(field.name))

        new = pa.Table.from_arrays([cells(field) for field in real.schema], schema=real.schema)
        table = pa.concat_tables([real, new])
        return table.combine_chunks().to_batches()[0] if self.is_batch else table


class PolarsFrame(_Frame):
    def __init__(self, frame: Any) -> None:
        self.frame = frame
        try:
            super().__init__(frame.to_arrow(), frame.height)
        except pa.ArrowException:
            raise InputError("Arrow lacks a column's type, such as Int128. Cast it.") from None

    def extend(self, added: GeneratedRows) -> Any:
        import polars as pl

        real = self.frame.drop(added.dropped)
        drawn = added.table(added.drawn)
        copied = [name for name in real.columns if name not in (*added.drawn, *added.emptied)]
        columns: list[pl.Series | pl.Expr] = []
        columns += [pl.Series(name, drawn[name]).cast(real.schema[name]) for name in added.drawn]
        columns += [real[name].gather(added.copied_from(name)) for name in copied]
        columns += [pl.lit(None, real.schema[name]).alias(name) for name in added.emptied]
        new = real[added.parent_rows].with_columns(*columns)
        return pl.concat([real, new])


class PandasFrame(_Frame):
    def __init__(self, frame: pd.DataFrame, threads: Mapper) -> None:
        self.frame = frame
        self.columns = [series for _, series in frame.items()]
        arrays = list(threads(series_to_arrow, self.columns))
        super().__init__(pa.table(arrays, [str(name) for name in frame.columns]), len(frame))

    def extend(self, added: GeneratedRows) -> Any:
        drawn = added.table(added.drawn)
        names = self.schema.names

        def extended(place: int) -> pd.Series:
            name = names[place]
            real = self.columns[place].reset_index(drop=True)
            if name in added.emptied:
                # NumPy's integers and booleans cannot be empty, and floats would round IDs.
                nullable = real.convert_dtypes() if real.dtype.kind in "iub" else real
                return nullable.reindex(range(self.rows + len(added.parent_rows)))
            if name in added.drawn:
                return append_cells(real, drawn[name])
            new = pd.Series(real.array.take(added.copied_from(name)), dtype=real.dtype, copy=False)
            return pd.concat([real, new], ignore_index=True)

        kept = [place for place, name in enumerate(names) if name not in added.dropped]
        by_position = dict(enumerate(added.mapper(extended, kept)))
        frame = pd.DataFrame(by_position, copy=False)
        frame.columns = self.frame.columns[kept]
        return frame


def series_to_arrow(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    categories = getattr(series.dtype, "categories", None)
    if isinstance(categories, pd.IntervalIndex | pd.PeriodIndex):  # Arrow cannot compare these
        series = series.cat.rename_categories(str)
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        # Mixed or foreign objects can only be copied, for which their text is enough.
        return pa.array(series.astype(object).map(repr, na_action="ignore"), from_pandas=True)


def append_cells(real: pd.Series, new: pa.ChunkedArray) -> pd.Series:
    """The real cells and then the new ones, in the real cells' dtype."""
    dtype = real.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        chunks = (chunk.to_numpy(zero_copy_only=False) for chunk in new.chunks)
        return pd.Series(np.concatenate([real.to_numpy(), *chunks], dtype=dtype), copy=False)
    if hasattr(dtype, "__from_arrow__"):
        values = dtype.__from_arrow__(new)
    elif pd.api.types.is_object_dtype(dtype):
        values = new.to_pylist()
    else:
        values = new.to_numpy()
    return pd.concat([real, pd.Series(values, dtype=dtype)], ignore_index=True)
