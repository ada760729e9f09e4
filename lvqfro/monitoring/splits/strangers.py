"""Whether the rows that came equal those that went more often than strangers do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.pairing import Pairing, all_but_a_few
from lvqfro.monitoring.splits.stable_columns import learned_sets
from lvqfro.table.arrays import Flags, Ints

RARE_SHARE = 0.02  # if no more strangers equal a gone row, caution costs hardly any new rows
CLEAR_FACTOR = 2
STRETCHES = 32  # enough nights to see a weekday or a day of the month come round
MOST_STRANGERS = 20_000


@dataclass(frozen=True)
class Strangers:
    """The rows that stayed are no edits of the gone ones, so they show what chance does."""

    pairing: Pairing
    staying: Ints  # their numbers in the last source

    def suspected_columns(self, names: list[str]) -> Iterator[list[str]]:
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
            is_rare = kept in few_edits and is_equal.mean() <= RARE_SHARE
            stands_out = share > CLEAR_FACTOR * self._highest_share(is_equal)
            if (is_rare or stands_out) and pairing.labels_agree(kept, if_too_few=True):
                yield kept

    def _highest_share(self, is_equal: Flags) -> float:
        """Of any stretch of strangers that is as long as tonight's unknown rows.

        A new Monday equals the Monday that aged out, but so do the Mondays between them.
        """
        length = min(len(self.pairing.unknown) // self._step + 1, len(is_equal))
        return float(pd.Series(is_equal).rolling(length).mean().max())

    @cached_property
    def _rows(self) -> Ints:
        """A sample of the first strangers, by time or else by place."""
        times = self.pairing.earlier.times
        rows = np.sort(self.staying)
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
