"""What an output remembers of bad nights: the rows that stopped runs, and the sound versions."""

from collections.abc import Iterator
from contextlib import suppress

from lvqfro.errors import LvqfroError
from lvqfro.monitoring.sample import RowSample
from lvqfro.monitoring.stored import Observed, read_observed
from lvqfro.outputs.catalog import Catalog, Version
from lvqfro.storage import Location

MOST_BATCHES = 10  # the rows of later stopped nights are judged together
VERSIONS_BACK = 7  # a week to notice a bad version


class StoppedRows:
    """The rows that each night brought which was stopped since the last publication."""

    def __init__(self, output: Catalog) -> None:
        self.folder = output.stopped_rows

    def read(self) -> list[RowSample]:
        """The oldest first."""
        return [sample for file in self._files() if (sample := RowSample.read(file))]

    def add(self, rows: RowSample, run_id: str) -> None:
        if len(self._files()) < MOST_BATCHES:
            rows.write(self.folder / f"{run_id}.parquet")

    def _files(self) -> list[Location]:
        return [self.folder / name for name in self.folder.names() if name.endswith(".parquet")]


def versions_before_faults(
    output: Catalog, latest: Version, fingerprint: str
) -> Iterator[Observed]:
    """Recent versions that had tonight's very data, or after which something changed grossly."""
    found = latest.manifest.comparison
    suspect = bool(found and (found.breaks or found.drifted_columns))
    earlier = [number for number in output.numbers() if number < latest.number]
    for number in reversed(earlier[-VERSIONS_BACK:]):
        with suppress(LvqfroError):  # it is damaged, or was pruned just now
            version = output.get(number)
            if suspect or version.manifest.source.fingerprint == fingerprint:
                observed = read_observed(version)
                if observed.sample and observed.target == latest.manifest.target:
                    yield observed
            found = version.manifest.comparison
            suspect = bool(found and found.breaks)
