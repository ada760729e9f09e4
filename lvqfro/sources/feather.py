"""Feather files and Arrow IPC streams, which carry their own types."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from lvqfro.settings import Settings
from lvqfro.sources.listing import SourceFile
from lvqfro.sources.raw import RawTable, numbered, unique_names


def read_feather(file: SourceFile, target: str, settings: Settings) -> RawTable:
    with _open(file) as (stored, _):
        names = unique_names(stored.names, target)
    schema = pa.schema(map(pa.Field.with_name, stored, names), stored.metadata)

    def tables() -> Iterator[pa.Table]:
        with _open(file) as (_, batches):
            for batch in batches:
                yield pa.table(batch.columns, schema=schema)

    return RawTable(str(file), schema, numbered(tables()), {"format": "feather"})


@contextmanager
def _open(file: SourceFile) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    with file.open() as content:
        is_stream = content.read(6) != b"ARROW1"
    with file.open() as content:
        if is_stream:
            stream = pa.ipc.open_stream(content)
            yield stream.schema, iter(stream)
        else:
            reader = pa.ipc.open_file(content if content.seekable() else io.BytesIO(content.read()))
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
