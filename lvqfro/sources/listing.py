"""The files that a path, folder or pattern names."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import takewhile
from urllib.parse import unquote

from lvqfro.errors import InputError
from lvqfro.sources.address import without_password
from lvqfro.sources.files import SourceFile, is_hidden
from lvqfro.sources.folders import output_paths, refuse_lake_tables
from lvqfro.storage import Location, Secrets, locate

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def single_file(location: Location) -> SourceFile:
    info = location.info()
    return SourceFile(location, info.size, info.stamp)


def find_files(address: str, secrets: Secrets, suffixes: Collection[str]) -> list[SourceFile]:
    """In the order of their paths. `suffixes` tell a folder's tables from its notes."""
    location = locate(address, secrets)
    if location.is_file():
        return [single_file(location)]
    files = _below(location, "**", secrets)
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
        if files := _below(root, pattern, secrets):
            return files
    return []


def _below(root: Location, pattern: str, secrets: Secrets) -> list[SourceFile]:
    """The files that match, or that lie in folders that do."""
    from fsspec.utils import glob_translate  # a single file need not wait for it

    listed = root.files(follows=partial(_may_reach, pattern))
    paths = [file.path for file in listed]
    outputs = output_paths(paths)
    real = cache(lambda path: (root / path).real_address())
    ours = {real(path) for path in paths if path.startswith(outputs)}  # also by way of `latest`
    for glob in (pattern, f"{pattern}/**"):
        matches = re.compile(glob_translate(glob)).match
        # S3 allows a key such as a//b.csv.
        found = [f for f in listed if matches(re.sub("^/|(?<=/)/", "", f.path))]
        if found := [f for f in found if not is_hidden(f.path) and real(f.path) not in ours]:
            refuse_lake_tables(root, paths, [file.path for file in found], secrets)
            break
    # Links can give a file several paths. It is read once for each partition that it lies in.
    partitioned = {real(f.path) for f in found if _hive_keys(f.path)}
    distinct = {
        (real(f.path), *keys.items()): SourceFile(root / f.path, f.size, f.stamp, keys)
        for f in found
        if (keys := _hive_keys(f.path)) or real(f.path) not in partitioned
    }
    return list(distinct.values())


def _may_reach(pattern: str, folder: str) -> bool:
    """Whether files in this folder could match."""
    fixed = takewhile(lambda part: part != "**", pattern.split("/"))
    return not is_hidden(folder) and all(map(fnmatchcase, folder.split("/"), fixed))


def _hive_keys(path: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}
