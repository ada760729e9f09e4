"""Folds that keep related rows on one side, and test on later rows than they train on.

A unit is a set of rows that must stay together: a group, duplicates of one row, or a single row.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.clocks import Clock
from lvqfro.table.hashing import NULL, hash_rows
from lvqfro.table.picking import positions, scramble
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_codes

CHANCE_TWINS = 0.1  # equal rows to expect per row by chance, above which they are no duplicates
COMMON_SHARE = 0.05  # of the table, above which equal rows are a common case, not duplicates
CLUSTERS = 2_000  # bounds the cost of a bootstrap over units
TIME_CLUSTERS = 100  # stretches long enough that one says little about the next
FIRST_TRAINING_SHARE = 0.4  # with a time column: the earliest rows, which are never tested


class Fold(NamedTuple):
    train: Ints
    test: Ints


@dataclass(frozen=True, repr=False)
class Splitter:
    """Splits the rows of a survey's sample."""

    units: Ints  # a key per row, random by the seed, so that sorting by it shuffles the units
    labels: Ints
    weights: Floats
    grouped: bool
    times: Floats | None
    gap: float  # in the units of `times`

    @classmethod
    def of(
        cls,
        survey: Survey,
        features: list[str],
        group: str | None,
        time: str | None,
        seed: int,
        gap: float = 0,
        date_format: str = "",
    ) -> "Splitter":
        sample = survey.sample
        keys = hash_rows(sample, [group] if group else features)
        alone = keys == NULL if group else equal_by_chance(survey, features, keys)
        units = scramble(np.where(alone, survey.rows.astype(np.uint64), keys), seed)
        clock = Clock.of(sample[time], date_format) if time else Clock()
        times = clock.read(sample[time]) if time else None
        return cls(units, survey.labels, survey.weights, bool(group), times, clock.span(gap))

    def folds(self, count: int) -> list[Fold]:
        """No unit is on both sides, and no training row follows a test row."""
        if self.times is None:
            own = (stratified_positions(self.units, self.labels, self.weights) * count).astype(int)
            folds = [Fold(np.flatnonzero(own != n), np.flatnonzero(own == n)) for n in range(count)]
        else:
            rows = np.flatnonzero(~np.isnan(self.times))
            times = self.times[rows]
            folds = []
            places = positions(times, self.weights[rows])
            for start, end in pairwise(np.linspace(FIRST_TRAINING_SHARE, 1, count + 1)):
                tested = (places >= start) & (places < end)
                trained = times < times[tested].min(initial=np.inf) - self.gap
                fold = Fold(rows[trained], rows[tested])
                folds.append(self._part_groups(fold, len(folds)) if self.grouped else fold)
        return [f for f in folds if len(f.test) and len(np.unique(self.labels[f.train])) > 1]

    def clusters(self, rows: Ints) -> Ints:
        """Numbered sets of these rows that are about independent of each other."""
        if self.times is not None and not self.grouped:
            places = positions(self.times[rows], self.weights[rows])
            clusters = (places * TIME_CLUSTERS).astype(int)
        else:
            clusters = np.unique(self.units[rows], return_inverse=True)[1] % CLUSTERS
        return np.unique(clusters, return_inverse=True)[1]

    def _part_groups(self, fold: Fold, number: int) -> Fold:
        """Of the groups on both sides, a third leave the training rows, and the rest the test."""
        train = self.units[fold.train]
        test = self.units[fold.test]
        tested = ~np.isin(test, train) | (scramble(test, 0) % 3 == number % 3)
        return Fold(fold.train[~np.isin(train, test[tested])], fold.test[tested])


def equal_by_chance(survey: Survey, features: list[str], hashes: Ints) -> Flags:
    """For rows with these hashes of their features: whether an equal row is no duplicate.

    That is so where the columns are so coarse that new data would repeat rows too.
    """
    seen, first, of_row = np.unique(
        hash_rows(survey.sample, features), return_index=True, return_inverse=True
    )
    twins = float(survey.table_rows)
    for name in features:
        counts = np.bincount(as_codes(survey.sample[name])[0][first] + 1)
        twins *= float(counts @ (counts - 1) + 1) / len(first) ** 2
        if twins < CHANCE_TWINS:
            rows = np.bincount(of_row, survey.weights)
            return np.isin(hashes, seen[rows > max(COMMON_SHARE * survey.table_rows, 10)])
    return np.ones(len(hashes), bool)


def stratified_positions(keys: Ints, labels: Ints, weights: Floats) -> Floats:
    """Like `positions`, but any stretch holds its share of each class.

    A unit with several classes is placed among the units of its rarest one.
    """
    units, of_row = np.unique(keys, return_inverse=True)
    places = np.full(len(units), np.nan)
    for label in np.argsort(np.bincount(labels, weights), kind="stable"):
        rows = np.flatnonzero((labels == label) & np.isnan(places[of_row]))
        places[of_row[rows]] = positions(keys[rows], weights[rows])
    return places[of_row]
