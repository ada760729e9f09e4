"""One pass over a table for all that decides its rows' sides."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lvqfro.monitoring.splits.identity import Identities, hash_cells
from lvqfro.records.evidence import SetAside
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.clocks import Clock
from lvqfro.table.hashing import NULL, hash_rows
from lvqfro.table.mappers import Mapper
from lvqfro.table.target import Target


class RowKeys(NamedTuple):
    """One entry per row. `groups` and `times` are empty if there is no such column."""

    identities: Identities
    labels: Ints  # class numbers
    contents: Ints  # a hash of the features, which duplicates share
    groups: Ints  # hashes
    times: Floats
    draws: Ints  # a hash of the group, or else of the ID, from which a new row's side is drawn


@dataclass(frozen=True)
class KeyReader:
    by: SetAside
    columns: list[str]  # those by which a row is recognized
    target: Target
    clock: Clock

    def read(self, table: BlockTable, mapper: Mapper) -> RowKeys:
        """Columns that the table lacks are passed over."""
        by = self.by
        present = set(table.schema.names)
        wanted = [*self.columns, *by.key_columns, by.id_column, by.group_column, by.time_column]
        names = sorted(present & {*wanted, self.target.column})
        return _join(list(mapper(self._read_block, [(block, names) for block in table.blocks])))

    def _read_block(self, job: tuple[Block, list[str]]) -> RowKeys:
        block, names = job
        by = self.by
        parts = []
        for batch in block.batches(names):
            identities = Identities.of(
                hash_cells(batch[by.id_column]) if by.id_column in names else None,
                hash_cells(batch[self.target.column]),
                {name: hash_cells(batch[name]) for name in self.columns if name in names},
            )
            grouped = by.group_column in names
            timed = by.time_column in names
            groups = hash_cells(batch[by.group_column]) if grouped else np.empty(0, np.uint64)
            draws = hash_rows(batch, [name for name in names if name == by.id_column])
            if by.group_column and grouped:
                draws = np.where(groups == NULL, draws, hash_rows(batch, [by.group_column]))
            keys = RowKeys(
                identities,
                self.target.of_rows(batch).astype(np.min_scalar_type(self.target.strata)),
                hash_rows(batch, [name for name in by.key_columns if name in names]),
                groups,
                self.clock.read(batch[by.time_column]) if timed else np.empty(0),
                draws,
            )
            parts.append(keys)
        return _join(parts)


def _join(parts: list[RowKeys]) -> RowKeys:
    identities, *arrays = zip(*parts, strict=True)
    return RowKeys(Identities.join(identities), *map(np.concatenate, arrays))
