"""The value that a new row gets in a numeric target: rare, on the grid, and keeping relations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.synthesis.constraints.kinds import Formula, KnownPairs
from lvqfro.synthesis.constraints.repair import solve_for
from lvqfro.synthesis.guided.candidates import Recombiner
from lvqfro.synthesis.guided.screening import Screen
from lvqfro.synthesis.model import Model
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.value_model import ValueModel, learn_values
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.draft import Draft
from lvqfro.table.values import Values, as_array, as_numbers


class RareRange:
    """The values that one stratum's new rows may have: those between its real rows' extremes."""

    def __init__(self, plan: Plan, label: int) -> None:
        assert plan.value
        self.column = plan.value
        self.relations = plan.value_relations
        self.cells = as_array(plan.survey.sample[self.column.name])
        members = np.flatnonzero(plan.survey.labels == label)
        self.real = self.cells.take(members).sort()
        self.numbers = as_numbers(self.real)
        ticks = self.column.ticks[members]
        # A grid with holes, or a spike such as a cap, leaves only the real values.
        self.seen_only = self.column.axis.seen is not None or bool(np.isnan(ticks).any())
        self.tick_range = ticks.min(), ticks.max()

    def nearest(self, numbers: Floats, step: int = 0) -> pa.Array:
        """The closest allowed values, or their neighbours `step` further up."""
        numbers = np.clip(np.nan_to_num(numbers), *self.numbers[[0, -1]])
        axis = self.column.axis
        if self.seen_only:
            return self._nearest_real(numbers, step)
        ticks = axis.grid.ticks_of(numbers) + step * axis.grid.discrete
        return axis.to_arrow(np.clip(ticks, *self.tick_range))

    def settle(self, draft: Draft, wanted: list[pa.Array]) -> tuple[pa.Array, Flags]:
        """Each row's first option that is allowed, and whether it has one.

        The `wanted` values come first, and then those that the relations point to.
        """
        names = {name for r in self.relations for name in r.columns} - {self.column.name}
        others = {name: draft.cells(name) for name in names}
        values = self.cells.take(draft.parents)
        settled = np.zeros(len(draft.parents), bool)
        for option in self._options(draft, others, wanted):
            takes = ~settled & self._allowed(pa.table({**others, self.column.name: option}))
            values = pc.if_else(takes, option, values)
            settled = settled | takes
            if settled.all():
                break
        return values, settled

    def _options(
        self, draft: Draft, others: dict[str, Values], wanted: list[pa.Array]
    ) -> Iterator[pa.Array]:
        yield from wanted
        yield from (self._nearest_real(as_numbers(values)) for values in wanted)
        name = self.column.name
        some = self.real.take(np.zeros(len(draft.parents), np.int64))
        for relation in self.relations:
            if isinstance(relation, Formula):
                rows = pa.table({**others, name: some})
                border = solve_for(replace(relation, sign="=="), name, rows)
                yield from (self.nearest(border, step) for step in (0, -1, 1))
            else:
                (other,) = set(relation.columns) - {name}
                yield self.cells.take(draft.source_of(other))
        yield self.cells.take(draft.parents)

    def _nearest_real(self, numbers: Floats, step: int = 0) -> pa.Array:
        distinct, firsts = np.unique(self.numbers, return_index=True)
        places = np.searchsorted(distinct[1:] / 2 + distinct[:-1] / 2, numbers) + step
        return self.real.take(firsts.take(places, mode="clip"))

    def _allowed(self, rows: pa.Table) -> Flags:
        numbers = as_numbers(rows[self.column.name])
        allowed = (self.numbers[0] <= numbers) & (numbers <= self.numbers[-1])
        for relation in self.relations:
            allowed &= ~relation.broken(rows)
            if isinstance(relation, KnownPairs):
                allowed &= ~relation.unseen(rows)
        return np.asarray(allowed)


@dataclass(frozen=True, repr=False)
class PredictedValues:
    """The `NewValues` of a numeric target."""

    allowed: RareRange
    model: ValueModel | None  # None where there is too little to learn from

    def __call__(self, draft: Draft, donors: Ints) -> Values:
        donated = self.allowed.cells.take(donors)
        wanted = self.allowed.nearest(self.model(draft)) if self.model else donated
        values, settled = self.allowed.settle(draft, [wanted])
        # Guided rows were screened for this. Any other row has a rare parent to fall back on.
        for name in draft.ticks:
            draft.copy_parent(name, np.flatnonzero(~settled))
        return values


class ValueScreen(Screen):
    """Also discards the candidates whose relations leave no rare value."""

    def __init__(self, recombiner: Recombiner, label: int) -> None:
        super().__init__(recombiner, label)
        self.allowed = RareRange(recombiner.plan, label)

    def passes(self, draft: Draft, matrix: Floats, points: Floats) -> Flags:
        return super().passes(draft, matrix, points) & self.allowed.settle(draft, [])[1]


def with_values(model: Model) -> Model:
    plan = model.plan
    options = model.options
    classes = [
        replace(
            c,
            values=PredictedValues(RareRange(plan, c.label), learn_values(plan, c.label, options)),
        )
        for c in model.classes
    ]
    return replace(model, classes=classes)
