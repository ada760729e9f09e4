"""Nearest rows within a class."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from lvqfro.core.arrays import Floats, Ints, kernel

EXACT_ROWS = 4_096  # a larger class is cut into leaves, and neighbours come from a row's own leaf
LEAF_ROWS = 512
OUTLIERS, FENCE = 0.005, 2  # the share at each end, and how many spans of the rest they may lie out
MISMATCH = 2.0  # squared distance between two categories: that of two random standardized values


class Standardizer:
    """Gives coordinates for distances. A null sits at its column's mean."""

    def __init__(self, known: Floats) -> None:
        # One far outlier would set its column's mean and deviation, so it is clipped.
        ordered, filled = np.sort(known, axis=0), np.count_nonzero(~np.isnan(known), axis=0)
        cut, columns = np.ceil(OUTLIERS * filled).astype(np.int64), np.arange(known.shape[1])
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
        clipped = np.clip(values, *self.fences)
        points: Floats = ((clipped - self.mean) / self.deviation).astype(np.float32)
        points[np.isnan(points)] = 0
        return points


def find_neighbours(
    points: Floats, codes: Ints, count: int, mapper: Callable[..., Iterable[Ints]] = map
) -> Ints:
    """For each row: itself, then its `count` nearest other rows, nearest first."""
    leaves = split_into_leaves(points)
    found = np.concatenate(list(mapper(partial(nearest_in_leaf, points, codes, count), leaves)))
    neighbours = np.empty_like(found)
    neighbours[np.concatenate(leaves)] = found
    return neighbours


def split_into_leaves(points: Floats) -> list[Ints]:
    """Groups of nearby rows, by halving along the widest column as a k-d tree does."""
    leaves: list[Ints] = [np.arange(len(points))]
    while len(points) > EXACT_ROWS and len(leaves[-1]) > LEAF_ROWS:
        leaves = [half for leaf in leaves for half in _halve(points, leaf)]
    return leaves


def _halve(points: Floats, rows: Ints) -> tuple[Ints, Ints]:
    widest = points[rows[:: len(rows) // 256]].var(axis=0).argmax()
    middle = len(rows) // 2
    ordered = rows[np.argpartition(points[rows, widest], middle)]
    return ordered[:middle], ordered[middle:]


def nearest_in_leaf(points: Floats, codes: Ints, count: int, leaf: Ints) -> Ints:
    columns, categories = np.ascontiguousarray(points[leaf].T), np.ascontiguousarray(codes[leaf].T)
    return leaf[_nearest(columns, categories, min(count + 1, len(leaf)))]


@kernel
def _nearest(columns: Floats, categories: Ints, count: int) -> Ints:
    rows = columns.shape[1]
    nearest = np.zeros((rows, count), np.int32)
    distances, best = np.empty(rows, np.float32), np.empty(count, np.float32)
    for row in range(rows):
        distances[:] = 0
        for c in range(len(columns)):
            values, value = columns[c], columns[c, row]
            for other in range(rows):
                distances[other] += (values[other] - value) * (values[other] - value)
        for c in range(len(categories)):
            codes, code = categories[c], categories[c, row]
            for other in range(rows):
                distances[other] += np.float32(MISMATCH) * np.float32(codes[other] != code)
        distances[row] = -1
        best[:] = np.inf
        for other in range(rows):
            distance, place = distances[other], count - 1
            if distance < best[place]:
                while place and distance < best[place - 1]:
                    best[place], nearest[row, place] = best[place - 1], nearest[row, place - 1]
                    place -= 1
                best[place], nearest[row, place] = distance, other
    return nearest
