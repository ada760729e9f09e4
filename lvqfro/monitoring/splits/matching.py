"""Which earlier row each of tonight's rows is. The splits and the nightly checks both go by this.

A row is known by its ID where it has one. IDs can be renumbered, though, and cells can be edited
or recomputed, so each is checked against the other.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import SPARE_COLUMNS, Identities
from lvqfro.monitoring.splits.stable_columns import column_sets
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL, NULL_HASH

NEW = -1
CHANCE_FACTOR = 4  # a set of columns must pair so many times the rows that chance would
FALSE_SHARE = 0.01  # if chance would make more of a set's pairs, each is in doubt
MORE_PAIRS = 1.1  # the factor by which a smaller set of columns must beat a larger one
PROGRESS_SHARE = 0.05  # of the unpaired rows, that a search must pair to be worth repeating
ENOUGH_PAIRS = 20  # to tell whether paired rows resemble each other
CLEARLY_FEWER = 2  # differing cells, for a match by cells to overrule one by ID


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

        Rows with an ID keep theirs, so that no ID is remembered twice.
        """
        earlier = self.earlier.copy()
        for _, rows, _ in self.stable_sets:
            if len(rows) < ENOUGH_PAIRS:
                earlier[rows[ids[rows] == NULL]] = NEW
        return self._replace(earlier=earlier)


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
    by_cells = _match_cells(old, new, names, by_cells)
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

    # Rows that share an ID were paired by their order alone, so they give way to a match by cells.
    claimed_by_cells = by_cells.earlier[~by_id.found & by_cells.certain]
    rivals = edited[np.isin(by_id.earlier[edited], claimed_by_cells)]
    if len(rivals):
        shares_id = pd.Series(new.ids).duplicated(keep=False).to_numpy()
        by_id.earlier[rivals[shares_id[rivals]]] = NEW

    # The rows that are left take their match by cells, if that earlier row is still free.
    rest = np.flatnonzero(~by_id.found & by_cells.found)
    is_free = by_id.unclaimed(len(old))
    rest = rest[is_free[by_cells.earlier[rest]]]
    # A row with an ID of its own is not an earlier one merely because they look alike.
    rest = rest[by_cells.certain[rest] | (new.ids[rest] == NULL)]
    by_id.earlier[rest] = by_cells.earlier[rest]
    by_id.certain[rest] = by_cells.certain[rest]
    by_id.doubtful[rest] = by_cells.doubtful[rest]
    return Match(by_id.earlier, by_id.certain & by_id.found, by_id.doubtful, by_cells.stable_sets)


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


def _match_cells(old: Identities, new: Identities, names: list[str], match: Match) -> Match:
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
        certain = _pair(old_keys, new_keys).certain & ~has_duplicate[self.new_rows]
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
        rows = self._record(
            old_keys, new_keys, _pair(old_keys, new_keys).certain & evidence.is_alone
        )
        self.stable_sets.append(StableSet(subset, rows, evidence.twin_share))

    def mark_doubts(self) -> None:
        """A false pair takes two rows that lack a true one, so the rows left over show the risk."""
        for _, rows, twin_share in self.stable_sets:
            is_risky = self._chance_pairs(twin_share) > FALSE_SHARE * len(rows)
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
        twin_share = 2 * (counts == 2).sum() / len(self.distinct)
        by_chance = CHANCE_FACTOR * self._chance_pairs(twin_share)
        is_clear = pairs > max(MORE_PAIRS * beyond, beyond + by_chance)
        return (
            _Evidence(int(pairs), is_alone, twin_share) if tells_rows_apart and is_clear else None
        )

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
    paired = _pair(old_keys + old_labels, new_keys + new_labels)
    old_left = np.flatnonzero(paired.unclaimed(len(old_keys)))
    new_left = np.flatnonzero(~paired.found)
    relabelled = _pair(old_keys[old_left], new_keys[new_left])  # its numbers index `old_left`
    is_paired = relabelled.found
    paired.earlier[new_left[is_paired]] = old_left[relabelled.earlier[is_paired]]
    return paired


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


def most_edited(names: Sequence[str]) -> int:
    """So many cells of a row may change without further evidence that it is the same row."""
    return int(np.clip(len(names) - 1, 0, SPARE_COLUMNS))
