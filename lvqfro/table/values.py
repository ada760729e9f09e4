"""Reading Arrow columns of any type as numbers, codes or text."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.table.arrays import Floats, Ints

Values: TypeAlias = pa.Array | pa.ChunkedArray

SECONDS_PER_DAY = 86_400
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_VIEWS = (pa.string_view(), pa.binary_view())


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def is_time(kind: pa.DataType) -> bool:
    """A date, time, timestamp or duration."""
    return bool(pa.types.is_temporal(kind) and not pa.types.is_interval(kind))


def is_ordered(kind: pa.DataType) -> bool:
    return is_number(kind) or is_time(kind)


def is_scalar(kind: pa.DataType) -> bool:
    """Whether the type's values can be a class or a category."""
    if pa.types.is_dictionary(kind):
        return is_scalar(kind.value_type)
    return is_ordered(kind) or is_text(kind) or kind == pa.bool_()


def seconds_per_unit(kind: pa.DataType) -> float:
    """The length of a time type's unit; 1 for plain numbers."""
    if pa.types.is_date(kind):
        return SECONDS_PER_DAY if kind == pa.date32() else 0.001
    return 1 / _TICKS_PER_SECOND[kind.unit] if is_time(kind) else 1


def as_array(column: Values) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(column: Values) -> pa.Array:
    """The same values in a type that all of Arrow's functions accept, with NaN as null."""
    array = as_array(column)
    kind = column.type
    if pa.types.is_dictionary(kind):
        return plain(array.dictionary).take(array.indices)
    if kind == pa.string_view():
        return array.cast(pa.large_string())
    if pa.types.is_floating(kind):
        # Adding zero turns -0.0 into 0.0, which Arrow would hash apart.
        return pa.array(as_numbers(array) + 0.0, from_pandas=True)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return array.cast(pa.decimal128(kind.precision, kind.scale))
    return array


def as_integers(column: Values) -> pa.Array:
    """The whole numbers that store an integer or time column."""
    array = as_array(column)
    if is_time(array.type):
        return array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    return array


def as_numbers(column: Values) -> Floats:
    """Floats in the source's units, NaN for nulls. Times count their type's unit."""
    array = as_integers(column)
    if pa.types.is_decimal(array.type):
        # Through text, as the direct cast does not always give the nearest float.
        array = array.cast(pa.string()).cast(pa.float64())
    return np.asarray(array.to_numpy(zero_copy_only=False), dtype=np.float64)


def as_codes(column: Values) -> tuple[Ints, pa.Array]:
    """A code per cell, -1 for nulls, and the value of each code."""
    encoded = plain(column).dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def as_text(value: Any) -> str:
    """A cell's value as people would write it."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value)


def show_number(number: float, kind: pa.DataType) -> str:
    """The inverse of `as_numbers` for one value, as text.

    A time that no calendar has, as when milliseconds strayed among seconds, stays a number.
    """
    if is_time(kind):
        storage = pa.int32() if kind.bit_width == 32 else pa.int64()
        with suppress(OverflowError, ValueError):  # Arrow's calendar is longer than Python's
            return str(pa.array([round(number)], storage).view(kind)[0].as_py())
    if abs(number) < 1e15 and number == round(number):
        return str(round(number))
    return f"{number:.6g}" if abs(number) < 1e3 else f"{number:.10g}"


def extremes(column: Values) -> tuple[Any, Any] | None:
    """The exact least and greatest value (times as whole numbers), or None if all are null."""
    array = as_integers(column)
    if array.null_count == len(array):
        return None
    if pa.types.is_floating(array.type):
        numbers = as_numbers(array)
        low = float(np.fmin.reduce(numbers))
        high = float(np.fmax.reduce(numbers))
        return None if np.isnan(low) else (low, high)
    ends = pc.min_max(plain(array))
    return ends["min"].as_py(), ends["max"].as_py()


def take(column: Values, rows: Ints) -> Values:
    """`column.take`, also for the types that Arrow's own refuses."""
    if column.type in _VIEWS:
        return column.cast(pa.large_binary()).take(rows).cast(column.type, safe=False)
    return column.take(rows)


def take_rows(table: pa.Table, rows: Ints) -> pa.Table:
    if not any(kind in _VIEWS for kind in table.schema.types):
        return table.take(rows)
    columns = [take(column, rows) for column in table.columns]
    return type(table).from_arrays(columns, schema=table.schema)


def join_rows(tables: Iterable[pa.Table]) -> pa.Table:
    """One table with one chunk per column, which is quick to take rows from."""
    return pa.concat_tables(tables).unify_dictionaries().combine_chunks()


def refuse_masked_cells(array: object) -> None:
    """NumPy drops a mask without a word, so the cells behind it would pass for data."""
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        raise InputError(
            "A masked array has masked cells. Make them nulls, with "
            "array.astype(float).filled(numpy.nan) or pandas.DataFrame(array)."
        )
