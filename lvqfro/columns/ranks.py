"""Feature columns as the coordinates that `core.distances` takes."""

import numpy as np

from lvqfro.core.arrays import Flags, Floats


class Ranks:
    """A number becomes the share of real values below it. Matrices are as `Features` makes them."""

    def __init__(self, real: Floats, categorical: Flags) -> None:
        self.categorical = categorical
        self._values, self._shares = [], []
        for column in real.T:
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            self._values.append(values)
            self._shares.append(np.append(0, np.cumsum(counts)) / max(counts.sum(), 1))

    def __call__(self, matrix: Floats) -> Floats:
        points = np.empty(matrix.shape[::-1], np.float32)
        for place, column in enumerate(matrix.T):
            points[place] = self.of_column(place, column)
        return np.ascontiguousarray(points.T)

    def of_column(self, place: int, column: Floats) -> Floats:
        if not self.categorical[place]:
            ranks = self._shares[place][np.searchsorted(self._values[place], column)]
            return np.where(np.isnan(column), -1, ranks)
        return np.where(np.isnan(column), -1, column)
