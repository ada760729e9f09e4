"""Pairing rows by their cells: equal rows, and edited ones by the columns that stayed."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.pairs import ENOUGH_PAIRS, Match, StableSet, most_edited, pair_keys
from lvqfro.monitoring.splits.stable_columns import column_sets
from lvqfro.table.arrays import Flags, Ints

CHANCE_FACTOR = 4  # a set of columns must pair so many times the rows that chance would
FALSE_SHARE = 0.01  # if chance would make more of a set's pairs, each is in doubt
MORE_PAIRS = 1.1  # the factor by which a smaller set of columns must beat a larger one
LUCKY_TWINS = 1  # so many pairs of equal rows do not show that the unpaired ones are alike
PROGRESS_SHARE = 0.05  # of the unpaired rows, that a search must pair to be worth repeating


def match_cells(old: Identities, new: Identities, names: list[str], match: Match) -> Match:
    """Pair the rows that `match` has left: first equal ones, then those that partly changed."""
    if not names:
        return match
    pairer = _CellPairer(old, new, names, match)
    if pairer.has_rows:
        pairer.pair_equal_rows()
    # Once the commonest edits are paired, rarer ones show among the rows that are left.
    tried: list[list[str]] = []
    while pairer.has_rows:
        unpaired = len(pairer.new_rows)
        for subset in column_sets(old.take(pairer.old_rows), new.take(pairer.new_rows), names):
            if pairer.has_rows and subset not in tried:
                tried.append(subset)
                pairer.pair_by(subset)
        if unpaired - len(pairer.new_rows) < max(ENOUGH_PAIRS, PROGRESS_SHARE * unpaired):
            break
    pairer.mark_doubts()
    return match._replace(stable_sets=tuple(pairer.stable_sets))


class _Evidence(NamedTuple):
    """For a set of columns."""

    pairs: int  # the unpaired rows that are alone, and equal an earlier one
    is_alone: Flags  # for each unpaired row: whether no other of tonight's equals it
    twin_share: float


class _CellPairer:
    """Fills in `match`. Keys and flags here have an entry for each row that is still unpaired."""

    def __init__(self, old: Identities, new: Identities, names: list[str], match: Match) -> None:
        self.old = old
        self.new = new
        self.names = names
        self.match = match
        self.old_rows = np.flatnonzero(match.unclaimed(len(old)))
        self.new_rows = np.flatnonzero(~match.found)
        self.stable_sets: list[StableSet] = []

    @property
    def has_rows(self) -> bool:
        return bool(len(self.old_rows) and len(self.new_rows))

    @cached_property
    def contents(self) -> Ints:
        """A key of all cells, for each of tonight's rows."""
        return self.new.keys(self.names)

    @cached_property
    def distinct(self) -> Ints:
        """Tonight's rows without their duplicates."""
        return np.flatnonzero(~pd.Series(self.contents).duplicated().to_numpy())

    def pair_equal_rows(self) -> None:
        old_keys = self.old.keys(self.names, self.old_rows)
        new_keys = self.contents[self.new_rows]
        has_duplicate = pd.Series(self.contents).duplicated(keep=False).to_numpy()
        certain = pair_keys(old_keys, new_keys).certain & ~has_duplicate[self.new_rows]
        self._record(old_keys, new_keys, certain)

    def pair_by(self, subset: list[str]) -> None:
        """Pair rows that are equal in these columns, if that is far more than chance."""
        evidence = self._evidence(subset)
        if not evidence:
            return

        # We try many sets, so a few pairs may be luck. Such a set only calls for caution.
        is_risky = self._chance_pairs(evidence.twin_share) > FALSE_SHARE * evidence.pairs
        is_loose = len(self.names) - len(subset) > most_edited(self.names)
        if evidence.pairs < ENOUGH_PAIRS and (is_risky or is_loose):
            self.stable_sets.append(StableSet(subset, np.arange(0), evidence.twin_share))
            return

        # If clearly more rows pair off without a column, then that column was equal by chance.
        for name in subset:
            fewer = [other for other in subset if other != name]
            if fewer and self._evidence(fewer, beyond=evidence.pairs):
                self.pair_by(fewer)
                return

        old_keys = self.old.keys(subset, self.old_rows)
        new_keys = self.new.keys(subset, self.new_rows)
        certain = pair_keys(old_keys, new_keys).certain & evidence.is_alone
        rows = self._record(old_keys, new_keys, certain)
        self.stable_sets.append(StableSet(subset, rows, evidence.twin_share))

    def mark_doubts(self) -> None:
        """A false pair takes two rows that lack a true one, so the rows left over show the risk."""
        for _, rows, twin_share in self.stable_sets:
            is_risky = self._chance_pairs(twin_share) > FALSE_SHARE * len(rows)
            is_risky |= len(rows) < ENOUGH_PAIRS
            self.match.doubtful[rows] = ~self.match.certain[rows] | is_risky

    def _evidence(self, subset: list[str], beyond: int = 0) -> _Evidence | None:
        """None unless these columns tell rows apart, and pair far more of them than chance.

        Only the pairs `beyond` so many count, and they must add a good share to those.
        """
        new_keys = pd.Series(self.new.keys(subset, self.new_rows))
        has_equal = new_keys.isin(self.old.keys(subset, self.old_rows)).to_numpy()
        if has_equal.sum() <= MORE_PAIRS * beyond:
            return None

        keys, counts = np.unique(self.new.keys(subset)[self.distinct], return_counts=True)
        is_alone = ~new_keys.isin(keys[counts > 1]).to_numpy()
        pairs = np.count_nonzero(has_equal & is_alone)
        tells_rows_apart = 2 * (counts == 1).sum() >= len(self.distinct)
        twin_share = self._twin_share(new_keys, twin_keys=keys[counts == 2])
        by_chance = CHANCE_FACTOR * self._chance_pairs(twin_share)
        is_clear = pairs > max(MORE_PAIRS * beyond, beyond + by_chance)
        if not (tells_rows_apart and is_clear):
            return None
        return _Evidence(int(pairs), is_alone, twin_share)

    def _twin_share(self, new_keys: "pd.Series[int]", twin_keys: Ints) -> float:
        """The share of rows with one twin, in a table of this size and of rows like the unpaired.

        Those may be more alike than the table's: all rows of a new Monday share their weekday.
        """
        is_duplicate = pd.Series(self.contents[self.new_rows]).duplicated().to_numpy()
        twins = new_keys[new_keys.isin(twin_keys) & ~is_duplicate]
        unpaired_twins = 2 * max(twins.duplicated().sum() - LUCKY_TWINS, 0)
        # The chance of a twin grows with the rows, so we scale it up. The result may pass 1.
        among_unpaired = unpaired_twins / len(new_keys) * len(self.distinct) / len(new_keys)
        return float(max(2 * len(twin_keys) / len(self.distinct), among_unpaired))

    def _chance_pairs(self, twin_share: float) -> float:
        """By Good-Turing: how many unpaired rows would equal a single earlier one, were all new."""
        return twin_share * len(self.new_rows) * min(1, len(self.old_rows) / len(self.distinct))

    def _record(self, old_keys: Ints, new_keys: Ints, certain: Flags) -> Ints:
        """Pair equal keys, and give tonight's rows that got a pair."""
        old_labels = self.old.labels[self.old_rows]
        new_labels = self.new.labels[self.new_rows]
        paired = _pair_by_label(old_keys, old_labels, new_keys, new_labels)
        is_paired = paired.found
        rows = self.new_rows[is_paired]
        self.match.earlier[rows] = self.old_rows[paired.earlier[is_paired]]
        self.match.certain[rows] = certain[is_paired]
        self.old_rows = self.old_rows[paired.unclaimed(len(self.old_rows))]
        self.new_rows = self.new_rows[~is_paired]
        return rows


def _pair_by_label(old_keys: Ints, old_labels: Ints, new_keys: Ints, new_labels: Ints) -> Match:
    """Pair equal keys. Among rows that look the same, those with the same label go together."""
    paired = pair_keys(old_keys + old_labels, new_keys + new_labels)
    old_left = np.flatnonzero(paired.unclaimed(len(old_keys)))
    new_left = np.flatnonzero(~paired.found)
    relabelled = pair_keys(old_keys[old_left], new_keys[new_left])  # its numbers index `old_left`
    is_paired = relabelled.found
    paired.earlier[new_left[is_paired]] = old_left[relabelled.earlier[is_paired]]
    return paired
