"""JSON records: one to a line, or all in an array. Their values are read like a text file's."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.files import SourceFile
from lvqfro.sources.hive import each_file
from lvqfro.sources.raw import Holds, Origin, RawBatch, check_width, longest_row
from lvqfro.table.text import trim_cells

# Arrow and Parquet readers refuse deep nesting, so the levels below this stay JSON text.
DEEPEST = 16

_GAP = re.compile(r"[\s,\[\]\ufeff]*")  # what may stand between records


@dataclass
class _Block:
    """The whole records in one block of a file's text."""

    records: list[dict[str, Any]]  # their numbers are strings, so that no digit is lost
    texts: list[str]  # the JSON of each record

    @cached_property
    def typed_records(self) -> list[dict[str, Any]]:
        """The records with their numbers as numbers, which only nested values need."""
        return [json.loads(text) for text in self.texts]


@each_file
def read_json(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    encoding = file.encoding(settings.encoding)
    rows = 0
    has_plain_value = False
    for block in _blocks(file, encoding, settings):
        names = dict.fromkeys(chain.from_iterable(block.records))
        check_width(str(file), len(names), settings)
        if not names:
            continue
        columns = {name: _column(file, block, name) for name in names}
        undecided = {name: Holds.ANYTHING for name in names if columns[name].type == pa.string()}
        origin = Origin(str(file), {"format": "jsonl", "encoding": encoding}, undecided)
        numbers = np.arange(rows + 1, rows + 1 + len(block.records))
        yield RawBatch(origin, pa.table(columns), numbers)
        rows += len(block.records)
        has_plain_value |= bool(undecided)
    if rows == 1 and not has_plain_value:
        raise _malformed(file, 0, "It wraps the whole table. In pandas, use orient='records'")
    if rows == 0:
        raise InputError(f"{file} is empty. Check that it was saved or exported whole.")


def _column(file: SourceFile, block: _Block, name: str) -> pa.Array:
    """One key's values. Plain ones become strings, whose type is inferred later."""
    values = [record.get(name) for record in block.records]
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds & {dict, list}:
        return _nested(file, name, [record.get(name) for record in block.typed_records])
    if bool in kinds:
        values = [json.dumps(value) if isinstance(value, bool) else value for value in values]
    return trim_cells(pa.array(values, pa.string()))


def _blocks(file: SourceFile, encoding: str, settings: Settings) -> Iterator[_Block]:
    parse_float = _with_decimal_comma if settings.decimal == "," else str
    decoder = json.JSONDecoder(parse_int=str, parse_float=parse_float, parse_constant=str)
    rest = ""  # the start of a record that the next block goes on with
    records_before = 0
    open_arrays = 0
    cause = ""  # why `rest` is not a record so far
    for new_text in file.text(encoding):
        text = rest + new_text
        end = 0
        records = list[dict[str, Any]]()
        texts = []
        while gap := _GAP.match(text, end):
            start = end = gap.end()
            open_arrays += gap[0].count("[") - gap[0].count("]")
            try:
                record, end = decoder.raw_decode(text, start)
            except (json.JSONDecodeError, RecursionError) as error:  # or the block ends inside it
                cause = getattr(error, "msg", "It is nested too deeply")
                break
            if not isinstance(record, dict):
                raise _malformed(file, records_before + len(records), "It is a bare value")
            records.append(record)
            texts.append(text[start:end])
        yield _Block(records, texts)

        rest = text[end:]
        records_before += len(records)
        if len(rest) > longest_row(settings):
            cause = f"{cause}, or it is larger than max_cell_bytes allows"
            raise _malformed(file, records_before, cause)
    if rest:
        raise _malformed(file, records_before, cause)
    if open_arrays:
        raise _malformed(file, records_before, "The array does not close")


def _with_decimal_comma(number: str) -> str:
    return number.replace(".", ",")


def _malformed(file: SourceFile, records_before: int, cause: str) -> InputError:
    return InputError(
        f"{file} must hold JSON objects, one to a line or all in an array. "
        f"Check row {records_before + 1}: {cause}."
    )


def _nested(file: SourceFile, name: str, values: list[Any]) -> pa.Array:
    try:
        return pa.array([_clipped(value, DEEPEST) for value in values])
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"{file} must keep one type within the key {name!r}. {error}") from None


def _clipped(value: Any, levels: int) -> Any:
    """The value, with whatever lies deeper than so many levels as JSON text."""
    if not isinstance(value, dict | list):
        return value
    if not levels:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return [_clipped(item, levels - 1) for item in value]
    return {key: _clipped(item, levels - 1) for key, item in value.items()}
