"""Whether the rows that came equal those that went more often than strangers do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.pairing import Pairing, all_but_a_few
from lvqfro.monitoring.splits.stable_columns import learned_sets
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL

# The share of truly new rows that caution may keep out of the holdout. They are the commonest kinds
# of row, so a higher share would skew it.
MOST_BARRED = 0.1
LUCK = 1e-4  # so small, since many stretches and sets of columns are tested
CLEAR_FACTOR = 2
STRETCHES = 32  # enough nights to see a weekday or a day of the month come round
MOST_STRANGERS = 20_000


class _Likeness(NamedTuple):
    """Which rows equal a gone one in a set of columns."""

    columns: list[str]
    unknown_share: float
    equal_strangers: Flags


@dataclass(frozen=True)
class Strangers:
    """The rows that stayed are no edits of the gone ones, so they show what chance does."""

    pairing: Pairing
    staying: Ints  # their numbers in the last source, in order
    date_columns: list[str]

    def telltale_columns(self, names: list[str]) -> Iterator[list[str]]:
        """Sets of columns in which an unknown row that equals a gone one may be that row."""
        pairing = self.pairing
        if not len(self.staying):
            return
        few_edits = self._likenesses(self._after_few_edits(names))
        unknown = pairing.rows.take(pairing.unknown)
        many_edits = self._likenesses(learned_sets(self._gone, unknown, names))
        for likeness in [*few_edits, *many_edits]:
            if self._is_unusual(likeness):
                yield likeness.columns

        # A few edited rows do not raise that share. So we suspect an edit of a few cells anyway, in
        # as many sets as we can afford: first the larger, and those that strangers rarely share.
        few_edits.sort(key=lambda like: (-len(like.columns), like.equal_strangers.sum()))
        is_barred = np.zeros(len(self._rows), bool)
        for likeness in few_edits:
            would_be_barred = is_barred | likeness.equal_strangers
            if self._is_affordable(would_be_barred):
                is_barred = would_be_barred
                yield likeness.columns

    def are_telltale(self, columns: list[str]) -> bool:
        return any(map(self._is_unusual, self._likenesses([columns])))

    def gone_rows_vary(self, name: str) -> bool:
        """Whether they have over half as many values in this column as strangers do."""
        gone_cells = self._gone.cells[name]
        sample = np.random.default_rng(0).permutation(self._rows)[: len(gone_cells)]
        their_cells = self.pairing.earlier.identities.cells[name][sample]
        return 2 * len(pd.unique(gone_cells)) > len(pd.unique(their_cells))

    def _is_unusual(self, likeness: _Likeness) -> bool:
        """Whether far more of the unknown rows equal a gone one than of any strangers."""
        highest = self._highest_share(likeness.equal_strangers)
        by_luck = _most_by_luck(highest, len(self.pairing.unknown))
        return likeness.unknown_share > min(CLEAR_FACTOR * highest, by_luck)

    def _after_few_edits(self, names: list[str]) -> list[list[str]]:
        """The columns that may have stayed. An edit may also give its row a new time."""
        time = {self.pairing.earlier.draw.by.time_column} & set(names)
        dates = {name for name in names if name in self.date_columns and self._has_moved_on(name)}
        column_sets: list[list[str]] = []
        for renewed in dict.fromkeys(map(frozenset, [(), time, time | dates])):
            column_sets += all_but_a_few([name for name in names if name not in renewed])
        return column_sets

    def _has_moved_on(self, name: str) -> bool:
        """Whether most of the unknown rows' dates in this column are those of no gone row."""
        cells = self.pairing.rows.cells[name][self.pairing.unknown]
        dates = pd.Series(cells[cells != NULL.astype(cells.dtype)])
        return bool(2 * dates.isin(self._gone.cells[name]).sum() < len(dates))

    def _likenesses(self, column_sets: Iterable[list[str]]) -> list[_Likeness]:
        """For each of the sets in which some unknown row equals a gone one."""
        pairing = self.pairing
        likenesses = []
        for columns in column_sets:
            gone_keys = self._gone.keys(columns)
            unknown_keys = pd.Series(pairing.rows.keys(columns, pairing.unknown))
            if unknown_share := unknown_keys.isin(gone_keys).mean():
                keys = pd.Series(pairing.earlier.identities.keys(columns, self._rows))
                equal_strangers = keys.isin(gone_keys).to_numpy()
                likenesses.append(_Likeness(columns, unknown_share, equal_strangers))
        return likenesses

    def _is_affordable(self, is_barred: Flags) -> bool:
        """Whether caution would leave enough new rows, if they were like these strangers."""
        if is_barred.mean() > MOST_BARRED:
            return False
        return self._highest_share(is_barred) <= _most_by_luck(MOST_BARRED, self._stretch)

    def _highest_share(self, is_equal: Flags) -> float:
        """In any stretch. A new Monday equals the one that aged out, but so do those between."""
        return float(pd.Series(is_equal).rolling(self._stretch).mean().max())

    @cached_property
    def _gone(self) -> Identities:
        return self.pairing.earlier.identities.take(self.pairing.gone)

    @property
    def _stretch(self) -> int:
        """So many of the sampled strangers stand for as many rows as are unknown tonight."""
        return min(len(self.pairing.unknown) // self._step + 1, len(self._rows))

    @cached_property
    def _rows(self) -> Ints:
        """A sample of the first strangers, by time or else by place."""
        times = self.pairing.earlier.times
        rows = self.staying
        if len(times):
            rows = rows[np.argsort(times[rows], kind="stable")]
        return rows[: self._span : self._step]

    @property
    def _span(self) -> int:
        wanted = max(STRETCHES * len(self.pairing.unknown), MOST_STRANGERS)
        return min(wanted, len(self.staying))

    @property
    def _step(self) -> int:
        return (self._span - 1) // MOST_STRANGERS + 1


def _most_by_luck(share: float, rows: int) -> float:
    """The highest share that luck gives so many rows, where the true one is `share`."""
    return float(stats.binom.isf(LUCK, rows, share) / rows)
