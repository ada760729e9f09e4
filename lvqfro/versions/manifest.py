"""The manifest: all that is recorded about a version. Released fields keep their meaning."""

from datetime import datetime
from typing import Any

from lvqfro.versions.evidence import Evidence, Split
from lvqfro.versions.new_rows import NewRowsRecord
from lvqfro.versions.profile import ColumnProfile
from lvqfro.versions.record import Record

FORMAT_VERSION = 1


class StoredFile(Record):
    size: int
    sha256: str


class ClassCount(Record):
    label: str
    before: int  # real rows in data/, so without the holdout
    after: int
    rules: int = 0


class SourceRecord(Record):
    address: str  # without credentials
    fingerprint: str
    rows: int
    unlabelled_rows: int = 0
    holdout_rows: int = 0
    reading: dict[str, Any] = {}  # the reader's decisions
    profile: list[ColumnProfile] = []  # every column but the target


class CheckRecord(Record):
    name: str
    passed: bool
    detail: str = ""


class ColumnDrift(Record):
    column: str
    distance: float  # 0 is the same distribution, 1 is no overlap
    drifted: bool


class Comparison(Record):
    """How a version's source differs from an earlier version's."""

    previous: int
    rows: tuple[int, int]  # earlier, later; likewise below
    class_shares: dict[str, tuple[float, float]]
    added_columns: list[str] = []
    lost_columns: list[str] = []
    changed_types: dict[str, tuple[str, str]] = {}
    drift: list[ColumnDrift] = []
    breaks: list[str] = []  # reasons to take the source for broken


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    version: int = 0  # set by the commit
    created: datetime
    folder: str  # relative to the output: runs/<id>
    rollback_of: int | None = None  # the version whose folder this one names again
    prefect_run_id: str | None = None
    # A digest of the data, settings and package version: an equal one means nothing changed.
    run_key: str
    last_run_key: str | None = None  # in a rollback: that of the newest version that a run made
    target: str
    settings: dict[str, Any]
    method: str  # the one that made the rows
    spread: float = 1.0  # these two apply to the joint method
    redraw: float = 1.0
    seed: int
    packages: dict[str, str]
    source: SourceRecord
    classes: list[ClassCount]
    relations: list[str] = []
    shortcuts: list[str] = []  # what was sampled or pruned because the table is large
    notes: list[str] = []
    new_rows: NewRowsRecord | None = None
    split: Split | None = None
    evidence: Evidence | None = None
    checks: list[CheckRecord] = []
    comparison: Comparison | None = None
    files: dict[str, StoredFile] = {}  # by path relative to the folder

    @property
    def settled_keys(self) -> set[str]:
        """While this is the latest version, a run with one of these keys has nothing to publish."""
        return {self.run_key, self.last_run_key or self.run_key}
