"""The guided method's draw: a short step in the columns that matter least to the teacher.

The teacher's chance is the parent's, so it stays true only while a row stays near its parent.
"""

import numpy as np

from lvqfro.core.arrays import Floats, Ints
from lvqfro.engine.model import Options
from lvqfro.engine.plan import Plan
from lvqfro.engine.rules import ClassRules
from lvqfro.table.columns import DrawnColumn

STEP = 0.02  # a step's standard deviation, as a share of the rows that it passes
KNOTS = 512
LEAST_IMPORTANCE = 0.002
RELATED = 1e-4  # the odds of moving a column in a relation, as repairing the row may undo the move


class Moves:
    def __init__(self, plan: Plan, rules: ClassRules, importance: Floats, options: Options) -> None:
        """`importance` is each drawn column's share in the teacher's decisions."""
        self.columns, self.parents = list(plan.drawn.values()), rules.parents
        self.step, self.redraw = STEP * options.spread, options.redraw
        self.units = np.ascontiguousarray(plan.rows.fuzzy[rules.parents].T)
        self.lows, self.highs = rules.intervals(plan, slice(None))
        self.ranks = [_rank_knots(column) for column in self.columns]
        # On a coarse column even the shortest step passes many rows.
        passed = np.array([STEP + (np.diff(ranks) ** 2).sum() for _, ranks in self.ranks])
        odds = 1 / ((importance + LEAST_IMPORTANCE) * passed**2)
        odds[[name in plan.repair.related for name in plan.drawn]] *= RELATED
        odds[[name in plan.repair.settled for name in plan.drawn]] = 0
        self.movable = (self.lows < self.highs) & ~np.isnan(self.units) & (odds > 0)[:, np.newaxis]
        self.running_odds = np.cumsum(self.movable * odds[:, np.newaxis], axis=0)

    def __call__(self, parents: Ints, rng: np.random.Generator) -> Floats:
        draws = self.units[:, parents]
        if not self.columns:
            return draws
        marks = rng.random(len(parents)) * self.running_odds[-1, parents]
        for place in range(len(self.columns)):
            chosen = marks < self.running_odds[place, parents]
            marks[chosen] = np.inf
            if self.redraw:
                chosen |= (rng.random(len(parents)) < self.redraw) & self.movable[place, parents]
            draws[place, chosen] = self._move(place, parents[chosen], rng)
        return draws

    def _move(self, place: int, parents: Ints, rng: np.random.Generator) -> Floats:
        column, (knots, ranks) = self.columns[place], self.ranks[place]
        start = column.ticks[self.parents[parents]]
        low, high = self.lows[place, parents], self.highs[place, parents]
        steps = rng.normal(0, self.step, len(parents))
        # A step that would leave the safety interval goes the other way, if that has more room.
        up = np.where(start == low, True, (steps > 0) & (start < high))
        rank = np.interp(start, knots, ranks) + np.where(up, 1, -1) * np.abs(steps)
        end, nearest = column.axis.snap(np.interp(rank, ranks, knots)), column.axis.next(start, up)
        end = np.where(up, np.maximum(end, nearest), np.minimum(end, nearest))
        return column.axis.scale.normalize(np.clip(end, low, high))


def _rank_knots(column: DrawnColumn) -> tuple[Floats, Floats]:
    """Rising ticks, and the share of the column's values that lie below each."""
    ordered = np.sort(column.ticks[~np.isnan(column.ticks)])
    picked = ordered[np.linspace(0, len(ordered) - 1, KNOTS).astype(np.int64)]
    knots, counts = np.unique(picked, return_counts=True)
    return knots, (np.cumsum(counts) - counts / 2) / KNOTS
