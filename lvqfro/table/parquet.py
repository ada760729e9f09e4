"""Blocks of rows to and from Parquet files."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lvqfro.storage import LocalLocation, Location
from lvqfro.table.blocks import BlockTable, batch_rows

# Small row groups are joined into blocks of about this many batches.
BATCHES_PER_BLOCK = 4


@contextmanager
def open_parquet(location: Location) -> Iterator[pq.ParquetFile]:
    # Arrow reads a local file without the interpreter lock when it opens the file itself.
    local = isinstance(location, LocalLocation)
    with pa.OSFile(str(location)) if local else location.open() as file:
        # With the default buffering, Arrow holds the whole file in memory.
        yield pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 18)


def written_schema(file: pq.ParquetFile) -> pa.Schema:
    """The schema that was written. Parquet itself lacks some types, such as whole seconds."""
    stored = (file.metadata.metadata or {}).get(b"ARROW:schema")
    if stored is None:
        return file.schema_arrow
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with the schema's types and metadata, and nulls for the columns that it lacks."""
    if table.schema.equals(schema):
        return table.replace_schema_metadata(schema.metadata)
    columns, present = [], set(table.column_names)
    for wanted in schema:
        column = table[wanted.name] if wanted.name in present else pa.nulls(len(table), wanted.type)
        if pa.types.is_dictionary(wanted.type) and not pa.types.is_dictionary(column.type):
            column = column.cast(wanted.type.value_type).dictionary_encode()
        columns.append(column.cast(wanted.type))
    return pa.Table.from_arrays(columns, schema=schema)


@dataclass(frozen=True)
class ParquetBlock:
    location: Location
    row_groups: Sequence[int]
    rows: int
    schema: pa.Schema
    # Columns that the file lacks because its folder's name holds them.
    constants: Mapping[str, pa.Scalar] = field(default_factory=dict)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        schema = self.schema if columns is None else pa.schema(map(self.schema.field, columns))
        stored = [name for name in schema.names if name not in self.constants]
        size = batch_rows(len(self.schema))
        with open_parquet(self.location) as file:
            for batch in file.iter_batches(size, self.row_groups, stored, use_threads=False):
                table = pa.Table.from_batches([batch]).select(stored)
                for name, value in self.constants.items():
                    if name in schema.names:
                        table = table.append_column(name, pa.repeat(value, batch.num_rows))
                yield conform(table, schema)


def parquet_blocks(
    location: Location, schema: pa.Schema, constants: Mapping[str, pa.Scalar] | None = None
) -> list[ParquetBlock]:
    """The blocks of one file, read as `schema`."""
    with open_parquet(location) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    enough = BATCHES_PER_BLOCK * batch_rows(len(schema))
    blocks, first, rows = [], 0, 0
    for end, size in enumerate(sizes, start=1):
        rows += size
        if rows >= enough or end == len(sizes):
            groups = list(range(first, end))
            blocks.append(ParquetBlock(location, groups, rows, schema, constants or {}))
            first, rows = end, 0
    return blocks


def parquet_table(files: Sequence[Location]) -> BlockTable:
    """Files that we wrote with one schema, as a table."""
    with open_parquet(files[0]) as first:
        schema = written_schema(first)
    return BlockTable(schema, (block for file in files for block in parquet_blocks(file, schema)))


def write_parquet(location: Location, schema: pa.Schema, batches: Iterable[pa.Table]) -> int:
    """Stream batches into one file, and count their rows. Writing it again is harmless."""
    batches = iter(batches)
    first = next(batches, schema.empty_table())
    repetitive = [name for name in schema.names if _repeats(first[name])]
    # Continuous floats gain nothing from a dictionary or a compressor, and both are slow on them.
    noisy = {f.name for f in schema if pa.types.is_floating(f.type) and f.name not in repetitive}
    flat = not any(pa.types.is_nested(f.type) or hasattr(f.type, "storage_type") for f in schema)
    codecs = {name: "none" if name in noisy else "snappy" for name in schema.names}
    rows = 0
    with (
        location.create() as file,
        pq.ParquetWriter(
            file, schema, use_dictionary=repetitive, compression=codecs if flat else "snappy"
        ) as writer,
    ):
        for batch in chain([first], batches):
            writer.write_table(batch)
            rows += batch.num_rows
    return rows


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether a dictionary would pay. Categoricals need one to keep their order."""
    kind = column.type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_temporal(kind)):
        return True
    head = column.slice(0, 4096)
    return kind != pa.float16() and 2 * len(pc.unique(head)) <= len(head)
