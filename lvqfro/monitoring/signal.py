"""Do the labels of some rows go with their columns, as those of the earlier rows did?

A small additive model of the earlier rows says so. It tells the largest class from the rest.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from lvqfro.monitoring.measuring import bounded
from lvqfro.monitoring.sample import RowSample
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.roc import roc_auc
from lvqfro.table.threads import one_blas_thread
from lvqfro.table.values import as_numbers, is_number, is_time

ROWS_PER_CLASS = 4_000
LEAST_EARLIER_ROWS = 8  # of each class
LEAST_ROWS = 5  # of each class, in the rows that are judged
MOST_COLUMNS = 100
BINS = 8
PRIOR_ROWS = 20  # pulls a small bin's rate towards the table's
RIDGE = 0.01  # per row, on rates from 0 to 1


class Signal(NamedTuple):
    auc: float  # of the model on the rows that are judged, from 0 to 1
    earlier_auc: float  # on earlier rows that it was not fitted on
    rows: int  # of the smaller class among those that are judged
    earlier_rows: int  # likewise


class _Labelled(NamedTuple):
    rows: Ints  # of a sample
    is_rare: Flags  # for each of those rows


class SignalModel:
    def __init__(self, old: RowSample, new: RowSample, largest: str) -> None:
        self.old = old
        self.new = new
        self.largest = largest

    def measure(self, rows: Ints, ignored: Collection[str]) -> Signal | None:
        """Judge these rows of the new sample, or give None if there are too few.

        `ignored` columns have moved too far to be trusted.
        """
        rows, is_rare = self._labelled(self.new, bounded(rows))
        old_is_rare = self._training.is_rare
        earlier_rows = int(np.bincount(old_is_rare, minlength=2).min())
        names = [name for name in self.names if name not in ignored]
        if not names or earlier_rows < LEAST_EARLIER_ROWS or is_rare.sum() < LEAST_ROWS:
            return None

        old_scores, scores = self._scores(names, rows)
        common_scores = scores[~is_rare]
        if len(common_scores) < LEAST_ROWS:
            # Rare rows that come alone are set against the earlier rows of the largest class.
            common_scores = old_scores[~old_is_rare]
        return Signal(
            auc=_auc(scores[is_rare], common_scores),
            earlier_auc=_auc(old_scores[old_is_rare], old_scores[~old_is_rare]),
            rows=min(int(is_rare.sum()), len(common_scores)),
            earlier_rows=earlier_rows,
        )

    def _scores(self, names: list[str], rows: Ints) -> tuple[Floats, Floats]:
        """The scores of the training rows, and of these rows of the new sample.

        A model is fitted on each half of the training rows, and scores the other half. The new
        rows get the mean of both models.
        """
        old_bins = []
        new_bins = []
        for name in names:
            old_column, new_column = self._bins(name, rows)
            old_bins.append(old_column)
            new_bins.append(new_column)

        is_rare = self._training.is_rare
        in_first_half = np.random.default_rng(0).random(len(is_rare)) < 0.5
        old_scores = np.zeros(len(is_rare))
        new_scores = np.zeros(len(rows))
        with one_blas_thread():
            for fitted in (in_first_half, ~in_first_half):
                # Each cell becomes its bin's rate, and a ridge regression weighs the columns.
                rates = [_rates(bins[fitted], is_rare[fitted], bins.max() + 2) for bins in old_bins]
                X = _as_rates(old_bins, rates)  # (training rows, columns)
                y = is_rare[fitted] - is_rare.mean()
                penalty = RIDGE * fitted.sum() * np.eye(len(names))
                gram = X[fitted].T @ X[fitted] + penalty
                weights = np.linalg.solve(gram, X[fitted].T @ y)
                old_scores[~fitted] = X[~fitted] @ weights
                new_scores += _as_rates(new_bins, rates) @ weights / 2
        return old_scores, new_scores

    @cached_property
    def names(self) -> list[str]:
        """The columns that it can learn from."""
        old = self.old
        new = self.new
        names = []
        for name in new.layout.columns:
            in_both = new.has_values(name) and old.has_values(name)
            if in_both and not is_time(new.cells(name).type):
                names.append(name)
            if len(names) == MOST_COLUMNS:
                break
        return names

    @cached_property
    def _training(self) -> _Labelled:
        """Random rows of the old sample, with a bounded number of rare and of common ones."""
        order = np.random.default_rng(0).permutation(len(self.old))
        rows, is_rare = self._labelled(self.old, order)
        rank_in_class = np.where(is_rare, is_rare.cumsum(), (~is_rare).cumsum())
        kept = rank_in_class <= ROWS_PER_CLASS
        return _Labelled(rows[kept], is_rare[kept])

    def _labelled(self, sample: RowSample, rows: Ints) -> _Labelled:
        is_rare = pc.not_equal(sample.labels.take(rows), self.largest)  # null without a label
        has_label = np.asarray(is_rare.is_valid())
        return _Labelled(rows[has_label], np.asarray(is_rare.drop_null(), bool))

    def _bins(self, name: str, rows: Ints) -> tuple[Ints, Ints]:
        """One column's bins in the training rows, and in these rows of the new sample."""
        old_rows = self._training.rows
        old_cells = self.old.cells(name)
        new_cells = self.new.cells(name)
        if is_number(old_cells.type) and is_number(new_cells.type):
            old = as_numbers(old_cells.take(old_rows))
            new = as_numbers(new_cells.take(rows))
            known = np.sort(old[np.isfinite(old)])
            quantiles = known[:: len(known) // BINS + 1]
            edges = np.append(np.unique(quantiles), np.inf)
            return np.searchsorted(edges, old), np.searchsorted(edges, new)  # NaN sorts last

        # Any other value is a bin of its own. Bin 0 is for those that no training row has.
        old_codes, hashes = pd.factorize(self.old.identities.cells[name][old_rows])
        new_codes = pd.Index(hashes).get_indexer(self.new.identities.cells[name][rows])
        return old_codes + 1, new_codes + 1


def _rates(bins: Ints, rare: Flags, size: int) -> Floats:
    """By how much each bin's share of rare rows exceeds the table's."""
    excess = np.bincount(bins, rare - rare.mean(), size)
    return np.asarray(excess / (np.bincount(bins, minlength=size) + PRIOR_ROWS))


def _as_rates(bins: Sequence[Ints], rates: Sequence[Floats]) -> Floats:
    """A column's last rate is that of the bins that no earlier row has."""
    columns = [
        column_rates.take(column_bins, mode="clip")
        for column_rates, column_bins in zip(rates, bins, strict=True)
    ]
    return np.column_stack(columns)


def _auc(rare: Floats, common: Floats) -> float:
    is_rare = np.repeat([1, 0], [len(rare), len(common)])
    return roc_auc(np.append(rare, common), is_rare, 1 - is_rare)
