"""The threshold that serves a goal best, on the probability that a row is not of the largest class.

A metric is nearly flat around its best threshold, so the best one of a sample jumps with every few
rows. The mean of the best ones over many resamplings moves far less.
"""

from typing import NamedTuple

import numpy as np

from lvqfro.evaluation.scoring.metrics import Scorer, decision_metrics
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


def tune(
    scorer: Scorer, probabilities: Floats, among: Flags, incumbent: float | None = None
) -> Threshold:
    """Tune on some of the rows. The `incumbent`, a row's risk, stays while it does as well."""
    goal = scorer.goal
    rare = scorer.labels[among] != scorer.largest
    risks = scorer.risks(probabilities)[among]
    weights = scorer.weights[among]
    if rare.all() or not rare.any():
        return Threshold(0.5, 0.5, 0.5)
    if goal.metric == "recall_at_fpr":
        return Threshold(*[top(risks[~rare], weights[~rare], goal.false_positive_rate)] * 3)
    if goal.metric == "precision_at_k":
        return Threshold(*[top(risks, weights, goal.top_share)] * 3)

    recalls = np.linspace(0, 1, CUSTOM_GRID_POINTS if goal.custom else GRID_POINTS)
    marks = np.quantile(risks[rare], recalls, method="nearest")
    marks = np.unique(np.append(marks, [] if incumbent is None else incumbent))
    # Each threshold lies midway below a row's risk, so that rounding it moves no tied rows.
    distinct = np.unique(risks)
    grid = (marks + np.append(0, distinct)[np.searchsorted(distinct, marks)]) / 2
    qualities = _qualities(scorer, probabilities, among, grid)

    reaching = np.bincount(np.searchsorted(grid, risks, "right"), weights)[::-1].cumsum()[::-1][1:]
    logs = np.log(np.maximum(reaching, 1e-300))
    chosen = np.abs(logs - logs[qualities.argmax(axis=0)].mean()).argmin()
    shortfalls = qualities[chosen] - qualities
    near_best = shortfalls[:, 0] <= NEAR_BEST_ERRORS * shortfalls.std(axis=1)
    if incumbent is not None and near_best[place := np.searchsorted(marks, incumbent)]:
        chosen = place
    return Threshold(*map(float, (grid[chosen], grid[near_best][0], grid[near_best][-1])))


def top(scores: Floats, weights: Floats, share: float) -> float:
    """The score that this share of the rows reaches."""
    order = np.argsort(-scores, kind="stable")
    last = np.searchsorted(np.cumsum(weights[order]), share * weights.sum())
    return float(scores[order.take(last, mode="clip")])


def _qualities(scorer: Scorer, probabilities: Floats, among: Flags, grid: Floats) -> Floats:
    """The goal's metric as (thresholds, draws), where higher is better."""
    reached = np.searchsorted(grid, scorer.risks(probabilities), "right")
    likeliest = scorer.predict(probabilities, 0)
    per_class = []
    for label in scorer.scored:
        buckets = np.where(likeliest == label, reached, 0)
        own, others = scorer.totals(buckets, scorer.labels == label, len(grid) + 1, among)
        missed = own.cumsum(axis=0)[:-1]
        cleared = others.cumsum(axis=0)[:-1]
        hits, alarms = (n[::-1].cumsum(axis=0)[::-1][1:] for n in (own, others))
        per_class.append(decision_metrics(hits, missed, alarms, cleared, scorer.goal))
    gmean, f1, cost = (np.mean([c[k] for c in per_class], axis=0) for k in ("gmean", "f1", "cost"))
    if scorer.goal.custom:
        # Only the threshold that is advised, which all rows tune, is worth the many calls.
        resamples = CUSTOM_RESAMPLES if among.all() else 0
        predictions = (scorer.predict(probabilities, threshold) for threshold in grid)
        own = np.array([scorer.custom(probabilities, p, among, resamples) for p in predictions])
        return np.asarray(own + TIE_BREAK * np.ptp(own) * f1[:, :1])
    quality = {"gmean": gmean, "score": gmean + f1, "cost": -cost}.get(scorer.goal.metric, f1)
    return np.asarray(quality + TIE_BREAK * f1)
