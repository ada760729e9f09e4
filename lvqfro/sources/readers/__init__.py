"""The registry of readers. To add one, write its file in this folder and list it in READERS.

A reader is a function of a `ReadRequest`. It yields at least one `RawBatch`, and those are staged
as Parquet, or it returns a `BlockTable` that is read in place.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from lvqfro.errors import InputError, quoted
from lvqfro.settings import Settings
from lvqfro.sources.address import is_postgres, without_password
from lvqfro.sources.files import SourceFile
from lvqfro.sources.listing import find_files, hive_columns
from lvqfro.sources.raw import RawBatch, ReadRequest
from lvqfro.sources.readers.delimited import read_text
from lvqfro.sources.readers.delta import is_delta, read_delta
from lvqfro.sources.readers.duckdb import is_duckdb, read_duckdb
from lvqfro.sources.readers.excel import read_excel
from lvqfro.sources.readers.feather import read_feather
from lvqfro.sources.readers.json import read_json
from lvqfro.sources.readers.parquet import read_parquet
from lvqfro.sources.readers.postgres import read_postgres
from lvqfro.sources.readers.sqlite import is_sqlite_file, read_sqlite
from lvqfro.sources.readers.statistics_packages import read_sas, read_spss, read_stata
from lvqfro.table.blocks import BlockTable

ReadFile = Callable[[SourceFile, str, Settings], Iterator[RawBatch]]


class Reader(NamedTuple):
    read: Callable[[ReadRequest], Iterator[RawBatch] | BlockTable]
    suffixes: str = ""  # of its files, with spaces between them
    magic: bytes = b"(?!)"  # a pattern of the first bytes, for a file with another suffix
    claims: Callable[[ReadRequest], bool] | None = None  # takes an address before files are listed


def each_file(read: ReadFile) -> Callable[[ReadRequest], Iterator[RawBatch]]:
    """A reader of all the request's files, with the columns that their folders' names hold."""
    return partial(_read_each, read)


def _read_each(read: ReadFile, request: ReadRequest) -> Iterator[RawBatch]:
    keys = hive_columns(request.files)
    target = "" if request.target in keys else request.target  # no header names it then
    for position, file in enumerate(request.files):
        with file.reading():
            for origin, table, numbers in read(file, target, request.settings):
                for key in (key for key in keys if key not in table.column_names):
                    table = table.append_column(key, pa.repeat(keys[key][position], len(table)))
                yield RawBatch(origin, table, numbers)


# The first that fits is taken.
READERS = {
    "postgresql": Reader(read_postgres, claims=lambda request: is_postgres(request.address)),
    "duckdb": Reader(read_duckdb, claims=is_duckdb),
    "sqlite": Reader(read_sqlite, claims=is_sqlite_file),
    "delta": Reader(read_delta, claims=is_delta),
    "parquet": Reader(read_parquet, ".parquet .parq .pq", b"PAR1"),
    "feather": Reader(each_file(read_feather), ".feather .arrow .arrows .ipc", b"ARROW1"),
    "excel": Reader(each_file(read_excel), ".xlsx .xlsm .xlsb .xls .ods", b"PK\x03\x04"),
    "stata": Reader(each_file(read_stata), ".dta", b"<stata_dta>"),
    "spss": Reader(each_file(read_spss), ".sav .zsav", rb"\$FL[23]"),
    "sas": Reader(each_file(read_sas), ".sas7bdat .xpt", rb"\0{12}\xc2\xea\x81`|HEADER RECORD\*"),
    "json": Reader(each_file(read_json), ".jsonl .ndjson .json", rb'\[\s*\{|\{\s*"'),
    "text": Reader(each_file(read_text), ".csv .tsv .tab .psv .dat .arff", b""),
}


def find_reader(request: ReadRequest) -> tuple[str, ReadRequest]:
    """The name of the reader for an address, and the request with its files listed."""
    address, shown = request.address, without_password(request.address)
    for name, reader in READERS.items():
        if reader.claims and reader.claims(request):
            return name, request
    if "//" in address and not address.startswith("s3://") and shown != address.strip():
        raise InputError(
            f"Cannot read {shown}. Give a path, or an s3://, postgresql:// or sqlite:// address."
        )
    by_suffix = {s: name for name, reader in READERS.items() for s in reader.suffixes.split()}
    files = find_files(address, request.secrets, by_suffix)
    formats = sorted({by_suffix.get(file.suffix) or _by_magic(file) for file in files})
    if len(formats) > 1:
        raise InputError(
            f"{shown} holds files of several formats: {quoted(formats)}. "
            "Choose some with a pattern, such as 'folder/*.csv'."
        )
    return formats[0], replace(request, files=files)


def _by_magic(file: SourceFile) -> str:
    start = file.first_bytes()
    return next(name for name, reader in READERS.items() if re.match(reader.magic, start))
