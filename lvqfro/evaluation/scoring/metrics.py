"""Weighted metrics of pooled test rows, under many resamplings of those rows at once.

Each metric is the mean over the scored classes, each against the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from lvqfro.records.evidence import Estimate
from lvqfro.settings import EvidenceSettings
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.roc import area_under_roc

RESAMPLES = 200
CUSTOM_RESAMPLES = 40  # a user's metric is called once for each
CURVE_POINTS = 1_000  # past this many rows of a class, a curve skips some of their scores
STORED_POINTS = 21  # of a precision-recall curve: every 5% of recall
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

    @classmethod
    def of(cls, settings: EvidenceSettings, table_rows: int) -> "Goal":
        top_share = settings.top_k if settings.top_k < 1 else settings.top_k / table_rows
        return cls(
            settings.metric, settings.false_positive_rate, min(top_share, 1), settings.miss_cost
        )


class Tested(NamedTuple):
    """The rows that models are scored on."""

    rows: Ints  # their numbers in the table
    labels: Ints
    weights: Floats
    clusters: Ints  # numbered from 0; the rows of one cluster are resampled together


class Scorer:
    """A Bayesian bootstrap of clusters. All trials share its draws, so differences are paired."""

    def __init__(
        self,
        tested: Tested,
        scored: Ints,
        largest: int,
        goal: Goal,
        seed: int,
        resamples: int = RESAMPLES,
    ) -> None:
        self.rows, self.labels, self.weights, self.clusters = tested
        self.scored = scored
        self.largest = largest
        self.goal = goal
        shape = (self.clusters.max() + 1, resamples + 1)
        self._draws = np.random.default_rng([seed, 3]).standard_exponential(shape)
        self._draws[:, 0] = 1
        # Few or uneven clusters make the error itself uncertain: Kish's effective count.
        sizes = [np.bincount(self.clusters[self.labels == label]) for label in scored]
        self._freedom = max(min(size.sum() ** 2 / (size @ size) for size in sizes) - 1, 1)

    def exceeds(self, value: Floats | Estimate, significance: float, least: float = 0) -> bool:
        """Whether a value is above `least`, and above zero at that level of significance."""
        value = value if isinstance(value, Estimate) else estimate(value)
        return value.mean > self.bar(value.error, significance, least)

    def bar(self, error: float, significance: float, least: float = 0) -> float:
        """What a value with this standard error must exceed."""
        return float(max(stats.t.isf(significance, self._freedom) * error, least))

    def score(self, probabilities: Floats, predicted: Ints) -> Draws:
        """The usual metrics, and the goal's."""
        per_class = []
        for label in self.scored:
            own = self.labels == label
            (missed, hits), (cleared, alarms) = self.totals(1 * (predicted == label), own, 2)
            decisions = decision_metrics(hits, missed, alarms, cleared, self.goal)
            curve = self._curve(probabilities[:, label], own)
            per_class.append(_curve_metrics(*curve, self.goal) | decisions)
        found = {key: 100 * np.mean([c[key] for c in per_class], axis=0) for key in per_class[0]}
        found["ranking"] = (found["auc"] + found["ap"]) / 2
        found["score"] = (found["auc"] + found["ap"] + found["f1"] + found["gmean"]) / 4
        if self.goal.custom:
            found[self.goal.metric] = self.custom(probabilities, predicted, True, CUSTOM_RESAMPLES)
        shown = ("ranking", "auc", "ap", "f1", "gmean", "score", self.goal.metric)
        return {key: found[key] for key in shown if key in found}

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

    def risks(self, probabilities: Floats) -> Floats:
        """Each row's probability of not being of the largest class."""
        return np.asarray(np.delete(probabilities, self.largest, axis=1).sum(axis=1))

    def predict(self, probabilities: Floats, threshold: float) -> Ints:
        """The largest class, or the likeliest other one if the others reach the threshold."""
        others = np.where(np.arange(probabilities.shape[1]) == self.largest, -1, probabilities)
        return np.where(self.risks(probabilities) >= threshold, others.argmax(axis=1), self.largest)

    def totals(
        self, buckets: Ints, own: Flags, count: int, among: Flags | bool = True
    ) -> tuple[Floats, Floats]:
        """The weight of a class's rows and of the others, each as (buckets, draws)."""
        cells = (self.weights * among, (buckets + count * ~own, self.clusters))
        totals = sparse.csr_array(cells, (2 * count, len(self._draws))) @ self._draws
        return totals[:count], totals[count:]

    def _curve(self, scores: Floats, own: Flags) -> tuple[Floats, Floats]:
        """Hits and false alarms as the threshold falls, from none to all, as (steps, draws)."""
        # Only a row's place among the class's own scores matters: at one, or between two.
        marks = np.unique(-scores[own])
        marks = marks[:: -(-len(marks) // CURVE_POINTS)]
        buckets = 1 + np.searchsorted(marks, -scores) + np.searchsorted(marks, -scores, "right")
        positives, negatives = self.totals(buckets, own, 2 * len(marks) + 2)
        return positives.cumsum(axis=0), negatives.cumsum(axis=0)

    def custom(
        self, probabilities: Floats, predicted: Ints, among: Flags | bool, resamples: int
    ) -> Floats:
        """Not every metric takes weights, so this resamples random halves, which vary as much."""
        metric = self.goal.custom
        assert metric
        draws = self._draws.T[: resamples + 1]
        whole, *halves = (among & (draw[self.clusters] > np.log(2)) for draw in draws)
        classes = len(np.unique(self.labels[whole]))  # the first draw is 1 throughout
        return np.array(
            [
                metric(self.rows[half], self.weights[half], probabilities[half], predicted[half])
                for half in (whole, *halves)
                if len(np.unique(self.labels[half])) == classes
            ]
        )


def estimate(draws: Floats) -> Estimate:
    return Estimate(mean=float(draws[0]), error=float(FOLD_DEPENDENCE * draws[1:].std(ddof=1)))


def _curve_metrics(hits: Floats, alarms: Floats, goal: Goal) -> Draws:
    positives = hits[-1]
    negatives = alarms[-1]
    precisions = np.diff(hits, axis=0) * _ratio(hits, hits + alarms)[1:]
    top = goal.top_share * (positives + negatives)
    return {
        "auc": area_under_roc(hits, alarms),
        "ap": _ratio(precisions.sum(axis=0), positives),
        "recall_at_fpr": _ratio(_at(goal.false_positive_rate * negatives, alarms, hits), positives),
        "precision_at_k": _ratio(_at(top, hits + alarms, hits), top),
    }


def decision_metrics(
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


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(top / np.maximum(bottom, 1e-300))
