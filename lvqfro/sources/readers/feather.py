"""Feather files and Arrow IPC streams, which carry their own types."""

import io
from collections.abc import Iterator

import pyarrow as pa

from lvqfro.settings import Settings
from lvqfro.sources.files import SourceFile
from lvqfro.sources.hive import each_file
from lvqfro.sources.layout import unique_names
from lvqfro.sources.raw import Origin, RawBatch


@each_file
def read_feather(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    with file.open() as content:
        if file.first_bytes().startswith(b"ARROW1"):
            reader = pa.ipc.open_file(content if content.seekable() else io.BytesIO(content.read()))
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = pa.ipc.open_stream(content)
        names = unique_names(reader.schema.names, target)
        schema = pa.schema(map(pa.Field.with_name, reader.schema, names), reader.schema.metadata)
        tables = (pa.table(batch.columns, schema=schema) for batch in batches)
        yield from Origin(str(file), {"format": "feather"}).batches(schema, tables)
