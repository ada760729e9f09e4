"""How far apart whole rows are, as a reviewer would judge it.

A column adds the gap between two coordinates, and at most 1. Numbers are given as ranks from 0 to
1, and categories and nulls as coordinates that lie at least 1 apart.
"""

import numpy as np

from lvqfro.table.arrays import Floats, Ints, kernel

ROWS_AT_ONCE = 2_048  # their distances stay in the cache


def nearest_of_all(points: Floats, columns: Floats, skipped: Ints) -> tuple[Floats, Ints]:
    """Each point's distance to its nearest row, and that row.

    `columns` is (columns, rows). `skipped` has a row for each point to leave out, or else -1.
    """
    least = np.full(len(points), np.inf, np.float32)
    nearest = np.zeros(len(points), np.int64)
    for start in range(0, columns.shape[1], ROWS_AT_ONCE):
        part = np.ascontiguousarray(columns[:, start : start + ROWS_AT_ONCE])
        distances = np.empty(part.shape[1], np.float32)
        keys = distances.view(np.int32)  # in the same order, and quicker to compare
        _lower(least.view(np.int32), nearest, points, part, start, skipped, distances, keys)
    return least, nearest


@kernel
def _lower(
    least_keys: Ints,
    nearest: Ints,
    points: Floats,
    part: Floats,
    start: int,
    skipped: Ints,
    distances: Floats,
    keys: Ints,
) -> None:
    """Update each point's nearest row with those of `part`, which begins at row `start`."""
    for point in range(len(points)):
        for row in range(len(distances)):
            distances[row] = 0
        for column in range(len(part)):
            value = points[point, column]
            for row in range(len(distances)):
                distances[row] += min(abs(part[column, row] - value), np.float32(1))
        if 0 <= skipped[point] - start < len(distances):
            distances[skipped[point] - start] = np.inf
        lowest = keys[0]
        for row in range(len(keys)):
            lowest = min(lowest, keys[row])
        if lowest < least_keys[point]:
            row = 0
            while keys[row] != lowest:
                row += 1
            least_keys[point] = lowest
            nearest[point] = start + row


@kernel
def nearest_of_some(points: Floats, rows: Floats, chosen: Ints) -> Floats:
    """Each point's distance to the nearest of its own chosen rows, among which -1 is none."""
    least = np.full(len(points), np.inf, np.float32)
    for n in range(len(points)):
        for row in chosen[n]:
            if row >= 0:
                distance = np.float32(0)
                for c in range(points.shape[1]):
                    distance += min(abs(rows[row, c] - points[n, c]), np.float32(1))
                least[n] = min(least[n], distance)
    return least
