"""Values that are a state and not an amount: placeholders such as -1 or 1900-01-01, and zeros.

A new row has one exactly where its parent does, and they stay out of scales and distances.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lvqfro.table.arrays import Flags, Floats, Ints

ZERO_HEAVY = 0.3  # share of zeros from which zero is a state of its own, not a small amount
AT_AN_END = 4  # how many of the lowest, and of the highest, values may be placeholders
NEIGHBOURS = 5  # on each side, to compare a value's count with
SPIKE = 10  # times the count of its neighbours
LEAST_SHARE_AT_AN_END = 0.002
LEAST_SHARE_INSIDE = 0.2  # a smaller spike among ordinary values is a round amount
# The gap that parts a placeholder from the other values, in multiples of their span.
GAP_IF_REPEATED = 0.5
GAP_IF_SINGLE = 10
REPEATED = 3  # rows


def find_placeholders(values: Floats, counts: Ints, ends: Floats, is_amount: bool) -> Floats:
    """Sorted. `values` are a sample's distinct ones, and `ends` the whole column's extremes."""
    rows = counts.sum()
    below = ends[ends < values[0]]
    above = ends[ends > values[-1]]
    if unseen := len(below) + len(above):
        values = np.concatenate([below, values, above])
        counts = np.pad(counts, (len(below), len(above)), constant_values=1)
    found = np.zeros(len(values), bool)
    if len(values) > NEIGHBOURS:
        found = _spikes(counts)
        found[: _far_at_end(values[::-1], counts[::-1])] = True
        found[len(values) - _far_at_end(values, counts) :] = True
        found |= is_amount & _negative_codes(values, counts)
    found |= is_amount & (values == 0) & (counts >= ZERO_HEAVY * rows)
    return values[found] if counts.sum() - counts[found].sum() > unseen else values[:0]


def _spikes(counts: Ints) -> Flags:
    """Values far more frequent than those around them, two of which may be placeholders too."""
    if len(counts) <= 3 * NEIGHBOURS or counts.max() < SPIKE:
        return np.zeros(len(counts), bool)
    least = np.full(len(counts), LEAST_SHARE_INSIDE)
    least[:AT_AN_END] = least[-AT_AN_END:] = LEAST_SHARE_AT_AN_END
    frequent = np.flatnonzero(counts >= np.maximum(least * counts.sum(), SPIKE))
    windows = sliding_window_view(np.pad(counts, NEIGHBOURS), 2 * NEIGHBOURS + 1)[frequent]
    around = np.sort(np.delete(windows, NEIGHBOURS, axis=1), axis=1)[:, -3]
    spikes = np.zeros(len(counts), bool)
    spikes[frequent] = counts[frequent] >= SPIKE * around
    return spikes


def _far_at_end(values: Floats, counts: Ints) -> int:
    """How many of the last values a wide gap parts from the rest. They may rise or fall."""
    outer = min(AT_AN_END, len(values) // 4)
    middle = len(values) // 2

    def apart(one: int, other: int) -> float:
        return float(abs(values[one] / 2 - values[other] / 2))  # a whole span can overflow

    # Twice the usual step is added, so that a short scale's own steps are no gaps.
    step = 2 * apart(middle, middle - 1)
    for first in range(len(values) - outer, len(values)):
        least = GAP_IF_REPEATED if counts[first] >= REPEATED else GAP_IF_SINGLE
        if apart(first, first - 1) / least > apart(first - 1, outer) + step:
            return len(values) - first
    return 0


def _negative_codes(values: Floats, counts: Ints) -> Flags:
    """A few repeated, whole, negative values among many others, as surveys code refusals."""
    negative = values < 0
    few = negative.sum() <= AT_AN_END and len(values) >= 5 * negative.sum() + 5
    return negative & bool(
        few and (counts[negative] >= REPEATED).all() and not (values[negative] % 1).any()
    )
