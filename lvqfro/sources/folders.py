"""Folders whose files are not simply a table: lake tables, and our own outputs."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from lvqfro.errors import InputError
from lvqfro.storage import LocalLocation, Location, Secrets, locate

# By the folder that marks it: the format, a pattern of a name in that folder, and the remedy.
LAKE_TABLES = {
    "_delta_log": ("Delta", r".", "Give that folder itself as the source."),
    ".hoodie": ("Hudi", r".", "Export its rows as Parquet."),
    "metadata": (
        "Iceberg",
        r"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json",
        "Export its rows as Parquet.",
    ),
}
OUTPUT_ENTRIES = ("README.md", "index.html", "runs/", "stopped/", "versions/")

_RUN = r"\d{8}T\d{6}Z-[0-9a-f]{12}"
_OUTPUT_FILE = re.compile(rf"(.*/)?(\.work/|versions/\d{{6,}}\.json|(runs|stopped)/{_RUN})")


def output_paths(paths: Sequence[str]) -> tuple[str, ...]:
    """How the paths start that belong to an output of ours, which may lie in its own source."""
    folders = {found[1] or "" for found in map(_OUTPUT_FILE.match, paths) if found}
    folders &= {path.removesuffix("README.md") for path in paths}
    return tuple(folder + entry for folder in folders for entry in OUTPUT_ENTRIES)


def refuse_lake_tables(
    root: Location, paths: Sequence[str], chosen: Sequence[str], secrets: Secrets
) -> None:
    """Their files include rows that were deleted or updated. `paths` are all that lie in `root`."""
    for marker, (kind, name, remedy) in LAKE_TABLES.items():
        marks = re.compile(rf"(.*/)?{re.escape(marker)}/{name}").match
        below = {found[1] or "" for found in map(marks, paths) if found}
        tables = [root / f for f in below if any(path.startswith(f) for path in chosen)]
        for folder in _parents(root, secrets):
            with suppress(InputError, PermissionError):  # not every folder above may be listed
                if any(re.match(name, entry) for entry in (folder / marker).names()):
                    tables.append(folder)
        if tables:
            raise InputError(
                f"{tables[0]} is a table in {kind}'s format, so its files include rows that were "
                f"deleted or replaced. {remedy}"
            )


def _parents(folder: Location, secrets: Secrets) -> list[Location]:
    local = isinstance(folder, LocalLocation)
    parts = (os.path.realpath(str(folder)) if local else str(folder)).split("/")
    shortest = 2 if local else 3  # /data, or s3://bucket
    return [locate("/".join(parts[:end]), secrets) for end in range(shortest, len(parts))]
