"""Weighted metrics of pooled test rows, under many resamplings of those rows at once.

Each metric is the mean over the scored classes, each against the rest, in percent.
"""

import numpy as np
from scipy import sparse, special, stats

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.versions.evidence import Estimate

RESAMPLES = 200
MOST_THRESHOLDS = 1_000
# Resampling test rows misses that each also trained the other folds' models. Where those models
# follow single rows, as on noise, that doubles the variance.
FOLD_DEPENDENCE = 2**0.5

# Per metric: its value on the rows as they are, and then under each resampling.
Draws = dict[str, Floats]


class Scorer:
    """A Bayesian bootstrap of clusters. All trials share its draws, so differences are paired."""

    def __init__(
        self, labels: Ints, weights: Floats, clusters: Ints, scored: Ints, seed: int
    ) -> None:
        self.labels, self.weights, self.clusters, self.scored = labels, weights, clusters, scored
        shape = (clusters.max() + 1, RESAMPLES + 1)
        self._draws = np.random.default_rng([seed, 3]).standard_exponential(shape)
        self._draws[:, 0] = 1
        # Few or uneven clusters make the error itself uncertain: Kish's effective count.
        sizes = [np.bincount(clusters[labels == label]) for label in scored]
        self._freedom = max(min(size.sum() ** 2 / (size @ size) for size in sizes) - 1, 1)

    def exceeds(self, draws: Floats, chance: float, least: float = 0) -> bool:
        """Whether a value is above `least`, and further above zero than luck of that chance."""
        value = estimate(draws)
        return bool(value.mean > max(stats.t.isf(chance, self._freedom) * value.error, least))

    def score(self, margins: Floats, predicted: Ints) -> Draws:
        per_class, scores = [], special.log_softmax(margins, axis=1)
        for label in self.scored:
            own = self.labels == label
            positives, negatives = self._totals((predicted == label).astype(int), own, 2)
            ranking = self._auc_and_ap(scores[:, label], own)
            per_class.append([*_gmean_and_f1(positives, negatives), *ranking])
        means = 100 * np.mean(per_class, axis=0)
        names = ("gmean", "f1", "auc", "ap")
        found = dict(zip(names, means, strict=True))
        return {"ranking": means[2:].mean(axis=0), "score": means.mean(axis=0), **found}

    def _totals(self, buckets: Ints, own: Flags, count: int) -> tuple[Floats, Floats]:
        """The weight of a class's rows and of the others, each as (buckets, draws)."""
        cells = (self.weights, (buckets + count * ~own, self.clusters))
        totals = sparse.csr_array(cells, (2 * count, len(self._draws))) @ self._draws
        return totals[:count], totals[count:]

    def _auc_and_ap(self, scores: Floats, own: Flags) -> tuple[Floats, Floats]:
        # Only a row's place among the class's own scores matters: at one, or between two.
        marks = np.unique(-scores[own])
        marks = marks[:: -(-len(marks) // MOST_THRESHOLDS)]
        buckets = np.searchsorted(marks, -scores) + np.searchsorted(marks, -scores, "right")
        positives, negatives = self._totals(buckets, own, 2 * len(marks) + 1)
        hits, alarms = positives.cumsum(axis=0), negatives.cumsum(axis=0)
        auc = (negatives * (hits - positives / 2)).sum(axis=0) / (hits[-1] * alarms[-1])
        return auc, (positives * hits / np.maximum(hits + alarms, 1e-12)).sum(axis=0) / hits[-1]


def _gmean_and_f1(positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """From the weight of a class's rows and of the others, each as (passed over, called)."""
    (missed, hits), (cleared, alarms) = positives, negatives
    gmean = np.sqrt(hits * cleared / np.maximum((hits + missed) * (cleared + alarms), 1e-12))
    return gmean, 2 * hits / np.maximum(2 * hits + missed + alarms, 1e-12)


def decision_quality(
    predicted: Ints, labels: Ints, weights: Floats, scored: Ints, metric: str
) -> float:
    """The part of a metric that a threshold can change."""
    classes = max(predicted.max(), labels.max(), scored.max()) + 1
    hits, rows, called = (
        np.bincount(which, counted, classes)[scored]
        for which, counted in (
            (labels, weights * (predicted == labels)),
            (labels, weights),
            (predicted, weights),
        )
    )
    cleared = np.maximum(weights.sum() - rows - called + hits, 0)
    gmean, f1 = _gmean_and_f1(np.array([rows - hits, hits]), np.array([cleared, called - hits]))
    return float({"gmean": gmean, "f1": f1}.get(metric, gmean + f1).mean())


def estimate(draws: Floats) -> Estimate:
    return Estimate(mean=float(draws[0]), error=float(FOLD_DEPENDENCE * draws[1:].std(ddof=1)))
