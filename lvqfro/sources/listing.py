"""The files that a path, folder or pattern names."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa
from fsspec.utils import glob_translate

from lvqfro.errors import InputError
from lvqfro.sources.address import without_password
from lvqfro.sources.files import SourceFile, is_hidden
from lvqfro.storage import Location, Secrets, locate

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Arrow's own inference would read shop=07 as 7.
HIVE_TYPES = {
    r"0|-?[1-9]\d*": pa.int64(),
    r"\d{4}-\d\d-\d\d": pa.date32(),
    "true|false": pa.bool_(),
}


def single_file(location: Location) -> SourceFile:
    info = location.info()
    return SourceFile(location, info.size, info.stamp)


def find_files(address: str, secrets: Secrets, suffixes: Collection[str]) -> list[SourceFile]:
    """In the order of their paths. `suffixes` tell a folder's tables from its notes."""
    location = locate(address, secrets)
    if location.is_file():
        return [single_file(location)]
    if (location / "_delta_log").files():
        raise InputError(f"{location} is a Delta table. Export it as Parquet.")
    files = _below(location, "**")
    files = [file for file in files if file.suffix in suffixes] or files
    if not (files := files or _matching(address, secrets)):
        raise InputError(f"There is no table at {without_password(address)}. Check the path.")
    if odd := next((file for file in files if list(file.keys) != list(files[0].keys)), None):
        raise InputError(
            f"{odd} and {files[0]} are not under the same KEY=value folders. Move one of them."
        )
    return files


def _matching(address: str, secrets: Secrets) -> list[SourceFile]:
    parts = address.rstrip("/").split("/")
    # The pattern starts as late as it can, because a folder's own name may hold brackets.
    starts = [position for position, part in enumerate(parts) if re.search(r"[*?\[]", part)]
    for start in reversed(starts):
        root = locate("/".join([*parts[:start], ""]) or ".", secrets)
        pattern = "/".join(
            part if part == "**" else re.sub(r"\*+", "*", part) for part in parts[start:]
        )
        if files := _below(root, pattern) or _below(root, f"{pattern}/**"):
            return files
    return []


def _below(root: Location, pattern: str) -> list[SourceFile]:
    matches = re.compile(glob_translate(pattern)).match
    return [
        SourceFile(root / file.path, file.size, file.stamp, _hive_keys(file.path))
        for file in root.files()
        if matches(file.path) and not is_hidden(file.path)
    ]


def _hive_keys(path: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}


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
