"""A bounded sample of a source's rows, in which two nights pick the same rows.

A row's *place* is a number from 0 to 1, hashed from its ID or from a few of its cells. The sample
holds the rows with the lowest places, and the table's last rows. Most tables fit into it whole.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.monitoring.splits.identity import Identities, hash_cells
from lvqfro.monitoring.splits.pairs import occurrences
from lvqfro.outputs.errors import unless_damaged
from lvqfro.records.record import Record
from lvqfro.storage import Location
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.hashing import NULL
from lvqfro.table.mappers import Mapper
from lvqfro.table.parquet import open_parquet, write_parquet
from lvqfro.table.target import Target
from lvqfro.table.values import Values, as_array, plain, take, take_rows

MOST_ROWS = 500_000
MOST_CELLS = 8_000_000  # 64 MB
LAST_SHARE = 0.02  # of those go to the table's last rows, so a small append is not missed
_CELL = "cell:"
_FIXED_COLUMNS = 4  # "row", "place", "id" and "label"


class Layout(Record):
    """Which rows and columns a sample holds."""

    table_rows: int
    share: float  # a row is picked if its place is below this
    picked_by: list[str]
    id_column: str | None
    columns: list[str]  # those that best tell rows apart come first
    hashed: list[str]  # IDs and free text, of which only a hash is kept


@dataclass(frozen=True)
class RowSample:
    layout: Layout
    table: pa.Table  # "row", "place", "id", "label", and the cells under a prefix

    def __len__(self) -> int:
        return len(self.table)

    def cells(self, name: str) -> pa.Array:
        return as_array(self.table[_CELL + name])

    def has_values(self, name: str) -> bool:
        return name in self.layout.columns and name not in self.layout.hashed

    def take(self, rows: Ints) -> "RowSample":
        return replace(self, table=take_rows(self.table, rows))

    def with_cells(self, name: str, cells: pa.Array) -> "RowSample":
        """The sample with one more column."""
        layout = self.layout.model_copy(update={"columns": [*self.layout.columns, name]})
        return RowSample(layout, self.table.append_column(_CELL + name, cells))

    def with_labels(self, labels: pa.Array) -> "RowSample":
        place = self.table.column_names.index("label")
        return replace(self, table=self.table.set_column(place, "label", labels))

    @cached_property
    def labels(self) -> pa.Array:
        """Each row's class as text, or null if it has none."""
        return plain(self.table["label"])

    @cached_property
    def numbers(self) -> Ints:
        """Each row's number in its table."""
        return np.asarray(self.table["row"].to_numpy())

    @cached_property
    def places(self) -> Floats:
        return np.asarray(self.table["place"].to_numpy())

    @cached_property
    def identities(self) -> Identities:
        def hashes(name: str) -> Ints:
            if self.has_values(name):
                return hash_cells(self.cells(name))
            return np.asarray(self.cells(name).fill_null(pa.scalar(NULL)).to_numpy())

        cells = {name: hashes(name) for name in self.layout.columns}
        return Identities.of(self.table["id"].to_numpy(), hash_cells(self.labels), cells)

    def repeat_keys(self) -> list[Ints]:
        """Two keys per row that a copy would share: one of its cells, and one of its ID."""
        ids = self.identities.ids
        cell_keys = self.identities.keys(self.layout.columns)
        # A row without an ID gets its own number as its key, so that it repeats no other.
        row_numbers = np.arange(len(self), dtype=np.uint64)
        id_keys = np.where(ids == NULL, row_numbers, ids)
        return [cell_keys, id_keys]

    def copies(self, added: Flags) -> list[Flags]:
        """For each of the `repeat_keys`, which rows repeat another."""
        # Added rows go last, so that they count as the copies and not as the originals.
        order = np.argsort(added, kind="stable")
        inverse = np.argsort(order)
        copies = []
        for keys in self.repeat_keys():
            is_copy = occurrences(keys[order]) > 0
            copies.append(is_copy[inverse])
        return copies

    def write(self, file: Location) -> None:
        table = self.table.replace_schema_metadata({"layout": self.layout.model_dump_json()})
        write_parquet(file, table.schema, [table])

    @classmethod
    def read(cls, file: Location) -> "RowSample | None":
        """None if it is missing or damaged."""
        with unless_damaged():
            with open_parquet(file) as content:
                table = content.read()
            metadata = table.schema.metadata or {}
            return cls(Layout.model_validate_json(metadata[b"layout"]), table)
        return None


def plan_sample(
    rows: int,
    columns: Sequence[str],
    described: Collection[str],
    picked_by: Sequence[str],
    id_column: str | None,
) -> Layout:
    return Layout(
        table_rows=rows,
        share=min(1.0, _most_rows(len(columns)) / rows),
        picked_by=list(picked_by),
        id_column=id_column,
        columns=list(columns),
        hashed=[name for name in columns if name not in described],
    )


def sample_rows(table: BlockTable, target: Target, layout: Layout, mapper: Mapper) -> RowSample:
    jobs = list(zip(table.blocks, table.starts, strict=True))
    parts = mapper(partial(_sample_block, target, layout), jobs)
    return RowSample(layout, pa.concat_tables(parts).combine_chunks())


def _most_rows(columns: int) -> int:
    return min(MOST_ROWS, MOST_CELLS // (columns + _FIXED_COLUMNS))


def _sample_block(target: Target, layout: Layout, job: tuple[Block, int]) -> pa.Table:
    block, start = job
    names = {*layout.columns, *layout.picked_by, target.column}
    if layout.id_column:
        names.add(layout.id_column)
    labels = pa.array([*target.names, None], pa.string())

    parts = []
    for batch in block.batches(sorted(names)):
        row_numbers = start + np.arange(len(batch))
        start = start + len(batch)
        hashes = {name: hash_cells(batch[name]) for name in layout.picked_by}
        keys = Identities.of(None, row_numbers, hashes).keys(layout.picked_by)
        places = keys / 2.0**64
        rows = _pick_rows(layout, row_numbers, places)

        if layout.id_column:
            ids = hash_cells(take(batch[layout.id_column], rows))
        else:
            ids = np.full(len(rows), NULL)
        columns = {
            "row": row_numbers[rows],
            "place": places[rows],
            "id": ids,
            "label": labels.take(target.of_rows(batch)[rows]),
        }
        for name in layout.columns:
            cells = take(batch[name], rows)
            columns[_CELL + name] = _hashed(cells) if name in layout.hashed else plain(cells)
        parts.append(pa.table(columns))
    return pa.concat_tables(parts)


def _pick_rows(layout: Layout, row_numbers: Ints, places: Floats) -> Ints:
    """The rows of one batch that go into the sample, counted from the batch's start."""
    picked = np.flatnonzero(places <= layout.share)
    # Equal rows have one place. Without a limit, a table of such rows could be picked whole.
    limit = int(2 * layout.share * len(places)) + 100
    tail_start = layout.table_rows - LAST_SHARE * _most_rows(len(layout.columns))
    tail = np.flatnonzero(row_numbers >= tail_start)
    return np.union1d(picked[:limit], tail)


def _hashed(cells: Values) -> pa.Array:
    hashes = pa.array(hash_cells(cells))
    return pc.if_else(pc.equal(hashes, pa.scalar(NULL)), None, hashes)
