"""Blocks of rows to and from Parquet files."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lvqfro.storage import LocalLocation, Location
from lvqfro.table.batches import BATCH_BYTES, cell_bytes, rebatch
from lvqfro.table.blocks import BlockTable, batch_rows

# Small row groups are joined into blocks of about this many batches.
BATCHES_PER_BLOCK = 4
ROW_GROUP_ROWS = 1 << 20
# Less than a batch, because a row group's long strings may all lie close together.
READ_BYTES = BATCH_BYTES // 4
PROBED_ROWS = 4096  # the first of a column, which tell whether its values repeat


@contextmanager
def open_parquet(location: Location, **options: Any) -> Iterator[pq.ParquetFile]:
    # Arrow reads a local file without the interpreter lock when it opens the file itself.
    local = isinstance(location, LocalLocation)
    with pa.OSFile(str(location)) if local else location.open() as content:
        # With the default buffering, Arrow holds the whole file in memory.
        reader = partial(pq.ParquetFile, content, pre_buffer=False, buffer_size=1 << 18, **options)
        # As nanoseconds, Spark's INT96 timestamps wrap around outside the years 1677 to 2262.
        file = reader(coerce_int96_timestamp_unit="us")
        yield reader() if _int96_from_nanoseconds(file) else file


def _int96_from_nanoseconds(file: pq.ParquetFile) -> bool:
    if " int96 " not in str(file.schema):
        return False
    units = {kind.unit for kind in written_schema(file).types if pa.types.is_timestamp(kind)}
    return units == {"ns"}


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
    columns = []
    present = set(table.column_names)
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
    constants: Mapping[str, pa.Scalar]
    read_rows: int  # so many can be decoded at once, however long their strings are

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        schema = self.schema if columns is None else pa.schema(map(self.schema.field, columns))
        return rebatch(self._pieces(schema), batch_rows(len(self.schema)))

    def _pieces(self, schema: pa.Schema) -> Iterator[pa.Table]:
        stored = [name for name in schema.names if name not in self.constants]
        with open_parquet(self.location) as file:
            for batch in file.iter_batches(
                self.read_rows, self.row_groups, stored, use_threads=False
            ):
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
        metadata = file.metadata
    widths = _row_widths(location, metadata)
    most_rows = batch_rows(len(schema))
    blocks = []
    first = 0  # a block has the row groups from `first` up to `end`
    rows = 0
    for end in range(1, metadata.num_row_groups + 1):
        rows += metadata.row_group(end - 1).num_rows
        if rows >= BATCHES_PER_BLOCK * most_rows or end == metadata.num_row_groups:
            widest = max(1, *widths[first:end])
            read_rows = min(most_rows, READ_BYTES // widest + 1)
            groups = list(range(first, end))
            blocks.append(ParquetBlock(location, groups, rows, schema, constants or {}, read_rows))
            first = end
            rows = 0
    return blocks


def _row_widths(location: Location, metadata: pq.FileMetaData) -> list[int]:
    """For each row group, about how many bytes of strings and lists a decoded row may hold."""
    leaves = [metadata.schema.column(place) for place in range(metadata.num_columns)]
    strings = [place for place, leaf in enumerate(leaves) if leaf.physical_type == "BYTE_ARRAY"]
    lists = [place for place, leaf in enumerate(leaves) if leaf.max_repetition_level]
    widths = []
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        chunks = {place: group.column(place) for place in strings + lists}
        stored_bytes = sum(
            max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks.values()
        )
        width = stored_bytes // max(group.num_rows, 1)

        # The footer counts a value once, however many rows repeat it. Reading a single row
        # brings the whole dictionary, whose longest value every row may hold.
        if strings and stored_bytes * group.num_rows > BATCH_BYTES:
            encoded = [place for place in strings if _has_dictionary(chunks[place])]
            with open_parquet(location, metadata=metadata, read_dictionary=encoded) as file:
                row = next(file.reader.iter_batches(1, [number], strings, use_threads=False))
            width += sum(map(_longest, row.columns))
        widths.append(width)
    return widths


def _has_dictionary(chunk: pq.ColumnChunkMetaData) -> bool:
    return any("DICTIONARY" in encoding for encoding in chunk.encodings)


def _longest(cells: pa.Array) -> int:
    """The bytes of the longest value, which may be one that only the dictionary holds."""
    if pa.types.is_struct(cells.type):
        return sum(map(_longest, cells.flatten()))
    if hasattr(cells, "values"):  # a list or a map
        return _longest(cells.values)
    values = getattr(cells, "dictionary", cells)
    return int(cell_bytes(values).max(initial=0))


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
    compression = _compression(schema, repetitive)
    rows = 0
    with (
        location.create() as file,
        pq.ParquetWriter(
            file, schema, use_dictionary=repetitive, compression=compression
        ) as writer,
    ):
        for batch in chain([first], batches):
            # Each becomes a row group, which other readers decode at once.
            for group in rebatch([batch], ROW_GROUP_ROWS):
                writer.write_table(group)
            rows += batch.num_rows
    return rows


def _compression(schema: pa.Schema, repetitive: list[str]) -> str | dict[str, str]:
    """A codec for each column, or one for all if a column is nested or of an extension type."""
    if any(pa.types.is_nested(kind) or hasattr(kind, "storage_type") for kind in schema.types):
        return "snappy"
    # Continuous floats gain nothing from a dictionary or a compressor, and both are slow on them.
    codecs = {}
    for field in schema:
        is_continuous = pa.types.is_floating(field.type) and field.name not in repetitive
        codecs[field.name] = "none" if is_continuous else "snappy"
    return codecs


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether a dictionary would pay. Categoricals need one to keep their order."""
    kind = column.type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_temporal(kind)):
        return True
    if kind == pa.float16():
        return False
    head = column.slice(0, PROBED_ROWS)
    return 2 * len(pc.unique(head)) <= len(head)
