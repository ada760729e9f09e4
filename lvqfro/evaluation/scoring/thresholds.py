"""The threshold that serves a goal best, on the probability that a row is not of the largest class.

A metric is nearly flat around its best threshold, so the best one of a sample jumps with every few
rows. The mean of the best ones over many resamplings moves far less.
"""

from typing import NamedTuple

import numpy as np

from lvqfro.evaluation.scoring.metrics import TINY, Scorer, decision_metrics, mean_over_classes
from lvqfro.table.arrays import Flags, Floats

GRID_POINTS = 200
CUSTOM_GRID_POINTS = 12  # a user's metric is called once for each, in each resampling
CUSTOM_RESAMPLES = 8
NEAR_BEST_ERRORS = 2  # a threshold that trails by fewer standard errors does about as well
TIE_BREAK = 1e-9  # the weight of F1, which settles ties


class Threshold(NamedTuple):
    value: float
    low: float  # from here to `high`, thresholds do about as well
    high: float

    @classmethod
    def exactly(cls, value: float) -> "Threshold":
        return cls(value, value, value)


def tune(
    scorer: Scorer, probabilities: Floats, among: Flags, incumbent: float | None = None
) -> Threshold:
    """Tune on the rows `among`. The `incumbent`, a row's risk, stays while it does as well."""
    goal = scorer.goal
    is_rare = scorer.labels[among] != scorer.largest
    risks = scorer.risks(probabilities)[among]
    weights = scorer.weights[among]
    if is_rare.all() or not is_rare.any():
        return Threshold.exactly(0.5)

    # These two metrics say themselves how many rows to flag.
    if goal.metric == "recall_at_fpr":
        return Threshold.exactly(top(risks[~is_rare], weights[~is_rare], goal.false_positive_rate))
    if goal.metric == "precision_at_k":
        return Threshold.exactly(top(risks, weights, goal.top_share))

    # The marks are the risks of rare rows at evenly spaced recalls.
    recalls = np.linspace(0, 1, CUSTOM_GRID_POINTS if goal.custom else GRID_POINTS)
    marks = np.quantile(risks[is_rare], recalls, method="nearest")
    marks = np.unique(np.append(marks, [] if incumbent is None else incumbent))
    grid = _midway_below(marks, risks)
    qualities = _qualities(scorer, probabilities, among, grid)  # (thresholds, draws)
    chosen = _mean_of_best(qualities, grid, risks, weights)

    shortfalls = qualities[chosen] - qualities
    is_near_best = shortfalls[:, 0] <= NEAR_BEST_ERRORS * shortfalls.std(axis=1)
    if incumbent is not None:
        incumbent_place = int(np.searchsorted(marks, incumbent))
        if is_near_best[incumbent_place]:
            chosen = incumbent_place
    near_best = grid[is_near_best]
    return Threshold(float(grid[chosen]), float(near_best[0]), float(near_best[-1]))


def _midway_below(marks: Floats, risks: Floats) -> Floats:
    """Thresholds midway from each mark to the next lower risk, so rounding moves no tied rows."""
    distinct = np.unique(risks)
    next_lower = np.append(0, distinct)[np.searchsorted(distinct, marks)]
    return np.asarray((marks + next_lower) / 2)


def _mean_of_best(qualities: Floats, grid: Floats, risks: Floats, weights: Floats) -> int:
    """The place in `grid` that flags about the geometric mean of what the draws' best ones flag."""
    thresholds_reached = np.searchsorted(grid, risks, "right")
    by_thresholds_reached = np.asarray(np.bincount(thresholds_reached, weights), float)
    log_flagged = np.log(np.maximum(_flagged(by_thresholds_reached), TINY))
    best_per_draw = qualities.argmax(axis=0)
    wanted = log_flagged[best_per_draw].mean()
    return int(np.abs(log_flagged - wanted).argmin())


def _flagged(by_thresholds_reached: Floats) -> Floats:
    """The weight at or above each threshold, from that of the rows reaching 0, 1, 2... of them."""
    reaching_at_least = by_thresholds_reached[::-1].cumsum(axis=0)[::-1]
    return reaching_at_least[1:]


def top(scores: Floats, weights: Floats, share: float) -> float:
    """The score that this share of the rows reaches."""
    order = np.argsort(-scores, kind="stable")
    last = np.searchsorted(np.cumsum(weights[order]), share * weights.sum())
    return float(scores[order.take(last, mode="clip")])


def _qualities(scorer: Scorer, probabilities: Floats, among: Flags, grid: Floats) -> Floats:
    """The goal's metric as (thresholds, draws), where higher is better."""
    thresholds_reached = np.searchsorted(grid, scorer.risks(probabilities), "right")
    likeliest_rare = scorer.predict(probabilities, 0)
    per_class = []
    for label in scorer.scored:
        # No threshold assigns a row to this class if another rare class is likelier.
        buckets = np.where(likeliest_rare == label, thresholds_reached, 0)
        positives, negatives = scorer.totals(buckets, scorer.labels == label, len(grid) + 1, among)
        missed = positives.cumsum(axis=0)[:-1]
        cleared = negatives.cumsum(axis=0)[:-1]
        hits = _flagged(positives)
        alarms = _flagged(negatives)
        per_class.append(decision_metrics(hits, missed, alarms, cleared, scorer.goal))
    f1 = mean_over_classes(per_class, "f1")

    if scorer.goal.custom:
        # Only the threshold that is advised, which all rows tune, is worth the many calls.
        resamples = CUSTOM_RESAMPLES if among.all() else 0
        per_threshold = []
        for threshold in grid:
            predicted = scorer.predict(probabilities, threshold)
            per_threshold.append(scorer.custom(probabilities, predicted, among, resamples))
        custom = np.array(per_threshold)
        return np.asarray(custom + TIE_BREAK * np.ptp(custom) * f1[:, :1])

    gmean = mean_over_classes(per_class, "gmean")
    cost = mean_over_classes(per_class, "cost")
    by_metric = {"gmean": gmean, "score": gmean + f1, "cost": -cost}
    quality = by_metric.get(scorer.goal.metric, f1)
    return np.asarray(quality + TIE_BREAK * f1)
