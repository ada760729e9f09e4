"""Friedman's test and Nemenyi's post-hoc test, over tables (Demšar 2006)."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05


@dataclass(frozen=True)
class Ranking:
    ranks: pd.Series  # each sampler's mean rank; 1 is best
    statistic: float  # Friedman's chi-square, corrected for ties
    p_value: float
    standard_error: float  # of a difference between two mean ranks

    @property
    def critical_difference(self) -> float:
        quantile = stats.studentized_range.isf(ALPHA, len(self.ranks), np.inf)
        return float(quantile / math.sqrt(2) * self.standard_error)

    def pair_p_value(self, one: str, other: str) -> float:
        gap = abs(self.ranks[one] - self.ranks[other]) / self.standard_error
        return float(stats.studentized_range.sf(gap * math.sqrt(2), len(self.ranks), np.inf))

    def differ(self, one: str, other: str) -> bool:
        """The post-hoc test counts only once Friedman's has found a difference."""
        return self.p_value < ALPHA and self.pair_p_value(one, other) < ALPHA

    def groups(self) -> list[list[str]]:
        """The longest runs of samplers, in rank order, within which none differs from another."""
        order = list(self.ranks.sort_values(kind="stable").index)
        groups: list[list[str]] = []
        for start, first in enumerate(order):
            run = [name for name in order[start:] if not self.differ(first, name)]
            is_inside_last = groups and run[-1] in groups[-1]
            if len(run) > 1 and not is_inside_last:
                groups.append(run)
        return groups


def rank(scores: pd.DataFrame) -> Ranking:
    """Rank the columns (samplers) within each row (table). Higher scores are better."""
    # Equal means of folds can differ in their last bit, and must still tie.
    ranks = scores.round(9).rank(axis=1, ascending=False)
    tables, samplers = ranks.shape
    error = math.sqrt(samplers * (samplers + 1) / (6 * tables))
    all_tied = (ranks.nunique(axis=1) == 1).all()
    if all_tied:
        return Ranking(ranks.mean(), statistic=0.0, p_value=1.0, standard_error=error)
    statistic, p_value = stats.friedmanchisquare(*ranks.to_numpy().T)
    return Ranking(ranks.mean(), float(statistic), float(p_value), error)
