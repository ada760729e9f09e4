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
COMMON_ROWS = 10  # in a small table, a common case also needs more rows than this
CLUSTERS = 2_000  # bounds the cost of a bootstrap over units
TIME_CLUSTERS = 100  # stretches long enough that one says little about the next
FIRST_TRAINING_SHARE = 0.4  # with a time column: the earliest rows, which are never tested
GROUP_TURNS = 3  # a group on both sides of a fold is tested in one of so many folds


class Fold(NamedTuple):
    """Both hold places among the rows that the splitter was given."""

    train: Ints
    test: Ints


def tested_rows(folds: list[Fold]) -> Ints:
    """The test rows of all folds, in the folds' order."""
    if not folds:
        return np.arange(0)
    return np.concatenate([fold.test for fold in folds])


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
        if group:
            keys = hash_rows(sample, [group])
            is_alone = keys == NULL
        else:
            keys = hash_rows(sample, features)
            is_alone = equal_by_chance(survey, features, keys)
        # A row that is a unit of its own gets its number in the table as its key.
        units = scramble(np.where(is_alone, survey.rows.astype(np.uint64), keys), seed)

        clock = Clock.of(sample[time], date_format) if time else Clock()
        times = clock.read(sample[time]) if time else None
        return cls(units, survey.labels, survey.weights, bool(group), times, clock.span(gap))

    def folds(self, count: int) -> list[Fold]:
        """No unit is on both sides, and no training row follows a test row."""
        if self.times is None:
            folds = self._stratified_folds(count)
        else:
            folds = self._folds_over_time(count, self.times)
        return [fold for fold in folds if self._is_usable(fold)]

    def clusters(self, rows: Ints) -> Ints:
        """Numbered sets of these rows that are about independent of each other."""
        if self.times is not None and not self.grouped:
            places = positions(self.times[rows], self.weights[rows])
            clusters = (places * TIME_CLUSTERS).astype(int)
        else:
            _, unit_of_row = np.unique(self.units[rows], return_inverse=True)
            clusters = unit_of_row % CLUSTERS
        _, renumbered = np.unique(clusters, return_inverse=True)
        return renumbered

    def _stratified_folds(self, count: int) -> list[Fold]:
        places = stratified_positions(self.units, self.labels, self.weights)
        fold_of_row = (places * count).astype(int)
        return [
            Fold(np.flatnonzero(fold_of_row != number), np.flatnonzero(fold_of_row == number))
            for number in range(count)
        ]

    def _folds_over_time(self, count: int, all_times: Floats) -> list[Fold]:
        """Each fold tests a stretch of time, and trains on what came before it and the gap."""
        rows = np.flatnonzero(~np.isnan(all_times))
        times = all_times[rows]
        places = positions(times, self.weights[rows])
        edges = np.linspace(FIRST_TRAINING_SHARE, 1, count + 1)
        folds = []
        for number, (start, end) in enumerate(pairwise(edges)):
            is_tested = (places >= start) & (places < end)
            first_tested = times[is_tested].min(initial=np.inf)
            is_trained = times < first_tested - self.gap
            fold = Fold(rows[is_trained], rows[is_tested])
            if self.grouped:
                fold = self._part_groups(fold, number)
            folds.append(fold)
        return folds

    def _part_groups(self, fold: Fold, number: int) -> Fold:
        """Of the groups on both sides, a third leave the training rows, and the rest the test."""
        train_units = self.units[fold.train]
        test_units = self.units[fold.test]
        is_new = ~np.isin(test_units, train_units)
        has_its_turn = scramble(test_units, 0) % GROUP_TURNS == number % GROUP_TURNS
        stays_in_test = is_new | has_its_turn
        stays_in_train = ~np.isin(train_units, test_units[stays_in_test])
        return Fold(fold.train[stays_in_train], fold.test[stays_in_test])

    def _is_usable(self, fold: Fold) -> bool:
        return len(fold.test) > 0 and len(np.unique(self.labels[fold.train])) > 1


def equal_by_chance(survey: Survey, features: list[str], hashes: Ints) -> Flags:
    """For rows with these hashes of their features: whether an equal row is no duplicate.

    That is so where the columns are so coarse that new data would repeat rows too.
    """
    distinct_hashes, first_rows, hash_of_row = np.unique(
        hash_rows(survey.sample, features), return_index=True, return_inverse=True
    )
    # Each column multiplies a row's expected twins by the chance that two distinct rows agree.
    expected_twins = float(survey.table_rows)
    for name in features:
        codes, _ = as_codes(survey.sample[name])
        rows_by_value = np.bincount(codes[first_rows] + 1)  # a null's code is -1
        agreeing_pairs = rows_by_value @ (rows_by_value - 1)
        expected_twins *= float(agreeing_pairs + 1) / len(first_rows) ** 2
        if expected_twins < CHANCE_TWINS:
            # Chance cannot explain equal rows, so they are duplicates unless they are very common.
            rows_by_hash = np.bincount(hash_of_row, survey.weights)
            is_common = rows_by_hash > max(COMMON_SHARE * survey.table_rows, COMMON_ROWS)
            return np.isin(hashes, distinct_hashes[is_common])
    return np.ones(len(hashes), bool)


def stratified_positions(keys: Ints, labels: Ints, weights: Floats) -> Floats:
    """Like `positions`, but any stretch holds its share of each class.

    A unit with several classes is placed among the units of its rarest one.
    """
    units, unit_of_row = np.unique(keys, return_inverse=True)
    places = np.full(len(units), np.nan)
    rarest_first = np.argsort(np.bincount(labels, weights), kind="stable")
    for label in rarest_first:
        rows = np.flatnonzero((labels == label) & np.isnan(places[unit_of_row]))
        places[unit_of_row[rows]] = positions(keys[rows], weights[rows])
    return places[unit_of_row]
