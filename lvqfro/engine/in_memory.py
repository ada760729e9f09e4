"""New rows for a caller that holds the table in memory: a sampler, or a fold of the evidence."""

from itertools import accumulate

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Ints
from lvqfro.engine.generate import generate
from lvqfro.engine.model import Model
from lvqfro.engine.records import class_weights, new_lineage, real_lineage
from lvqfro.table.blocks import Mapper, thread_map
from lvqfro.table.roles import Role


class GeneratedRows:
    def __init__(self, model: Model) -> None:
        plan = model.plan
        self.model, self.drawn = model, list(plan.drawn)
        self.emptied, self.dropped = plan.named(Role.EMPTY), plan.named(Role.DROP)
        self.blocks = len(model.blocks)
        self.starts = list(accumulate((b.stop - b.start for b in model.blocks), initial=0))
        self.parent_rows = self._per_new_row(
            [plan.survey.rows[fitted.rules.parents] for fitted in model.classes]
        )

    @property
    def mapper(self) -> Mapper:
        return thread_map(self.model.options.n_jobs)

    def _per_new_row(self, per_class: list[Ints]) -> Ints:
        """Each parent's value, repeated for each of its new rows."""
        counts = [fitted.per_parent for fitted in self.model.classes]
        return np.concatenate([np.arange(0), *map(np.repeat, per_class, counts)])

    def make(self, block: int) -> tuple[int, pa.Table]:
        """How many new rows come before a block, and its rows."""
        return self.starts[block], generate(self.model, self.model.blocks[block]).table

    def table(self) -> pa.Table:
        """All new rows, with the target."""
        tables = [table for _, table in self.mapper(self.make, range(self.blocks))]
        return pa.concat_tables([self.model.plan.output_schema.empty_table(), *tables])

    def lineage(self, labels: pa.Array) -> pa.Table:
        model = self.model
        weights = class_weights(model.plan)[model.plan.survey.classes.codes(labels)]
        numbered = zip(model.first_rules, model.classes, strict=True)
        rules = self._per_new_row([first + c.rules.antecedents.of_row for first, c in numbered])
        new = new_lineage(rules, self.parent_rows, weights[self.parent_rows])
        return pa.concat_tables([real_lineage(weights), new])
