"""What a run is asked to do, the state that its stages share, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict

from lvqfro.outputs.catalog import Version
from lvqfro.outputs.store import Run, Store
from lvqfro.records.evidence import Advice, Evidence, Split
from lvqfro.records.manifest import CheckRecord, Comparison, Manifest
from lvqfro.records.new_rows import NewRowsRecord
from lvqfro.records.profile import ColumnProfile, Distribution
from lvqfro.settings import Settings
from lvqfro.sources import describe
from lvqfro.storage import Secrets
from lvqfro.table.mappers import Item, Mapper, Result, watched

if TYPE_CHECKING:  # each is loaded by the stage that needs it
    import pyarrow as pa

    from lvqfro.expectations.result import SuiteResult
    from lvqfro.monitoring.splits.ledger import LedgerUpdate
    from lvqfro.sources import Source
    from lvqfro.synthesis.model import Model, Options
    from lvqfro.synthesis.parts import Part
    from lvqfro.synthesis.plan import Plan
    from lvqfro.table.arrays import Ints
    from lvqfro.table.blocks import BlockTable
    from lvqfro.table.columns.roles import Column
    from lvqfro.table.survey import Survey


class Progress:
    """Receives a run's progress. This base class discards it."""

    def stage(self, name: str) -> None: ...

    def blocks(self, done: int, total: int) -> None: ...

    def message(self, text: str) -> None: ...

    def warning(self, text: str) -> None: ...


@dataclass(frozen=True)
class Request:
    source: Any = field(repr=False)  # an address, which may hold a password, or a data frame
    target: str
    output: str
    settings: Settings
    secrets: Secrets = field(default_factory=dict, repr=False)
    prefect_run_id: str | None = None

    @property
    def shown_source(self) -> str:
        """The source for logs and records: no password, and none of a data frame's values."""
        return describe(self.source)


class RunState:
    """All that the stages share. Each sets its own fields, so it can be retried.

    A plain class, because Prefect walks a dataclass's contents at every task.
    """

    mapper: Mapper  # runs a function on blocks, in threads or on Dask
    is_dry = False  # in a dry run, no stage may write to the store
    stage = "start"  # the name of the one under way
    # ingest
    source: Source
    files_key: str  # empty for a source that is not read from files
    run_key: str
    source_survey: Survey
    source_roles: list[Column]
    source_suite: SuiteResult | None = None
    # compare
    comparison: Comparison | None = None
    exempt_checks: list[str]
    column_aucs: dict[str, float]
    # split
    ledgers: LedgerUpdate
    split: Split
    split_after: int  # the latest version's number when the sides were decided
    sides: Ints | None = None  # where each source row went, if any were set aside
    table: BlockTable  # the training rows: the source without the rows set aside
    survey: Survey
    roles: list[Column]
    # normalize
    columns: list[Column]
    # plan
    plan: Plan
    # cross-validate
    evidence: Evidence | None = None
    method: str
    options: Options
    # learn rules
    model: Model
    # synthesize and denormalize
    parts: list[Part]
    thinned_by: Sequence[str] = ()
    all_real_parts: Sequence[Part] = ()  # those of real/, if the version has it
    examples: dict[int, pa.Table]  # some new rows of each raised class
    new_rows: NewRowsRecord | None = None
    # validate
    checks: list[CheckRecord]
    # describe
    profile: list[ColumnProfile]
    distribution: Distribution | None = None
    # publish, or ingest if nothing has changed
    reported = 0  # the version number that the written report shows
    version: Version | None = None

    def __init__(self, request: Request, store: Store, run: Run, progress: Progress) -> None:
        self.request = request
        self.settings = request.settings
        self.store = store
        self.run = run
        self.progress = progress
        self.previous = store.latest()
        self.notes: dict[str, list[str]] = {}  # for the user, by stage

    @property
    def previous_manifest(self) -> Manifest | None:
        return self.previous.manifest if self.previous else None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        return watched(self.mapper, self.progress.blocks)(function, items)


class RebalanceResult(BaseModel):
    """The version that a run published or, if nothing had changed, the one that still stands."""

    model_config = ConfigDict(frozen=True)

    status: Literal["published", "unchanged"]
    output: str
    version: int
    folder: str
    data: str  # the folder of Parquet files to train on
    report: str
    history: str  # the page that lists the output's versions
    outcome: str  # of the evidence: helps, no gain, worse, uncertain or not measured
    verdict: str
    advice: Advice | None  # what to train on
    manifest: Manifest

    @classmethod
    def of(
        cls, status: Literal["published", "unchanged"], store: Store, version: Version
    ) -> RebalanceResult:
        evidence = version.manifest.evidence
        return cls(
            status=status,
            output=str(store.root),
            version=version.number,
            folder=str(version.folder),
            data=str(version.folder / "data"),
            report=str(version.folder / "report.html"),
            history=str(store.history),
            outcome=evidence.outcome if evidence else "not measured",
            verdict=evidence.verdict if evidence else "The effect on a model was not measured.",
            advice=evidence.advice if evidence else None,
            manifest=version.manifest,
        )
