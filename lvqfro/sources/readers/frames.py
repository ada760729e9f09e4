"""A table that the caller holds: of pandas, Polars, Arrow or DuckDB."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.sources.raw import Origin, RawBatch, refuse_repeated_names
from lvqfro.sources.readers.duckdb import read_relation


def read_frame(frame: Any, name: str) -> Iterator[RawBatch]:
    if hasattr(type(frame), "to_arrow_reader"):
        yield from read_relation(frame, name)
        return
    try:
        schema, tables = _as_arrow(frame, name)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"Cannot read {name}. Give each column its own name, and one type that Arrow has "
            f"(so no Int128). {error.args[-1]}"
        ) from None
    refuse_repeated_names(name, schema.names)
    yield from Origin(name, {"format": "memory"}).batches(schema, tables)


def keeps_row_order(frame: Any) -> bool:
    """False for Polars and DuckDB, where a grouping or a join gives a new order each time."""
    return isinstance(frame, pd.DataFrame | pa.Table | pa.RecordBatch)


def _as_arrow(frame: Any, name: str) -> tuple[pa.Schema, Iterable[pa.Table]]:
    if isinstance(frame, pd.DataFrame):
        # An index without a name only numbers the rows, and is no column of the table.
        index_columns = set(frame.index.names) - {None, *frame.columns}
        table = pa.Table.from_pandas(frame, preserve_index=bool(index_columns))
    elif isinstance(frame, pa.Table | pa.RecordBatch):
        table = pa.table(frame)
    else:
        tables = _from_polars(frame, name)
        return next(tables).schema, tables
    return table.schema, [table]


def _from_polars(frame: Any, name: str) -> Iterator[pa.Table]:
    """An empty table with the schema, and then the rows. A LazyFrame is never held whole."""
    import polars as pl

    if isinstance(frame, pl.LazyFrame) and not hasattr(pl.LazyFrame, "collect_batches"):
        raise InputError("A LazyFrame needs Polars 1.34 or later. Upgrade it, or call collect().")
    try:
        schema = frame.collect_schema()
        if objects := [column for column, kind in schema.items() if kind.is_object()]:
            # Polars would hand over their addresses in memory.
            raise TypeError(f"Column {objects[0]!r} holds Python objects.")
        yield pl.DataFrame(schema=schema).to_arrow()
        parts = frame.collect_batches() if isinstance(frame, pl.LazyFrame) else [frame]
        for part in parts:
            yield part.to_arrow()
    except (pl.exceptions.PolarsError, OSError) as error:
        # Further lines hold the query's plan.
        raise InputError(f"Cannot read {name}: {str(error).splitlines()[0]}") from None
