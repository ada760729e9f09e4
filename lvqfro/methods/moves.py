"""The guided method's draw: a short step in the columns that matter least to the teacher.

The teacher's chance is the parent's, so it stays true only while a row stays near its parent.
"""

import numpy as np

from lvqfro.columns.axes import DrawnColumn
from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.engine.model import Options
from lvqfro.engine.plan import Plan
from lvqfro.engine.rules import ClassRules

STEP = 0.003  # a step's standard deviation, as a share of the span of the middle 80% of values
KNOTS, FEW_TICKS = 2_048, 3
LEAST_SHARE = 0.02  # of the rows: differences between rarer values are chance
LEAST_IMPORTANCE = 0.002
RELATED = 1e-4  # the odds of moving a column in a relation, as repairing the row may undo the move


class Moves:
    def __init__(self, plan: Plan, rules: ClassRules, importance: Floats, options: Options) -> None:
        """`importance` is each drawn column's share in the teacher's decisions."""
        self.columns, self.parents = list(plan.drawn.values()), rules.parents
        self.step, self.redraw = STEP * options.spread, options.redraw
        self.units = np.ascontiguousarray(plan.rows.fuzzy[rules.parents].T)
        self.lows, self.highs = rules.intervals(plan, slice(None))
        self.spacings = [_Spacing(column) for column in self.columns]
        passed = np.array([spacing.passed for spacing in self.spacings])
        odds = 1 / ((importance + LEAST_IMPORTANCE) * passed**2)
        odds[[name in plan.repair.related for name in plan.drawn]] *= RELATED
        odds[[name in plan.repair.settled for name in plan.drawn]] = 0
        self.order = np.argsort(-odds, kind="stable").tolist()
        self.movable = (self.lows < self.highs) & ~np.isnan(self.units) & (odds > 0)[:, np.newaxis]
        self.running_odds = np.cumsum(self.movable * odds[:, np.newaxis], axis=0)

    def __call__(self, parents: Ints, rng: np.random.Generator) -> Floats:
        draws, waiting = self.units[:, parents], np.ones(len(parents), bool)
        if not self.columns:
            return draws

        def move(place: int, chosen: Flags, insist: bool = False) -> None:
            rows = np.flatnonzero(chosen)
            rows = rows[self.movable[place, parents[rows]]]
            ticks, accepted = self._propose(place, parents[rows], rng)
            rows, ticks = (rows, ticks) if insist else (rows[accepted], ticks[accepted])
            draws[place, rows] = self.columns[place].axis.scale.normalize(ticks)
            waiting[rows] = False

        marks = rng.random(len(parents)) * self.running_odds[-1, parents]
        first = (self.running_odds[:, parents] <= marks).sum(axis=0)
        for place in self.order:
            also = rng.random(len(parents)) < self.redraw if self.redraw else False
            move(place, (first == place) | also)
        # A refused step is tried in each other column, and only then taken after all.
        for place in self.order:
            move(place, waiting & (first != place))
        for place in self.order:
            move(place, waiting, insist=True)
        return draws

    def _propose(self, place: int, parents: Ints, rng: np.random.Generator) -> tuple[Floats, Flags]:
        """New ticks, and which of them the Metropolis rule accepts.

        Steps that were always taken would drain common values and the ends of intervals. A model
        would then learn that pattern as a sign of the class.
        """
        axis, spacing = self.columns[place].axis, self.spacings[place]
        start = self.columns[place].ticks[self.parents[parents]]
        low, high = self.lows[place, parents], self.highs[place, parents]
        steps = rng.normal(0, self.step * spacing.width, len(parents))
        end = axis.snap(axis.scale.denormalize(self.units[place, parents] + steps))
        nearest = axis.next(start, steps > 0)
        end = np.where(steps > 0, np.maximum(end, nearest), np.minimum(end, nearest))
        inside = (low <= end) & (end <= high) & (end != start)
        ratio = spacing.share_at(end) / spacing.share_at(start)
        # A step out of the interval goes one tick the other way. Where the interval has only a few
        # ticks that would drain its ends, so there it comes back in at the other end.
        up = np.where(start == low, True, (steps < 0) & (start < high))
        near = np.clip(axis.next(start, up), low, high)
        narrow = high - low <= FEW_TICKS * np.abs(near - start)
        far = np.where(up, high, low)
        back = np.where(narrow, far, np.where(near == start, start + (far - start) * STEP, near))
        return np.where(inside, end, back), inside & (rng.random(len(parents)) < ratio)


class _Spacing:
    """How a column's values lie."""

    def __init__(self, column: DrawnColumn) -> None:
        ordered = np.sort(column.ticks[~np.isnan(column.ticks)])
        picked = ordered[np.linspace(0, len(ordered) - 1, KNOTS).astype(np.int64)]
        self.ticks, counts = np.unique(picked, return_counts=True)
        self.shares = counts / KNOTS
        low, high = column.axis.scale.normalize(picked[[KNOTS // 10, -KNOTS // 10]])
        self.width = (high - low) or 1.0  # on the normalized scale
        # On a coarse column even the shortest step passes many rows.
        self.passed = STEP + self.shares @ self.shares

    def share_at(self, ticks: Floats) -> Floats:
        return np.maximum(np.interp(ticks, self.ticks, self.shares), LEAST_SHARE)
