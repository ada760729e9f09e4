"""Exact tests on cells. Each gives a flag per row, or a single False when all pass."""

from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Flags
from lvqfro.table.columns import Axis
from lvqfro.table.grids import Lattice
from lvqfro.table.values import Values, as_integers, as_numbers, extremes, plain, whole

ALL_PASS = np.zeros(1, bool)


def differing(left: Values, right: Values) -> Flags:
    left, right = whole(left), whole(right)
    if pa.types.is_floating(left.type):  # by their bits, as NaN equals nothing
        bits = pa.from_numpy_dtype(np.dtype(f"u{left.type.bit_width // 8}"))
        left, right = left.view(bits), right.view(bits)
    elif pa.types.is_dictionary(left.type):
        left, right = plain(left), plain(right)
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
    ticks, numbers = grid.to_ticks(whole(cells)), as_numbers(cells)
    undrawn = np.isnan(ticks) | (axis.keeps_zeros & (numbers == 0))
    nearest = axis.snap(np.clip(np.where(undrawn, grid.low, ticks), grid.low, grid.high))
    return np.asarray((as_numbers(grid.to_arrow(nearest)) != numbers) & ~undrawn)
