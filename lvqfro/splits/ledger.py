"""The side of every row that an output has had, in its `.work/sides/`.

It is kept apart from the versions, so it outlasts rollbacks and pruning. It also holds the rows
that `majority_share` left out and those that have left the source, as both can come back.

A run writes its ledger just before it commits, and deletes those that it read just after. So
runs that race, or die in between, leave several ledgers, and the next run goes by all of them.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.core.arrays import Ints
from lvqfro.records.evidence import SetAside
from lvqfro.records.record import Record
from lvqfro.splits.identity import NULL, Identities
from lvqfro.splits.matching import Match, match_rows
from lvqfro.storage import Location
from lvqfro.table.parquet import open_parquet
from lvqfro.versions.catalog import Catalog
from lvqfro.versions.errors import unless_damaged

# Rows that have left the source are remembered up to the larger of these, the latest first.
DEPARTED_ROWS = 1_000_000
DEPARTED_FACTOR = 2  # times the source's rows
_CELL = "cell:"


class Draw(Record):
    """What the sides were drawn by. They hold for as long as this stays the same."""

    target: str
    settings: dict[str, Any]
    by: SetAside


@dataclass(frozen=True)
class Ledger:
    draw: Draw
    identities: Identities
    groups: Ints  # hashes; NULL where a row has none
    sides: Ints
    source_rows: int  # the first so many rows were in the last source

    def followed_by(self, earlier: "Ledger", match: Match) -> "Ledger":
        """With the rows of an earlier ledger that are not among these."""
        departed = np.flatnonzero(match.unclaimed(len(earlier.sides)))
        departed = departed[: max(DEPARTED_ROWS, DEPARTED_FACTOR * self.source_rows)]
        return replace(
            self,
            identities=Identities.join([self.identities, earlier.identities.take(departed)]),
            groups=np.append(self.groups, earlier.groups[departed]),
            sides=np.append(self.sides, earlier.sides[departed]),
        )

    def merged_with(self, other: "Ledger") -> "Ledger":
        """Where they disagree on a row, the side that models have seen more of counts."""
        match = match_rows(other.identities, self.identities)
        sides, found = self.sides.copy(), match.found
        sides[found] = np.minimum(sides[found], other.sides[match.earlier[found]])
        return replace(self, sides=sides).followed_by(other, match)

    def with_id_column(self, name: str | None) -> "Ledger":
        """The IDs of another column say nothing."""
        if name == self.draw.by.id_column:
            return self
        return replace(
            self, identities=replace(self.identities, ids=np.full(len(self.sides), NULL))
        )


@dataclass(frozen=True)
class LedgerUpdate:
    """What a run does to the ledgers if it publishes."""

    ledger: Ledger | None = None  # None if it sets no rows aside, and so trains on all
    replaced: list[Location] = field(default_factory=list)

    def write(self, output: Catalog, run_id: str) -> None:
        if not (ledger := self.ledger):
            return
        rows = ledger.identities
        columns = {"id": rows.ids, "label": rows.labels, "group": ledger.groups}
        columns |= {"side": ledger.sides} | {_CELL + name: c for name, c in rows.cells.items()}
        metadata = {"draw": ledger.draw.model_dump_json(), "source_rows": str(ledger.source_rows)}
        with (_folder(output) / f"{run_id}.parquet").create() as file:
            table = pa.table(columns, metadata=metadata)
            # Any bytes read as hashes, so only a checksum shows that they are damaged.
            pq.write_table(
                table, file, use_dictionary=False, compression="zstd", write_page_checksum=True
            )

    def delete_replaced(self) -> None:
        for file in self.replaced:
            file.delete()


def ledger_files(output: Catalog) -> list[Location]:
    """The newest first."""
    files = sorted(_folder(output).files(), key=lambda file: -file.modified)
    return [_folder(output) / file.path for file in files if file.path.endswith(".parquet")]


def read_ledgers(output: Catalog) -> tuple[list[Ledger], list[Location]]:
    """The ledgers that are not damaged, and the files of all."""
    while True:
        files, ledgers = ledger_files(output), []
        for file in files:
            with unless_damaged():
                ledgers.append(_read(file))
        # Another run may have replaced one meanwhile.
        if len(ledgers) == len(files) or all(file.is_file() for file in files):
            return ledgers, files


def _read(location: Location) -> Ledger:
    with open_parquet(location, page_checksum_verification=True) as file:
        metadata = file.schema_arrow.metadata or {}
        columns = {name: file.read([name])[0].to_numpy() for name in file.schema_arrow.names}
    cells = {name.removeprefix(_CELL): c for name, c in columns.items() if name.startswith(_CELL)}
    return Ledger(
        Draw.model_validate_json(metadata[b"draw"]),
        Identities(columns["id"], columns["label"], cells),
        columns["group"],
        columns["side"],
        int(metadata[b"source_rows"]),
    )


def _folder(output: Catalog) -> Location:
    return output.work / "sides"
