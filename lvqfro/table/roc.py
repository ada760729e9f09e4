"""ROC AUC, from 0 to 1. Rows with equal scores count as half right."""

import numpy as np

from lvqfro.table.arrays import Floats, Ints


def area_under_roc(hits: Floats | Ints, alarms: Floats | Ints) -> Floats:
    """`hits` counts the rare rows that each threshold flags, and `alarms` the other rows.

    Both rise from 0 along the first axis. The area is 0 where there are no rows of one kind.
    """
    trapezoids = np.diff(alarms, axis=0) * (hits[1:] + hits[:-1]) / 2
    pairs_in_order = trapezoids.sum(axis=0)
    pairs = hits[-1] * alarms[-1]
    return np.asarray(pairs_in_order / np.where(pairs > 0, pairs, np.inf))


def roc_auc(scores: Floats, rare_rows: Floats | Ints, other_rows: Floats | Ints) -> float:
    """Each score stands for so many rare rows, and so many others."""
    # Counting from 1 leaves a first threshold at which nothing is flagged.
    thresholds = 1 + np.unique(-scores, return_inverse=True)[1]
    hits = np.cumsum(np.bincount(thresholds, rare_rows))
    alarms = np.cumsum(np.bincount(thresholds, other_rows))
    return float(area_under_roc(hits, alarms))
