"""New rows for a caller that holds the table in memory: a sampler, or a fold of the evidence."""

from itertools import accumulate

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Ints
from lvqfro.synthesis.denormalizing import denormalize
from lvqfro.synthesis.drawing import Allocation, draw
from lvqfro.synthesis.records import class_weights, new_lineage, real_lineage
from lvqfro.table.blocks import Mapper, thread_map
from lvqfro.table.roles import Role


class NewRowsInMemory:
    def __init__(self, allocation: Allocation, n_jobs: int) -> None:
        normalized = allocation.model.normalized
        self.allocation, self.n_jobs = allocation, n_jobs
        self.drawn = list(normalized.drawn)
        self.emptied, self.dropped = normalized.named(Role.EMPTY), normalized.named(Role.DROP)
        self.blocks = len(allocation.blocks)
        self.starts = list(accumulate((b.stop - b.start for b in allocation.blocks), initial=0))
        self.parent_rows = self._per_new_row(
            [normalized.survey.rows[learned.members] for learned in allocation.model.classes]
        )

    @property
    def mapper(self) -> Mapper:
        return thread_map(self.n_jobs)

    def _per_new_row(self, per_parent: list[Ints]) -> Ints:
        pairs = zip(per_parent, self.allocation.running, strict=True)
        parts = [np.repeat(values, np.diff(running, prepend=0)) for values, running in pairs]
        return np.concatenate([np.arange(0), *parts])

    def make(self, block: int) -> tuple[int, pa.Table]:
        """A block's rows, and how many new rows come before them."""
        chosen = self.allocation.blocks[block]
        rows = denormalize(self.allocation, chosen, draw(self.allocation, chosen))
        return self.starts[block], rows.table

    def table(self) -> pa.Table:
        """All new rows, with the target."""
        empty = self.allocation.model.normalized.output_schema.empty_table()
        return pa.concat_tables(
            [empty, *(t for _, t in self.mapper(self.make, range(self.blocks)))]
        )

    def lineage(self, labels: pa.Array) -> pa.Table:
        model = self.allocation.model
        weights = class_weights(model.normalized)[model.normalized.survey.classes.codes(labels)]
        rules = self._per_new_row([c.first_rule + c.rules.of_row for c in model.classes])
        new = new_lineage(rules, self.parent_rows, weights[self.parent_rows])
        return pa.concat_tables([real_lineage(weights), new])
