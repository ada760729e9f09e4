"""Exact tests on cells. Each gives a flag per row, or a single False when all pass."""

from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.constraints.gaps import Gaps
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.axes import Axis
from lvqfro.table.columns.grids import Lattice
from lvqfro.table.values import Values, as_array, as_integers, as_numbers, extremes, plain

ALL_PASS = np.zeros(1, bool)


def differing(left: Values, right: Values) -> Flags:
    left = as_array(left)
    right = as_array(right)
    if pa.types.is_floating(left.type):  # by their bits, as NaN equals nothing
        bits = pa.from_numpy_dtype(np.dtype(f"u{left.type.bit_width // 8}"))
        left = left.view(bits)
        right = right.view(bits)
    elif pa.types.is_dictionary(left.type):
        left = plain(left)
        right = plain(right)
    if left.equals(right):
        return ALL_PASS
    # By their text, as nested values may hold a NaN too.
    pairs = zip(as_integers(left).to_pylist(), as_integers(right).to_pylist(), strict=True)
    return np.array([repr(a) != repr(b) for a, b in pairs])


def out_of_range(cells: Values, low: Any, high: Any) -> Flags:
    ends = extremes(cells)
    if ends is None:
        return ALL_PASS
    least, greatest = ends
    if low <= least and greatest <= high:
        return ALL_PASS
    values = plain(as_integers(cells)).to_pylist()
    return np.array([value is not None and not low <= value <= high for value in values])


def off_grid(cells: Values, axis: Axis) -> Flags:
    grid = axis.grid
    # Real values may lie between the ticks of a grid with slack.
    if isinstance(grid, Lattice) and grid.slack:
        return ALL_PASS
    if not grid.discrete and axis.seen is None:
        return ALL_PASS
    ticks = grid.to_ticks(as_array(cells))
    numbers = as_numbers(cells)
    is_undrawn = np.isnan(ticks) | np.isin(numbers, axis.placeholders)
    ticks = np.where(is_undrawn, grid.low, ticks)
    nearest_ticks = axis.snap(np.clip(ticks, grid.low, grid.high))
    distances = np.abs(as_numbers(grid.to_arrow(nearest_ticks)) - numbers)
    return np.asarray((distances > grid.noise) & ~is_undrawn)


def misplaced_placeholders(cells: Values, parents: Values, placeholders: Floats) -> Flags:
    new = as_numbers(cells)
    old = as_numbers(parents)
    either_is_placeholder = np.isin(new, placeholders) | np.isin(old, placeholders)
    return np.asarray(either_is_placeholder & (new != old))


def in_gaps(cells: Values, codes: Ints, gaps: Gaps, axis: Axis) -> Flags:
    """`codes` are the rows' values of the key that the gaps belong to."""
    numbers = as_numbers(cells)
    lows, highs = _gap_ends(gaps, axis)

    # Only rows between the outermost ends can be in a gap. Sorted by code, they form a run per gap.
    lowest = lows.min(initial=np.inf)
    highest = highs.max(initial=-np.inf)
    near = np.flatnonzero((lowest < numbers) & (numbers < highest))
    by_code = near[np.argsort(codes[near], kind="stable")]
    sorted_codes = codes[by_code]
    starts = np.searchsorted(sorted_codes, gaps.codes, "left")
    stops = np.searchsorted(sorted_codes, gaps.codes, "right")

    inside = np.zeros(len(numbers), bool)
    for start, stop, low, high in zip(starts, stops, lows, highs, strict=True):
        rows = by_code[start:stop]
        inside[rows] |= (low < numbers[rows]) & (numbers[rows] < high)
    return inside & ~np.isin(numbers, axis.placeholders)


def _gap_ends(gaps: Gaps, axis: Axis) -> tuple[Floats, Floats]:
    """The gaps in the source's units, without any value that their end ticks may stand for."""
    grid = axis.grid
    low_ticks = np.maximum(gaps.lows, grid.low)
    high_ticks = np.minimum(gaps.highs, grid.high)
    _, lows = grid.bounds(low_ticks, low_ticks)
    highs, _ = grid.bounds(high_ticks, high_ticks)
    lows = np.where(np.isinf(gaps.lows), -np.inf, lows)
    highs = np.where(np.isinf(gaps.highs), np.inf, highs)
    return lows, highs
