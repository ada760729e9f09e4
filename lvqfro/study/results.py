"""A study's scores, and the figures derived from them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import pandas as pd

from lvqfro.study.metrics import METRICS
from lvqfro.study.protocol import COMPARED, System
from lvqfro.study.ranking import Ranking, rank
from lvqfro.study.settings import StudySettings
from lvqfro.study.tables import StudyTable

HONEST = "sampling inside training folds"
LEAKY = "LEAKY: sampling before the split"


@dataclass(frozen=True, repr=False)
class Results:
    """All metrics are in percent."""

    settings: StudySettings
    tables: list[StudyTable]
    folds: pd.DataFrame  # a row per table, sampler, granularity, repeat and fold

    @property
    def protocol(self) -> str:
        return LEAKY if self.settings.leaky else HONEST

    @cached_property
    def compared_folds(self) -> pd.DataFrame:
        systems = pd.MultiIndex.from_frame(self.folds[list(System._fields)])
        return self.folds[systems.isin(COMPARED)]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The mean over folds, by table and sampler."""
        return _means(self.compared_folds, "table", "sampler")

    @property
    def means(self) -> pd.DataFrame:
        """The mean over tables, by sampler."""
        return _means(self.scores, "sampler")

    @property
    def granularities(self) -> pd.DataFrame:
        """LVQFRO's mean over tables, by granularity."""
        published = self.folds[self.folds["sampler"] == "LVQFRO"]
        return _means(published, "granularity").sort_index()

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """By metric. One table has none: its folds overlap, so they cannot stand in for tables."""
        if len(self.tables) < 2:
            return {}
        samplers = self.means.index
        return {metric: rank(self.scores[metric].unstack()[samplers]) for metric in METRICS}

    @property
    def friedman(self) -> list[dict[str, Any]]:
        """Per metric, the test and each sampler's mean rank."""
        return [
            {
                "metric": metric,
                "statistic": ranking.statistic,
                "p_value": ranking.p_value,
                "critical_difference": ranking.critical_difference,
                **ranking.ranks.to_dict(),
            }
            for metric, ranking in self.rankings.items()
        ]

    @property
    def nemenyi(self) -> list[dict[str, Any]]:
        """Per metric and pair of samplers, the post-hoc test."""
        tests = []
        for metric, ranking in self.rankings.items():
            best_first = ranking.ranks.sort_values(kind="stable").index
            for ahead, behind in combinations(best_first, 2):
                test = {
                    "metric": metric,
                    "ahead": ahead,
                    "behind": behind,
                    "rank_difference": ranking.ranks[behind] - ranking.ranks[ahead],
                    "p_value": ranking.pair_p_value(ahead, behind),
                    "significant": ranking.differ(ahead, behind),
                }
                tests.append(test)
        return tests

    def as_dict(self) -> dict[str, Any]:
        """The main figures, ready for JSON."""
        return {
            "protocol": self.protocol,
            "leaky": self.settings.leaky,
            "classifier": self.settings.classifier,
            "means": self.means.reset_index().to_dict("records"),
            "scores": self.scores.reset_index().to_dict("records"),
            "granularities": self.granularities.reset_index().to_dict("records"),
            "friedman": self.friedman,
        }


def _means(scores: pd.DataFrame, *keys: str) -> pd.DataFrame:
    return scores.groupby(list(keys), sort=False)[list(METRICS)].mean()
