"""One pass over a table for all that decides its rows' sides."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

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
        jobs = [(block, names) for block in table.blocks]
        return _join(list(mapper(self._read_block, jobs)))

    def _read_block(self, job: tuple[Block, list[str]]) -> RowKeys:
        block, names = job
        return _join([self._read_batch(batch, names) for batch in block.batches(names)])

    def _read_batch(self, batch: pa.Table, names: list[str]) -> RowKeys:
        by = self.by
        ids = hash_cells(batch[by.id_column]) if by.id_column in names else None
        cells = {name: hash_cells(batch[name]) for name in self.columns if name in names}
        identities = Identities.of(ids, hash_cells(batch[self.target.column]), cells)

        groups: Ints = np.empty(0, np.uint64)
        draws = hash_rows(batch, [name for name in names if name == by.id_column])
        is_grouped = by.group_column in names
        if is_grouped:
            groups = hash_cells(batch[by.group_column])
        if by.group_column and is_grouped:
            draws = np.where(groups == NULL, draws, hash_rows(batch, [by.group_column]))

        label_type = np.min_scalar_type(self.target.strata)
        labels = self.target.of_rows(batch).astype(label_type)
        contents = hash_rows(batch, [name for name in by.key_columns if name in names])
        times = self.clock.read(batch[by.time_column]) if by.time_column in names else np.empty(0)
        return RowKeys(identities, labels, contents, groups, times, draws)


def _join(parts: list[RowKeys]) -> RowKeys:
    return RowKeys(
        identities=Identities.join([part.identities for part in parts]),
        labels=np.concatenate([part.labels for part in parts]),
        contents=np.concatenate([part.contents for part in parts]),
        groups=np.concatenate([part.groups for part in parts]),
        times=np.concatenate([part.times for part in parts]),
        draws=np.concatenate([part.draws for part in parts]),
    )
