"""Histogram bins that show the bulk of each class, whatever outliers a column has."""

import math
from collections.abc import Sequence

import numpy as np

from lvqfro.records.profile import Histogram
from lvqfro.table.arrays import Floats
from lvqfro.table.columns.grids import EXACT

BINS = 30  # at most, apart from the two for outliers
LEAST_VALUES = 5  # a smaller class may be all outliers, so it does not widen the range
LONG_TAIL = 30  # the bulk's top over its median, from which bins are logarithmic
REACH = 1.5  # how far a value may lie outside the middle 80%, in widths of that middle
_LIMIT = 1e150  # keeps sums and differences finite


def choose_bins(classes: Sequence[Floats]) -> Histogram:
    """An empty histogram for a column, given each class's non-null values."""
    values = np.concatenate(classes)
    least = values.min()
    most = values.max()
    groups = [group for group in classes if len(group) >= LEAST_VALUES] or [values]
    is_whole = bool(np.all(values == np.rint(values)) and max(-least, most) < EXACT)

    # The regular bins cover the range from low to high.
    if is_whole and most < least + BINS:
        low = least
        high = most
    else:
        low, high = _bulk(groups)

    integers = bool(is_whole and high < low + BINS)
    positive = [group[group > 0] for group in groups if group.max() > 0]
    logarithmic = not integers and bool(least >= 0) and _is_long_tailed(positive, high)
    if integers:
        edges = np.arange(low, high + 2)
    elif logarithmic:
        edges = _logarithmic_edges(positive, is_whole)
    else:
        edges = _round_edges(low, high, is_whole)

    # One more bin on either side collects the values that are left.
    has_low_outliers = bool(least < edges[0])
    has_high_outliers = bool(most >= edges[-1])
    all_edges = edges.tolist()
    if has_low_outliers:
        all_edges.insert(0, least)
    if has_high_outliers:
        all_edges.append(most)
    return Histogram(
        edges=all_edges,
        integers=integers,
        logarithmic=logarithmic,
        outliers=(has_low_outliers, has_high_outliers),
        source=[],
    )


def _bulk(groups: Sequence[Floats]) -> tuple[float, float]:
    """The range of all values that are no outliers within their own group."""
    ends = []
    for group in groups:
        values, counts = np.unique(np.clip(group, -_LIMIT, _LIMIT), return_counts=True)
        # A very common value, such as zero or a placeholder, must not make outliers of the rest.
        most_repeats = math.ceil(len(group) / 20)
        capped = np.repeat(values, np.minimum(counts, most_repeats))
        tenth = math.ceil((len(capped) - 1) / 10)
        low, high = np.sort(capped[[tenth, -1 - tenth]])
        reach = REACH * (high - low)
        inliers = values[(values >= low - reach) & (values <= high + reach)]
        ends += [inliers[0], inliers[-1]]
    return float(np.min(ends)), float(np.max(ends))


def _is_long_tailed(positive: Sequence[Floats], high: float) -> bool:
    return bool(positive and high / LONG_TAIL > np.median(np.concatenate(positive)))


def _logarithmic_edges(positive: Sequence[Floats], is_whole: bool) -> Floats:
    """Edges of two significant digits, evenly spaced on a log scale."""
    log_low, log_high = _bulk([np.log(group) for group in positive])
    exact = np.exp(np.linspace(log_low, log_high, BINS - 1))
    edges = np.array([float(f"{edge:.2g}") for edge in exact])
    return np.unique(np.rint(edges) if is_whole else edges)


def _round_edges(low: float, high: float, is_whole: bool) -> Floats:
    """Multiples of 1, 2 or 5 times a power of ten, so each bin spans as many rounded values."""
    least_step = max((high - low) / (BINS - 2), abs(high) * 1e-13, 1 if is_whole else 1e-300)
    power = math.floor(math.log10(least_step))
    step = next(digit for digit in (1, 2, 5, 10) if digit * 10.0**power >= least_step)
    first = math.floor(low / step / 10.0**power)
    last = math.floor(high / step / 10.0**power)

    # The edges go through text, so that 0.3 is the very float that a cell of 0.3 holds.
    edges = np.array([float(f"{n * step}e{power}") for n in range(first - 1, last + 3)])

    # We made a spare edge on each side, and keep only those that enclose the range.
    start = np.searchsorted(edges, low, "right") - 1
    stop = np.searchsorted(edges, high, "right") + 1
    return edges[start:stop]
