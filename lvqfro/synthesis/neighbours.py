"""Nearest rows within a class."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from lvqfro.table.arrays import Floats, Ints, kernel

EXACT_ROWS = 4_096  # a larger class is cut into leaves, and neighbours come from a row's own leaf
LEAF_ROWS = 512
SPREAD_ROWS = 256  # about so many of a leaf's rows show which column is widest
LANES = 32  # distances that are compared side by side
OUTLIERS = 0.005  # the share of values, at each end of a column, that its span leaves out
FENCE = 2  # values are clipped at so many spans beyond those ends
LEAST_DEVIATION = 1e-12  # a column with less counts as constant
MISMATCH = 2.0  # squared distance between two categories: that of two random standardized values


class _Piece(NamedTuple):
    """Up to `LEAF_ROWS` rows of a leaf, whose neighbours one thread finds."""

    leaf: Ints  # rows of the class
    start: int  # a position in the leaf


class Standardizer:
    """Gives coordinates for distances. A null sits at its column's mean."""

    def __init__(self, known: Floats) -> None:
        """`known` is (rows, columns), with NaN for a null."""
        filled = np.count_nonzero(~np.isnan(known), axis=0)

        # One far outlier would set its column's mean and deviation, so it is clipped.
        ordered = np.sort(known, axis=0)
        outliers = np.ceil(OUTLIERS * filled).astype(np.int64)
        columns = np.arange(known.shape[1])
        low = ordered[np.minimum(outliers, filled - 1), columns]
        high = ordered[filled - 1 - outliers, columns]
        reach = np.where(high > low, FENCE * (high - low), np.inf)
        self.fences = np.nan_to_num(low) - reach, np.nan_to_num(high) + reach
        known = np.clip(known, *self.fences)

        filled = np.maximum(filled, 1)
        self.mean = np.nansum(known, axis=0) / filled
        squares = np.nansum((known - self.mean) ** 2, axis=0)
        self.deviation = np.sqrt(squares / filled)
        self.deviation[self.deviation < LEAST_DEVIATION] = 1

    def __call__(self, values: Floats) -> Floats:
        return _standardize(np.ascontiguousarray(values), *self.fences, self.mean, self.deviation)


@kernel
def _standardize(
    values: Floats, lows: Floats, highs: Floats, mean: Floats, deviation: Floats
) -> Floats:
    points = np.empty(values.shape, np.float32)
    for row in range(len(values)):
        for column in range(len(mean)):
            value = values[row, column]
            clipped = min(max(value, lows[column]), highs[column])
            coordinate = (clipped - mean[column]) / deviation[column]
            points[row, column] = 0.0 if np.isnan(value) else coordinate
    return points


def find_neighbours(
    points: Floats, codes: Ints, count: int, mapper: Callable[..., Iterable[Ints]] = map
) -> Ints:
    """For each row: itself, then its `count` nearest other rows, nearest first.

    `points` is (rows, numeric columns), and `codes` is (rows, categorical columns).
    """
    leaves = _split_into_leaves(points)
    # The one leaf of a small class is searched in pieces, so that threads can share it.
    pieces = [_Piece(leaf, start) for leaf in leaves for start in range(0, len(leaf), LEAF_ROWS)]
    search = partial(_search, points, codes, count)
    by_leaf = np.concatenate(list(mapper(search, pieces)))

    # Each result begins with its own row, which says where it belongs.
    neighbours = np.empty_like(by_leaf)
    neighbours[by_leaf[:, 0]] = by_leaf
    return neighbours


def _split_into_leaves(points: Floats) -> list[Ints]:
    """Groups of nearby rows, by halving along the widest column as a k-d tree does."""
    leaves: list[Ints] = [np.arange(len(points))]
    while len(points) > EXACT_ROWS and len(leaves[-1]) > LEAF_ROWS:
        leaves = [half for leaf in leaves for half in _halve(points, leaf)]
    return leaves


def _halve(points: Floats, rows: Ints) -> tuple[Ints, Ints]:
    some_rows = rows[:: len(rows) // SPREAD_ROWS]
    widest = points.take(some_rows, axis=0).var(axis=0).argmax()
    middle = len(rows) // 2
    ordered = rows[np.argpartition(points[rows, widest], middle)]
    return ordered[:middle], ordered[middle:]


def _search(points: Floats, codes: Ints, count: int, piece: _Piece) -> Ints:
    leaf, start = piece
    stop = min(start + LEAF_ROWS, len(leaf))
    wanted = min(count + 1, len(leaf))  # with the row itself

    # The kernels take four columns and `LANES` rows at a time. So the leaf is padded with columns
    # of zeros, and with rows at an endless distance.
    padded_columns = _round_up(max(points.shape[1], 1), 4)
    padded_rows = _round_up(len(leaf), LANES)
    columns = np.zeros((padded_columns, padded_rows), np.float32)
    columns[: points.shape[1], : len(leaf)] = points.take(leaf, axis=0).T
    columns[0, len(leaf) :] = np.inf
    categories = np.ascontiguousarray(codes[leaf].T)

    # A key is a distance's bits, read as an integer. Keys sort alike, and are quicker to compare.
    distances = np.empty(padded_rows, np.float32)
    keys = distances.view(np.int32).reshape(-1, LANES)
    least = np.empty(LANES, np.int32)
    best = np.empty(wanted, np.int64)
    nearest = np.empty((stop - start, wanted), np.int32)
    _fill_nearest(nearest, columns, categories, start, distances, keys, least, best)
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
    """Fill `nearest` for the leaf's rows from `start` on, with positions in the leaf.

    The last four arrays are only room to work in. `keys` is a view of `distances` as (runs, lanes),
    `least` holds each lane's lowest key, and `best` holds the nearest rows so far, in order.
    """
    lanes = len(least)  # not the constant: the compiler vectorizes no loop of constant length
    count = len(best)
    for row in range(start, start + len(nearest)):
        _measure(columns, categories, row, distances)
        bound = _bound(keys, least, count)

        # An entry has a key in its high 32 bits and the row in its low ones, so the earlier of two
        # equally near rows wins.
        for place in range(count):
            best[place] = (bound + 1) << 32
        for lane in range(lanes):
            if least[lane] > bound:
                continue
            for run in range(len(keys)):
                other_row = run * lanes + lane
                entry = np.int64(keys[run, lane]) << 32 | other_row
                if entry < best[count - 1]:
                    # The entry takes its place in the order, and the last one drops out.
                    for place in range(count):
                        held = best[place]
                        best[place] = min(held, entry)
                        entry = max(held, entry)
        for place in range(count):
            nearest[row - start, place] = best[place] & 0xFFFFFFFF


@kernel
def _measure(columns: Floats, categories: Ints, row: int, distances: Floats) -> None:
    """Fill in the squared distances from one row. The row itself gets -1, so it comes first."""
    for other in range(len(distances)):
        distances[other] = 0

    # Four columns are added at a time, so that each sum is stored less often.
    for group in range(len(columns) // 4):
        first = 4 * group
        value_0 = columns[first, row]
        value_1 = columns[first + 1, row]
        value_2 = columns[first + 2, row]
        value_3 = columns[first + 3, row]
        for other in range(len(distances)):
            total = distances[other]
            total += (columns[first, other] - value_0) ** 2
            total += (columns[first + 1, other] - value_1) ** 2
            total += (columns[first + 2, other] - value_2) ** 2
            total += (columns[first + 3, other] - value_3) ** 2
            distances[other] = total

    for column in range(len(categories)):
        code = categories[column, row]
        for other in range(categories.shape[1]):
            differs = categories[column, other] != code
            distances[other] += np.float32(MISMATCH) * np.float32(differs)
    distances[row] = -1


@kernel
def _bound(keys: Ints, least: Ints, count: int) -> int:
    """A low key that at least `count` rows do not exceed. `least` gets each lane's lowest key."""
    bound = 2**31 - 1  # the largest key
    for lane in range(len(least)):
        least[lane] = bound
    for run in range(len(keys)):
        for lane in range(len(least)):
            least[lane] = min(least[lane], keys[run, lane])

    # The bound is the lowest of those keys that has `count` lanes at or below it.
    for candidate in range(len(least)):
        within = 0
        for lane in range(len(least)):
            within += least[lane] <= least[candidate]
        bound = min(bound, least[candidate] if within >= count else bound)
    return int(bound)
