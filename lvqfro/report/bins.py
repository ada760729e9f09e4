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
_LIMIT = 1e150  # keeps sums and differences finite


def choose_bins(classes: Sequence[Floats]) -> Histogram:
    """An empty histogram for a column, given each class's non-null values."""
    values = np.concatenate(classes)
    least = values.min()
    most = values.max()
    groups = [group for group in classes if len(group) >= LEAST_VALUES] or [values]
    whole = bool(np.all(values == np.rint(values)) and max(-least, most) < EXACT)
    low, high = (least, most) if whole and most < least + BINS else _bulk(groups)
    integers = bool(whole and high < low + BINS)
    positive = [group[group > 0] for group in groups if group.max() > 0]
    logarithmic = not integers and bool(least >= 0) and _is_long_tailed(positive, high)
    if integers:
        edges = np.arange(low, high + 2)
    elif logarithmic:
        steps = np.exp(np.linspace(*_bulk([np.log(group) for group in positive]), BINS - 1))
        edges = np.array([float(f"{step:.2g}") for step in steps])
        edges = np.unique(np.rint(edges) if whole else edges)
    else:
        edges = _round_edges(low, high, whole)
    below = bool(least < edges[0])
    above = bool(most >= edges[-1])
    return Histogram(
        edges=[least] * below + edges.tolist() + [most] * above,
        integers=integers,
        logarithmic=logarithmic,
        outliers=(below, above),
        source=[],
    )


def _bulk(groups: Sequence[Floats]) -> tuple[float, float]:
    """The range of all values that are no outliers within their own group."""
    ends = []
    for group in groups:
        values, counts = np.unique(np.clip(group, -_LIMIT, _LIMIT), return_counts=True)
        # A very common value, such as zero or a placeholder, must not make outliers of the rest.
        capped = np.repeat(values, np.minimum(counts, math.ceil(len(group) / 20)))
        tenth = math.ceil((len(capped) - 1) / 10)
        low, high = np.sort(capped[[tenth, -1 - tenth]])
        reach = 1.5 * (high - low)
        ends.append(values[(values >= low - reach) & (values <= high + reach)][[0, -1]])
    return float(np.min(ends)), float(np.max(ends))


def _is_long_tailed(positive: Sequence[Floats], high: float) -> bool:
    return bool(positive and high / LONG_TAIL > np.median(np.concatenate(positive)))


def _round_edges(low: float, high: float, whole: bool) -> Floats:
    """Multiples of 1, 2 or 5 times a power of ten, so each bin spans as many rounded values."""
    least_step = max((high - low) / (BINS - 2), abs(high) * 1e-13, 1 if whole else 1e-300)
    power = math.floor(math.log10(least_step))
    step = next(digit for digit in (1, 2, 5, 10) if digit * 10.0**power >= least_step)
    first, last = (math.floor(end / step / 10.0**power) for end in (low, high))
    # Through text, so that the edge 0.3 is the very float that a cell of 0.3 holds.
    edges = np.array([float(f"{n * step}e{power}") for n in range(first - 1, last + 3)])
    return edges[
        np.searchsorted(edges, low, "right") - 1 : np.searchsorted(edges, high, "right") + 1
    ]
