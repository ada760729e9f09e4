"""New rows for a caller that holds the table in memory: a sampler, or a fold of the evidence."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.generate import generate
from lvqfro.synthesis.model import Model
from lvqfro.table.arrays import Ints
from lvqfro.table.columns.roles import Role
from lvqfro.table.mappers import thread_map
from lvqfro.table.values import as_array


class GeneratedRows:
    def __init__(self, model: Model) -> None:
        plan = model.plan
        self.model = model
        self.drawn = list(plan.drawn)
        self.emptied = plan.emptied
        self.dropped = plan.named(Role.DROP)
        self.mapper = thread_map(model.options.n_jobs)
        self.blocks = len(model.blocks)
        # How many new rows come before each block, and last how many there are.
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

    def _per_new_row(self, per_class: list[Ints]) -> Ints:
        """A sampled row per parent, as its number in the table once for each new row."""
        rows = [self.model.plan.survey.rows[sampled] for sampled in per_class]
        counts = [fitted.per_parent for fitted in self.model.classes]
        return np.concatenate([np.arange(0), *map(np.repeat, rows, counts)])

    def make(self, block: int, names: Sequence[str] | None = None) -> pa.Table:
        """A block's rows, with at least these columns, or else with all."""
        numeric = self.model.plan.value
        if numeric and names is not None:
            names = [*names, numeric.name]
        rows = generate(self.model, self.model.blocks[block], names)
        if numeric:
            self._values[block] = as_array(rows[numeric.name])
        return rows

    def values(self) -> pa.ChunkedArray:
        """The new rows' numeric target. Blocks that have been made are not made again."""
        list(self.mapper(self.make, [n for n in range(self.blocks) if n not in self._values]))
        survey = self.model.plan.survey
        kind = survey.sample[survey.target.column].type
        return pa.chunked_array([self._values[block] for block in range(self.blocks)], kind)

    def table(self, names: Sequence[str] | None = None) -> pa.Table:
        """All new rows, with the columns that `make` gives."""
        made = list(self.mapper(partial(self.make, names=names), range(self.blocks)))
        return pa.concat_tables(made or [self.model.plan.output_schema.empty_table()])
