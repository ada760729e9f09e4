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
    """Undo the normalization (Eq. 10), and put each value on its grid and in its safety interval.

    `parents` are sorted positions in `rules.parents`. `draws` is (drawn columns, new rows).
    """
    draft = Draft(plan.survey.sample, plan.drawn, rules.parents[parents], ticks={}, bounds={})
    related = plan.repair.related

    # Each parent has a run of new rows, so its intervals are looked up only once.
    run_starts = np.flatnonzero(np.diff(parents, prepend=-1, append=-1))
    run_lengths = np.diff(run_starts)
    distinct_parents = parents[run_starts[:-1]]
    sample_rows = rules.parents[distinct_parents]
    lows, highs = rules.intervals(plan, distinct_parents)

    for place, column in enumerate(plan.drawn.values()):
        if column.name in plan.repair.inherited:
            continue
        axis = column.axis
        units = draws[place]
        low = lows[place]
        high = highs[place]
        parent_units = plan.rows.fuzzy[sample_rows, place]
        parent_ticks = column.ticks[sample_rows]

        ticks = axis.snap(axis.scale.denormalize(units))
        _confine(ticks, units, run_starts, low, high, parent_units, parent_ticks)
        if len(axis.placeholders):
            ticks = axis.avoid_placeholders(ticks, np.repeat(parent_ticks, run_lengths))
        draft.ticks[column.name] = ticks

        # A repair may move these cells again, and must keep them inside the same intervals.
        if column.name in related:
            draft.bounds[column.name] = np.repeat(low, run_lengths), np.repeat(high, run_lengths)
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

    `ticks` and `units` hold the new rows' values, on the grid and on the normalized scale. The
    other arrays are by parent, and parent n has the new rows from starts[n] to starts[n + 1].
    """
    for parent in range(len(lows)):
        low = lows[parent]
        high = highs[parent]
        parent_unit = parent_units[parent]
        parent_tick = parent_ticks[parent]
        # Unsigned places cannot count from the end, which lets the compiler vectorize.
        for row in range(np.uint64(starts[parent]), np.uint64(starts[parent + 1])):
            clipped = min(max(ticks[row], low), high)
            has_moved = abs(units[row] - parent_unit) > 0  # false for a null too
            ticks[row] = clipped if has_moved else parent_tick
