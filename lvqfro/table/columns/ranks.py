"""Feature columns as the coordinates that `synthesis.distances` takes."""

import numpy as np

from lvqfro.table.arrays import Flags, Floats, Ints, kernel

KNOTS = 512  # per column, between which ranks are interpolated; a power of two


class Ranks:
    """A number becomes the share of real values below it. Matrices are as `Features` makes them."""

    def __init__(self, real: Floats, categorical: Flags) -> None:
        self.categorical = categorical
        # Both are (features, KNOTS): rising values, and the share of real values below each.
        self._knots = np.zeros((real.shape[1], KNOTS))
        self._shares = np.zeros((real.shape[1], KNOTS))
        for place in np.flatnonzero(~categorical):
            column = real[:, place]
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            if len(values):
                shares = (np.cumsum(counts) - counts) / counts.sum()
                chosen = _choose_knots(shares)
                self._knots[place] = values[chosen]
                self._shares[place] = shares[chosen]

    def __call__(self, matrix: Floats) -> Floats:
        columns = np.ascontiguousarray(matrix.T)
        points = _rank(columns, self.categorical, self._knots, self._shares)
        return np.ascontiguousarray(points.T)


def _choose_knots(shares: Floats) -> Ints:
    """Exactly KNOTS places among a column's distinct values. The last repeats to fill them."""
    chosen = np.arange(len(shares))
    if len(shares) > KNOTS:
        # A common value and the next one are both knots, so that its jump in rank stays.
        marks = np.searchsorted(shares, np.linspace(0, shares[-1], KNOTS // 2))
        chosen = np.union1d(marks, np.maximum(marks - 1, 0))
    return chosen.take(np.arange(KNOTS), mode="clip")


@kernel
def _rank(columns: Floats, categorical: Flags, all_knots: Floats, all_shares: Floats) -> Floats:
    """`columns` and the result are (features, rows). A category keeps its code; a null is -1."""
    points = np.empty(columns.shape, np.float32)
    for feature in range(len(columns)):
        knots = all_knots[feature]
        shares = all_shares[feature]
        for row in range(columns.shape[1]):
            value = columns[feature, row]
            if np.isnan(value) or categorical[feature]:
                points[feature, row] = -1 if np.isnan(value) else value
                continue
            below = 0
            step = KNOTS // 2
            while step:  # a binary search with no branch to mispredict
                below += step * (knots[below + step] <= value)
                step //= 2
            above = min(below + 1, KNOTS - 1)

            # The values are halved, because a whole span can overflow.
            span = knots[above] / 2 - knots[below] / 2
            fraction = max(value / 2 - knots[below] / 2, 0) / span if span else 0.0
            points[feature, row] = shares[below] + fraction * (shares[above] - shares[below])
    return points
