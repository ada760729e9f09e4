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
    """A column's placeholders, in rising order.

    `values` are a sample's distinct ones, and `ends` the whole column's extremes.
    """
    sampled_rows = counts.sum()

    # An extreme that the sample lacks counts as one more row.
    below = ends[ends < values[0]]
    above = ends[ends > values[-1]]
    unseen_rows = len(below) + len(above)
    if unseen_rows:
        values = np.concatenate([below, values, above])
        counts = np.pad(counts, (len(below), len(above)), constant_values=1)

    is_placeholder = np.zeros(len(values), bool)
    if len(values) > NEIGHBOURS:
        is_placeholder = _spikes(counts)
        far_below = _far_at_end(values[::-1], counts[::-1])
        far_above = _far_at_end(values, counts)
        is_placeholder[:far_below] = True
        is_placeholder[len(values) - far_above :] = True
        if is_amount:
            is_placeholder |= _negative_codes(values, counts)
    if is_amount:
        is_placeholder |= (values == 0) & (counts >= ZERO_HEAVY * sampled_rows)

    # Some sampled row must be left with an ordinary value.
    ordinary_rows = counts[~is_placeholder].sum()
    return values[is_placeholder] if ordinary_rows > unseen_rows else values[:0]


def _spikes(counts: Ints) -> Flags:
    """Which values are far more frequent than those around them."""
    is_spike = np.zeros(len(counts), bool)
    if len(counts) <= 3 * NEIGHBOURS or counts.max() < SPIKE:
        return is_spike
    least_shares = np.full(len(counts), LEAST_SHARE_INSIDE)
    least_shares[:AT_AN_END] = LEAST_SHARE_AT_AN_END
    least_shares[-AT_AN_END:] = LEAST_SHARE_AT_AN_END
    least_counts = np.maximum(least_shares * counts.sum(), SPIKE)
    frequent = np.flatnonzero(counts >= least_counts)

    # Two of a value's neighbours may be placeholders too, so it is compared with the third.
    padded = np.pad(counts, NEIGHBOURS)
    windows = sliding_window_view(padded, 2 * NEIGHBOURS + 1)[frequent]
    neighbour_counts = np.delete(windows, NEIGHBOURS, axis=1)  # (frequent values, neighbours)
    third_highest = np.sort(neighbour_counts, axis=1)[:, -3]
    is_spike[frequent] = counts[frequent] >= SPIKE * third_highest
    return is_spike


def _far_at_end(values: Floats, counts: Ints) -> int:
    """How many of the last values a wide gap parts from the rest. They may rise or fall."""
    suspects = min(AT_AN_END, len(values) // 4)  # at each end
    middle = len(values) // 2

    def half_distance(one: int, other: int) -> float:
        return float(abs(values[one] / 2 - values[other] / 2))  # a whole span can overflow

    # Twice the usual step is added, so that a short scale's own steps are no gaps.
    margin = 2 * half_distance(middle, middle - 1)
    for first in range(len(values) - suspects, len(values)):
        gap = half_distance(first, first - 1)
        span = half_distance(first - 1, suspects)  # without the suspects at the other end
        least_spans = GAP_IF_REPEATED if counts[first] >= REPEATED else GAP_IF_SINGLE
        if gap / least_spans > span + margin:
            return len(values) - first
    return 0


def _negative_codes(values: Floats, counts: Ints) -> Flags:
    """A few repeated, whole, negative values among many others, as surveys code refusals."""
    is_negative = values < 0
    negatives = is_negative.sum()
    are_few = negatives <= AT_AN_END and len(values) >= 5 * negatives + 5
    if are_few:
        are_repeated = (counts[is_negative] >= REPEATED).all()
        are_whole = not (values[is_negative] % 1).any()
        if are_repeated and are_whole:
            return is_negative
    return np.zeros(len(values), bool)
