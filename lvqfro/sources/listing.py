"""The files that a path, folder or pattern names."""

import re
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import takewhile
from urllib.parse import unquote

from lvqfro.errors import InputError
from lvqfro.sources.address import without_password
from lvqfro.sources.files import SourceFile, is_hidden
from lvqfro.sources.folders import output_paths, refuse_lake_tables
from lvqfro.storage import FileInfo, Location, Secrets, locate

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

_SPARE_SLASH = re.compile("^/|(?<=/)/")


def single_file(location: Location) -> SourceFile:
    info = location.info()
    return SourceFile(location, info.size, info.stamp)


def find_files(address: str, secrets: Secrets, suffixes: Collection[str]) -> list[SourceFile]:
    """The files, in the order of their paths. `suffixes` tell a folder's tables from its notes."""
    location = locate(address, secrets)
    if location.is_file():
        return [single_file(location)]

    # The address is taken for a folder first, and for a pattern only if that gives no files.
    in_folder = _files_below(location, "**", secrets)
    tables = [file for file in in_folder if file.suffix in suffixes]
    files = tables or in_folder or _files_matching(address, secrets)
    if not files:
        raise InputError(f"There is no table at {without_password(address)}. Check the path.")
    for file in files:
        if list(file.keys) != list(files[0].keys):
            raise InputError(
                f"{file} and {files[0]} are not under the same KEY=value folders. Move one of them."
            )
    return files


def _files_matching(address: str, secrets: Secrets) -> list[SourceFile]:
    parts = address.rstrip("/").split("/")
    # The pattern starts as late as it can, because a folder's own name may hold brackets.
    starts = [position for position, part in enumerate(parts) if re.search(r"[*?\[]", part)]
    for start in reversed(starts):
        folder = "".join(f"{part}/" for part in parts[:start])
        root = locate(folder or ".", secrets)
        # Two stars cross folders only as a whole part. Within a name, they count as one.
        globs = [part if part == "**" else re.sub(r"\*+", "*", part) for part in parts[start:]]
        if files := _files_below(root, "/".join(globs), secrets):
            return files
    return []


def _files_below(root: Location, pattern: str, secrets: Secrets) -> list[SourceFile]:
    """The files that match or, if none does, those that lie in folders that match."""

    @cache
    def real_address(path: str) -> str:
        return (root / path).real_address()

    listed = root.files(follows=partial(_may_reach, pattern))
    paths = [file.path for file in listed]
    # Our outputs are known by their real addresses, since the link `latest` also leads to them.
    output_prefixes = output_paths(paths)
    outputs = {real_address(path) for path in paths if path.startswith(output_prefixes)}
    for glob in (pattern, f"{pattern}/**"):
        visible = [file for file in _glob(listed, glob) if not is_hidden(file.path)]
        chosen = [file for file in visible if real_address(file.path) not in outputs]
        if chosen:
            refuse_lake_tables(root, paths, [file.path for file in chosen], secrets)
            return _distinct_files(root, chosen, real_address)
    return []


def _glob(files: list[FileInfo], pattern: str) -> list[FileInfo]:
    from fsspec.utils import glob_translate  # a single file need not wait for it

    regex = re.compile(glob_translate(pattern))
    # Spare slashes are ignored, because S3 allows a key such as a//b.csv.
    return [file for file in files if regex.match(_SPARE_SLASH.sub("", file.path))]


def _distinct_files(
    root: Location, files: list[FileInfo], real_address: Callable[[str], str]
) -> list[SourceFile]:
    """Links can give a file several paths. It is read once for each partition that it lies in."""
    partitioned = {real_address(file.path) for file in files if _hive_keys(file.path)}
    distinct = {}
    for file in files:
        address = real_address(file.path)
        keys = _hive_keys(file.path)
        if keys or address not in partitioned:
            partition = tuple(keys.items())
            distinct[address, partition] = SourceFile(root / file.path, file.size, file.stamp, keys)
    return list(distinct.values())


def _may_reach(pattern: str, folder: str) -> bool:
    """Whether files in this folder could match."""
    leading_parts = takewhile(lambda part: part != "**", pattern.split("/"))
    return not is_hidden(folder) and all(map(fnmatchcase, folder.split("/"), leading_parts))


def _hive_keys(path: str) -> dict[str, str | None]:
    keys = {}
    for folder in path.split("/")[:-1]:
        if "=" in folder:
            key, value = folder.split("=", 1)
            keys[unquote(key)] = None if value == HIVE_NULL else unquote(value)
    return keys
