"""The files of SAS, SPSS and Stata, through ReadStat."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import pyarrow as pa

from lvqfro.errors import InputError, import_extra
from lvqfro.settings import Settings
from lvqfro.sources.files import SourceFile
from lvqfro.sources.hive import each_file
from lvqfro.sources.raw import Holds, Origin, RawBatch, check_width
from lvqfro.sources.readers.statistics_times import with_time_type

# A compressed file is decoded from its start for each chunk, so chunks are large.
CHUNK_CELLS = 5_000_000


@each_file
def read_stata(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    return _read("read_dta", "stata", file, settings)


@each_file
def read_spss(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    return _read("read_sav", "spss", file, settings)


@each_file
def read_sas(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    is_transport = file.first_bytes().startswith(b"HEADER RECORD")
    return _read("read_xport" if is_transport else "read_sas7bdat", "sas", file, settings)


def _read(function: str, program: str, file: SourceFile, settings: Settings) -> Iterator[RawBatch]:
    library = import_extra("pyreadstat", "readstat")
    # The library seeks to and fro, which is slow in a bucket or a compressed file.
    with file.open() as content, tempfile.NamedTemporaryFile(prefix="lvqfro-") as copy:
        shutil.copyfileobj(content, copy)
        copy.flush()
        options = {"output_format": "dict", "encoding": settings.encoding or None}
        read = partial(getattr(library, function), copy.name, **options)
        try:
            yield from _batches(read, program, str(file), settings)
        except (library.ReadstatError, library.PyreadstatError, OverflowError) as error:
            raise InputError(
                f"Cannot read {file}: {error}. Export it again or, if its text is the cause, "
                "set encoding."
            ) from None


def _batches(
    read: Callable[..., Any], program: str, file: str, settings: Settings
) -> Iterator[RawBatch]:
    """The rows, a chunk at a time. `read` is the library's function, with the file filled in."""
    _, metadata = read(metadataonly=True)
    check_width(file, len(metadata.column_names), settings)
    types = metadata.readstat_variable_types
    # These programs write an empty text for a missing one.
    texts = {name: Holds.TEXT for name in types if types[name] == "string"}
    origin = Origin(file, {"format": program}, texts)

    chunk_rows = max(CHUNK_CELLS // max(len(types), 1), 1)
    for start in count(0, chunk_rows):
        columns, _ = read(row_offset=start, row_limit=chunk_rows, disable_datetime_conversion=True)
        for name, values in columns.items():
            kind = pa.string() if name in texts else None
            cells = pa.array(values, kind, from_pandas=True)
            columns[name] = with_time_type(cells, program, metadata.original_variable_types[name])
        table = pa.table(columns)
        for batch in origin.batches(table.schema, [table]):
            yield batch._replace(numbers=batch.numbers + start)
        if len(table) < chunk_rows:
            return
