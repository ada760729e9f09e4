"""A pandas, Polars or Arrow table in memory."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.sources.raw import Origin, RawBatch, refuse_repeated_names


def read_frame(frame: Any, name: str) -> Iterator[RawBatch]:
    try:
        if isinstance(frame, pd.DataFrame):
            # An index without a name only numbers the rows, and is no column of the table.
            named = set(frame.index.names) - {None, *frame.columns}
            table = pa.Table.from_pandas(frame, preserve_index=bool(named))
        elif isinstance(frame, pa.Table | pa.RecordBatch):
            table = pa.table(frame)
        elif objects := [column for column, kind in frame.schema.items() if kind.is_object()]:
            # Polars would hand over their addresses in memory.
            raise TypeError(f"Column {objects[0]!r} holds Python objects.")
        else:
            table = frame.to_arrow()
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"Cannot read {name}. Give each column its own name, and one type that Arrow has "
            f"(so no Int128). {error.args[-1]}"
        ) from None
    refuse_repeated_names(name, table.column_names)
    yield from Origin(name, {"format": "memory"}).batches(table.schema, [table])
