"""A bounded sample of a source's rows, in which two nights pick the same rows.

A row is picked by a hash of its ID or of a few cells. Most tables are small enough to be whole.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lvqfro.monitoring.splits.identity import Identities, hash_cells
from lvqfro.monitoring.splits.matching import occurrences
from lvqfro.outputs.errors import unless_damaged
from lvqfro.records.record import Record
from lvqfro.storage import Location
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.hashing import NULL
from lvqfro.table.mappers import Mapper
from lvqfro.table.parquet import open_parquet
from lvqfro.table.target import Target
from lvqfro.table.values import Values, as_array, plain, take, take_rows

MOST_ROWS = 500_000
MOST_CELLS = 8_000_000  # 64 MB
LAST_SHARE = 0.02  # of those go to the table's last rows, so a small append is not missed
_CELL = "cell:"


class Layout(Record):
    """Which rows and columns a sample holds."""

    table_rows: int
    share: float  # a row is picked if its place is below this
    picked_by: list[str]
    id_column: str | None
    columns: list[str]  # the most telling first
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

    @cached_property
    def labels(self) -> pa.Array:
        """As text, and null where a row has none."""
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
        rows = self.identities
        own = np.arange(len(self), dtype=np.uint64)
        return [rows.keys(self.layout.columns), np.where(rows.ids == NULL, own, rows.ids)]

    def copies(self, added: Flags) -> list[Flags]:
        """By each of those keys: the rows that repeat another. Added rows count as later."""
        order = np.argsort(added, kind="stable")
        return [(occurrences(keys[order]) > 0)[np.argsort(order)] for keys in self.repeat_keys()]

    def write(self, file: Location) -> None:
        table = self.table.replace_schema_metadata({"layout": self.layout.model_dump_json()})
        with file.create() as content:
            pq.write_table(table, content, compression="zstd")

    @classmethod
    def read(cls, file: Location) -> "RowSample | None":
        """None if it is missing or damaged."""
        with unless_damaged():
            with open_parquet(file) as content:
                table = content.read()
            return cls(Layout.model_validate_json((table.schema.metadata or {})[b"layout"]), table)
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
    return min(MOST_ROWS, MOST_CELLS // (columns + 4))


def _sample_block(target: Target, layout: Layout, job: tuple[Block, int]) -> pa.Table:
    block, start = job
    parts = []
    last = layout.table_rows - LAST_SHARE * _most_rows(len(layout.columns))
    names = {*layout.columns, *layout.picked_by, layout.id_column or target.column, target.column}
    labels = pa.array([*target.names, None], pa.string())
    for batch in block.batches(sorted(names)):
        numbers = start + np.arange(len(batch))
        start = start + len(batch)
        keys = {name: hash_cells(batch[name]) for name in layout.picked_by}
        places = Identities.of(None, numbers, keys).keys(layout.picked_by) / 2.0**64
        rows = np.flatnonzero(places <= layout.share)
        # Where most rows are equal, all of them could be picked.
        rows = rows[: int(2 * layout.share * len(batch)) + 100]
        rows = np.union1d(rows, np.flatnonzero(numbers >= last))
        ids = layout.id_column and take(batch[layout.id_column], rows)
        columns = {
            "row": numbers[rows],
            "place": places[rows],
            "id": hash_cells(ids) if layout.id_column else np.full(len(rows), NULL),
            "label": labels.take(target.of_rows(batch)[rows]),
        }
        for name in layout.columns:
            cells = take(batch[name], rows)
            columns[_CELL + name] = _hashed(cells) if name in layout.hashed else plain(cells)
        parts.append(pa.table(columns))
    return pa.concat_tables(parts)


def _hashed(cells: Values) -> pa.Array:
    hashes = pa.array(hash_cells(cells))
    return pc.if_else(pc.equal(hashes, pa.scalar(NULL)), None, hashes)
