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
PRESERVED_RATIO = 0.5  # fresh rows have about 0.8 against a resample
STANDARD_DEVIATIONS = 3  # beyond which more pairs are not put down to luck
STRONGER = 0.9  # a column that changed also lowers the ratio a little, by chance
LEAST_VALUES = 50  # with fewer, luck can preserve their counts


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
    resamples: bool = False  # whether a random set may hold a row twice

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
        for name in names:
            if with_column := self._ratio_under(STRONGER * ratio, [*kept, name]):
                kept.append(name)
                ratio = with_column
        return kept if ratio < CLEAR_RATIO else []

    def preserved_columns(self, names: list[str]) -> list[str]:
        """Two columns whose values go together as often as before, as a resample's do not. Or none.

        A decile has the same counts in any table, also beside its quartile. So the two columns
        must have many more values together than alone.
        """
        resampled = replace(self, resamples=True)
        firsts = (name for name in names if resampled._ratio_under(CLEAR_RATIO, [name]))
        for first in firsts:
            for second in names:
                most_values = max(self._count_values([first]), self._count_values([second]))
                two = [first, second]
                are_crossed = self._count_values(two) >= max(2 * most_values, LEAST_VALUES)
                if are_crossed and resampled._ratio_under(PRESERVED_RATIO, two):
                    return two
        return []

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

    def _ratio_under(self, bound: float, names: list[str]) -> float | None:
        """The ratio of the unpaired rows, or None if it is not under the bound."""
        # More draws can only raise the ratio, so one is enough to reject most columns.
        ratio = self._unpaired(names, draws=1).ratio
        if ratio < bound:
            ratio = self._unpaired(names).ratio
        return ratio if ratio < bound else None

    def _count_values(self, names: list[str]) -> int:
        return len(pd.unique(self.rows.keys(names, self.unknown)))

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
        resamples = self.resamples or len(self.gone) > len(rows)
        return [rng.choice(rows, len(self.gone), replace=resamples) for _ in range(RANDOM_DRAWS)]


def all_but_a_few(names: list[str]) -> Iterator[list[str]]:
    for edited in combinations(names[:TELLING_COLUMNS], most_edited(names)):
        yield [name for name in names if name not in edited]


def _count_pairs(keys: Ints, other_keys: Ints) -> int:
    """How many of the keys can each be given an equal one of the others."""
    codes, distinct = pd.factorize(np.append(keys, other_keys))
    counts = np.bincount(codes[: len(keys)], minlength=len(distinct))
    other_counts = np.bincount(codes[len(keys) :], minlength=len(distinct))
    return int(np.minimum(counts, other_counts).sum())
