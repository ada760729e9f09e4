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
    if ends is None or (low <= ends[0] and ends[1] <= high):
        return ALL_PASS
    values = plain(as_integers(cells)).to_pylist()
    return np.array([value is not None and not low <= value <= high for value in values])


def off_grid(cells: Values, axis: Axis) -> Flags:
    grid = axis.grid
    if (isinstance(grid, Lattice) and grid.slack) or (not grid.discrete and axis.seen is None):
        return ALL_PASS
    ticks = grid.to_ticks(as_array(cells))
    numbers = as_numbers(cells)
    undrawn = np.isnan(ticks) | np.isin(numbers, axis.placeholders)
    nearest = axis.snap(np.clip(np.where(undrawn, grid.low, ticks), grid.low, grid.high))
    return np.asarray(
        (np.abs(as_numbers(grid.to_arrow(nearest)) - numbers) > grid.noise) & ~undrawn
    )


def misplaced_placeholders(cells: Values, parents: Values, placeholders: Floats) -> Flags:
    new = as_numbers(cells)
    old = as_numbers(parents)
    return np.asarray((np.isin(new, placeholders) | np.isin(old, placeholders)) & (new != old))


def in_gaps(cells: Values, codes: Ints, gaps: Gaps, axis: Axis) -> Flags:
    """`codes` are the rows' values of the key that the gaps belong to."""
    numbers = as_numbers(cells)
    grid = axis.grid
    after = grid.bounds(*[np.maximum(gaps.lows, grid.low)] * 2)[1]
    before = grid.bounds(*[np.minimum(gaps.highs, grid.high)] * 2)[0]
    after = np.where(np.isinf(gaps.lows), -np.inf, after)
    before = np.where(np.isinf(gaps.highs), np.inf, before)
    inside = np.zeros(len(numbers), bool)
    near = np.flatnonzero(
        (after.min(initial=np.inf) < numbers) & (numbers < before.max(initial=-np.inf))
    )
    order = near[np.argsort(codes[near], kind="stable")]
    starts, stops = (np.searchsorted(codes[order], gaps.codes, side) for side in ("left", "right"))
    for start, stop, low, high in zip(starts, stops, after, before, strict=True):
        rows = order[start:stop]
        inside[rows] |= (low < numbers[rows]) & (numbers[rows] < high)
    return inside & ~np.isin(numbers, axis.placeholders)
