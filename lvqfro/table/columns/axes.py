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
        return self.seen_cells.take(np.searchsorted(self.seen, ticks).clip(max=len(self.seen) - 1))

    def avoid_placeholders(self, ticks: Floats, otherwise: Floats) -> Floats:
        """A placeholder may lie among the ordinary values, as zero does among signed amounts."""
        for placeholder in self._placeholder_ticks:
            ticks = np.where(ticks == placeholder, otherwise, ticks)
        return ticks

    @cached_property
    def _placeholder_ticks(self) -> Floats:
        if not len(self.placeholders):
            return self.placeholders
        low, high = self.grid.bounds(np.array([self.grid.low]), np.array([self.grid.high]))
        among = self.placeholders[(low <= self.placeholders) & (self.placeholders <= high)]
        nearest = self.grid.ticks_of(among)
        return np.asarray(nearest[as_numbers(self.grid.to_arrow(nearest)) == among])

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
    ticks: Floats  # of the sampled rows; NaN where the cell is null or a placeholder


def plan_column(survey: Survey, column: Column) -> Column:
    """The column with its grid and scale, if its role is to be drawn."""
    name = column.name
    role = column.role
    reason = column.reason
    sample = as_array(survey.sample[name])
    ends: tuple[Any, ...] | None = survey.ranges.get(name)
    if column.feature and ends and np.isinf(np.array(ends, float)).any():
        raise InfiniteValue.in_column(name)
    if role is not Role.DRAWN:
        return Column(name, role, reason, chosen=column.chosen)
    numbers = as_numbers(sample)
    filled = ~np.isnan(numbers)
    if not ends or not filled.any():
        return Column(name, Role.PARENT, "no values")
    distinct, counts = np.unique(numbers[filled], return_counts=True)
    states = find_placeholders(distinct, counts, np.array(ends, float), is_number(sample.type))
    ordinary = filled & ~np.isin(numbers, states) if len(states) else filled
    values = sample if ordinary.all() else sample.filter(ordinary)
    if len(states):
        inner = zip(ends, extremes(values) or ends, strict=True)
        ends = tuple(own if float(end) in states else end for end, own in inner)
    if (grid := infer_grid(values, *ends)) is None:
        return Column(name, Role.PARENT, "numbers too long to draw")
    ticks = np.full(len(sample), np.nan)
    ticks[ordinary] = grid.to_ticks(values)
    if grid.discrete or len(states):  # otherwise the ticks are the numbers
        distinct, counts = np.unique(ticks[ordinary], return_counts=True)
    knee = _knee(distinct, counts, grid.low) if is_number(sample.type) else 0.0
    seen = _seen_ticks(distinct, counts, grid, follows_calendar(values))
    traits = {
        "zero-heavy": 0 in states,
        "placeholders": states.any(),
        "long-tailed": knee,
        "seen values only": seen is not None,
    }
    words = [reason.partition(", ")[0], *(trait for trait, holds in traits.items() if holds)]
    exact = None
    if seen is not None and grid.noise:
        exact = values.take(np.unique(ticks[ordinary], return_index=True)[1])
    axis = Axis(grid, Scale(float(grid.low), float(grid.high), knee), seen, states, exact)
    return DrawnColumn(name, role, ", ".join(words), axis, ticks, chosen=column.chosen)


def _knee(ticks: Floats, counts: Ints, low: float) -> float:
    """Where a long-tailed column's scale turns logarithmic; 0 for other columns."""
    start = np.searchsorted(ticks, low, "right")
    above = ticks[start:]
    running = np.cumsum(counts[start:])
    if not len(above) or (rows := running[-1]) < 20 or max(-low, above[-1]) > 1e100:
        return 0.0
    median, top = (
        above[np.searchsorted(running, [rows // 2, int(0.99 * (rows - 1))], "right")] - low
    )
    return float(max(median, top * 1e-12)) if top > LONG_TAIL * median else 0.0


def _seen_ticks(ticks: Floats, counts: Ints, grid: Grid, on_calendar: bool) -> Floats | None:
    """The seen values, if they look like all there are: clock times, converted units, codes."""
    if np.count_nonzero(counts == 1) > UNSEEN_SHARE * counts.sum() and not on_calendar:
        return None
    return None if grid.discrete and len(ticks) == grid.high + 1 and not grid.noise else ticks


def half_digit(column: Column) -> float:
    """How far rounding to the column's last digit can move a number."""
    grid = column.axis.grid if isinstance(column, DrawnColumn) else None
    return 0.5 / 10**grid.decimals if isinstance(grid, Lattice) and is_number(grid.type) else 0.0
