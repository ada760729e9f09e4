"""Pairs of an earlier row and one of tonight's, and how equal keys make them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import SPARE_COLUMNS, Identities
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL, NULL_HASH

NEW = -1
ENOUGH_PAIRS = 20  # to tell a pattern from luck
LABELS_BY_LUCK = 4  # so many more labels may agree between strangers


class StableSet(NamedTuple):
    """Columns that some edits seem to have left alone."""

    columns: list[str]
    rows: Ints  # of tonight's, that were paired by them; none if the set only calls for caution
    twin_share: float  # of tonight's rows, that equal just one other in them


class Match(NamedTuple):
    """Each array has an entry for each of tonight's rows."""

    earlier: Ints  # the earlier row's number, or NEW
    certain: Flags  # false where it could as well be another row that looks the same
    doubtful: Flags  # true where it was paired by so few cells that chance could have done it
    stable_sets: tuple[StableSet, ...] = ()

    @classmethod
    def none(cls, rows: int) -> "Match":
        return cls(np.full(rows, NEW), np.zeros(rows, bool), np.zeros(rows, bool))

    @property
    def found(self) -> Flags:
        return np.asarray(self.earlier != NEW)

    def unclaimed(self, earlier_rows: int) -> Flags:
        """For each earlier row: whether none of tonight's is it."""
        free = np.ones(earlier_rows, bool)
        free[self.earlier[self.found]] = False
        return free

    def without_lone_pairs(self, ids: Ints) -> "Match":
        """Without the pairs of any set of columns that made only a few, as chance may have.

        Rows with an ID keep theirs, as the ID shows it if the earlier row comes back.
        """
        earlier = self.earlier.copy()
        for _, rows, _ in self.stable_sets:
            if len(rows) < ENOUGH_PAIRS:
                earlier[rows[ids[rows] == NULL]] = NEW
        return self._replace(earlier=earlier)


def has_other_id(old: Identities, new: Identities, match: Match) -> Flags:
    """For each of tonight's rows: whether it has no match, or one whose ID was another."""
    return np.asarray(~match.found | (old.ids[match.earlier] != new.ids))


def resemble(old: Identities, new: Identities, earlier: Ints, rows: Ints) -> bool:
    """Whether paired rows agree in some column far more than strangers do: Cohen's kappa > 0.5."""
    strangers = np.random.default_rng(0).permutation(earlier)
    for name in new.cells.keys() & old.cells.keys():
        cells = new.cells[name][rows]
        differing = (old.cells[name][earlier] != cells).sum()
        by_chance = (old.cells[name][strangers] != cells).sum()
        if by_chance >= ENOUGH_PAIRS / 2 and 2 * differing < by_chance:
            return True
    return False


def are_borne_out(
    old: Identities, new: Identities, earlier: Ints, rows: Ints, paired_by: Sequence[str] = ()
) -> bool:
    """Whether paired rows are alike in their labels, or in cells that did not pair them."""

    def witnesses(table: Identities) -> Identities:
        cells = {name: table.cells[name] for name in table.cells if name not in paired_by}
        return replace(table, cells=cells | {"": table.labels})

    return resemble(witnesses(old), witnesses(new), earlier, rows)


def occurrences(keys: Ints) -> Ints:
    """How many equal keys come before each."""
    counts = np.zeros(len(keys), np.int64)
    repeated = pd.Series(keys).duplicated(keep=False).to_numpy()
    by_key = pd.Series(keys[repeated]).groupby(keys[repeated])
    counts[repeated] = by_key.cumcount().to_numpy()
    return counts


def pair_keys(old_keys: Ints, new_keys: Ints) -> Match:
    """The first of equal keys go together, then the second, and so on."""
    old_turns = occurrences(old_keys)
    new_turns = occurrences(new_keys)
    # Mixing each key with its turn makes the keys unique, so that an index can look them up.
    index = pd.Index(old_keys + old_turns.astype(np.uint64) * NULL_HASH)
    earlier = index.get_indexer(new_keys + new_turns.astype(np.uint64) * NULL_HASH)
    repeated = np.append(old_keys[old_turns == 1], new_keys[new_turns == 1])
    certain = (earlier != NEW) & ~pd.Series(new_keys).isin(repeated).to_numpy()
    return Match(earlier, certain, np.zeros(len(earlier), bool))


def count_differences(
    old: Identities, new: Identities, names: Sequence[str], earlier: Ints, rows: Ints
) -> Ints:
    """For each pair of rows: in how many columns they differ."""
    counts = np.zeros(len(rows), np.int32)
    for name in names:
        counts += old.cells[name][earlier] != new.cells[name][rows]
    return counts


def most_edited(names: Sequence[str]) -> int:
    """So many cells of a row may change without further evidence that it is the same row."""
    return int(np.clip(len(names) - 1, 0, SPARE_COLUMNS))
