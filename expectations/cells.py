"""Exact tests on cells. Each gives a flag per row, or a single False when all pass."""

from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Flags
from lvqfro.table.grids import Grid, Lattice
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


def off_grid(cells: Values, grid: Grid) -> Flags:
    if not isinstance(grid, Lattice) or grid.slack:
        return ALL_PASS
    ticks = grid.to_ticks(whole(cells))
    empty = np.isnan(ticks)
    nearest = grid.to_arrow(np.clip(np.where(empty, 0, ticks), 0, grid.high))
    return np.asarray((as_numbers(nearest) != as_numbers(cells)) & ~empty)
