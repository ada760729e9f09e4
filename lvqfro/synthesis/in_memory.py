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
    """A model's new rows, which are generated block by block when they are asked for."""

    def __init__(self, model: Model) -> None:
        plan = model.plan
        self.model = model
        self.drawn = list(plan.drawn)
        self.emptied = plan.emptied
        self.dropped = plan.named(Role.DROP)
        self.mapper = thread_map(model.options.n_jobs)
        self.blocks = len(model.blocks)

        # This says how many new rows come before each block, and last how many there are in all.
        block_sizes = [block.stop - block.start for block in model.blocks]
        self.starts = list(accumulate(block_sizes, initial=0))

        # Both hold a row of the table for each new row.
        self.parent_rows = self._per_new_row([fitted.rules.parents for fitted in model.classes])
        self.donor_rows = self.parent_rows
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
        """Turn a row of the sample for each parent into a row of the table for each new row."""
        survey = self.model.plan.survey
        parts: list[Ints] = [np.arange(0)]  # a model may have no classes
        for fitted, sample_rows in zip(self.model.classes, per_class, strict=True):
            parts.append(np.repeat(survey.rows[sample_rows], fitted.per_parent))
        return np.concatenate(parts)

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
        unmade = [block for block in range(self.blocks) if block not in self._values]
        list(self.mapper(self.make, unmade))  # which stores their values
        survey = self.model.plan.survey
        kind = survey.sample[survey.target.column].type
        return pa.chunked_array([self._values[block] for block in range(self.blocks)], kind)

    def table(self, names: Sequence[str] | None = None) -> pa.Table:
        """All new rows, with the columns that `make` gives."""
        made = list(self.mapper(partial(self.make, names=names), range(self.blocks)))
        if not made:
            return self.model.plan.output_schema.empty_table()
        return pa.concat_tables(made)
