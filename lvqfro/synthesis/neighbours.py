"""Nearest rows within a class."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from lvqfro.table.arrays import Floats, Ints, kernel

EXACT_ROWS = 4_096  # a larger class is cut into leaves, and neighbours come from a row's own leaf
LEAF_ROWS = 512
LANES = 32  # distances that are compared side by side
OUTLIERS = 0.005  # the share at each end
FENCE = 2  # how many spans of the rest they may lie out
MISMATCH = 2.0  # squared distance between two categories: that of two random standardized values


class Standardizer:
    """Gives coordinates for distances. A null sits at its column's mean."""

    def __init__(self, known: Floats) -> None:
        # One far outlier would set its column's mean and deviation, so it is clipped.
        ordered = np.sort(known, axis=0)
        filled = np.count_nonzero(~np.isnan(known), axis=0)
        cut = np.ceil(OUTLIERS * filled).astype(np.int64)
        columns = np.arange(known.shape[1])
        low = ordered[np.minimum(cut, filled - 1), columns]
        high = ordered[filled - 1 - cut, columns]
        reach = np.where(high > low, FENCE * (high - low), np.inf)
        self.fences = np.nan_to_num(low) - reach, np.nan_to_num(high) + reach
        known = np.clip(known, *self.fences)
        filled = np.maximum(filled, 1)
        self.mean = np.nansum(known, axis=0) / filled
        self.deviation = np.sqrt(np.nansum((known - self.mean) ** 2, axis=0) / filled)
        self.deviation[self.deviation < 1e-12] = 1

    def __call__(self, values: Floats) -> Floats:
        return _standardize(np.ascontiguousarray(values), *self.fences, self.mean, self.deviation)


@kernel
def _standardize(
    values: Floats, lows: Floats, highs: Floats, mean: Floats, deviation: Floats
) -> Floats:
    points = np.empty(values.shape, np.float32)
    for row in range(len(values)):
        for c in range(len(mean)):
            point = (min(max(values[row, c], lows[c]), highs[c]) - mean[c]) / deviation[c]
            points[row, c] = 0.0 if np.isnan(values[row, c]) else point
    return points


def find_neighbours(
    points: Floats, codes: Ints, count: int, mapper: Callable[..., Iterable[Ints]] = map
) -> Ints:
    """For each row: itself, then its `count` nearest other rows, nearest first."""
    leaves = _split_into_leaves(points)
    # The one leaf of a small class is searched in pieces, so that threads can share it.
    pieces = [(leaf, start) for leaf in leaves for start in range(0, len(leaf), LEAF_ROWS)]
    found = np.concatenate(list(mapper(partial(_search, points, codes, count), pieces)))
    neighbours = np.empty_like(found)
    neighbours[found[:, 0]] = found
    return neighbours


def _split_into_leaves(points: Floats) -> list[Ints]:
    """Groups of nearby rows, by halving along the widest column as a k-d tree does."""
    leaves: list[Ints] = [np.arange(len(points))]
    while len(points) > EXACT_ROWS and len(leaves[-1]) > LEAF_ROWS:
        leaves = [half for leaf in leaves for half in _halve(points, leaf)]
    return leaves


def _halve(points: Floats, rows: Ints) -> tuple[Ints, Ints]:
    widest = points.take(rows[:: len(rows) // 256], axis=0).var(axis=0).argmax()
    middle = len(rows) // 2
    ordered = rows[np.argpartition(points[rows, widest], middle)]
    return ordered[:middle], ordered[middle:]


def _search(points: Floats, codes: Ints, count: int, piece: tuple[Ints, int]) -> Ints:
    leaf, start = piece
    # Columns of zeros, and rows at an endless distance, fill up the kernel's strides.
    shape = _round_up(max(points.shape[1], 1), 4), _round_up(len(leaf), LANES)
    columns = np.zeros(shape, np.float32)
    columns[: points.shape[1], : len(leaf)] = points.take(leaf, axis=0).T
    columns[0, len(leaf) :] = np.inf
    categories = np.ascontiguousarray(codes[leaf].T)
    stop = min(start + LEAF_ROWS, len(leaf))
    nearest = np.empty((stop - start, min(count + 1, len(leaf))), np.int32)
    distances = np.empty(columns.shape[1], np.float32)
    keys = distances.view(np.int32).reshape(-1, LANES)  # in the same order, and quicker to compare
    scratch = np.empty(LANES, np.int32), np.empty(nearest.shape[1], np.int64)
    _fill_nearest(nearest, columns, categories, start, distances, keys, *scratch)
    return leaf[nearest]


def _round_up(number: int, step: int) -> int:
    return number + -number % step


@kernel
def _fill_nearest(
    nearest: Ints,
    columns: Floats,
    categories: Ints,
    start: int,
    distances: Floats,
    keys: Ints,
    least: Ints,
    best: Ints,
) -> None:
    """For the rows from `start` on. The last four arrays are only room to work in."""
    lanes = len(least)  # not the constant: the compiler vectorizes no loop of constant length
    count = len(best)
    for row in range(start, start + len(nearest)):
        _measure(columns, categories, row, distances)
        bound = _bound(keys, least, count)
        for place in range(count):
            best[place] = (bound + 1) << 32
        for lane in range(lanes):
            for run in range(len(keys) if least[lane] <= bound else 0):
                # With its row in the low bits, the earlier of two equally near rows wins.
                key = np.int64(keys[run, lane]) << 32 | (run * lanes + lane)
                for place in range(count if key < best[count - 1] else 0):
                    best[place], key = min(best[place], key), max(best[place], key)
        for place in range(count):
            nearest[row - start, place] = best[place] & 0xFFFFFFFF


@kernel
def _measure(columns: Floats, categories: Ints, row: int, distances: Floats) -> None:
    """The squared distances from one row, which gets -1 itself."""
    for n in range(len(distances)):
        distances[n] = 0
    for quarter in range(len(columns) // 4):  # four at a time, to store each sum less often
        c = 4 * quarter
        p = columns[c, row]
        q = columns[c + 1, row]
        r = columns[c + 2, row]
        s = columns[c + 3, row]
        for n in range(len(distances)):
            first = distances[n] + (columns[c, n] - p) ** 2 + (columns[c + 1, n] - q) ** 2
            distances[n] = first + (columns[c + 2, n] - r) ** 2 + (columns[c + 3, n] - s) ** 2
    for c in range(len(categories)):
        code = categories[c, row]
        for n in range(categories.shape[1]):
            distances[n] += np.float32(MISMATCH) * np.float32(categories[c, n] != code)
    distances[row] = -1


@kernel
def _bound(keys: Ints, least: Ints, count: int) -> int:
    """A key that `count` rows do not exceed, and few more. `least` gets each lane's lowest."""
    bound = 2**31 - 1
    for lane in range(len(least)):
        least[lane] = bound
    for run in range(len(keys)):
        for lane in range(len(least)):
            least[lane] = min(least[lane], keys[run, lane])
    for at in range(len(least)):
        within = 0
        for lane in range(len(least)):
            within += least[lane] <= least[at]
        bound = min(bound, least[at] if within >= count else bound)
    return int(bound)
