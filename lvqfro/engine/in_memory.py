"""New rows for a caller that holds the table in memory: a sampler, or a fold of the evidence."""

from itertools import accumulate

import numpy as np
import pyarrow as pa

from lvqfro.columns.roles import Role
from lvqfro.core.arrays import Ints
from lvqfro.engine.generate import generate
from lvqfro.engine.model import Model
from lvqfro.table.blocks import Mapper, thread_map
from lvqfro.table.values import as_array


class GeneratedRows:
    def __init__(self, model: Model) -> None:
        plan = model.plan
        self.model, self.drawn = model, list(plan.drawn)
        self.emptied, self.dropped = plan.emptied, plan.named(Role.DROP)
        self.blocks = len(model.blocks)
        self.starts = list(accumulate((b.stop - b.start for b in model.blocks), initial=0))
        self.parent_rows = self.donor_rows = self._per_new_row(
            [c.rules.parents for c in model.classes]
        )
        if any(fitted.other_donors is not None for fitted in model.classes):
            self.donor_rows = self._per_new_row([fitted.donors for fitted in model.classes])
        self._recombined = {name for fitted in model.classes for name in fitted.sources}
        self._values: dict[int, pa.Array] = {}

    def copied_from(self, name: str | None) -> Ints:
        """The rows that give new rows their values in a column that is not drawn."""
        if name not in self._recombined:
            return self.parent_rows
        return self._per_new_row([fitted.source_of(name) for fitted in self.model.classes])

    @property
    def mapper(self) -> Mapper:
        return thread_map(self.model.options.n_jobs)

    def _per_new_row(self, per_class: list[Ints]) -> Ints:
        """A sampled row per parent, as its number in the table once for each new row."""
        rows = [self.model.plan.survey.rows[sampled] for sampled in per_class]
        counts = [fitted.per_parent for fitted in self.model.classes]
        return np.concatenate([np.arange(0), *map(np.repeat, rows, counts)])

    def make(self, block: int) -> tuple[int, pa.Table]:
        """How many new rows come before a block, and its rows."""
        rows = generate(self.model, self.model.blocks[block])
        self._values[block] = as_array(rows[self.model.plan.survey.target.column])
        return self.starts[block], rows

    def values(self) -> pa.ChunkedArray:
        """The new rows' target. Blocks that have been made are not made again."""
        list(self.mapper(self.make, [n for n in range(self.blocks) if n not in self._values]))
        kind = self.model.plan.output_schema.field(self.model.plan.survey.target.column).type
        return pa.chunked_array([self._values[block] for block in range(self.blocks)], kind)

    def table(self) -> pa.Table:
        """All new rows, with the target."""
        tables = [table for _, table in self.mapper(self.make, range(self.blocks))]
        return pa.concat_tables([self.model.plan.output_schema.empty_table(), *tables])
