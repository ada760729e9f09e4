"""Squared errors of a numeric target's predictions, under the resamplings of `Scorer`."""

import numpy as np

from lvqfro.evaluation.scoring.metrics import RESAMPLES, TINY, Draws, Goal, Scorer, Tested
from lvqfro.records.evidence import ERRORS
from lvqfro.records.rare import HIGH, LOW
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.picking import positions

BANDS_PER_STRATUM = 4
LEAST_BAND_ROWS = 20
LEAST_SPREAD = 1e-24  # predictions that vary less are constant, and get no slope


def fit_line(
    predicted: Floats, values: Floats, strata: Ints, weights: Floats
) -> tuple[float, float]:
    """The slope and intercept that give these predictions their least balanced error."""
    # Balanced error gives each stratum the same total weight.
    stratum_totals = np.maximum(np.bincount(strata, weights), TINY)
    weights = weights / stratum_totals[strata]

    unit = float(np.abs(values).max()) or 1.0  # keeps the squares finite
    mean_prediction = np.average(predicted / unit, weights=weights)
    mean_value = np.average(values / unit, weights=weights)
    offsets = predicted / unit - mean_prediction
    spread = weights @ offsets**2
    slope = 0
    if spread > LEAST_SPREAD:
        covariance = weights @ (offsets * (values / unit - mean_value))
        slope = max(covariance / spread, 0)  # a falling line would only follow the noise
    intercept = (mean_value - slope * mean_prediction) * unit
    return float(slope), float(intercept)


class ErrorScorer(Scorer):
    def __init__(
        self,
        tested: Tested,
        values: Floats,
        scored: Ints,
        target: NumericTarget,
        seed: int,
        resamples: int = RESAMPLES,
    ) -> None:
        """`values` holds the true target of each tested row."""
        super().__init__(tested, scored, target.largest, Goal(ERRORS[0]), seed, resamples)
        self.values = values
        self.target = target
        self._unit = float(np.abs(values).max()) or 1.0  # keeps the squares finite

    def compare(self, predicted: Floats, untouched: Floats) -> Draws:
        """The errors in percent of the untouched table's, and how well rare rows are picked out."""
        errors = self._errors(predicted)
        untouched_errors = self._errors(untouched)
        margin = np.finfo(float).eps ** 2  # lets two perfect models tie
        draws: Draws = {
            metric: 100 * (error + margin) / (untouched_errors[metric] + margin)
            for metric, error in errors.items()
        }

        # For ROC AUC, the prediction is each stratum's score, and the low stratum gets it negated.
        signs = [-1 if name == LOW else 1 for name in self.target.names]
        draws["auc"] = self.score(np.outer(predicted, signs), self.labels)["auc"]
        return draws

    def bands(self) -> list[Flags]:
        """The rows in stretches of the target's range. None crosses a bound, or is very small."""
        bands = []
        for label in np.unique(self.labels):
            in_stratum = self.labels == label
            rows = int(in_stratum.sum())
            count = min(BANDS_PER_STRATUM, rows // LEAST_BAND_ROWS)
            if not count:
                continue
            quantiles = positions(self.values[in_stratum], np.ones(rows))
            band_of_row = np.full(len(in_stratum), -1)
            band_of_row[in_stratum] = np.minimum(quantiles * count, count - 1)
            bands += [band_of_row == band for band in range(count)]
        return [in_band for in_band in bands if self.weights[in_band].sum() > 0]

    def mean(self, numbers: Floats, among: Flags | bool = True) -> float:
        return float(np.average(numbers, weights=self.weights * among))

    def root_error(self, predicted: Floats, among: Flags) -> float:
        return float(self._unit * np.sqrt(self.mean(self._squares(predicted), among)))

    def _squares(self, predicted: Floats) -> Floats:
        return np.asarray((predicted / self._unit - self.values / self._unit) ** 2)

    def _errors(self, predicted: Floats) -> Draws:
        squares = self._squares(predicted)

        def mean(factors: Floats | Flags) -> Floats:
            weights = self.weights * factors
            return self._sums(weights * squares) / np.maximum(self._sums(weights), TINY)

        ordinary_error = mean(self.labels == self.largest)
        tail_errors = [mean(self.labels == label) for label in self.scored]
        errors = {
            "balanced_error": np.sum([ordinary_error, *tail_errors], axis=0),
            "sera": mean(self._relevance()),
            "rare_error": mean(np.isin(self.labels, self.scored)),
            "error": mean(np.ones(len(squares))),
        }
        if len(self.scored) > 1:  # one tail's gain can hide the other's loss
            for label, error in zip(self.scored, tail_errors, strict=True):
                errors[f"{self.target.names[label]}_error"] = error
        return errors

    def _sums(self, numbers: Floats) -> Floats:
        """The total of these numbers, one per tested row, in each draw."""
        return np.asarray(np.bincount(self.clusters, numbers) @ self._draws)

    def _relevance(self) -> Floats:
        """SERA's weight for each row. It rises smoothly from 0 at the median to 1 at a bound."""
        order = np.argsort(self.values)
        running = np.cumsum(self.weights[order])
        median = self.values[order[np.searchsorted(running, running[-1] / 2)]]

        # A row's progress is the share of the way from the median to a bound that it has come.
        progress = 1.0 * (self.labels != self.largest)
        for name, bound in self.target.rare.bounds.items():
            is_beyond_median = bound.value > median if name == HIGH else bound.value < median
            if is_beyond_median:
                towards_bound = (self.values - median) / (bound.value - median)
                progress = np.maximum(progress, np.clip(towards_bound, 0, 1))
        return np.asarray(3 * progress**2 - 2 * progress**3)
