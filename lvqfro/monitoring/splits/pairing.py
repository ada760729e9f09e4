"""Whether the rows that came pair off with those that went, in columns that tell few rows apart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.pairs import LABELS_BY_LUCK, most_edited
from lvqfro.table.arrays import Ints

# An edit in less telling columns than these leaves a row recognizable anyway.
TELLING_COLUMNS = 8
RANDOM_DRAWS = 19  # which fresh rows beat in one case of twenty
CHANCE_ROWS = 10  # added to both counts of unpaired rows, so that a handful proves nothing
CLEAR_RATIO = 0.75
STANDARD_DEVIATIONS = 3  # beyond which more pairs are not put down to luck
STRONGER = 0.9  # a column that changed also lowers the ratio a little, by chance
MANY_ROWS = 50_000  # then one random set is too like any other to fake such a ratio


class _Unpaired(NamedTuple):
    """How many rows find no equal, when the unknown ones are paired off with earlier rows."""

    with_gone: int
    with_random: list[int]  # for several random sets, each as large as that of the gone rows

    @property
    def ratio(self) -> float:
        return (self.with_gone + CHANCE_ROWS) / (min(self.with_random) + CHANCE_ROWS)


@dataclass(frozen=True)
class Pairing:
    """In a few coarse columns, fresh rows equal gone ones too. Edited rows do so one to one."""

    earlier: Ledger
    rows: Identities
    unknown: Ints
    gone: Ints

    @property
    def has_rows(self) -> bool:
        return bool(len(self.unknown) and len(self.gone))

    def without_gone(self, rows: Ints) -> "Pairing":
        return replace(self, gone=np.setdiff1d(self.gone, rows))

    def is_beyond_luck(self, names: list[str]) -> bool:
        """Whether more rows pair off with the gone ones than luck explains, if only a few more."""
        if not self._any_equal(names):
            return False
        with_gone, with_random = self._unpaired(names)
        spread = max(stdev(with_random), 1)
        return with_gone < fmean(with_random) - STANDARD_DEVIATIONS * spread

    def is_as_good_as_random(self, names: list[str]) -> bool:
        """Whether some rows pair off with the gone ones, and no random rows do better."""
        return self._any_equal(names) and self._unpaired(names).ratio <= 1

    def best_columns(self, names: list[str]) -> list[str]:
        """We gather the columns that make the rows pair off better. Empty unless that is clear."""
        kept: list[str] = []
        ratio = 1.0
        draws = RANDOM_DRAWS if len(self.gone) < MANY_ROWS else 1
        for name in names:
            with_column = self._unpaired([*kept, name], draws).ratio
            if with_column < STRONGER * ratio:
                kept.append(name)
                ratio = with_column
        return kept if ratio < CLEAR_RATIO else []

    def labels_agree(self, names: list[str], if_too_few: bool = False) -> bool:
        """Whether the pairs' labels agree far better than shuffled ones.

        Rows also pair off where each store loses a day and gains one. But edited rows keep their
        labels, and new days do not. Where the rare labels cannot tell, the answer is `if_too_few`.
        """
        keys = self.rows.keys(names, self.unknown)
        gone_keys = self.earlier.identities.keys(names, self.gone)
        labels = self.rows.labels[self.unknown]
        gone_labels = self.earlier.identities.labels[self.gone]
        pairs = _count_pairs(keys, gone_keys)

        def pairs_lost_with(earlier_labels: Ints) -> int:
            return pairs - _count_pairs(keys + labels, gone_keys + earlier_labels)

        rng = np.random.default_rng(0)
        shuffles = (rng.permutation(gone_labels) for _ in range(RANDOM_DRAWS))
        by_chance = fmean(map(pairs_lost_with, shuffles))
        if by_chance <= LABELS_BY_LUCK:
            return if_too_few
        return pairs_lost_with(gone_labels) <= by_chance / 2

    def _any_equal(self, names: list[str]) -> bool:
        keys = pd.Series(self.rows.keys(names, self.unknown))
        return bool(keys.isin(self.earlier.identities.keys(names, self.gone)).any())

    def _unpaired(self, names: list[str], draws: int = RANDOM_DRAWS) -> _Unpaired:
        keys = self.rows.keys(names, self.unknown)
        most_pairs = min(len(self.unknown), len(self.gone))

        def unpaired_with(earlier_rows: Ints) -> int:
            earlier_keys = self.earlier.identities.keys(names, earlier_rows)
            return most_pairs - _count_pairs(keys, earlier_keys)

        with_random = [unpaired_with(rows) for rows in self._random_sets[:draws]]
        return _Unpaired(unpaired_with(self.gone), with_random)

    @cached_property
    def _random_sets(self) -> list[Ints]:
        rng = np.random.default_rng(0)
        rows = np.arange(self.earlier.source_rows, dtype=np.int32)
        return [rng.choice(rows, len(self.gone), replace=False) for _ in range(RANDOM_DRAWS)]


def all_but_a_few(names: list[str]) -> Iterator[list[str]]:
    for edited in combinations(names[:TELLING_COLUMNS], most_edited(names)):
        yield [name for name in names if name not in edited]


def _count_pairs(keys: Ints, other_keys: Ints) -> int:
    """How many of the keys can each be given an equal one of the others."""
    codes, distinct = pd.factorize(np.append(keys, other_keys))
    counts = np.bincount(codes[: len(keys)], minlength=len(distinct))
    other_counts = np.bincount(codes[len(keys) :], minlength=len(distinct))
    return int(np.minimum(counts, other_counts).sum())
