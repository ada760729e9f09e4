"""The manifest: all that is recorded about a version. Released fields keep their meaning."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FORMAT_VERSION = 1


class Record(BaseModel):
    # By default NaN would be written as null, which does not read back as a number.
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class StoredFile(Record):
    size: int
    sha256: str


class ClassCount(Record):
    label: str
    before: int  # real rows in data/, so without the holdout
    after: int
    rules: int = 0


class Histogram(Record):
    """Shares of non-empty cells: between `edges` for numbers, or per entry of `categories`."""

    edges: list[float] = []
    categories: list[str] = []  # the commonest; the shares leave out the rest
    source: list[float]
    real: dict[str, list[float]] = {}  # by label, for the raised classes
    new: dict[str, list[float]] = {}


class Term(Record):
    """A fuzzy term in the source's units. `sigma` and `position` are on the 0 to 1 scale."""

    name: str
    low: float
    centre: float
    high: float
    position: float
    sigma: float


class ColumnProfile(Record):
    name: str
    type: str  # the Arrow type
    role: str
    reason: str
    empty_share: float
    # Numbers are in the source's units; for dates and times, the Arrow type's unit since 1970.
    minimum: float | None = None
    maximum: float | None = None
    log_scale: bool = False
    quantiles: list[float] = []  # evenly spaced, from 0 to 1
    histogram: Histogram | None = None  # none for IDs, free text and nested values
    terms: dict[str, list[Term]] = {}  # by label


class SourceRecord(Record):
    address: str  # without credentials
    fingerprint: str
    rows: int
    unlabelled_rows: int = 0
    holdout_rows: int = 0
    reading: dict[str, Any] = {}  # the reader's decisions
    profile: list[ColumnProfile] = []  # every column but the target


class Estimate(Record):
    """In percent."""

    mean: float
    error: float  # the standard error


class Trial(Record):
    """One way to treat the table, cross-validated."""

    name: str
    method: str = ""  # empty for a baseline
    spread: float = 1.0
    redraw: float = 0.0  # 0 is the default for the table's size
    metrics: dict[str, Estimate]  # score, gmean, f1, auc and ap
    gain: Estimate  # in the chosen metric, over the untouched table on the same folds
    copied_share: float | None = None  # of new rows that equal a real row


class Evidence(Record):
    outcome: Literal["helps", "no gain", "worse", "not measured"]
    verdict: str  # one or two plain sentences
    chosen: str = ""  # a trial's name
    model: str = ""
    metric: str = ""
    split: str = ""  # how the folds were made, in words
    rows: int = 0  # how many rows were used
    trials: list[Trial] = []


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
    evidence: Evidence | None = None
    checks: list[CheckRecord] = []
    comparison: Comparison | None = None
    files: dict[str, StoredFile] = {}  # by path relative to the folder

    @property
    def settled_keys(self) -> set[str]:
        """While this is the latest version, a run with one of these keys has nothing to publish."""
        return {self.run_key, self.last_run_key or self.run_key}
