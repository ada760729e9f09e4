"""What a run is asked to do, what its stages share, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict

from lvqfro.settings import Settings
from lvqfro.storage import Secrets
from lvqfro.table.blocks import Item, Mapper, Result
from lvqfro.versions import Manifest, Run, Store, Version


class Progress:
    """Hears how a run advances. This one tells nobody."""

    def stage(self, name: str) -> None: ...

    def blocks(self, done: int, total: int) -> None: ...

    def message(self, text: str) -> None: ...

    def warning(self, text: str) -> None: ...


@dataclass(frozen=True)
class Request:
    source: str = field(repr=False)  # may hold a password
    target: str
    output: str
    settings: Settings
    secrets: Secrets = field(default_factory=dict, repr=False)
    prefect_run_id: str | None = None


class Job:
    """A run in progress. A plain class, which Prefect passes on without walking it."""

    def __init__(
        self, request: Request, store: Store, run: Run, mapper: Mapper, progress: Progress
    ) -> None:
        self.request, self.settings = request, request.settings
        self.store, self.run, self.progress = store, run, progress
        self.previous = store.latest()
        self._mapper = mapper

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        items = list(items)
        for done, result in enumerate(self._mapper(function, items), start=1):
            self.progress.blocks(done, len(items))
            yield result


class RebalanceResult(BaseModel):
    """The version that a run published or, if nothing had changed, the one that still stands."""

    model_config = ConfigDict(frozen=True)

    status: Literal["published", "unchanged"]
    output: str
    version: int
    folder: str
    data: str  # the folder of Parquet files to train on
    report: str
    manifest: Manifest

    @classmethod
    def of(
        cls, status: Literal["published", "unchanged"], store: Store, version: Version
    ) -> "RebalanceResult":
        return cls(
            status=status,
            output=str(store.root),
            version=version.number,
            folder=str(version.folder),
            data=str(version.folder / "data"),
            report=str(version.folder / "report.html"),
            manifest=version.manifest,
        )
