"""Weighted metrics of pooled test rows, under many resamplings of those rows at once.

Each metric is the mean over the scored classes, each against the rest.

A *draw* gives each cluster of rows a random weight, which resamples them. The first draw leaves the
rows as they are. A *hit* is a true positive, and an *alarm* is a false positive. A *missed* row is
a false negative, and a *cleared* row is a true negative.
"""

import math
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
MEDIAN_DRAW = np.log(2)  # of the exponential weights, so half of the clusters get more
TINY = 1e-300  # stands in for 0 in a divisor or a logarithm
GUESSING_AUC = 50  # in percent
RANKING_METRICS = ("ranking", "auc", "ap")  # these do not depend on a threshold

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
        # From 1 on, `top_k` is a number of rows, and below that it is a share.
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


class _Curve(NamedTuple):
    """The weight of flagged rows, as (steps, draws), while a threshold falls past all scores."""

    hits: Floats
    alarms: Floats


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
        """`scored` holds the labels of the classes to score, and `largest` is the majority's."""
        self.rows = tested.rows
        self.labels = tested.labels
        self.weights = tested.weights
        self.clusters = tested.clusters
        self.scored = scored
        self.largest = largest
        self.goal = goal

        shape = (self.clusters.max() + 1, resamples + 1)  # (clusters, draws)
        self._draws = np.random.default_rng([seed, 3]).standard_exponential(shape)
        self._draws[:, 0] = 1

        # Few or uneven clusters make the error itself uncertain, so they limit the t-test's
        # degrees of freedom.
        fewest_clusters = min(self._effective_clusters(label) for label in scored)
        self._freedom = max(fewest_clusters - 1, 1)

    def _effective_clusters(self, label: int) -> float:
        """Kish's effective count of the clusters that hold rows of this class."""
        sizes = np.bincount(self.clusters[self.labels == label])
        return float(sizes.sum() ** 2 / (sizes @ sizes))

    def exceeds(self, value: Floats | Estimate, significance: float, least: float = 0) -> bool:
        """Whether a value is above `least`, and above zero at that level of significance."""
        value = value if isinstance(value, Estimate) else estimate(value)
        return value.mean > self.bar(value.error, significance, least)

    def bar(self, error: float, significance: float, least: float = 0) -> float:
        """What a value with this standard error must exceed."""
        return float(max(stats.t.isf(significance, self._freedom) * error, least))

    def score(self, probabilities: Floats, predicted: Ints) -> Draws:
        """The usual metrics, and the goal's.

        `probabilities` is (tested rows, classes), and `predicted` holds a label per tested row.
        """
        per_class = [self._score_class(label, probabilities, predicted) for label in self.scored]
        draws = {metric: 100 * mean_over_classes(per_class, metric) for metric in per_class[0]}
        draws["ranking"] = (draws["auc"] + draws["ap"]) / 2
        draws["score"] = (draws["auc"] + draws["ap"] + draws["f1"] + draws["gmean"]) / 4
        if self.goal.custom:
            draws[self.goal.metric] = self.custom(probabilities, predicted, True, CUSTOM_RESAMPLES)
        shown = ("ranking", "auc", "ap", "f1", "gmean", "score", self.goal.metric)
        return {metric: draws[metric] for metric in shown if metric in draws}

    def _score_class(self, label: int, probabilities: Floats, predicted: Ints) -> Draws:
        in_class = self.labels == label
        # Bucket 1 holds the rows that are predicted to be of the class, and bucket 0 the rest.
        positives, negatives = self.totals((predicted == label).astype(int), in_class, 2)
        missed, hits = positives
        cleared, alarms = negatives
        decisions = decision_metrics(hits, missed, alarms, cleared, self.goal)
        curve = self._curve(probabilities[:, label], in_class)
        return _curve_metrics(curve, self.goal) | decisions

    def precisions(self, probabilities: Floats) -> list[float]:
        """At evenly spaced recalls, the best precision with at least that recall."""
        stored_recalls = np.linspace(0, 1, STORED_POINTS)
        per_class = []
        for label in self.scored:
            curve = self._curve(probabilities[:, label], self.labels == label)
            hits = curve.hits[:, 0]
            alarms = curve.alarms[:, 0]
            recalls = hits / hits[-1]
            precisions = _ratio(hits, hits + alarms)
            best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
            per_class.append(best_from_here[np.searchsorted(recalls, stored_recalls)])
        percentages = 100 * np.mean(per_class, axis=0)
        return list(np.round(percentages, 2).tolist())

    def risks(self, probabilities: Floats) -> Floats:
        """Each row's probability of not being of the largest class."""
        return np.asarray(np.delete(probabilities, self.largest, axis=1).sum(axis=1))

    def predict(self, probabilities: Floats, threshold: float) -> Ints:
        """The largest class, or the likeliest other one if the others reach the threshold."""
        is_largest = np.arange(probabilities.shape[1]) == self.largest
        likeliest_other = np.where(is_largest, -1, probabilities).argmax(axis=1)
        return np.where(self.risks(probabilities) >= threshold, likeliest_other, self.largest)

    def totals(
        self, buckets: Ints, in_class: Flags, count: int, among: Flags | bool = True
    ) -> tuple[Floats, Floats]:
        """The weight of a class's rows and of the others, each as (buckets, draws).

        `buckets` puts each tested row into one of `count` buckets. Only the rows `among` count.
        """
        # The other rows get a second set of buckets, so that one product sums up both kinds.
        split_buckets = np.where(in_class, buckets, buckets + count)
        cells = (self.weights * among, (split_buckets, self.clusters))
        by_cluster = sparse.csr_array(cells, shape=(2 * count, len(self._draws)))
        totals = by_cluster @ self._draws
        return totals[:count], totals[count:]

    def _curve(self, scores: Floats, in_class: Flags) -> _Curve:
        # The marks are the class's own scores, negated so that the highest comes first.
        marks = np.unique(-scores[in_class])
        marks = marks[:: math.ceil(len(marks) / CURVE_POINTS)]

        # Only a row's place among the marks matters. Its bucket is even at a mark, and odd between
        # two. Bucket 0 stays empty, so that the curve starts with no row flagged.
        buckets = 1 + np.searchsorted(marks, -scores) + np.searchsorted(marks, -scores, "right")
        positives, negatives = self.totals(buckets, in_class, 2 * len(marks) + 2)
        return _Curve(positives.cumsum(axis=0), negatives.cumsum(axis=0))

    def custom(
        self, probabilities: Floats, predicted: Ints, among: Flags | bool, resamples: int
    ) -> Floats:
        """The user's metric on the rows `among`, and then on random halves of them.

        Not every metric takes weights, and halves vary as much as the weighted draws do. A half
        that lacks a class is left out.
        """
        metric = self.goal.custom
        assert metric
        draws = self._draws.T[: resamples + 1]
        subsets = [among & (draw[self.clusters] > MEDIAN_DRAW) for draw in draws]
        whole = subsets[0]  # the first draw is 1 throughout, which is above the median
        classes = len(np.unique(self.labels[whole]))
        values = [
            metric(self.rows[kept], self.weights[kept], probabilities[kept], predicted[kept])
            for kept in subsets
            if len(np.unique(self.labels[kept])) == classes
        ]
        return np.array(values)


def estimate(draws: Floats) -> Estimate:
    """The value on the rows as they are, with a standard error from the resamplings."""
    error = FOLD_DEPENDENCE * draws[1:].std(ddof=1)
    return Estimate(mean=float(draws[0]), error=float(error))


def mean_over_classes(per_class: list[Draws], metric: str) -> Floats:
    return np.asarray(np.mean([draws[metric] for draws in per_class], axis=0))


def _curve_metrics(curve: _Curve, goal: Goal) -> Draws:
    hits, alarms = curve
    positives = hits[-1]
    negatives = alarms[-1]

    # Average precision weighs each step's precision by the hits that the step adds.
    weighted_precisions = np.diff(hits, axis=0) * _ratio(hits, hits + alarms)[1:]
    allowed_alarms = goal.false_positive_rate * negatives
    top_rows = goal.top_share * (positives + negatives)
    return {
        "auc": area_under_roc(hits, alarms),
        "ap": _ratio(weighted_precisions.sum(axis=0), positives),
        "recall_at_fpr": _ratio(_interpolate(allowed_alarms, alarms, hits), positives),
        "precision_at_k": _ratio(_interpolate(top_rows, hits + alarms, hits), top_rows),
    }


def decision_metrics(
    hits: Floats, missed: Floats, alarms: Floats, cleared: Floats, goal: Goal
) -> Draws:
    positives = hits + missed
    negatives = cleared + alarms
    return {
        "gmean": np.sqrt(_ratio(hits * cleared, positives * negatives)),
        "f1": _ratio(2 * hits, 2 * hits + missed + alarms),
        "cost": _ratio(goal.miss_cost * missed + alarms, hits + missed + alarms + cleared),
    }


def _interpolate(wanted: Floats, xs: Floats, ys: Floats) -> Floats:
    """For each draw, its curve's y at its `wanted` x. `xs` and `ys` are (steps, draws)."""
    per_draw = zip(wanted, xs.T, ys.T, strict=True)
    return np.array([np.interp(x, curve_xs, curve_ys) for x, curve_xs, curve_ys in per_draw])


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return np.asarray(numerator / np.maximum(denominator, TINY))
