"""Whether the rows that came equal those that went more often than strangers do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from lvqfro.monitoring.splits.pairing import Pairing, all_but_a_few
from lvqfro.monitoring.splits.stable_columns import learned_sets
from lvqfro.table.arrays import Ints

RARE_SHARE = 0.02  # if no more strangers equal a gone row, caution costs hardly any new rows
LUCK = 1e-4  # so small, since many stretches and sets of columns are tested
CLEAR_FACTOR = 2
STRETCHES = 32  # enough nights to see a weekday or a day of the month come round
MOST_STRANGERS = 20_000


@dataclass(frozen=True)
class Strangers:
    """The rows that stayed are no edits of the gone ones, so they show what chance does."""

    pairing: Pairing
    staying: Ints  # their numbers in the last source, in order

    def telltale_columns(self, names: list[str]) -> Iterator[list[str]]:
        """Sets of columns in which an unknown row that equals a gone one may be that row."""
        pairing = self.pairing
        if not len(self.staying):
            return
        few_edits = list(all_but_a_few(names))
        gone = pairing.earlier.identities.take(pairing.gone)
        many_edits = learned_sets(gone, pairing.rows.take(pairing.unknown), names)
        for kept in [*few_edits, *many_edits]:
            gone_keys = gone.keys(kept)
            share = pd.Series(pairing.rows.keys(kept, pairing.unknown)).isin(gone_keys).mean()
            if not share:
                continue
            keys = pairing.earlier.identities.keys(kept, self._rows)
            is_equal = pd.Series(keys).isin(gone_keys).to_numpy()
            # A new Monday equals the Monday that aged out, but so do the Mondays between them.
            highest = float(pd.Series(is_equal).rolling(self._stretch).mean().max())
            usual = min(CLEAR_FACTOR * highest, _most_by_luck(highest, len(pairing.unknown)))
            is_never_common = highest <= _most_by_luck(RARE_SHARE, self._stretch)
            is_rare = is_equal.mean() <= RARE_SHARE and is_never_common
            if share > usual or (is_rare and kept in few_edits):
                yield kept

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
