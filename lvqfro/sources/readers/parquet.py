"""Parquet files, which are read where they are."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.errors import InputError, find_column
from lvqfro.settings import Settings
from lvqfro.sources.files import SourceFile
from lvqfro.sources.hive import hive_columns
from lvqfro.sources.raw import (
    check_width,
    common_schema,
    dropped_columns,
    refuse_repeated_names,
)
from lvqfro.sources.readers import ReadRequest
from lvqfro.sources.spark import with_true_footer
from lvqfro.table.batches import rebatch
from lvqfro.table.blocks import BlockTable, batch_rows
from lvqfro.table.parquet import ParquetBlock, open_parquet, parquet_blocks, written_schema

# The output would lose these types. Each has the pattern that shows it in a schema's text.
LOST_TYPES = {
    "INTERVAL": r" \(Interval\);",
    "VARIANT": r" \(Variant\(\d+\)\) \{",
    "TIMETZ": r" \(Time\(isAdjustedToUTC=true",
}


class FilesBlock:
    """A block of a source file, or the blocks of many small ones, read as they were listed."""

    def __init__(self) -> None:
        self.parts: list[tuple[SourceFile, ParquetBlock]] = []
        self.rows = 0

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        batches = (
            batch
            for file, block in self.parts
            for batch in _unchanged_batches(file, block, columns)
        )
        if len(self.parts) <= 1:
            return batches
        _, first_block = self.parts[0]
        return rebatch(batches, batch_rows(len(first_block.schema)))


def _unchanged_batches(
    file: SourceFile, block: ParquetBlock, columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    batches = block.batches(columns)
    rows = 0
    while rows < block.rows:
        with file.reading():  # for each batch, so that none of another file gets out
            batch = next(batches, None)
        if batch is None:
            raise InputError(f"{file} is damaged: it has fewer rows than its footer says.")
        rows += len(batch)
        yield batch


def read_parquet(request: ReadRequest) -> BlockTable:
    files = request.files
    schemas = dict[str, pa.Schema]()
    lost_types = dict[str, str]()
    for file in files:
        with file.reading(), open_parquet(file.location) as parquet:
            schemas[str(file)] = _schema(str(file), parquet)
            lost_types |= _lost_types(parquet)
    schema = common_schema(schemas)
    schema = pa.schema((_with_room(field, files) for field in schema), schema.metadata)

    # Folders such as year=2024 add their columns, unless the files hold those themselves.
    keys = {
        name: column for name, column in hive_columns(files).items() if name not in schema.names
    }
    for name, column in keys.items():
        schema = schema.append(pa.field(name, column.type))

    check_width(str(files[0]), len(schema), request.settings)
    if request.target:
        find_column(request.target, schema.names)
    _refuse_lost_types(files[0], lost_types, schema, request.settings)
    schema = with_true_footer(schema)
    return BlockTable(schema, _blocks(files, schema, keys))


def _refuse_lost_types(
    file: SourceFile, lost_types: dict[str, str], schema: pa.Schema, settings: Settings
) -> None:
    kept = lost_types.keys() - dropped_columns(schema, settings)
    if name := min(kept, default=""):
        raise InputError(
            f"{file}, column {name!r} has the type {lost_types[name]}, which the output would "
            "lose. Cast it to a number or to text, or give it the role drop."
        )


def _blocks(
    files: Sequence[SourceFile], schema: pa.Schema, keys: dict[str, pa.Array]
) -> list[FilesBlock]:
    """The files' rows as blocks. `keys` has each folder column's value in each file."""
    blocks = [FilesBlock()]
    for position, file in enumerate(files):
        constants = {name: column[position] for name, column in keys.items()}
        with file.reading():
            file_blocks = parquet_blocks(file.location, schema, constants)
        for block in file_blocks:
            # Each block becomes an output file, so small ones are joined.
            if blocks[-1].rows >= batch_rows(len(schema)):
                blocks.append(FilesBlock())
            blocks[-1].parts.append((file, block))
            blocks[-1].rows += block.rows
    return blocks


def _with_room(field: pa.Field, files: Sequence[SourceFile]) -> pa.Field:
    """Widens a categorical's codes if they suit each part of it, but not all parts together."""
    kind = field.type
    if not pa.types.is_dictionary(kind) or kind.index_type.bit_width >= 32:
        return field
    wide = field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    values = set[object]()
    most_values = 2 ** (kind.index_type.bit_width - 1) - 1
    for file in files:
        with file.reading():
            blocks = parquet_blocks(file.location, pa.schema([wide]))
            for batch in (batch for block in blocks for batch in block.batches()):
                for chunk in batch.column(0).chunks:
                    values.update(chunk.dictionary.to_pylist())
                if len(values) > most_values:
                    return wide
    return field


def _lost_types(parquet: pq.ParquetFile) -> dict[str, str]:
    """By column, the types that Arrow reads as plain bytes, structs or local times."""
    # Writers other than DuckDB mark every time of day as one in UTC, and mean nothing by it.
    patterns = dict(LOST_TYPES)
    writer = parquet.metadata.created_by or ""
    if not writer.startswith("DuckDB"):
        del patterns["TIMETZ"]

    # Only the schema's text shows the type of a group. A column starts at the first indent.
    column_texts = re.split(r"\n  (?=required |optional |repeated )", str(parquet.schema))[1:]
    names = iter(parquet.schema_arrow.names)
    lost_types = {}
    for text in column_texts:
        name = next(names, "")
        for kind, pattern in patterns.items():
            if re.search(pattern, text):
                lost_types[name] = kind
    return lost_types


def _schema(file: str, parquet: pq.ParquetFile) -> pa.Schema:
    stored = parquet.schema_arrow
    written = written_schema(parquet)
    refuse_repeated_names(file, stored.names)
    # A tool that changes a file may copy its stored Arrow schema, which is then stale.
    if written.names != stored.names:
        return stored
    return pa.schema(map(_field, stored, written), stored.metadata)


def _field(stored: pa.Field, written: pa.Field) -> pa.Field:
    """The written field if Parquet stores it as this one, as it stores seconds as milliseconds."""
    if stored.type == written.type:
        return written
    file = pa.BufferOutputStream()
    pq.write_metadata(pa.schema([written]), file)
    types_read_back = pq.read_schema(file.getvalue()).types
    return written if types_read_back == [stored.type] else stored
