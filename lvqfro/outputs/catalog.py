"""Finding and opening the versions of an output. Nothing here writes."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from lvqfro.errors import CheckFailed, InputError, LvqfroError, quoted
from lvqfro.outputs.errors import reading
from lvqfro.outputs.stopped import StoppedRuns
from lvqfro.records.manifest import ALL_REAL_ROWS, FORMAT_VERSION, Manifest, VersionSummary
from lvqfro.storage import Location, Secrets, locate

if TYPE_CHECKING:
    import pyarrow as pa

    from lvqfro.table.blocks import BlockTable

PARTS = ("data", "lineage", "rules", "holdout", "validation")
SET_ASIDE_BY = {"holdout": "--holdout", "validation": "--validation-share"}
RUN_FOLDER = re.compile(r"runs/[\w-]+")
END_BYTES = 1 << 20  # ample for what a manifest holds before and after its column profiles

Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    folder: Location

    @property
    def number(self) -> int:
        return self.manifest.version

    def files(self, part: str) -> list[Location]:
        """A part's files in row order. Files that the manifest does not list are ignored."""
        if part not in PARTS:
            raise InputError(f"A version has no part {part!r}. Its parts are {quoted(PARTS)}.")
        return self._files(part)

    def _files(self, part: str) -> list[Location]:
        return [
            self.folder / path
            for path in sorted(self.manifest.files)
            if path.startswith(f"{part}/") or path == f"{part}.parquet"
        ]

    def real_rows(self) -> dict[str, "BlockTable"]:
        """The source's rows that the version holds, by part. "data" has the training rows."""
        from lvqfro.table.parquet import parquet_table

        tables = {}
        for part in ("data", *SET_ASIDE_BY):
            if files := self.files(part):
                tables[part] = parquet_table(files)
        if "data" not in tables:
            raise FileNotFoundError(f"Version {self.number} has no data.")
        if files := self._files(ALL_REAL_ROWS):
            tables["data"] = parquet_table(files)
        else:  # the real rows come first in the balanced table
            tables["data"] = tables["data"].cut(self.manifest.real_rows)[0]
        return tables

    def read_real_rows(self) -> "pa.Table":
        """The real training rows that it holds, in the source's order."""
        from lvqfro.table.parquet import parquet_table

        if files := self._files(ALL_REAL_ROWS):
            with reading(f"version {self.number}"):
                return parquet_table(files).to_arrow()
        return self.read("data")[: self.manifest.real_rows]

    def read(self, part: str = "data") -> "pa.Table":
        """A whole part, with exactly the schema that was written."""
        from lvqfro.table.parquet import parquet_table

        files = self.files(part)
        if not files:
            option = SET_ASIDE_BY.get(part)
            remedy = f" Run with {option} to set rows aside." if option else ""
            raise InputError(f"Version {self.number} has no {part}.{remedy}")
        with reading(f"version {self.number}"):
            return parquet_table(files).to_arrow()


class Catalog:
    def __init__(
        self, output: str | os.PathLike[str] | Location, secrets: Secrets | None = None
    ) -> None:
        self.root = locate(output, secrets)
        self.manifests = self.root / "versions"
        self.work = self.root / ".work"  # all that is no part of a version
        self.sides = self.work / "sides"  # the ledgers, which say which split each row is in
        self.stopped_rows = self.work / "stopped-rows"  # since the last run that passed
        self.history = self.root / "index.html"
        self.stopped_runs = StoppedRuns(self.root / "stopped")
        # Summaries are cached by number and content, as one pruning lists the versions three times.
        self._summaries: dict[tuple[int, int], VersionSummary] = {}

    def numbers(self) -> list[int]:
        try:
            return manifest_numbers(self.manifests)
        except PermissionError:
            raise InputError(f"Cannot read {self.manifests}. Check its permissions.") from None

    def highest(self) -> int:
        """The latest version's number, or 0."""
        return max(self.numbers(), default=0)

    def versions(self) -> list[Version]:
        """Every version, oldest first."""
        return self._load(lambda numbers: numbers, self.load)

    def summaries(self) -> list[VersionSummary]:
        """Every version, oldest first, in little time and memory however wide the tables are."""
        return self._load(lambda numbers: numbers, self.summarize)

    def latest_summary(self) -> VersionSummary | None:
        found = self._load(lambda numbers: numbers[-1:], self.summarize)
        return found[0] if found else None

    def latest(self) -> Version | None:
        found = self._load(lambda numbers: numbers[-1:], self.load)
        return found[0] if found else None

    def with_latest(self, use: Callable[[Version | None], Loaded]) -> Loaded:
        """Call `use` with the latest version, and again if that was pruned meanwhile.

        Pruning removes a manifest before its files. So while the manifest is there, a missing file
        is damage, and no pruning.
        """
        while True:
            latest = self.latest()
            result = use(latest)
            if latest is None or latest.number in self.numbers():
                return result

    def get(self, number: int | None = None) -> Version:
        """The version of that number, or the latest. If pruned, a rollback to it stands for it."""

        def choose(numbers: list[int]) -> list[int]:
            if number is None:
                return numbers[-1:]
            return [stored for stored in numbers if stored == number]

        if versions := self._load(choose, self.load):
            return versions[0]
        for summary in self.summaries():
            if summary.rollback_of == number:
                return self.get(summary.version)
        if numbers := self.numbers():
            raise InputError(
                f"{self.root} has no version {number}. "
                f"Its oldest is {numbers[0]} and its latest is {numbers[-1]}."
            )
        raise InputError(
            f"There are no versions in {self.root}. Give the folder that was a run's --output."
        )

    def _load(
        self, choose: Callable[[list[int]], list[int]], load: Callable[[Location, int], Loaded]
    ) -> list[Loaded]:
        """Load the chosen versions, and start again if one was pruned meanwhile."""
        numbers = self.numbers()
        while True:
            try:
                return [load(self.manifests, number) for number in choose(numbers)]
            except OSError as error:
                if isinstance(error, LvqfroError):
                    raise
                before = numbers
                numbers = self.numbers()
                if numbers == before:
                    raise InputError(f"Cannot read a manifest of {self.root}: {error}") from None

    def summarize(self, folder: Location, number: int) -> VersionSummary:
        """Like `load`, but it skips the column profiles and gives only a summary."""
        file = folder / manifest_name(number)
        content = _read_without_profile(file)
        key = (number, hash(content))
        if key not in self._summaries:
            self._summaries[key] = VersionSummary.of(self._parse(file, content, number))
        return self._summaries[key]

    def load(self, folder: Location, number: int) -> Version:
        """The version whose manifest is in that folder. Raises FileNotFoundError."""
        file = folder / manifest_name(number)
        manifest = self._parse(file, file.read_bytes(), number)
        return Version(manifest, self.root / manifest.folder)

    def _parse(self, file: Location, content: bytes, number: int) -> Manifest:
        try:
            return parse_manifest(content, number)
        except LvqfroError:
            raise
        except ValueError:
            raise CheckFailed(
                f"The manifest {file} is damaged. Restore it from a backup, or delete it to give "
                f"up version {number}; that version's files would stay in {self.root / 'runs'}."
            ) from None


def manifest_name(number: int) -> str:
    return f"{number:06}.json"


def manifest_numbers(folder: Location) -> list[int]:
    """The numbers of a folder's manifests, in order. Files with other names are not ours."""
    ours = re.compile(r"([0-9]{6}|[1-9][0-9]{6,})\.json")
    matches = [ours.fullmatch(name) for name in folder.names()]
    return sorted(int(match[1]) for match in matches if match)


def _read_without_profile(manifest: Location) -> bytes:
    """A manifest without its column profiles, which in older ones run to many megabytes.

    JSON strings hold no raw newline, so the lines around the profiles in our indented JSON are
    unambiguous. A manifest that was formatted in another way is read whole.
    """
    with manifest.open() as file:
        head = file.read(END_BYTES)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - END_BYTES, 0))
        tail = head if len(head) < END_BYTES else file.read()
    start = head.find(b'\n  "profile": [\n')
    end = tail.rfind(b'\n  ]\n },\n "classes": ')
    if start < 0 or end < 0:
        return manifest.read_bytes()
    return head[:start] + b'"profile": [' + tail[end:]


def parse_manifest(content: bytes, number: int) -> Manifest:
    """Raises ValueError if it is damaged, and InputError if its format is newer."""
    fields = json.loads(content)
    written = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(written, int) and written > FORMAT_VERSION:
        raise InputError(
            f"Version {number} has format {written}, and this lvqfro reads up to {FORMAT_VERSION}. "
            "Upgrade lvqfro to use this output."
        )
    manifest = Manifest.model_validate(fields)
    if manifest.version != number:
        raise ValueError("The manifest holds another version's number.")
    steps = {step for path in manifest.files for step in path.split("/")}
    if not RUN_FOLDER.fullmatch(manifest.folder) or steps & {"", ".", ".."}:
        raise ValueError("The manifest names a path outside its run's folder.")
    return manifest
