"""Squared errors of a numeric target's predictions, under the resamplings of `Scorer`."""

import numpy as np

from lvqfro.evaluation.scoring.metrics import RESAMPLES, Draws, Goal, Scorer, Tested
from lvqfro.records.evidence import ERRORS
from lvqfro.records.rare import HIGH, LOW
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.picking import positions

BANDS_PER_STRATUM = 4
LEAST_BAND_ROWS = 20


def fit_line(
    predicted: Floats, values: Floats, strata: Ints, weights: Floats
) -> tuple[float, float]:
    """The slope and intercept that give these predictions their least balanced error."""
    weights = weights / np.maximum(np.bincount(strata, weights), 1e-300)[strata]
    unit = float(np.abs(values).max()) or 1.0  # keeps the squares finite
    centre = np.average(predicted / unit, weights=weights)
    mean = np.average(values / unit, weights=weights)
    offsets = predicted / unit - centre
    spread = weights @ offsets**2
    # A falling line would only follow the noise.
    slope = max(weights @ (offsets * (values / unit - mean)) / spread, 0) if spread > 1e-24 else 0
    return float(slope), float((mean - slope * centre) * unit)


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
        """`values` are the tested rows' true ones."""
        super().__init__(tested, scored, target.largest, Goal(ERRORS[0]), seed, resamples)
        self.values = values
        self.target = target
        self._unit = float(np.abs(values).max()) or 1.0  # keeps the squares finite

    def compare(self, predicted: Floats, untouched: Floats) -> Draws:
        """The errors in percent of the untouched table's, and how well rare rows are picked out."""
        ours = self._errors(predicted)
        theirs = self._errors(untouched)
        tiny = np.finfo(float).eps ** 2  # two perfect models tie
        found = {key: 100 * (ours[key] + tiny) / (theirs[key] + tiny) for key in ours}
        signs = [-1 if name == LOW else 1 for name in self.target.names]
        return found | {"auc": self.score(np.outer(predicted, signs), self.labels)["auc"]}

    def bands(self) -> list[Flags]:
        """The rows in stretches of the target's range. None crosses a bound, or is very small."""
        found = []
        for label in np.unique(self.labels):
            own = self.labels == label
            if count := min(BANDS_PER_STRATUM, int(own.sum()) // LEAST_BAND_ROWS):
                places = np.full(len(own), -1)
                shares = positions(self.values[own], np.ones(own.sum()))
                places[own] = np.minimum(shares * count, count - 1)
                found += [places == place for place in range(count)]
        return [rows for rows in found if self.weights[rows].sum() > 0]

    def mean(self, numbers: Floats, among: Flags | bool = True) -> float:
        return float(np.average(numbers, weights=self.weights * among))

    def root_error(self, predicted: Floats, among: Flags) -> float:
        return float(self._unit * np.sqrt(self.mean(self._squares(predicted), among)))

    def _squares(self, predicted: Floats) -> Floats:
        return np.asarray((predicted / self._unit - self.values / self._unit) ** 2)

    def _errors(self, predicted: Floats) -> Draws:
        squares = self._squares(predicted)

        def mean(weights: Floats | Flags) -> Floats:
            weighted = self.weights * weights
            return self._sums(weighted * squares) / np.maximum(self._sums(weighted), 1e-300)

        strata = [mean(self.labels == label) for label in (self.largest, *self.scored)]
        errors = {
            "balanced_error": np.sum(strata, axis=0),
            "sera": mean(self._relevance()),
            "rare_error": mean(np.isin(self.labels, self.scored)),
            "error": mean(np.ones(len(squares))),
        }
        if len(self.scored) > 1:  # one tail's gain can hide the other's loss
            for label, error in zip(self.scored, strata[1:], strict=True):
                errors[f"{self.target.names[label]}_error"] = error
        return errors

    def _sums(self, numbers: Floats) -> Floats:
        """Their total in each draw."""
        return np.asarray(np.bincount(self.clusters, numbers) @ self._draws)

    def _relevance(self) -> Floats:
        """SERA's weight for each row. It rises smoothly from 0 at the median to 1 at a bound."""
        order = np.argsort(self.values)
        running = np.cumsum(self.weights[order])
        median = self.values[order[np.searchsorted(running, running[-1] / 2)]]
        way = 1.0 * (self.labels != self.largest)
        for name, bound in self.target.rare.bounds.items():
            if (bound.value > median) if name == HIGH else (bound.value < median):
                way = np.maximum(
                    way, np.clip((self.values - median) / (bound.value - median), 0, 1)
                )
        return np.asarray(3 * way**2 - 2 * way**3)
