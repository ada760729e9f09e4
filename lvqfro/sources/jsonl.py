"""JSON Lines: one object to a line."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.listing import SourceFile
from lvqfro.sources.raw import Holds, RawTable, check_width, numbered
from lvqfro.sources.text import CHUNK_CHARACTERS, find_encoding, open_lines

WHOLE_AND_HUGE = pa.decimal128(38, 0)


def read_json_lines(file: SourceFile, target: str, settings: Settings) -> RawTable:
    encoding = find_encoding(file, settings)

    def tables(schema: pa.Schema | None) -> Iterator[pa.Table]:
        with open_lines(file, encoding, settings) as lines:
            first = 1
            while chunk := lines.read(CHUNK_CHARACTERS):
                if chunk.strip():
                    yield _parse(file, chunk, first, schema)
                first = lines.count + 1

    # A first pass, because a key or a fraction may first appear in the last row.
    schema, huge, not_whole = pa.schema([]), set(), set()
    for table in tables(None):
        found = pa.schema(field.with_type(_as_written(field.type)) for field in table.schema)
        try:
            schema = pa.unify_schemas([schema, found], promote_options="permissive")
        except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise InputError(f"{file} must keep one type for each key. {error}") from None
        check_width(str(file), len(schema), settings)
        for name in (field.name for field in found if field.type == pa.float64()):
            largest = pc.max(pc.abs(table[name])).as_py()
            if not (
                largest < 1e38 and pc.all(pc.equal(pc.floor(table[name]), table[name])).as_py()
            ):
                not_whole.add(name)
            elif largest >= 2**63:
                huge.add(name)
    if not schema:
        raise InputError(f"{file} is empty. Check that it was saved or exported whole.")
    # Arrow would round whole numbers beyond int64 to floats.
    exact = huge - not_whole
    schema = pa.schema(f.with_type(WHOLE_AND_HUGE) if f.name in exact else f for f in schema)
    undecided = {field.name: Holds.TEXT_OR_DATES for field in schema if field.type == pa.string()}
    reading = {"format": "jsonl", "encoding": encoding}
    return RawTable(str(file), schema, numbered(tables(schema)), reading, undecided)


def _parse(file: SourceFile, chunk: str, first_row: int, schema: pa.Schema | None) -> pa.Table:
    data = chunk.encode()
    try:
        return pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema),
        )
    except pa.ArrowInvalid as error:
        if "BIGINT" in str(error):
            raise InputError(f"{file} holds a number beyond 64 bits. Put it in quotes.") from None
        # Arrow counts from 0, and from the start of the chunk.
        cause = re.sub(r"in row (\d+)", lambda row: f"in row {int(row[1]) + first_row}", str(error))
        raise InputError(
            f"{file} must hold one JSON object on each line, with one type for each key. {cause}"
        ) from None


def _as_written(kind: pa.DataType) -> pa.DataType:
    """Text where Arrow guessed timestamps: it takes dates for them too, and drops zones."""
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_as_written(field.type)) for field in kind)
    if pa.types.is_list(kind):
        return pa.list_(_as_written(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind
