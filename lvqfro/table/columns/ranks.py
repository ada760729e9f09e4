"""Feature columns as the coordinates that `synthesis.distances` takes."""

import numpy as np

from lvqfro.table.arrays import Flags, Floats, kernel

KNOTS = 512  # per column, between which ranks are interpolated; a power of two


class Ranks:
    """A number becomes the share of real values below it. Matrices are as `Features` makes them."""

    def __init__(self, real: Floats, categorical: Flags) -> None:
        self.categorical = categorical
        self._knots, self._shares = np.zeros((2, real.shape[1], KNOTS))
        for place in np.flatnonzero(~categorical):
            values, counts = np.unique(real[~np.isnan(real[:, place]), place], return_counts=True)
            shares = (np.cumsum(counts) - counts) / counts.sum()
            chosen = np.arange(len(values))
            if len(values) > KNOTS:
                # A common value and the next one are both knots, so that its jump in rank stays.
                marks = np.searchsorted(shares, np.linspace(0, shares[-1], KNOTS // 2))
                chosen = np.union1d(marks, np.maximum(marks - 1, 0))
            if len(chosen):
                chosen = chosen.take(np.arange(KNOTS), mode="clip")
                self._knots[place] = values[chosen]
                self._shares[place] = shares[chosen]

    def __call__(self, matrix: Floats) -> Floats:
        columns = np.ascontiguousarray(matrix.T)
        return np.ascontiguousarray(_rank(columns, self.categorical, self._knots, self._shares).T)


@kernel
def _rank(columns: Floats, categorical: Flags, knots: Floats, shares: Floats) -> Floats:
    points = np.empty(columns.shape, np.float32)
    for c in range(len(columns)):
        own = knots[c]
        ranks = shares[c]
        for row in range(columns.shape[1]):
            value = columns[c, row]
            if np.isnan(value) or categorical[c]:
                points[c, row] = -1 if np.isnan(value) else value
                continue
            at = 0
            step = KNOTS // 2
            while step:  # a binary search with no branch to mispredict
                at += step * (own[at + step] <= value)
                step //= 2
            after = min(at + 1, KNOTS - 1)
            span = own[after] / 2 - own[at] / 2
            part = max(value / 2 - own[at] / 2, 0) / span if span else 0.0
            points[c, row] = ranks[at] + part * (ranks[after] - ranks[at])
    return points
