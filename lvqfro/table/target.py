"""What is predicted, and the strata that it sorts a table's rows into.

Rows are sampled, split and raised by stratum. Each kind of target says what its strata are
(`Target`), what value a new row gets (`methods.values`), and how models are scored (`evaluation`).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.mappers import Mapper
from lvqfro.table.values import Values, as_text


@dataclass(frozen=True)
class Target(ABC):
    column: str
    per_block: Ints  # (blocks, strata + 1); the last column counts rows with no label
    labels: pa.Array  # one for each stratum

    @property
    def names(self) -> list[str]:
        return [as_text(label) for label in self.labels.to_pylist()]

    @abstractmethod
    def codes(self, cells: Values) -> Ints:
        """The stratum of each of the target's cells, or `no_label`."""

    @property
    def strata(self) -> int:
        return int(self.per_block.shape[1] - 1)

    @property
    def no_label(self) -> int:
        """The code of rows that are in no stratum. It follows the last one."""
        return self.strata

    @property
    def counts(self) -> Ints:
        return np.asarray(self.per_block[:, :-1].sum(axis=0))

    @property
    def largest(self) -> int:
        """The stratum that the others are raised towards, and are told apart from."""
        return int(self.counts.argmax())

    @property
    def unlabelled(self) -> int:
        return int(self.per_block[:, self.no_label].sum())

    def of_rows(self, rows: pa.Table) -> Ints:
        """Each row's stratum. Where there are no strata, the rows need no target column."""
        return self.codes(rows[self.column]) if self.strata else np.zeros(len(rows), np.int32)

    def labelled(self, codes: Ints) -> Flags:
        return np.asarray(codes != self.no_label)

    def tally(self, codes: Ints) -> Ints:
        """Rows per stratum, and last those with no label."""
        return np.bincount(codes, minlength=self.strata + 1)

    def counted_in(self, table: BlockTable, mapper: Mapper) -> Self:
        """The same strata, with the counts of another table."""
        tallies = list(mapper(self._tally_block, table.blocks))
        return replace(self, per_block=np.array(tallies))

    def without_empty_strata(self) -> Self:
        has_rows = self.counts > 0
        per_block = self.per_block[:, np.append(has_rows, True)]
        return replace(self, per_block=per_block, labels=self.labels.filter(has_rows))

    def _tally_block(self, block: Block) -> Ints:
        tallies = [self.tally(self.of_rows(batch)) for batch in block.batches([self.column])]
        return np.asarray(np.sum(tallies, axis=0))
