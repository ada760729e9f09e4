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
        self.cells = as_array(plan.survey.sample[self.column.name])  # of all sampled rows
        members = np.flatnonzero(plan.survey.labels == label)
        self.real = self.cells.take(members).sort()  # of the stratum's rows
        self.numbers = as_numbers(self.real)
        ticks = self.column.ticks[members]
        # A grid with holes, or a spike such as a cap, leaves only the real values.
        self.seen_only = self.column.axis.seen is not None or bool(np.isnan(ticks).any())
        self.tick_range = ticks.min(), ticks.max()

    def nearest(self, numbers: Floats, step: int = 0) -> pa.Array:
        """The closest allowed values, or their neighbours `step` further up."""
        numbers = np.clip(np.nan_to_num(numbers), self.numbers[0], self.numbers[-1])
        axis = self.column.axis
        if self.seen_only:
            return self._nearest_real(numbers, step)
        shift = step if axis.grid.discrete else 0
        ticks = axis.grid.ticks_of(numbers) + shift
        return axis.to_arrow(np.clip(ticks, *self.tick_range))

    def settle(self, draft: Draft, wanted: list[pa.Array]) -> tuple[pa.Array, Flags]:
        """Each row's first option that is allowed, and whether it has one.

        The `wanted` values come first, and then those that the relations point to.
        """
        related = {name for relation in self.relations for name in relation.columns}
        others = {name: draft.cells(name) for name in related - {self.column.name}}
        values = self.cells.take(draft.parents)
        settled = np.zeros(len(draft.parents), bool)
        for option in self._options(draft, others, wanted):
            rows = pa.table({**others, self.column.name: option})
            takes_option = ~settled & self._allowed(rows)
            values = pc.if_else(takes_option, option, values)
            settled = settled | takes_option
            if settled.all():
                break
        return values, settled

    def _options(
        self, draft: Draft, others: dict[str, Values], wanted: list[pa.Array]
    ) -> Iterator[pa.Array]:
        """The values to try, best first. Each array has one for every row of the draft."""
        yield from wanted
        for values in wanted:
            yield self._nearest_real(as_numbers(values))

        name = self.column.name
        stand_in = self.real.take(np.zeros(len(draft.parents), np.int64))
        for relation in self.relations:
            if isinstance(relation, Formula):
                # An equation holds at its solution, and an inequality there or just beside it.
                rows = pa.table({**others, name: stand_in})
                solution = solve_for(replace(relation, sign="=="), name, rows)
                for step in (0, -1, 1):
                    yield self.nearest(solution, step)
            else:
                # The row that supplied the other column's cell has a value that pairs with it.
                (other,) = set(relation.columns) - {name}
                yield self.cells.take(draft.source_of(other))
        yield self.cells.take(draft.parents)

    def _nearest_real(self, numbers: Floats, step: int = 0) -> pa.Array:
        distinct, firsts = np.unique(self.numbers, return_index=True)
        midpoints = distinct[1:] / 2 + distinct[:-1] / 2
        places = np.searchsorted(midpoints, numbers) + step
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
        # A row with no allowed value goes back to its parent, which is rare. Only the guided method
        # has other parents, and `ValueScreen` has discarded its rows of this kind.
        for name in draft.ticks:
            draft.copy_parent(name, np.flatnonzero(~settled))
        return values


class ValueScreen(Screen):
    """Also discards the candidates whose relations leave no rare value."""

    def __init__(self, recombiner: Recombiner, label: int) -> None:
        super().__init__(recombiner, label)
        self.allowed = RareRange(recombiner.plan, label)

    def passes(self, draft: Draft, matrix: Floats, points: Floats) -> Flags:
        passes = super().passes(draft, matrix, points)
        _, has_value = self.allowed.settle(draft, wanted=[])
        return passes & has_value


def with_values(model: Model) -> Model:
    """The model, with each class able to give its new rows values in the numeric target."""
    classes = []
    for fitted in model.classes:
        allowed = RareRange(model.plan, fitted.label)
        value_model = learn_values(model.plan, fitted.label, model.options)
        classes.append(replace(fitted, values=PredictedValues(allowed, value_model)))
    return replace(model, classes=classes)
