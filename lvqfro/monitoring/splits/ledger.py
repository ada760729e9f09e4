"""The side of every row that an output has had, in its `.work/sides/`.

It is kept apart from the versions, so it outlasts rollbacks and pruning. It also holds the rows
that `majority_share` left out and those that have left the source, as both can come back.
Its hashes could give a row away, so a departed row goes when its last version is pruned.

A run writes its ledger just before it commits, and deletes those that it read just after. So
runs that race, or die in between, leave several ledgers, and the next run goes by all of them.
"""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.matching import match_rows
from lvqfro.monitoring.splits.pairs import Match
from lvqfro.outputs.catalog import Catalog
from lvqfro.outputs.errors import unless_damaged
from lvqfro.outputs.leases import leases
from lvqfro.records.evidence import SetAside
from lvqfro.records.record import Record
from lvqfro.storage import Location
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.parquet import open_parquet

# Rows that have left the source are remembered up to the larger of these, the latest first.
DEPARTED_ROWS = 1_000_000
DEPARTED_FACTOR = 2  # times the source's rows
_CELL = "cell:"
_NO_ROWS = np.arange(0)


class Draw(Record):
    """What the sides were drawn by. They hold for as long as this stays the same."""

    target: str
    settings: dict[str, Any]
    by: SetAside


class Doubt(IntEnum):
    """Why a row could be an edited training row, although it was not taken for one."""

    NONE = 0
    FOUND_ID = 1  # only an ID that we found speaks against it, so naming that ID settles it
    NO_ID = 2  # nothing can settle it


# Flags in the stored file. The manifest's `taken_for_new` counts the rows of both.
_DOUBT_COLUMNS = {"rests_on_found_id": Doubt.FOUND_ID, "taken_for_new": Doubt.NO_ID}


@dataclass(frozen=True)
class Ledger:
    """Unless said otherwise, an array covers the last source's rows, and then departed rows."""

    draw: Draw
    identities: Identities
    groups: Ints  # hashes; NULL where a row has none
    sides: Ints
    doubts: Ints
    source_rows: int  # the first so many rows were in the last source
    # For each of the other rows: the last version that had it, or 0 if that is not known.
    last_versions: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    # The times of the last source's rows. Empty without a time column, and in older ledgers.
    times: Floats = field(default_factory=lambda: np.zeros(0))

    def followed_by(
        self, earlier: "Ledger", match: Match, last_version: int, displaced: Ints = _NO_ROWS
    ) -> "Ledger":
        """With the rows of an earlier ledger that are not among these.

        `last_version` is the latest one that can have had the rows of its source. Its
        `displaced` rows are kept without their cells, as twins would confuse later runs.
        """
        is_unclaimed = match.unclaimed(len(earlier.sides))
        departed = np.union1d(np.flatnonzero(is_unclaimed), displaced)
        departed = departed[: max(DEPARTED_ROWS, DEPARTED_FACTOR * self.source_rows)]
        identities = earlier.identities.take(departed).without_cells(~is_unclaimed[departed])
        # For each of the earlier ledger's rows: the last version that had it.
        versions = np.append(np.full(earlier.source_rows, last_version), earlier.last_versions)
        last_versions = np.append(self.last_versions, versions[departed]).astype(np.int32)
        return replace(
            self,
            last_versions=last_versions,
            identities=Identities.join([self.identities, identities]),
            groups=np.append(self.groups, earlier.groups[departed]),
            sides=np.append(self.sides, earlier.sides[departed]),
            doubts=np.append(self.doubts, earlier.doubts[departed]),
        )

    def without_rows_before(self, version: int) -> "Ledger":
        """Without the departed rows that no version from that one on has had."""
        kept = self.last_versions >= version
        departed = self.source_rows + np.flatnonzero(kept)
        rows = np.append(np.arange(self.source_rows), departed)
        return replace(
            self,
            identities=self.identities.take(rows),
            groups=self.groups[rows],
            sides=self.sides[rows],
            doubts=self.doubts[rows],
            last_versions=self.last_versions[kept],
        )

    def merged_with(self, other: "Ledger", last_version: int) -> "Ledger":
        """Where they disagree on a row, the side that models have seen more of counts."""
        match = match_rows(other.identities, self.identities)
        sides = self.sides.copy()
        found = match.found
        sides[found] = np.minimum(sides[found], other.sides[match.earlier[found]])
        doubts = self.doubts.copy()
        doubts[found] = np.maximum(doubts[found], other.doubts[match.earlier[found]])
        merged = replace(self, sides=sides, doubts=doubts)
        return merged.followed_by(other, match, last_version)

    def with_id_column(self, name: str | None) -> "Ledger":
        """The ledger for a run with that ID column. IDs from another column are blanked."""
        if name == self.draw.by.id_column:
            return self
        return replace(self, identities=self.identities.without_ids())


@dataclass(frozen=True)
class LedgerUpdate:
    """What a run does to the ledgers if it publishes."""

    ledger: Ledger | None = None  # None if it sets no rows aside, and so trains on all
    replaced: list[Location] = field(default_factory=list)

    def write(self, output: Catalog, run_id: str) -> None:
        if self.ledger:
            _write(self.ledger, output.sides / f"{run_id}.parquet")

    def withdraw(self, output: Catalog, run_id: str) -> None:
        """For a run that will not commit after all."""
        (output.sides / f"{run_id}.parquet").delete()

    def delete_replaced(self) -> None:
        for file in self.replaced:
            file.delete()


def ledger_files(output: Catalog) -> list[Location]:
    """The newest first."""
    files = sorted(output.sides.files(), key=lambda file: -file.modified)
    return [output.sides / file.path for file in files if file.path.endswith(".parquet")]


def read_ledgers(output: Catalog) -> tuple[list[Ledger], list[Location]]:
    """The ledgers that are not damaged, and the files of all."""
    while True:
        files = ledger_files(output)
        ledgers = []
        for file in files:
            with unless_damaged():
                ledgers.append(_read(file))
        # Another run may have replaced one meanwhile.
        if len(ledgers) == len(files) or all(file.is_file() for file in files):
            return ledgers, files


def forget_pruned_rows(output: Catalog) -> None:
    """Leave no hash of a row that has left the source, and that no version holds any more."""
    versions = output.summaries()
    oldest = min(version.rollback_of or version.version for version in versions)
    published = {version.folder.removeprefix("runs/") for version in versions}
    running = {lease.id for lease in leases(output)}
    files = {_run_id(file): file for file in ledger_files(output)}
    has_published_ledger = not published.isdisjoint(files)
    for run_id, file in files.items():
        if run_id in running and run_id not in published:
            continue  # its run may yet commit
        if run_id not in published and (has_published_ledger or not running):
            # Its run died before the commit, or its version is gone, as after a rollback.
            file.delete()
            continue
        with unless_damaged():
            ledger = _read(file)
            if (ledger.last_versions < oldest).any():
                _write(ledger.without_rows_before(oldest), file)


def _run_id(ledger_file: Location) -> str:
    name = str(ledger_file).rpartition("/")[2]
    return name.removesuffix(".parquet")


def _write(ledger: Ledger, location: Location) -> None:
    columns: dict[str, Ints | Floats | Flags] = {
        "id": ledger.identities.ids,
        "label": ledger.identities.labels,
        "group": ledger.groups,
        "side": ledger.sides,
        **{name: ledger.doubts == doubt for name, doubt in _DOUBT_COLUMNS.items()},
        "last_version": np.append(np.zeros(ledger.source_rows, np.int32), ledger.last_versions),
    }
    if len(ledger.times):
        columns["time"] = np.append(ledger.times, np.full(len(ledger.last_versions), np.nan))
    for name, hashes in ledger.identities.cells.items():
        columns[_CELL + name] = hashes
    metadata = {"draw": ledger.draw.model_dump_json(), "source_rows": str(ledger.source_rows)}
    with location.create() as file:
        table = pa.table(columns, metadata=metadata)
        # Any bytes read as hashes, so only a checksum shows that they are damaged.
        pq.write_table(
            table, file, use_dictionary=False, compression="zstd", write_page_checksum=True
        )


def _read(location: Location) -> Ledger:
    with open_parquet(location, page_checksum_verification=True) as file:
        metadata = file.schema_arrow.metadata or {}
        columns = {name: file.read([name])[0].to_numpy() for name in file.schema_arrow.names}
    cells = {name.removeprefix(_CELL): columns[name] for name in columns if name.startswith(_CELL)}
    source_rows = int(metadata[b"source_rows"])
    last_versions = columns.get("last_version", np.zeros(len(columns["side"]), np.int32))
    doubts = np.full(len(columns["side"]), Doubt.NONE, np.int8)
    for name in _DOUBT_COLUMNS.keys() & columns.keys():
        doubts[columns[name]] = _DOUBT_COLUMNS[name]
    return Ledger(
        draw=Draw.model_validate_json(metadata[b"draw"]),
        identities=Identities(columns["id"], columns["label"], cells),
        groups=columns["group"],
        sides=columns["side"],
        doubts=doubts,
        source_rows=source_rows,
        last_versions=last_versions[source_rows:],
        times=columns.get("time", np.zeros(0))[:source_rows],
    )
