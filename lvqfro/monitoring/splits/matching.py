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
SINGLE_COLUMNS = 6  # the most telling ones are each tried alone
RANDOM_SUBSETS = 24  # one of them nearly always avoids three changed columns
CHANCE_FACTOR = 4  # a set of columns must pair so many times the rows that chance would
CHANCE_PAIRS = 0.5  # where chance would make more pairs than this, any of them may be false
ENOUGH_PAIRS = 20  # to tell whether paired rows resemble each other


class Match(NamedTuple):
    """For each of tonight's rows."""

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
    by_id = Match.none(len(new))
    old_rows = np.flatnonzero(old.ids != NULL)
    new_rows = np.flatnonzero(new.ids != NULL)
    at = _pair(old.ids[old_rows], new.ids[new_rows]).earlier
    rows = new_rows[at != NEW]
    earlier = old_rows[at[at != NEW]]
    by_id.earlier[rows] = earlier
    by_id.certain[rows] = True

    edited = rows[count_differences(old, new, names, earlier, rows) > 0]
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
    rivals = edited[by_cells.certain[edited]]
    misfits = [
        count_differences(old, new, names, m.earlier[rivals], rivals) for m in (by_id, by_cells)
    ]
    moved = rivals[misfits[0] - misfits[1] >= min(2, len(names))]
    by_id.earlier[np.isin(by_id.earlier, by_cells.earlier[moved])] = NEW
    by_id.earlier[moved] = by_cells.earlier[moved]
    rest = np.flatnonzero(~by_id.found & by_cells.found)
    rest = rest[by_id.unclaimed(len(old))[by_cells.earlier[rest]]]
    # A row with an ID of its own is not an earlier one merely because they look alike.
    rest = rest[by_cells.certain[rest] | (new.ids[rest] == NULL)]
    by_id.earlier[rest] = by_cells.earlier[rest]
    by_id.certain[rest] = by_cells.certain[rest]
    by_id.doubtful[rest] = by_cells.doubtful[rest]
    return Match(by_id.earlier, by_id.certain & by_id.found, by_id.doubtful)


def resemble(old: Identities, new: Identities, earlier: Ints, rows: Ints) -> bool:
    """Whether paired rows agree in some column far more than strangers do: Cohen's kappa > 0.5."""
    strangers = np.random.default_rng(0).permutation(earlier)
    for name in new.cells.keys() & old.cells.keys():
        cells = new.cells[name][rows]
        differ, by_chance = ((old.cells[name][at] != cells).sum() for at in (earlier, strangers))
        if by_chance >= ENOUGH_PAIRS / 2 and 2 * differ < by_chance:
            return True
    return False


def occurrences(keys: Ints) -> Ints:
    """How many equal keys come before each."""
    counts = np.zeros(len(keys), np.int64)
    repeated = pd.Series(keys).duplicated(keep=False).to_numpy()
    counts[repeated] = pd.Series(keys[repeated]).groupby(keys[repeated]).cumcount().to_numpy()
    return counts


def _match_cells(old: Identities, new: Identities, names: list[str], match: Match) -> None:
    """Pair the rows that `match` has left: first equal ones, then those that partly changed."""
    old_rows = np.flatnonzero(match.unclaimed(len(old)))
    new_rows = np.flatnonzero(~match.found)
    if not (names and len(old_rows) and len(new_rows)):
        return
    contents = new.keys(names)
    distinct = np.flatnonzero(~pd.Series(contents).duplicated().to_numpy())
    for subset in _subsets(names):
        old_keys = old.keys(subset, old_rows)
        new_keys = new.keys(subset, new_rows)
        if not pd.Series(new_keys).isin(old_keys).any():
            continue
        paired = _pair(old_keys, new_keys)
        if subset is not names and not paired.certain.any():
            continue
        # How many different rows of tonight's whole table share each key.
        keys = contents if subset is names else new.keys(subset)[distinct]
        keys, counts = np.unique(keys, return_counts=True)
        certain = paired.certain & ~pd.Series(new_keys).isin(keys[counts > 1]).to_numpy()
        doubtful = np.zeros(len(new_rows), bool)
        if subset is not names:
            # Good-Turing: how often a row that is really new would equal a single earlier one.
            twin_share = 2 * (counts == 2).sum() / len(distinct)
            by_chance = twin_share * len(new_rows) * min(1, len(old_rows) / len(distinct))
            telling = 2 * (counts == 1).sum() >= len(distinct)
            if not telling or certain.sum() <= CHANCE_FACTOR * by_chance:
                continue
            doubtful = ~certain | (by_chance > CHANCE_PAIRS)
        # Among rows that look the same, those with the same label belong together.
        labelled = _pair(old_keys + old.labels[old_rows], new_keys + new.labels[new_rows])
        free = np.flatnonzero(labelled.unclaimed(len(old_rows)))
        open_rows = ~labelled.found
        relabelled = _pair(old_keys[free], new_keys[open_rows])
        labelled.earlier[open_rows] = np.append(free, NEW)[relabelled.earlier]
        found = labelled.found
        match.earlier[new_rows[found]] = old_rows[labelled.earlier[found]]
        match.certain[new_rows[found]] = certain[found]
        match.doubtful[new_rows[found]] = doubtful[found]
        old_rows = old_rows[labelled.unclaimed(len(old_rows))]
        new_rows = new_rows[~found]
        if not (len(old_rows) and len(new_rows)):
            return


def _subsets(names: list[str]) -> Iterator[list[str]]:
    """Sets of columns that may have stayed the same, the strictest first."""
    yield names
    names = names[:MOST_COLUMNS]
    rng = np.random.default_rng(0)
    subsets = [[name for name in names if name != changed] for changed in names]
    for share in np.linspace(0.8, 0.3, RANDOM_SUBSETS):
        subsets.append([name for name in names if rng.random() < share])
    subsets += [[name] for name in names[:SINGLE_COLUMNS]]
    yield from map(list, sorted(dict.fromkeys(map(tuple, filter(None, subsets))), key=len)[::-1])


def _pair(old_keys: Ints, new_keys: Ints) -> Match:
    """The first of equal keys go together, then the second, and so on."""
    old_turns = occurrences(old_keys)
    new_turns = occurrences(new_keys)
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
