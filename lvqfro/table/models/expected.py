"""A rising curve from a model's predictions to expected values, whose total is right."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.isotonic import isotonic_regression

from lvqfro.table.arrays import Floats

ROWS_PER_KNOT = 100  # with fewer, single extremes would bend the curve
MOST_KNOTS = 30
SHIFTS = 20  # each brings the clipped curve's mean closer to the true one


@dataclass(frozen=True)
class ExpectedValues:
    knots: Floats  # rising predictions
    means: Floats  # the mean true value at each knot
    low: float  # the range of the true values, which the curve stays in
    high: float
    shift: float = 0.0

    @classmethod
    def fit(cls, predictions: Floats, values: Floats, weights: Floats) -> "ExpectedValues":
        """Fit it to rows that the model has not seen, all with a weight above 0."""
        # Each knot stands for one quantile bin of the predictions. Empty bins get none.
        bins = int(np.clip(len(values) // ROWS_PER_KNOT, 2, MOST_KNOTS))
        cuts = np.quantile(predictions, np.arange(1, bins) / bins)
        knot_of_row = np.unique(np.searchsorted(cuts, predictions), return_inverse=True)[1]
        sizes = np.bincount(knot_of_row, weights)
        knots = np.bincount(knot_of_row, weights * predictions) / sizes
        means = np.bincount(knot_of_row, weights * values) / sizes
        means = isotonic_regression(means, sample_weight=sizes)

        curve = cls(knots, means, float(values.min()), float(values.max()))
        for _ in range(SHIFTS):
            shortfall = float(np.average(values - curve(predictions), weights=weights))
            curve = replace(curve, shift=curve.shift + shortfall)
        return curve

    def __call__(self, predictions: Floats) -> Floats:
        # Past its outer knots, the curve goes on at its mean slope.
        rise = self.means[-1] - self.means[0]
        slope = rise / (np.ptp(self.knots) or 1)
        beyond = predictions - np.clip(predictions, self.knots[0], self.knots[-1])
        line = np.interp(predictions, self.knots, self.means) + slope * beyond + self.shift
        return np.asarray(np.clip(line, self.low, self.high))
