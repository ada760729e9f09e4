"""Parquet files, which are read where they are."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.errors import InputError, find_column
from lvqfro.sources.files import SourceFile, reading_file
from lvqfro.sources.listing import hive_columns
from lvqfro.sources.raw import ReadRequest, check_width, common_schema
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.parquet import open_parquet, parquet_blocks, written_schema


class _SourceBlock:
    """Damage behind a sound footer shows only once the rows are read."""

    def __init__(self, block: Block, name: str) -> None:
        self.block, self.name, self.rows = block, name, block.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        with reading_file(self.name):
            yield from self.block.batches(columns)


def read_parquet(request: ReadRequest) -> BlockTable:
    files = request.files
    schema = common_schema({str(file): _schema(file) for file in files})
    schema = pa.schema((_with_room(field, files) for field in schema), schema.metadata)
    keys = {
        name: column for name, column in hive_columns(files).items() if name not in schema.names
    }
    for name, column in keys.items():
        schema = schema.append(pa.field(name, column.type))
    check_width(str(files[0]), len(schema), request.settings)
    if request.target:
        find_column(request.target, schema.names)
    blocks = []
    for position, file in enumerate(files):
        constants = {name: column[position] for name, column in keys.items()}
        with reading_file(file):
            found = parquet_blocks(file.location, schema, constants)
        blocks += [_SourceBlock(block, str(file)) for block in found]
    return BlockTable(schema, blocks)


def _with_room(field: pa.Field, files: Sequence[SourceFile]) -> pa.Field:
    """Each part of a categorical has its own codes, which may be too narrow for them all."""
    kind = field.type
    if not pa.types.is_dictionary(kind) or kind.index_type.bit_width >= 32:
        return field
    wide = field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    values, room = set[object](), 2 ** (kind.index_type.bit_width - 1) - 1
    for file in files:
        with reading_file(file):
            blocks = parquet_blocks(file.location, pa.schema([wide]))
            for batch in (batch for block in blocks for batch in block.batches()):
                values.update(*(chunk.dictionary.to_pylist() for chunk in batch.column(0).chunks))
                if len(values) > room:
                    return wide
    return field


def _schema(file: SourceFile) -> pa.Schema:
    with reading_file(file), open_parquet(file.location) as parquet:
        stored, written = parquet.schema_arrow, written_schema(parquet)
    if len(set(stored.names)) < len(stored):
        twice = next(name for name in stored.names if stored.names.count(name) > 1)
        raise InputError(f"{file} has several columns named {twice!r}. Rename all but one.")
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
    return written if pq.read_schema(file.getvalue()).types == [stored.type] else stored
