"""Folders whose files are not simply a table: lake tables, and our own outputs."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from lvqfro.errors import InputError
from lvqfro.storage import LocalLocation, Location, Secrets, locate


class LakeFormat(NamedTuple):
    name: str
    marker: str  # the folder that marks a table in this format
    entry: str  # a pattern that a name in that folder must match
    remedy: str


LAKE_FORMATS = (
    LakeFormat("Delta", "_delta_log", r".", "Give that folder itself as the source."),
    LakeFormat("Hudi", ".hoodie", r".", "Export its rows as Parquet."),
    LakeFormat(
        "Iceberg",
        "metadata",
        r"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json",
        "Export its rows as Parquet.",
    ),
)
OUTPUT_ENTRIES = ("README.md", "index.html", "runs/", "stopped/", "versions/")

_RUN = r"\d{8}T\d{6}Z-[0-9a-f]{12}"
_OUTPUT_FILE = re.compile(rf"(.*/)?(\.work/|versions/\d{{6,}}\.json|(runs|stopped)/{_RUN})")


def output_paths(paths: Sequence[str]) -> tuple[str, ...]:
    """The prefixes of the paths that belong to our outputs, which may lie in their own source."""
    # An output's folder holds both a README and a file that a run has written.
    folders = _matching_folders(_OUTPUT_FILE, paths)
    folders &= {path.removesuffix("README.md") for path in paths}
    return tuple(folder + entry for folder in folders for entry in OUTPUT_ENTRIES)


def refuse_lake_tables(
    root: Location, paths: Sequence[str], chosen: Sequence[str], secrets: Secrets
) -> None:
    """Refuses to read a lake table's files, which include rows that were deleted or updated.

    `paths` are all the files in `root`, and `chosen` are those that would be read.
    """
    for lake in LAKE_FORMATS:
        # The table's own folder may be `root`, or lie below it.
        marker_path = re.compile(rf"(.*/)?{re.escape(lake.marker)}/{lake.entry}")
        tables = []
        for folder in _matching_folders(marker_path, paths):
            if any(path.startswith(folder) for path in chosen):
                tables.append(root / folder)

        # It may also lie above, as when the source is one partition.
        for parent in _parents(root, secrets):
            with suppress(InputError, PermissionError):  # not every folder above may be listed
                entries = (parent / lake.marker).names()
                if any(re.match(lake.entry, entry) for entry in entries):
                    tables.append(parent)
        if tables:
            raise InputError(
                f"{tables[0]} is a table in {lake.name}'s format, so its files include rows that "
                f"were deleted or replaced. {lake.remedy}"
            )


def _matching_folders(pattern: re.Pattern[str], paths: Sequence[str]) -> set[str]:
    """The folders that the pattern's first group captures. The root is the empty string."""
    return {match[1] or "" for match in map(pattern.match, paths) if match}


def _parents(folder: Location, secrets: Secrets) -> list[Location]:
    if isinstance(folder, LocalLocation):
        parts = os.path.realpath(str(folder)).split("/")
        fewest_parts = 2  # as in /data
    else:
        parts = str(folder).split("/")
        fewest_parts = 3  # as in s3://bucket
    return [locate("/".join(parts[:end]), secrets) for end in range(fewest_parts, len(parts))]
