"""The registry of readers. To add one, write its file in this folder and list it in READERS.

A reader is a function of a `ReadRequest`. It yields at least one `RawBatch`, and those are staged
as Parquet, or it returns a `BlockTable` that is read in place. It is loaded only when it must read.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from lvqfro.errors import InputError, quoted
from lvqfro.settings import Settings
from lvqfro.sources.address import is_postgres, is_sqlite, without_password
from lvqfro.sources.files import MAGIC_BYTES, SourceFile
from lvqfro.sources.listing import find_files
from lvqfro.storage import Secrets, locate


@dataclass(frozen=True)
class ReadRequest:
    address: str
    target: str  # as the user typed it, or "" for none
    settings: Settings
    secrets: Secrets
    files: Sequence[SourceFile] = ()  # empty if the reader claimed the address itself


class Reader(NamedTuple):
    path: str  # of its function in this folder, as module:name
    suffixes: str = ""  # of its files, with spaces between them
    magic: bytes = b"(?!)"  # a pattern of the first bytes, for a file with another suffix
    claims: Callable[[ReadRequest], bool] | None = None  # takes an address before files are listed


def _is_postgres(request: ReadRequest) -> bool:
    return is_postgres(request.address)


def _is_duckdb(request: ReadRequest) -> bool:
    has_suffix = request.address.lower().endswith((".duckdb", ".ddb"))
    return has_suffix or _first_bytes(request.address)[8:12] == b"DUCK"


def _is_sqlite(request: ReadRequest) -> bool:
    return is_sqlite(request.address) or _first_bytes(request.address) == b"SQLite format 3\0"


def _is_delta(request: ReadRequest) -> bool:
    with suppress(InputError):  # a policy may allow a file, and no listing
        log = locate(request.address, request.secrets) / "_delta_log"
        return bool(log.names())
    return False


def _first_bytes(address: str) -> bytes:
    """The start of a local file. Any other address gives no bytes."""
    path = os.path.expanduser(address)
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read(MAGIC_BYTES)


# The first reader that fits is taken. The empty pattern of the last one fits any file.
READERS = {
    "postgresql": Reader("postgres:read_postgres", claims=_is_postgres),
    "duckdb": Reader("duckdb:read_duckdb", claims=_is_duckdb),
    "sqlite": Reader("sqlite:read_sqlite", claims=_is_sqlite),
    "delta": Reader("delta:read_delta", claims=_is_delta),
    "parquet": Reader("parquet:read_parquet", ".parquet .parq .pq", b"PAR1"),
    "feather": Reader("feather:read_feather", ".feather .arrow .arrows .ipc", b"ARROW1"),
    "excel": Reader("excel:read_excel", ".xlsx .xlsm .xlsb .xls .ods", b"PK\x03\x04"),
    "stata": Reader("statistics_packages:read_stata", ".dta", b"<stata_dta>"),
    "spss": Reader("statistics_packages:read_spss", ".sav .zsav", rb"\$FL[23]"),
    "sas": Reader(
        "statistics_packages:read_sas", ".sas7bdat .xpt", rb"\0{12}\xc2\xea\x81`|HEADER RECORD\*"
    ),
    "json": Reader("json:read_json", ".jsonl .ndjson .json", rb'\[\s*\{|\{\s*"'),
    "text": Reader("delimited:read_text", ".csv .tsv .tab .psv .dat .arff", b""),
}


def find_reader(request: ReadRequest) -> tuple[str, ReadRequest]:
    """The name of the reader for an address, and the request with its files listed."""
    address = request.address
    shown = without_password(request.address)
    for name, reader in READERS.items():
        if reader.claims and reader.claims(request):
            return name, request

    # An unknown address with a password goes no further, where it would be taken for a path.
    has_password = shown != address.strip()
    if "//" in address and not address.startswith("s3://") and has_password:
        raise InputError(
            f"Cannot read {shown}. Give a path, or an s3://, postgresql:// or sqlite:// address."
        )

    by_suffix = {suffix: name for name in READERS for suffix in READERS[name].suffixes.split()}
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
