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
    """The new rows of the nights that were stopped since the last publication, a batch each."""

    def __init__(self, output: Catalog) -> None:
        self.folder = output.stopped_rows

    def read(self) -> list[RowSample]:
        """The readable batches, the oldest first."""
        samples = [RowSample.read(file) for file in self._files()]
        return [sample for sample in samples if sample]

    def add(self, rows: RowSample, run_id: str) -> None:
        if len(self._files()) < MOST_BATCHES:
            rows.write(self.folder / f"{run_id}.parquet")

    def _files(self) -> list[Location]:
        return [self.folder / name for name in self.folder.names() if name.endswith(".parquet")]


def versions_before_faults(
    output: Catalog, latest: Version, fingerprint: str
) -> Iterator[Observed]:
    """Recent versions that had tonight's very data, or after which something changed grossly."""
    # We walk backwards. Whether a fault followed a version shows in the next one's comparison.
    comparison = latest.manifest.comparison
    precedes_fault = bool(comparison and (comparison.breaks or comparison.drifted_columns))
    earlier = [number for number in output.numbers() if number < latest.number]
    for number in reversed(earlier[-VERSIONS_BACK:]):
        with suppress(LvqfroError):  # it is damaged, or was pruned just now
            version = output.get(number)
            if precedes_fault or version.manifest.source.fingerprint == fingerprint:
                observed = read_observed(version)
                if observed.sample and observed.target == latest.manifest.target:
                    yield observed
            comparison = version.manifest.comparison
            precedes_fault = bool(comparison and comparison.breaks)
