"""Which earlier row each of tonight's rows is. The splits and the nightly checks both go by this.

A row is known by its ID where it has one. IDs can be renumbered, though, and cells can be edited
or recomputed, so each is checked against the other.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import MOST_COLUMNS, Identities
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL, NULL_HASH

NEW = -1
RANDOM_SUBSETS = 24  # one of them nearly always avoids three changed columns
CHANCE_FACTOR = 4  # a set of columns must pair so many times the rows that chance would
CHANCE_PAIRS = 0.5  # where chance would make more pairs than this, any of them may be false
ENOUGH_PAIRS = 20  # to tell whether paired rows resemble each other
CLEARLY_FEWER = 2  # differing cells, for a match by cells to overrule one by ID


class Match(NamedTuple):
    """Each array has an entry for each of tonight's rows."""

    earlier: Ints  # the earlier row's number, or NEW
    certain: Flags  # false where it could as well be another row that looks the same
    doubtful: Flags  # true where it was paired by so few cells that chance could have done it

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


def match_rows(old: Identities, new: Identities) -> Match:
    """No earlier row is matched twice, so the second copy of a row is new."""
    names = [name for name in new.cells if name in old.cells]
    by_id = _match_ids(old, new)
    rows = np.flatnonzero(by_id.found)
    differences = count_differences(old, new, names, by_id.earlier[rows], rows)
    edited = rows[differences > 0]

    # A second match trusts an ID only where all cells agree, and pairs the other rows by cells.
    by_cells = Match(by_id.earlier.copy(), by_id.certain.copy(), by_id.doubtful.copy())
    by_cells.earlier[edited] = NEW
    by_cells.certain[edited] = False
    _match_cells(old, new, names, by_cells)
    renumbered = (
        len(edited) >= ENOUGH_PAIRS
        and not resemble(old, new, by_id.earlier[edited], edited)
        and 2 * by_cells.found[edited].sum() >= len(edited)
    )
    if renumbered or not len(rows):
        return by_cells

    # Cells overrule an ID only where they fit clearly better, as after a renumbering.
    disputed = edited[by_cells.certain[edited]]
    id_misfits = count_differences(old, new, names, by_id.earlier[disputed], disputed)
    cell_misfits = count_differences(old, new, names, by_cells.earlier[disputed], disputed)
    overruled = disputed[id_misfits - cell_misfits >= min(CLEARLY_FEWER, len(names))]
    displaced = np.isin(by_id.earlier, by_cells.earlier[overruled])
    by_id.earlier[displaced] = NEW
    by_id.earlier[overruled] = by_cells.earlier[overruled]

    # The rows that are left take their match by cells, if that earlier row is still free.
    rest = np.flatnonzero(~by_id.found & by_cells.found)
    is_free = by_id.unclaimed(len(old))
    rest = rest[is_free[by_cells.earlier[rest]]]
    # A row with an ID of its own is not an earlier one merely because they look alike.
    rest = rest[by_cells.certain[rest] | (new.ids[rest] == NULL)]
    by_id.earlier[rest] = by_cells.earlier[rest]
    by_id.certain[rest] = by_cells.certain[rest]
    by_id.doubtful[rest] = by_cells.doubtful[rest]
    return Match(by_id.earlier, by_id.certain & by_id.found, by_id.doubtful)


def _match_ids(old: Identities, new: Identities) -> Match:
    old_rows = np.flatnonzero(old.ids != NULL)
    new_rows = np.flatnonzero(new.ids != NULL)
    paired = _pair(old.ids[old_rows], new.ids[new_rows])  # its numbers index `old_rows`
    is_paired = paired.found
    rows = new_rows[is_paired]
    match = Match.none(len(new))
    match.earlier[rows] = old_rows[paired.earlier[is_paired]]
    match.certain[rows] = True
    return match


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


def occurrences(keys: Ints) -> Ints:
    """How many equal keys come before each."""
    counts = np.zeros(len(keys), np.int64)
    repeated = pd.Series(keys).duplicated(keep=False).to_numpy()
    by_key = pd.Series(keys[repeated]).groupby(keys[repeated])
    counts[repeated] = by_key.cumcount().to_numpy()
    return counts


def _match_cells(old: Identities, new: Identities, names: list[str], match: Match) -> None:
    """Pair the rows that `match` has left: first equal ones, then those that partly changed."""
    # These are the rows that are still unpaired. Keys and flags in the loop have an entry for each.
    old_rows = np.flatnonzero(match.unclaimed(len(old)))
    new_rows = np.flatnonzero(~match.found)
    if not (names and len(old_rows) and len(new_rows)):
        return
    contents = new.keys(names)
    distinct = np.flatnonzero(~pd.Series(contents).duplicated().to_numpy())

    for subset in _subsets(names):
        is_partial = subset is not names
        old_keys = old.keys(subset, old_rows)
        new_keys = new.keys(subset, new_rows)
        if not pd.Series(new_keys).isin(old_keys).any():
            continue
        certain = _pair(old_keys, new_keys).certain
        if is_partial and not certain.any():
            continue

        # A pair is not certain if another row, anywhere in tonight's table, shares its key.
        keys = new.keys(subset)[distinct] if is_partial else contents
        keys, counts = np.unique(keys, return_counts=True)
        certain &= ~pd.Series(new_keys).isin(keys[counts > 1]).to_numpy()
        doubtful = np.zeros(len(new_rows), bool)
        if is_partial:
            # Good-Turing: how often a row that is really new would equal a single earlier one.
            twin_share = 2 * (counts == 2).sum() / len(distinct)
            by_chance = twin_share * len(new_rows) * min(1, len(old_rows) / len(distinct))
            tells_rows_apart = 2 * (counts == 1).sum() >= len(distinct)
            if not tells_rows_apart or certain.sum() <= CHANCE_FACTOR * by_chance:
                continue
            doubtful = ~certain | (by_chance > CHANCE_PAIRS)

        paired = _pair_by_label(old_keys, old.labels[old_rows], new_keys, new.labels[new_rows])
        is_paired = paired.found
        rows = new_rows[is_paired]
        match.earlier[rows] = old_rows[paired.earlier[is_paired]]
        match.certain[rows] = certain[is_paired]
        match.doubtful[rows] = doubtful[is_paired]
        old_rows = old_rows[paired.unclaimed(len(old_rows))]
        new_rows = new_rows[~is_paired]
        if not (len(old_rows) and len(new_rows)):
            return


def _pair_by_label(old_keys: Ints, old_labels: Ints, new_keys: Ints, new_labels: Ints) -> Match:
    """Pair equal keys. Among rows that look the same, those with the same label go together."""
    paired = _pair(old_keys + old_labels, new_keys + new_labels)
    old_left = np.flatnonzero(paired.unclaimed(len(old_keys)))
    new_left = np.flatnonzero(~paired.found)
    relabelled = _pair(old_keys[old_left], new_keys[new_left])  # its numbers index `old_left`
    is_paired = relabelled.found
    paired.earlier[new_left[is_paired]] = old_left[relabelled.earlier[is_paired]]
    return paired


def _subsets(names: list[str]) -> Iterator[list[str]]:
    """Sets of columns that may have stayed the same, the strictest first."""
    yield names

    # We try all columns but one, random sets that get ever smaller, all but the most telling ones,
    # and single columns.
    names = names[:MOST_COLUMNS]
    rng = np.random.default_rng(0)
    subsets = [[name for name in names if name != changed] for changed in names]
    for share in np.linspace(0.8, 0.3, RANDOM_SUBSETS):
        subsets.append([name for name in names if rng.random() < share])
    subsets += [names[first:] for first in range(len(names))]
    subsets += [[name] for name in names]

    distinct = dict.fromkeys(tuple(subset) for subset in subsets if subset)
    smallest_first = sorted(distinct, key=len)
    for subset in reversed(smallest_first):
        yield list(subset)


def _pair(old_keys: Ints, new_keys: Ints) -> Match:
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
