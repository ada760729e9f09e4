"""JSON records: one to a line, or all in an array. Their values are read like a text file's."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.settings import Settings
from lvqfro.sources.files import BLOCK_BYTES, SourceFile
from lvqfro.sources.hive import each_file
from lvqfro.sources.raw import Holds, Origin, RawBatch, check_width
from lvqfro.table.text import trim_cells

# Arrow and Parquet readers refuse deep nesting, so the levels below this stay JSON text.
DEEPEST = 16

_GAP = re.compile(r"[\s,\[\]\ufeff]*")  # what may stand between records


@each_file
def read_json(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    encoding = file.encoding(settings.encoding)
    first = 1
    has_plain_value = False
    for records, texts in _records(file, encoding, settings):
        names = dict.fromkeys(chain.from_iterable(records))
        check_width(str(file), len(names), settings)
        typed = cache(lambda texts=texts: list(map(json.loads, texts)))
        columns = {}
        for name in names:
            values = [record.get(name) for record in records]
            kinds = set(map(type, values)) - {type(None)}
            if kinds & {dict, list}:
                columns[name] = _nested(file, name, [record.get(name) for record in typed()])
                continue
            if bool in kinds:
                values = [json.dumps(v) if isinstance(v, bool) else v for v in values]
            cells = pa.array(values, pa.string())
            columns[name] = trim_cells(cells) if kinds else pa.nulls(len(values))
        undecided = {n: Holds.ANYTHING for n, cells in columns.items() if cells.type == pa.string()}
        origin = Origin(str(file), {"format": "jsonl", "encoding": encoding}, undecided)
        if columns:
            yield RawBatch(origin, pa.table(columns), np.arange(first, first + len(records)))
            first += len(records)
            has_plain_value |= bool(undecided)
    if first == 2 and not has_plain_value:
        raise _malformed(file, 0, "It wraps the whole table. In pandas, use orient='records'")
    if first == 1:
        raise InputError(f"{file} is empty. Check that it was saved or exported whole.")


def _records(
    file: SourceFile, encoding: str, settings: Settings
) -> Iterator[tuple[list[dict[str, Any]], list[str]]]:
    """Each block's records, and their text. Numbers stay strings, so that no digit is lost."""
    fraction = (lambda text: text.replace(".", ",")) if settings.decimal == "," else str
    decode = json.JSONDecoder(parse_int=str, parse_float=fraction, parse_constant=str).raw_decode
    rest = ""
    count = 0
    open_arrays = 0
    cause = ""
    for block in file.text(encoding):
        text = rest + block
        end = 0
        records = list[dict[str, Any]]()
        texts = []
        while gap := _GAP.match(text, end):
            end = gap.end()
            open_arrays = open_arrays + gap[0].count("[") - gap[0].count("]")
            try:
                record, end = decode(text, end)
            except (json.JSONDecodeError, RecursionError) as error:  # or the block ends inside it
                cause = getattr(error, "msg", "It is nested too deeply")
                break
            if not isinstance(record, dict):
                raise _malformed(file, count + len(records), "It is a bare value")
            records.append(record)
            texts.append(text[gap.end() : end])
        yield records, texts
        rest = text[end:]
        count = count + len(records)
        if len(rest) > 4 * settings.max_cell_bytes + BLOCK_BYTES:
            raise _malformed(file, count, f"{cause}, or it is larger than max_cell_bytes allows")
    if rest or open_arrays:
        raise _malformed(file, count, cause if rest else "The array does not close")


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
    if not isinstance(value, dict | list):
        return value
    if not levels:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return [_clipped(item, levels - 1) for item in value]
    return {key: _clipped(item, levels - 1) for key, item in value.items()}
