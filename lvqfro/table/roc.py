"""ROC AUC, from 0 to 1. Rows with equal scores count as half right."""

import numpy as np

from lvqfro.table.arrays import Floats, Ints


def area_under_roc(hits: Floats | Ints, alarms: Floats | Ints) -> Floats:
    """From the rare and the other rows that are flagged at each threshold, along the first axis.

    Both rise from 0. The area is 0 where there are no rows of one kind.
    """
    pairs_in_order = (np.diff(alarms, axis=0) * (hits[1:] + hits[:-1]) / 2).sum(axis=0)
    pairs = hits[-1] * alarms[-1]
    return np.asarray(pairs_in_order / np.where(pairs > 0, pairs, np.inf))


def roc_auc(scores: Floats, rare_rows: Floats | Ints, other_rows: Floats | Ints) -> float:
    """Each score stands for so many rare rows, and so many others."""
    # Counting from 1 leaves a first threshold at which nothing is flagged.
    thresholds = 1 + np.unique(-scores, return_inverse=True)[1]
    hits = np.cumsum(np.bincount(thresholds, rare_rows))
    alarms = np.cumsum(np.bincount(thresholds, other_rows))
    return float(area_under_roc(hits, alarms))
