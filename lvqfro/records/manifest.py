"""The manifest: all that is recorded about a version. Released fields keep their meaning."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from lvqfro.errors import find_column
from lvqfro.records.evidence import Advice, Evidence, Split
from lvqfro.records.new_rows import NewRowsRecord
from lvqfro.records.profile import ColumnProfile, Distribution
from lvqfro.records.rare import RareValues
from lvqfro.records.record import Record

# The newest format that this release reads. A version has the oldest one that describes it.
FORMAT_VERSION = 3
CLASSES_FORMAT = 1
NUMERIC_FORMAT = 2  # an older reader would look for the strata's names among the target's values
# An older reader would take the real rows of data/ for all, or the outcome "uncertain" for damage.
THINNED_FORMAT = 3
ALL_REAL_ROWS = "real"  # the folder that has them, if data/ has only some and we chose so
FAVOURS_FILE = "favours.parquet"  # for the next run, so that thinning keeps the same rows
TEACHER_FILE = "teacher.json.gz"

FeatureKind = Literal["number", "category"]


def changed_settings(old: dict[str, Any], new: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each changed setting's two values. One that an earlier release lacked is no change."""
    return {
        name: (old[name], value)
        for name, value in new.items()
        if name in old and old[name] != value
    }


class StoredFile(Record):
    size: int
    sha256: str


class ClassCount(Record):
    label: str
    before: int  # the source's rows, without those set aside
    after: int  # the rows in data/, real and new
    kept: int | None = None  # the real rows in data/, if they are fewer than `before`
    rules: int = 0

    @property
    def real_rows(self) -> int:
        return self.before if self.kept is None else self.kept

    @property
    def new_rows(self) -> int:
        return self.after - self.real_rows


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
    change: str = ""  # if it drifted, what moved and which way: "median rose from 60 to 85"


class MeasuredDrift(NamedTuple):
    rows: str  # which rows were measured, in words
    drift: ColumnDrift


class AddedRows(Record):
    """The source rows that the earlier version's source did not have, against that source."""

    rows: int  # an estimate for large tables
    drift: list[ColumnDrift] = []  # only the columns that drifted


class Comparison(Record):
    """How a version's source differs from an earlier version's."""

    previous: int
    rows: tuple[int, int]  # earlier, later; likewise below
    class_shares: dict[str, tuple[float, float]]
    added_columns: list[str] = []
    lost_columns: list[str] = []
    changed_types: dict[str, tuple[str, str]] = {}
    drift: list[ColumnDrift] = []  # every shared column, the target included
    added_rows: AddedRows | None = None  # None if there are none, or they cannot be told
    settings: dict[str, tuple[Any, Any]] = {}  # those that changed
    breaks: list[str] = []  # reasons to take the source for broken

    @property
    def drifted_columns(self) -> list[str]:
        """The columns that drifted in the whole source or in its added rows."""
        drifts = self.drift + (self.added_rows.drift if self.added_rows else [])
        return list(dict.fromkeys(drift.column for drift in drifts if drift.drifted))

    @property
    def distances(self) -> list[MeasuredDrift]:
        """All measurements. Those that show a drift come first, and then the largest."""
        measured = [MeasuredDrift("the whole source", drift) for drift in self.drift]
        if added := self.added_rows:
            rows = f"the {added.rows:,} added rows"
            measured += [MeasuredDrift(rows, drift) for drift in added.drift]
        return sorted(measured, key=lambda entry: (not entry.drift.drifted, -entry.drift.distance))

    @property
    def drift_sentences(self) -> list[str]:
        return [
            f"{column.column} in {rows}: {column.change or 'drifted'} "
            f"(distance {column.distance:.2f})."
            for rows, column in self.distances
            if column.drifted
        ]


class Manifest(Record):
    format_version: int = CLASSES_FORMAT
    version: int = 0  # set by the commit
    created: datetime
    folder: str  # relative to the output: runs/<id>
    rollback_of: int | None = None  # the version whose folder this one names again
    prefect_run_id: str | None = None
    # A digest of the data, settings and package version: an equal one means nothing changed.
    run_key: str
    last_run_key: str | None = None  # in a rollback: that of the newest version that a run made
    target: str
    rare: RareValues | None = None  # if the target is a number; `classes` are then its strata
    settings: dict[str, Any]
    method: str  # the one that made the rows
    spread: float = 1.0
    redraw: float = 1.0
    seed: int
    packages: dict[str, str]
    source: SourceRecord
    classes: list[ClassCount]
    thinned_by: list[str] = []  # the columns whose hash decided which real rows stay, if not all do
    # The columns that a model learns from. None in versions of releases 0.1 and 0.2.
    features: dict[str, FeatureKind] | None = None
    numeric_codes: list[str] = []  # the features that are numbers, and name many things
    # For features that are times: the seconds that one unit counts. Older versions lack it.
    time_units: dict[str, float] = {}
    relations: list[str] = []
    shortcuts: list[str] = []  # what was sampled or pruned because the table is large
    notes: list[str] = []
    new_rows: NewRowsRecord | None = None
    distribution: Distribution | None = None  # of a numeric target
    split: Split | None = None
    evidence: Evidence | None = None
    checks: list[CheckRecord] = []
    comparison: Comparison | None = None
    exempt_checks: list[str] = []  # that the user ignores, or has accepted
    files: dict[str, StoredFile] = {}  # by path relative to the folder

    @property
    def real_rows(self) -> int:
        """How many real rows data/ begins with. They are in files of their own."""
        return sum(count.real_rows for count in self.classes) + self.source.unlabelled_rows

    @property
    def stores_all_rows(self) -> bool:
        """Whether all real training rows are beside data/, which has only some."""
        return any(path.startswith(f"{ALL_REAL_ROWS}/") for path in self.files)

    @property
    def held_rows(self) -> list[int]:
        """Per class, the real training rows that the version holds."""
        stores_all = self.stores_all_rows
        return [count.before if stores_all else count.real_rows for count in self.classes]

    @property
    def advice(self) -> Advice | None:
        return self.evidence.advice if self.evidence else None

    @property
    def weight_column(self) -> str | None:
        """Its name as the table spells it. None if there is none, or the user has dropped it."""
        if not (wanted := self.settings.get("weight_column")):
            return None
        roles = {column.name: column.role for column in self.source.profile}
        name = find_column(wanted, roles)
        return None if roles[name] == "drop" else name

    @property
    def settled_keys(self) -> set[str]:
        """While this is the latest version, a run with one of these keys has nothing to publish."""
        return {self.run_key, self.last_run_key or self.run_key}


class VersionSummary(Record):
    """What a list of versions shows. Its size does not grow with the table's columns."""

    version: int
    created: datetime
    folder: str
    rollback_of: int | None
    target: str
    settings: dict[str, Any]
    method: str
    seed: int
    classes: list[ClassCount]
    evidence: Evidence | None
    source_rows: int
    paths: list[str] = []  # of its files, relative to the folder
    drifted_columns: list[str] | None  # None if there was no version to compare with
    accepted_breaks: list[str] = []
    has_leak_warning: bool = False

    @classmethod
    def of(cls, manifest: Manifest) -> "VersionSummary":
        drifted = manifest.comparison.drifted_columns if manifest.comparison else None
        return cls(
            **dict(manifest),
            source_rows=manifest.source.rows,
            paths=list(manifest.files),
            drifted_columns=drifted,
            has_leak_warning=bool(manifest.split and manifest.split.leak_warning),
            accepted_breaks=manifest.comparison.breaks if manifest.comparison else [],
        )
