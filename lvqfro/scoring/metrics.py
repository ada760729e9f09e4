"""Weighted metrics of pooled test rows, under many resamplings of those rows at once.

Each metric is the mean over the scored classes, each against the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.records.evidence import Estimate

RESAMPLES, CUSTOM_RESAMPLES = 200, 40
CURVE_POINTS, STORED_POINTS = 1_000, 21
THRESHOLDS, CUSTOM_THRESHOLDS = 60, 12
# Resampling test rows misses that each also trained the other folds' models. Where those models
# follow single rows, as on noise, that doubles the variance.
FOLD_DEPENDENCE = 2**0.5

# Per metric: its value on the rows as they are, and then under each resampling.
Draws = dict[str, Floats]
# A user's metric of some rows, from their numbers, weights, probabilities and predicted classes.
CustomMetric = Callable[[Ints, Floats, Floats, Ints], float]


@dataclass(frozen=True)
class Goal:
    """The metric to compare by, and its parameters."""

    metric: str = "ranking"
    false_positive_rate: float = 0.01
    top_share: float = 0.01
    miss_cost: float = 10.0
    custom: CustomMetric | None = None


class Tested(NamedTuple):
    """The rows that models are scored on."""

    rows: Ints  # their numbers in the table
    labels: Ints
    weights: Floats
    clusters: Ints  # numbered from 0; the rows of one cluster are resampled together


class Scorer:
    """A Bayesian bootstrap of clusters. All trials share its draws, so differences are paired."""

    def __init__(self, tested: Tested, scored: Ints, largest: int, goal: Goal, seed: int) -> None:
        self.rows, self.labels, self.weights, self.clusters = tested
        self.scored, self.largest, self.goal = scored, largest, goal
        shape = (self.clusters.max() + 1, RESAMPLES + 1)
        self._draws = np.random.default_rng([seed, 3]).standard_exponential(shape)
        self._draws[:, 0] = 1
        # Few or uneven clusters make the error itself uncertain: Kish's effective count.
        sizes = [np.bincount(self.clusters[self.labels == label]) for label in scored]
        self._freedom = max(min(size.sum() ** 2 / (size @ size) for size in sizes) - 1, 1)

    def exceeds(self, draws: Floats, chance: float, least: float = 0) -> bool:
        """Whether a value is above `least`, and further above zero than luck of that chance."""
        value = estimate(draws)
        return bool(value.mean > max(stats.t.isf(chance, self._freedom) * value.error, least))

    def score(self, probabilities: Floats, predicted: Ints) -> Draws:
        """The usual metrics, and the goal's."""
        per_class = []
        for label in self.scored:
            own = self.labels == label
            (missed, hits), (cleared, alarms) = self._totals(1 * (predicted == label), own, 2)
            decisions = _decision_metrics(hits, missed, alarms, cleared, self.goal)
            curve = self._curve(probabilities[:, label], own)
            per_class.append(_curve_metrics(*curve, self.goal) | decisions)
        found = {key: 100 * np.mean([c[key] for c in per_class], axis=0) for key in per_class[0]}
        found["ranking"] = (found["auc"] + found["ap"]) / 2
        found["score"] = (found["auc"] + found["ap"] + found["f1"] + found["gmean"]) / 4
        if self.goal.custom:
            found[self.goal.metric] = self._custom(self.goal.custom, probabilities, predicted)
        shown = ("ranking", "auc", "ap", "f1", "gmean", "score", self.goal.metric)
        return {key: found[key] for key in shown}

    def precisions(self, probabilities: Floats) -> list[float]:
        """At evenly spaced recalls, the best precision with at least that recall."""
        curves = []
        for label in self.scored:
            hits, alarms = (
                n[:, 0] for n in self._curve(probabilities[:, label], self.labels == label)
            )
            best = np.maximum.accumulate(_ratio(hits, hits + alarms)[::-1])[::-1]
            curves.append(best[np.searchsorted(hits / hits[-1], np.linspace(0, 1, STORED_POINTS))])
        return list(np.round(100 * np.mean(curves, axis=0), 2).tolist())

    def predict(self, probabilities: Floats, threshold: float) -> Ints:
        """The largest class, or the likeliest other one if the others reach the threshold."""
        others = self._without_largest(probabilities)
        return np.where(others.sum(axis=1) >= threshold, others.argmax(axis=1), self.largest)

    def tune(self, probabilities: Floats, among: Flags) -> float:
        """The threshold that serves the goal best on some of the rows. F1 settles ties."""
        goal, probabilities = self.goal, probabilities[among]
        labels, weights = self.labels[among], self.weights[among]
        risks, rare = self._without_largest(probabilities).sum(axis=1), labels != self.largest
        if rare.all() or not rare.any():
            return 0.5
        if goal.metric == "recall_at_fpr":
            return _top(risks[~rare], weights[~rare], goal.false_positive_rate)
        if goal.metric == "precision_at_k":
            return _top(risks, weights, goal.top_share)

        def quality(threshold: float) -> tuple[float, float]:
            predicted = self.predict(probabilities, threshold)
            hits, real, called = (
                np.bincount(classes, counted, probabilities.shape[1])[self.scored].astype(float)
                for classes, counted in (
                    (labels, weights * (predicted == labels)),
                    (labels, weights),
                    (predicted, weights),
                )
            )
            cleared = np.maximum(weights.sum() - real - called + hits, 0)
            found = _decision_metrics(hits, real - hits, called - hits, cleared, goal)
            gmean, f1, cost = (float(found[key].mean()) for key in ("gmean", "f1", "cost"))
            if goal.custom:
                return goal.custom(self.rows[among], weights, probabilities, predicted), f1
            return {"gmean": gmean, "score": gmean + f1, "cost": -cost}.get(goal.metric, f1), f1

        recalls = np.linspace(0, 1, CUSTOM_THRESHOLDS if goal.custom else THRESHOLDS)
        return float(max([0.5, *np.unique(np.quantile(risks[rare], recalls))], key=quality))

    def _without_largest(self, probabilities: Floats) -> Floats:
        return np.asarray(probabilities * (np.arange(probabilities.shape[1]) != self.largest))

    def _totals(self, buckets: Ints, own: Flags, count: int) -> tuple[Floats, Floats]:
        """The weight of a class's rows and of the others, each as (buckets, draws)."""
        cells = (self.weights, (buckets + count * ~own, self.clusters))
        totals = sparse.csr_array(cells, (2 * count, len(self._draws))) @ self._draws
        return totals[:count], totals[count:]

    def _curve(self, scores: Floats, own: Flags) -> tuple[Floats, Floats]:
        """Hits and false alarms as the threshold falls, from none to all, as (steps, draws)."""
        # Only a row's place among the class's own scores matters: at one, or between two.
        marks = np.unique(-scores[own])
        marks = marks[:: -(-len(marks) // CURVE_POINTS)]
        buckets = 1 + np.searchsorted(marks, -scores) + np.searchsorted(marks, -scores, "right")
        positives, negatives = self._totals(buckets, own, 2 * len(marks) + 2)
        return positives.cumsum(axis=0), negatives.cumsum(axis=0)

    def _custom(self, metric: CustomMetric, probabilities: Floats, predicted: Ints) -> Floats:
        """Not every metric takes weights, so this resamples random halves, which vary as much."""
        halves = (draw[self.clusters] > np.log(2) for draw in self._draws.T[: CUSTOM_RESAMPLES + 1])
        classes = len(np.unique(self.labels))
        return np.array(
            [
                metric(self.rows[half], self.weights[half], probabilities[half], predicted[half])
                for half in halves  # the first draw is 1 throughout, so it takes all rows
                if len(np.unique(self.labels[half])) == classes
            ]
        )


def estimate(draws: Floats) -> Estimate:
    return Estimate(mean=float(draws[0]), error=float(FOLD_DEPENDENCE * draws[1:].std(ddof=1)))


def _curve_metrics(hits: Floats, alarms: Floats, goal: Goal) -> Draws:
    positives, negatives = hits[-1], alarms[-1]
    pairs = np.diff(alarms, axis=0) * (hits[1:] + hits[:-1]) / 2
    precisions = np.diff(hits, axis=0) * _ratio(hits, hits + alarms)[1:]
    top = goal.top_share * (positives + negatives)
    return {
        "auc": _ratio(pairs.sum(axis=0), positives * negatives),
        "ap": _ratio(precisions.sum(axis=0), positives),
        "recall_at_fpr": _ratio(_at(goal.false_positive_rate * negatives, alarms, hits), positives),
        "precision_at_k": _ratio(_at(top, hits + alarms, hits), top),
    }


def _decision_metrics(
    hits: Floats, missed: Floats, alarms: Floats, cleared: Floats, goal: Goal
) -> Draws:
    return {
        "gmean": np.sqrt(_ratio(hits * cleared, (hits + missed) * (cleared + alarms))),
        "f1": _ratio(2 * hits, 2 * hits + missed + alarms),
        "cost": _ratio(goal.miss_cost * missed + alarms, hits + missed + alarms + cleared),
    }


def _at(wanted: Floats, xs: Floats, ys: Floats) -> Floats:
    """Each draw's curve at its own point."""
    return np.array(list(map(np.interp, wanted, xs.T, ys.T)))


def _top(scores: Floats, weights: Floats, share: float) -> float:
    """The score that this share of the rows reaches."""
    order = np.argsort(-scores, kind="stable")
    last = np.searchsorted(np.cumsum(weights[order]), share * weights.sum())
    return float(scores[order.take(last, mode="clip")])


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(top / np.maximum(bottom, 1e-300))
