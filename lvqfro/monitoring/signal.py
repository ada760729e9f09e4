"""Do the labels of some rows go with their columns, as those of the earlier rows did?

A small additive model of the earlier rows says so. It tells the largest class from the rest.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import islice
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


class SignalModel:
    def __init__(self, old: RowSample, new: RowSample, largest: str) -> None:
        self.old = old
        self.new = new
        self.largest = largest

    def measure(self, rows: Ints, ignored: Collection[str]) -> Signal | None:
        """None if there are too few rows. `ignored` columns have moved too far to be trusted."""
        rows, rare = self._labelled(self.new, bounded(rows))
        old_rare = self._training[1]
        names = [name for name in self.names if name not in ignored]
        if not names or np.bincount(old_rare, minlength=2).min() < LEAST_EARLIER_ROWS:
            return None
        if rare.sum() < LEAST_ROWS:
            return None
        old_bins, bins = zip(*(self._bins(name, rows) for name in names), strict=True)
        half = np.random.default_rng(0).random(len(old_rare)) < 0.5
        earlier = np.zeros(len(half))
        scores = np.zeros(len(rows))
        with one_blas_thread():
            for fitted in (half, ~half):
                rates = [_rates(own[fitted], old_rare[fitted], own.max() + 2) for own in old_bins]
                X = _as_rates(old_bins, rates)
                gram = X[fitted].T @ X[fitted] + RIDGE * fitted.sum() * np.eye(len(names))
                weights = np.linalg.solve(gram, X[fitted].T @ (old_rare[fitted] - old_rare.mean()))
                earlier[~fitted] = X[~fitted] @ weights
                scores += _as_rates(bins, rates) @ weights / 2
        # Rare rows that come alone are set against the earlier rows of the largest class.
        common = scores[~rare] if (~rare).sum() >= LEAST_ROWS else earlier[~old_rare]
        return Signal(
            _auc(scores[rare], common),
            _auc(earlier[old_rare], earlier[~old_rare]),
            min(int(rare.sum()), len(common)),
            int(np.bincount(old_rare).min()),
        )

    @cached_property
    def names(self) -> list[str]:
        """The columns that it can learn from."""
        old = self.old
        new = self.new
        both = (
            name for name in new.layout.columns if new.has_values(name) and old.has_values(name)
        )
        return list(islice((n for n in both if not is_time(new.cells(n).type)), MOST_COLUMNS))

    @cached_property
    def _training(self) -> tuple[Ints, Flags]:
        order = np.random.default_rng(0).permutation(len(self.old))
        rows, rare = self._labelled(self.old, order)
        kept = np.where(rare, rare.cumsum(), (~rare).cumsum()) <= ROWS_PER_CLASS
        return rows[kept], rare[kept]

    def _labelled(self, sample: RowSample, rows: Ints) -> tuple[Ints, Flags]:
        rare = pc.not_equal(sample.labels.take(rows), self.largest)
        return rows[np.asarray(rare.is_valid())], np.asarray(rare.drop_null(), bool)

    def _bins(self, name: str, rows: Ints) -> tuple[Ints, Ints]:
        """Of the earlier rows, and of these."""
        both = (self.old, self._training[0]), (self.new, rows)
        if all(is_number(sample.cells(name).type) for sample, _ in both):
            old, new = (as_numbers(sample.cells(name).take(at)) for sample, at in both)
            known = np.sort(old[np.isfinite(old)])
            edges = np.append(np.unique(known[:: len(known) // BINS + 1]), np.inf)
            return np.searchsorted(edges, old), np.searchsorted(edges, new)  # NaN sorts last
        hashes = [sample.identities.cells[name][at] for sample, at in both]
        codes, values = pd.factorize(hashes[0])
        return codes + 1, pd.Index(values).get_indexer(hashes[1]) + 1


def _rates(bins: Ints, rare: Flags, size: int) -> Floats:
    """By how much each bin's share of rare rows exceeds the table's."""
    excess = np.bincount(bins, rare - rare.mean(), size)
    return np.asarray(excess / (np.bincount(bins, minlength=size) + PRIOR_ROWS))


def _as_rates(bins: Sequence[Ints], rates: Sequence[Floats]) -> Floats:
    """A column's last rate is that of the bins that no earlier row has."""
    return np.column_stack([r.take(own, mode="clip") for r, own in zip(rates, bins, strict=True)])


def _auc(rare: Floats, common: Floats) -> float:
    is_rare = np.repeat([1, 0], [len(rare), len(common)])
    return roc_auc(np.append(rare, common), is_rare, 1 - is_rare)
