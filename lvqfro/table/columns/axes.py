"""Each column's grid and scale, which say what values a drawn cell can take."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.errors import InfiniteValue
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.calendars import follows_calendar
from lvqfro.table.columns.grids import Grid, Lattice, infer_grid
from lvqfro.table.columns.placeholders import find_placeholders
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.columns.scaling import Scale
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_array, as_numbers, extremes, is_number

LONG_TAIL = 20  # 99th percentile over median, from which a column is drawn on a log scale
LEAST_TAIL_ROWS = 20  # above the lowest value, to tell a long tail
UNSEEN_SHARE = 0.05  # if new values are rarer than this (Good-Turing), only seen ones are drawn


@dataclass(frozen=True)
class Axis:
    """How a drawn column's values become numbers on [0, 1], and back."""

    grid: Grid
    scale: Scale
    seen: Floats | None  # the only ticks to use, where the grid has holes
    placeholders: Floats  # in the source's units; they are never drawn
    # The real cell of each seen tick, where rounding to the grid would not give it exactly.
    seen_cells: pa.Array | None = None

    def to_arrow(self, ticks: Floats) -> pa.Array:
        if self.seen is None or self.seen_cells is None:
            return self.grid.to_arrow(ticks)
        places = np.searchsorted(self.seen, ticks).clip(max=len(self.seen) - 1)
        return self.seen_cells.take(places)

    def avoid_placeholders(self, ticks: Floats, otherwise: Floats) -> Floats:
        """A placeholder may lie among the ordinary values, as zero does among signed amounts."""
        for placeholder in self._placeholder_ticks:
            ticks = np.where(ticks == placeholder, otherwise, ticks)
        return ticks

    @cached_property
    def _placeholder_ticks(self) -> Floats:
        """The ticks of the placeholders that lie on the grid."""
        if not len(self.placeholders):
            return self.placeholders
        low, high = self.grid.bounds(np.array([self.grid.low]), np.array([self.grid.high]))
        is_inside = (low <= self.placeholders) & (self.placeholders <= high)
        inside = self.placeholders[is_inside]
        nearest = self.grid.ticks_of(inside)
        is_on_grid = as_numbers(self.grid.to_arrow(nearest)) == inside
        return np.asarray(nearest[is_on_grid])

    def snap(self, ticks: Floats) -> Floats:
        """The nearest ticks that the column can hold."""
        if self.seen is not None:
            midpoints = self.seen[1:] / 2 + self.seen[:-1] / 2
            return self.seen[np.searchsorted(midpoints, ticks)]
        return np.rint(ticks) if self.grid.discrete else ticks

    def next(self, ticks: Floats, up: Flags) -> Floats:
        """The adjacent ticks that the column can hold. A continuous column has none."""
        steps = np.where(up, 1, -1)
        if self.seen is not None:
            return self.seen.take(np.searchsorted(self.seen, ticks) + steps, mode="clip")
        return ticks + steps if self.grid.discrete else ticks

    def tick_edges(self, edges: Floats) -> Floats:
        """Rising edges on [0, 1] as ticks. The outer two become exactly the scale's ends."""
        ticks = np.clip(self.scale.denormalize(edges), self.scale.low, self.scale.high)
        ticks[[0, -1]] = self.scale.low, self.scale.high
        return ticks

    def snap_inwards(self, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """The outermost ticks that the column can hold inside each interval."""
        if self.seen is not None:
            first = np.searchsorted(self.seen, lows)
            last = np.searchsorted(self.seen, highs, "right") - 1
            return self.seen.take(first, mode="clip"), self.seen.take(last, mode="clip")
        return (np.ceil(lows), np.floor(highs)) if self.grid.discrete else (lows, highs)


@dataclass(frozen=True)
class DrawnColumn(Column):
    axis: Axis
    ticks: Floats  # of the sampled rows; NaN where the cell is null or a placeholder


def plan_column(survey: Survey, column: Column) -> Column:
    """The column with its grid and scale, if its role is to be drawn."""
    name = column.name
    sample = as_array(survey.sample[name])
    ends = survey.ranges.get(name)
    if column.feature and ends and np.isinf(np.array(ends, float)).any():
        raise InfiniteValue.in_column(name)
    if column.role is not Role.DRAWN:
        return Column(name, column.role, column.reason, chosen=column.chosen)
    numbers = as_numbers(sample)
    is_filled = ~np.isnan(numbers)
    if not ends or not is_filled.any():
        return Column(name, Role.PARENT, "no values")

    # Placeholders are no amounts, so the grid is that of the ordinary values.
    is_amount = is_number(sample.type)
    distinct, counts = np.unique(numbers[is_filled], return_counts=True)
    placeholders = find_placeholders(distinct, counts, np.array(ends, float), is_amount)
    is_ordinary = is_filled
    if len(placeholders):
        is_ordinary = is_filled & ~np.isin(numbers, placeholders)
    values = sample if is_ordinary.all() else sample.filter(is_ordinary)
    low, high = _ordinary_ends(ends, values, placeholders)
    grid = infer_grid(values, low, high)
    if grid is None:
        return Column(name, Role.PARENT, "numbers too long to draw")

    # From here on, `distinct` holds ticks.
    ticks = np.full(len(sample), np.nan)
    ticks[is_ordinary] = grid.to_ticks(values)
    if grid.discrete or len(placeholders):  # otherwise the ticks are the numbers
        distinct, counts = np.unique(ticks[is_ordinary], return_counts=True)
    knee = _knee(distinct, counts, grid.low) if is_amount else 0.0
    seen = _seen_ticks(distinct, counts, grid, follows_calendar(values))
    seen_cells = None
    if seen is not None and grid.noise:
        first_rows = np.unique(ticks[is_ordinary], return_index=True)[1]
        seen_cells = values.take(first_rows)

    scale = Scale(float(grid.low), float(grid.high), knee)
    axis = Axis(grid, scale, seen, placeholders, seen_cells)
    reason = _with_traits(column.reason, axis)
    return DrawnColumn(name, column.role, reason, axis, ticks, chosen=column.chosen)


def _ordinary_ends(
    ends: tuple[Any, Any], values: pa.Array, placeholders: Floats
) -> tuple[Any, Any]:
    """The column's extremes. Where one is a placeholder, that of the ordinary `values` is taken."""
    if not len(placeholders):
        return ends
    low, high = ends
    sampled_low, sampled_high = extremes(values) or ends
    if float(low) in placeholders:
        low = sampled_low
    if float(high) in placeholders:
        high = sampled_high
    return low, high


def _with_traits(reason: str, axis: Axis) -> str:
    """The reason for a role, and then the axis's traits in place of any that it lists already."""
    words = [reason.partition(", ")[0]]
    if 0 in axis.placeholders:
        words.append("zero-heavy")
    if (axis.placeholders != 0).any():
        words.append("placeholders")
    if axis.scale.knee:
        words.append("long-tailed")
    if axis.seen is not None:
        words.append("seen values only")
    return ", ".join(words)


def _knee(ticks: Floats, counts: Ints, low: float) -> float:
    """Where a long-tailed column's scale turns logarithmic; 0 for other columns."""
    start = np.searchsorted(ticks, low, "right")
    above = ticks[start:]
    if not len(above):
        return 0.0
    rows_up_to = np.cumsum(counts[start:])
    rows = rows_up_to[-1]
    is_huge = max(-low, above[-1]) > 1e100
    if rows < LEAST_TAIL_ROWS or is_huge:
        return 0.0

    # The median and the 99th percentile are distances from `low`, among the rows above it.
    ranks = [rows // 2, int(0.99 * (rows - 1))]
    median, top = above[np.searchsorted(rows_up_to, ranks, "right")] - low
    return float(max(median, top * 1e-12)) if top > LONG_TAIL * median else 0.0


def _seen_ticks(ticks: Floats, counts: Ints, grid: Grid, on_calendar: bool) -> Floats | None:
    """The seen values, if they look like all there are: clock times, converted units, codes."""
    expects_new_values = np.count_nonzero(counts == 1) > UNSEEN_SHARE * counts.sum()
    if expects_new_values and not on_calendar:
        return None
    # Where every tick was seen, the grid says as much, unless the real cells carry noise.
    fills_grid = grid.discrete and len(ticks) == grid.high + 1
    return None if fills_grid and not grid.noise else ticks


def half_digit(column: Column) -> float:
    """How far rounding to the column's last digit can move a number."""
    grid = column.axis.grid if isinstance(column, DrawnColumn) else None
    if isinstance(grid, Lattice) and is_number(grid.type):
        return float(0.5 / 10**grid.decimals)
    return 0.0
