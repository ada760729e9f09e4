"""The columns that a file's rows get from folders such as year=2024."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import pyarrow as pa

from lvqfro.settings import Settings
from lvqfro.sources.files import SourceFile
from lvqfro.sources.raw import RawBatch
from lvqfro.sources.readers import ReadRequest

# Arrow's own inference would read shop=07 as 7.
HIVE_TYPES = {
    r"0|-?[1-9]\d*": pa.int64(),
    r"\d{4}-\d\d-\d\d": pa.date32(),
    "true|false": pa.bool_(),
}

ReadFile = Callable[[SourceFile, str, Settings], Iterator[RawBatch]]


def each_file(read: ReadFile) -> Callable[[ReadRequest], Iterator[RawBatch]]:
    """Makes a reader of one file into one of all a request's files, with their folders' columns."""

    def read_all(request: ReadRequest) -> Iterator[RawBatch]:
        keys = hive_columns(request.files)
        target = "" if request.target in keys else request.target  # no header names it then
        for position, file in enumerate(request.files):
            with file.reading():
                for origin, table, numbers in read(file, target, request.settings):
                    for key, values in keys.items():
                        if key not in table.column_names:
                            column = pa.repeat(values[position], len(table))
                            table = table.append_column(key, column)
                    yield RawBatch(origin, table, numbers)

    return read_all


def hive_columns(files: Sequence[SourceFile]) -> dict[str, pa.Array]:
    """For each key in the folders' names, its value in each file."""
    return {key: _typed([file.keys[key] for file in files]) for key in files[0].keys}


def _typed(values: list[str | None]) -> pa.Array:
    column = pa.array(values, pa.string())
    for pattern, kind in HIVE_TYPES.items():
        if all(value is None or re.fullmatch(pattern, value) for value in values):
            with suppress(pa.ArrowInvalid):
                return column.cast(kind)
    return column
