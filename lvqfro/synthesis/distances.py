"""How far apart whole rows are, as a reviewer would judge it.

A column adds the gap between two coordinates, and at most 1. Numbers are given as ranks from 0 to
1, and categories and nulls as coordinates that lie at least 1 apart.
"""

import numpy as np

from lvqfro.table.arrays import Floats, Ints, kernel

ROWS_AT_ONCE = 2_048  # their distances stay in the cache


def nearest_of_all(points: Floats, columns: Floats, skipped: Ints) -> tuple[Floats, Ints]:
    """Each point's distance to its nearest row, and that row.

    `points` is (points, columns), and `columns` is (columns, rows). For each point, `skipped` has
    a row to leave out, or else -1.
    """
    least = np.full(len(points), np.inf, np.float32)
    nearest = np.zeros(len(points), np.int64)
    # A key is a distance's bits, read as an integer. Keys sort alike, and are quicker to compare.
    least_keys = least.view(np.int32)
    for start in range(0, columns.shape[1], ROWS_AT_ONCE):
        part = np.ascontiguousarray(columns[:, start : start + ROWS_AT_ONCE])
        distances = np.empty(part.shape[1], np.float32)
        keys = distances.view(np.int32)
        _update_nearest(least_keys, nearest, points, part, start, skipped, distances, keys)
    return least, nearest


@kernel
def _update_nearest(
    least_keys: Ints,
    nearest: Ints,
    points: Floats,
    part: Floats,
    start: int,
    skipped: Ints,
    distances: Floats,
    keys: Ints,
) -> None:
    """Update each point's nearest row with those of `part`, which begins at row `start`.

    `distances` is room to work in, and `keys` is a view of the same memory.
    """
    for point in range(len(points)):
        for row in range(len(distances)):
            distances[row] = 0
        for column in range(len(part)):
            value = points[point, column]
            for row in range(len(distances)):
                distances[row] += min(abs(part[column, row] - value), np.float32(1))
        skipped_row = skipped[point] - start
        if 0 <= skipped_row < len(distances):
            distances[skipped_row] = np.inf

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
    """Each point's distance to the nearest of the rows that are chosen for it.

    `chosen` is (points, choices), and holds positions in `rows`, or -1 for none.
    """
    least = np.full(len(points), np.inf, np.float32)
    for point in range(len(points)):
        for row in chosen[point]:
            if row >= 0:
                distance = np.float32(0)
                for column in range(points.shape[1]):
                    distance += min(abs(rows[row, column] - points[point, column]), np.float32(1))
                least[point] = min(least[point], distance)
    return least
