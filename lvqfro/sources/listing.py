"""The files that a path, folder or glob names, with their formats and their bytes."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import IO, Any, Self
from urllib.parse import unquote

import pyarrow as pa

from lvqfro.errors import InputError, quoted
from lvqfro.sources.address import without_password
from lvqfro.storage import Location, Secrets, locate

FORMATS = {
    "parquet": (".parquet", ".parq", ".pq"),
    "text": (".csv", ".tsv", ".tab", ".psv", ".dat", ".arff"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "json": (".jsonl", ".ndjson", ".json"),
    "feather": (".feather", ".arrow", ".arrows", ".ipc"),
}
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

_GLOB = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class SourceFile:
    location: Location
    size: int
    keys: dict[str, str | None] = field(default_factory=dict)  # from folders such as year=2024

    @classmethod
    def at(cls, location: Location) -> Self:
        with location.open() as content:
            return cls(location, content.seek(0, io.SEEK_END))

    def __str__(self) -> str:
        return str(self.location)

    @property
    def format(self) -> str | None:
        """The format that the file's name states."""
        path = PurePosixPath(str(self).lower())
        suffix = (path.with_suffix("") if path.suffix in COMPRESSIONS else path).suffix
        return next((name for name, suffixes in FORMATS.items() if suffix in suffixes), None)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's content, unpacked if it is compressed."""
        with ExitStack() as stack:
            file: Any = stack.enter_context(self.location.open())
            match PurePosixPath(str(self).lower()).suffix:
                case ".gz":
                    file = gzip.GzipFile(fileobj=file)
                case ".bz2":
                    file = bz2.BZ2File(file)
                case ".xz":
                    file = lzma.LZMAFile(file)  # noqa: SIM115
                case ".zst":
                    file = io.BufferedReader(pa.CompressedInputStream(file, "zstd"))
                case ".zip":
                    file = self._only_member(stack.enter_context(zipfile.ZipFile(file)))
            yield stack.enter_context(file)

    def _only_member(self, archive: zipfile.ZipFile) -> IO[bytes]:
        names = [name for name in archive.namelist() if name[-1] != "/" and not _hidden(name)]
        if len(names) != 1:
            raise InputError(f"{self} holds {len(names)} files. Unpack it and name one of them.")
        if archive.getinfo(names[0]).flag_bits & 1:
            raise InputError(f"{self} is locked with a password. Unpack it first.")
        return archive.open(names[0])


def find_files(address: str, secrets: Secrets) -> tuple[str, list[SourceFile]]:
    """The format and the files, in the order of their paths."""
    location = locate(address, secrets)
    if location.is_file():
        files = [SourceFile.at(location)]
    else:
        files = _in_folder(location) or _matching(address, secrets)
    if not files:
        raise InputError(f"There is no table at {without_password(address)}. Check the path.")
    formats = sorted({file.format or _format_by_content(file) for file in files})
    if len(formats) > 1:
        raise InputError(
            f"{address} holds files of several formats: {quoted(formats)}. "
            "Choose some with a pattern, such as 'folder/*.csv'."
        )
    if odd := next((file for file in files if list(file.keys) != list(files[0].keys)), None):
        raise InputError(
            f"{odd} and {files[0]} are not under the same KEY=value folders. Move one of them."
        )
    return formats[0], files


def _in_folder(folder: Location) -> list[SourceFile]:
    found = _below(folder, ["**", "*"])
    if (folder / "_delta_log").files():
        raise InputError(
            f"{folder} is a Delta table, whose files include deleted rows. Export it as Parquet."
        )
    # Notes and checksums lie beside many tables.
    return [file for file in found if file.format] or found


def _matching(address: str, secrets: Secrets) -> list[SourceFile]:
    parts = address.rstrip("/").split("/")
    # The pattern starts as late as it can, because a folder's own name may hold brackets.
    starts = [position for position, part in enumerate(parts) if _GLOB.search(part)]
    for start in reversed(starts):
        root = locate("/".join([*parts[:start], ""]) or ".", secrets)
        if files := _below(root, parts[start:]) or _below(root, [*parts[start:], "**", "*"]):
            return files
    return []


def _below(root: Location, pattern: Sequence[str]) -> list[SourceFile]:
    return [
        SourceFile(root / path, size, _hive_keys(path))
        for path, size, _ in root.files()
        if not _hidden(path) and not path.endswith("/") and _matches(path.split("/"), pattern)
    ]


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not parts or not pattern:
        return not parts and list(pattern) in ([], ["**"])
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _hidden(path: str) -> bool:
    """Such as _SUCCESS, .DS_Store, or the ~$ file that Excel keeps beside an open workbook."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.split("/"))


def _hive_keys(path: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}


def _format_by_content(file: SourceFile) -> str:
    """For names that state no format, such as Hive's 000000_0."""
    with file.open() as content:
        start = content.read(6)
    starts = {b"PAR1": "parquet", b"ARROW1": "feather", b"PK\x03\x04": "excel", b'{"': "json"}
    return next((name for magic, name in starts.items() if start.startswith(magic)), "text")
