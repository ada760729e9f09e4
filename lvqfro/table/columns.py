"""Each column's grid and scale, which say what values a drawn cell can take."""

from dataclasses import dataclass

import numpy as np

from lvqfro.core.arrays import Flags, Floats
from lvqfro.core.scaling import Scale
from lvqfro.errors import InputError
from lvqfro.table.calendars import follows_calendar
from lvqfro.table.grids import Grid, infer_grid
from lvqfro.table.roles import Column, Role
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_numbers, is_number, whole

ZERO_HEAVY = 0.3  # share of zeros from which zero is a state of its own, not a small amount
LONG_TAIL = 20  # 99th percentile over median, from which a column is drawn on a log scale
UNSEEN_SHARE = 0.05  # below this chance of a new value (Good-Turing), only seen values are drawn


@dataclass(frozen=True)
class Axis:
    """How a drawn column's values become numbers on [0, 1], and back."""

    grid: Grid
    scale: Scale
    seen: Floats | None  # the only ticks to use, where the grid has holes
    keeps_zeros: bool

    def snap(self, ticks: Floats) -> Floats:
        """The nearest ticks that the column can hold."""
        if self.seen is not None:
            return self.seen[np.searchsorted(self.seen[1:] / 2 + self.seen[:-1] / 2, ticks)]
        return np.rint(ticks) if self.grid.discrete else ticks

    def next(self, ticks: Floats, up: Flags) -> Floats:
        """The adjacent ticks that the column can hold. A continuous column has none."""
        steps = np.where(up, 1, -1)
        if self.seen is not None:
            return self.seen.take(np.searchsorted(self.seen, ticks) + steps, mode="clip")
        return ticks + steps if self.grid.discrete else ticks

    def tick_edges(self, edges: Floats) -> Floats:
        ticks = np.clip(self.scale.denormalize(edges), self.scale.low, self.scale.high)
        ticks[[0, -1]] = self.scale.low, self.scale.high
        return ticks

    def snap_inwards(self, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """The outermost ticks that the column can hold inside each interval."""
        if self.seen is not None:
            return (
                self.seen.take(np.searchsorted(self.seen, lows), mode="clip"),
                self.seen.take(np.searchsorted(self.seen, highs, "right") - 1, mode="clip"),
            )
        return (np.ceil(lows), np.floor(highs)) if self.grid.discrete else (lows, highs)


@dataclass(frozen=True)
class DrawnColumn(Column):
    axis: Axis
    ticks: Floats  # of the sampled rows; NaN where the cell is empty or a kept zero


def plan_column(survey: Survey, column: Column) -> Column:
    """The column with its grid and scale, if its role is to be drawn."""
    name, role, reason = column.name, column.role, column.reason
    sample = whole(survey.sample[name])
    ends = survey.ranges.get(name)
    if role in (Role.DRAWN, Role.CATEGORY) and ends and np.isinf(np.array(ends, float)).any():
        raise InputError(
            f"Column {name!r} holds an infinite value. Replace it or empty the cell, "
            "or give the column the role parent."
        )
    if role is not Role.DRAWN:
        return Column(name, role, reason)
    numbers = as_numbers(sample)
    filled = np.count_nonzero(~np.isnan(numbers))
    grid = infer_grid(sample, *ends) if ends and filled else None
    if grid is None:
        return Column(name, Role.PARENT, "numbers too long to draw" if filled else "no values")
    ticks = grid.to_ticks(sample)
    zeros = numbers == 0
    keeps_zeros = is_number(sample.type) and ZERO_HEAVY * filled <= zeros.sum() < filled
    if keeps_zeros:
        ticks = np.where(zeros, np.nan, ticks)
    ordered = np.sort(ticks)[: filled - keeps_zeros * zeros.sum()]
    low = ordered[0] if keeps_zeros and ends and ends[0] == 0 else grid.low
    high = ordered[-1] if keeps_zeros and ends and ends[1] == 0 else grid.high
    knee = _knee(ordered, low) if is_number(sample.type) else 0.0
    seen = _seen_ticks(ordered, grid, follows_calendar(sample))
    traits = {"zero-heavy": keeps_zeros, "long-tailed": knee, "seen values only": seen is not None}
    words = [reason.partition(", ")[0], *(trait for trait, holds in traits.items() if holds)]
    axis = Axis(grid, Scale(float(low), float(high), knee), seen, bool(keeps_zeros))
    return DrawnColumn(name, role, ", ".join(words), axis, ticks)


def _knee(ordered: Floats, low: float) -> float:
    """Where a long-tailed column's scale turns logarithmic; 0 for other columns."""
    above = ordered[np.searchsorted(ordered, low, "right") :]
    if len(above) < 20 or max(-low, above[-1]) > 1e100:
        return 0.0
    median, top = above[[len(above) // 2, int(0.99 * (len(above) - 1))]] - low
    return float(max(median, top * 1e-12)) if top > LONG_TAIL * median else 0.0


def _seen_ticks(ordered: Floats, grid: Grid, on_calendar: bool) -> Floats | None:
    """The seen values, if they look like all there are: clock times, converted units, codes."""
    changes = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
    singles = np.count_nonzero(changes[:-1] & changes[1:])
    if singles > UNSEEN_SHARE * len(ordered) and not on_calendar:
        return None
    seen = ordered[changes[:-1]]
    return None if grid.discrete and len(seen) == grid.high + 1 else seen
