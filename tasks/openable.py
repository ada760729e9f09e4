"""Refuses a column that Parquet stores, but that `lvqfro.read` could not give back."""

from collections.abc import Collection, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.outputs.frames import to_pandas
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.mappers import Mapper
from lvqfro.table.values import as_integers, is_time

FIRST_ROWS = 100  # a type that cannot be converted fails on any of its values


def refuse_unopenable(table: BlockTable, mapper: Mapper, skipped: Collection[str] = ()) -> None:
    """Converts the first rows of each nested column, and the extremes of all dates and times."""
    fields = [field for field in table.schema if field.name not in skipped]
    nested = [field.name for field in fields if field.type.num_fields]
    if nested and table.rows:
        first = next(table.batches(nested))[:FIRST_ROWS]
        for name in nested:
            _convert(name, first[name])
    if timed := [field.name for field in fields if _holds_times(field.type)]:
        list(mapper(partial(_convert_extremes, timed), table.blocks))


def _holds_times(kind: pa.DataType) -> bool:
    inner = (kind.field(position).type for position in range(kind.num_fields))
    return is_time(kind) or any(map(_holds_times, inner))


def _convert_extremes(names: list[str], block: Block) -> None:
    for batch in block.batches(names):
        for name, column in zip(names, batch.columns, strict=True):
            for chunk in column.chunks:
                for times in _times(chunk):
                    _convert(name, _extremes(times))


def _extremes(times: pa.Array) -> pa.Array:
    """The earliest and the latest value. A timestamp loses its zone, which could cross a year."""
    ticks = as_integers(times)
    ends = pa.array(pc.min_max(ticks).as_py().values(), ticks.type)
    if pa.types.is_timestamp(times.type):
        return ends.view(pa.timestamp(times.type.unit))
    return ends.view(times.type)


def _times(values: pa.Array) -> Iterator[pa.Array]:
    """The dates and times in a column, also within its lists, structs and maps."""
    if is_time(values.type):
        yield values
    elif pa.types.is_struct(values.type):
        for field in values.flatten():
            yield from _times(field)
    elif values.type.num_fields:
        yield from _times(values.values)


def _convert(name: str, values: pa.Array | pa.ChunkedArray) -> None:
    try:
        to_pandas(pa.table({name: values}))
        values.to_pylist()
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise InputError(
            f"Column {name!r} holds a value that Python cannot read ({error}). Correct or empty "
            "such values, cast the column to text, or give it the role drop."
        ) from None
