"""From a method's draws on the normalized scale to rows that keep their grids and relations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lvqfro.synthesis.constraints.repair import repair_rows
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.learning import ClassRules
from lvqfro.table.arrays import Floats, Ints, kernel
from lvqfro.table.columns.draft import Draft


@dataclass(frozen=True, repr=False)
class Denormalized:
    """A `Draw`, from a function that gives the drawn columns from 0 to 1, as (columns, rows)."""

    plan: Plan
    rules: ClassRules
    draw: Callable[[Ints, np.random.Generator], Floats]

    def __call__(self, parents: Ints, rng: np.random.Generator) -> Draft:
        draft = _denormalize(self.plan, self.rules, parents, self.draw(parents, rng))
        repair_rows(self.plan.repair, draft)
        return draft


def _denormalize(plan: Plan, rules: ClassRules, parents: Ints, draws: Floats) -> Draft:
    """Eq. 10, and then each value onto its column's grid and inside its safety interval."""
    draft = Draft(plan.survey.sample, plan.drawn, rules.parents[parents], {}, {})
    related = plan.repair.related
    # Parents have many new rows each, so their intervals are looked up only once.
    starts = np.flatnonzero(np.diff(parents, prepend=-1, append=-1))
    distinct = parents[starts[:-1]]
    counts = np.diff(starts)
    rows = rules.parents[distinct]
    lows, highs = rules.intervals(plan, distinct)
    for place, column in enumerate(plan.drawn.values()):
        if column.name not in plan.repair.inherited:
            units = draws[place]
            low = lows[place]
            high = highs[place]
            ticks = column.axis.snap(column.axis.scale.denormalize(units))
            unmoved = column.ticks[rows]
            _confine(ticks, units, starts, low, high, plan.rows.fuzzy[rows, place], unmoved)
            if len(column.axis.placeholders):
                ticks = column.axis.avoid_placeholders(ticks, np.repeat(unmoved, counts))
            draft.ticks[column.name] = ticks
            if column.name in related:
                draft.bounds[column.name] = np.repeat(low, counts), np.repeat(high, counts)
    return draft


@kernel
def _confine(
    ticks: Floats,
    units: Floats,
    starts: Ints,
    lows: Floats,
    highs: Floats,
    parent_units: Floats,
    parent_ticks: Floats,
) -> None:
    """Clip each tick to its parent's interval. An unmoved cell is exactly the parent's.

    Parent n has the rows starts[n] to starts[n + 1].
    """
    for n in range(len(lows)):
        low = lows[n]
        high = highs[n]
        unit = parent_units[n]
        unmoved = parent_ticks[n]
        # Unsigned places cannot count from the end, which lets the compiler vectorize.
        for row in range(np.uint64(starts[n]), np.uint64(starts[n + 1])):
            inside = min(max(ticks[row], low), high)
            ticks[row] = inside if abs(units[row] - unit) > 0 else unmoved
