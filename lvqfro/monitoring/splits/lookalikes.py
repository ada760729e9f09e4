"""Rows without an ID that could be earlier ones, edited beyond recognition."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.matching import Match, count_differences, most_edited
from lvqfro.monitoring.splits.order import (
    are_in_order,
    are_in_step,
    keeps_its_order,
    may_be_at_a_seam,
    rows_aged_out,
    rows_in_their_place,
)
from lvqfro.monitoring.splits.sides import Side
from lvqfro.table.arrays import Ints
from lvqfro.table.hashing import NULL

# An edit in less telling columns than these leaves a row recognizable anyway.
TELLING_COLUMNS = 8
RANDOM_DRAWS = 19  # which fresh rows beat in one case of twenty
CHANCE_ROWS = 10  # added to both counts of unpaired rows, so that a handful proves nothing
CLEAR_RATIO = 0.75
STRONGER = 0.9  # a column that changed also lowers the ratio a little, by chance
MANY_ROWS = 50_000  # then one random set is too like any other to fake such a ratio
LABELS_BY_LUCK = 4  # so many more labels may agree between strangers


class Lookalikes(NamedTuple):
    limits: Ints  # for each of tonight's rows: the most seen side among the rows that it could be
    vanished: int = 0  # training rows that neither aged out nor left a row in their place


def find_lookalikes(earlier: Ledger, rows: Identities, match: Match) -> Lookalikes:
    """A row could be one that has just gone, and that had its place or enough of its cells."""
    limits = np.full(len(rows), Side.UNUSED, np.int8)
    names = [name for name in rows.cells if name in earlier.identities.cells]

    differences = _count_edits(earlier.identities, rows, names, match)

    # Chance may give a row the cells of another, but would not also put it in that row's place.
    is_sure = match.found & ~match.doubtful
    found = np.flatnonzero(match.found)
    is_sure[found] |= are_in_step(found, match.earlier[found])
    # Rows that came back after some time have no place in the last source's order.
    anchors = np.flatnonzero(is_sure & (match.earlier < earlier.source_rows))
    is_ordered = keeps_its_order(match.earlier[anchors])
    if is_ordered:
        # An edited row that is out of order may be a stranger.
        is_in_order = are_in_order(match.earlier[anchors])
        moved = anchors[~is_in_order]
        is_sure[moved] = differences[moved] == 0
        anchors = anchors[is_in_order]

    # `unknown` numbers tonight's rows, and `gone` those of the ledger.
    unknown = np.flatnonzero(~is_sure & (rows.ids == NULL))
    is_free = np.ones(len(earlier.sides), bool)
    is_free[match.earlier[is_sure]] = False
    is_gone = is_free & (np.arange(len(is_free)) < earlier.source_rows)
    gone = np.flatnonzero(is_gone)
    if not len(unknown):
        return Lookalikes(limits)

    # Rows that are equal in the columns that paired them may have been taken for each other.
    with_all = _Pairing(earlier, rows, unknown, np.flatnonzero(is_free))
    limits[unknown] = with_all.most_seen_sides(match.stable_sets)
    if not len(gone):
        return Lookalikes(limits)

    suspects: list[Ints] = [gone]
    has_vanished = is_gone & match.unclaimed(len(is_gone)) & (earlier.sides == Side.TRAINING)
    if is_ordered:
        earlier_anchors = match.earlier[anchors]
        aged_out = rows_aged_out(anchors, earlier_anchors, len(rows), earlier.source_rows)
        pairs = _pairs_by_place(earlier, rows, unknown, anchors, earlier_anchors, len(aged_out))
        for new_rows, old_rows in pairs:
            old_sides = np.where(is_gone[old_rows], earlier.sides[old_rows], Side.UNUSED)
            limits[new_rows] = np.minimum(limits[new_rows], old_sides)
            has_vanished[old_rows] = False
        has_vanished[aged_out] = False
        # Many rows that aged out would hide a few that were edited and moved.
        gone_early = np.setdiff1d(gone, aged_out)
        if 0 < len(gone_early) < len(gone):
            suspects.append(gone_early)

    for gone_rows in suspects:
        pairing = _Pairing(earlier, rows, unknown, gone_rows)
        sides = pairing.most_seen_sides(pairing.unedited_columns(names))
        limits[unknown] = np.minimum(limits[unknown], sides)
    return Lookalikes(limits, int(has_vanished.sum()))


def _pairs_by_place(
    earlier: Ledger,
    rows: Identities,
    unknown: Ints,
    anchors: Ints,
    earlier_anchors: Ints,
    aged_out: int,
) -> list[tuple[Ints, Ints]]:
    """As `rows_in_their_place`. At a rolling window's seams, labels must bear the places out."""
    pairs = list(rows_in_their_place(unknown, anchors, earlier_anchors, earlier.source_rows))
    if not pairs:
        return pairs
    at_seams = [may_be_at_a_seam(new, anchors, earlier_anchors, aged_out) for new, _ in pairs]

    new_rows, old_rows = pairs[0]
    labels = rows.labels[new_rows[at_seams[0]]]
    old_labels = earlier.identities.labels[old_rows[at_seams[0]]]
    strangers = np.random.default_rng(0).permutation(old_labels)
    differing = np.count_nonzero(labels != old_labels)
    by_chance = np.count_nonzero(labels != strangers)
    if 2 * differing + LABELS_BY_LUCK < by_chance:
        return pairs
    return [(new[~seam], old[~seam]) for (new, old), seam in zip(pairs, at_seams, strict=True)]


def _count_edits(earlier: Identities, rows: Identities, names: list[str], match: Match) -> Ints:
    """The cells in which each row differs from its match. It is 0 for a row with an ID."""
    by_cells = np.flatnonzero(match.found & (rows.ids == NULL))
    counts = np.zeros(len(rows), np.int32)
    counts[by_cells] = count_differences(earlier, rows, names, match.earlier[by_cells], by_cells)
    return counts


class _Unpaired(NamedTuple):
    """How many rows find no equal, when the unknown ones are paired off with earlier rows."""

    with_gone: int
    with_random: int  # the fewest over several random sets, each as large as that of the gone rows

    @property
    def ratio(self) -> float:
        return (self.with_gone + CHANCE_ROWS) / (self.with_random + CHANCE_ROWS)


@dataclass(frozen=True)
class _Pairing:
    """In a few coarse columns, fresh rows equal gone ones too. Edited rows do so one to one."""

    earlier: Ledger
    rows: Identities
    unknown: Ints
    gone: Ints

    def most_seen_sides(self, column_sets: Iterable[list[str]]) -> Ints:
        """For each unknown row: of the gone rows that equal it in any of these sets of columns."""
        most_seen = np.full(len(self.unknown), Side.UNUSED, np.int8)
        for kept in column_sets:
            gone_keys = self.earlier.identities.keys(kept, self.gone)
            by_key = pd.Series(self.earlier.sides[self.gone]).groupby(gone_keys).min()
            keys = pd.Series(self.rows.keys(kept, self.unknown))
            sides = keys.map(by_key).fillna(int(Side.UNUSED)).to_numpy(np.int8)
            most_seen = np.minimum(most_seen, sides)
        return most_seen

    def unedited_columns(self, names: list[str]) -> Iterator[list[str]]:
        """Sets of columns in which the unknown rows look like the gone ones."""
        # An edit of a few cells is suspected unless some random rows pair off better.
        for edited in combinations(names[:TELLING_COLUMNS], most_edited(names)):
            kept = [name for name in names if name not in edited]
            if self._any_equal(kept) and self._unpaired(kept).ratio <= 1:
                yield kept

        # An edit of more cells needs clear evidence. We gather the columns that strengthen it.
        kept = []
        ratio = 1.0
        draws = RANDOM_DRAWS if len(self.gone) < MANY_ROWS else 1
        for name in names:
            with_column = self._unpaired([*kept, name], draws).ratio
            if with_column < STRONGER * ratio:
                kept.append(name)
                ratio = with_column
        if ratio < CLEAR_RATIO and not self._labels_are_strangers(kept):
            yield kept

    def _labels_are_strangers(self, names: list[str]) -> bool:
        """Whether the pairs in these columns have labels that agree no better than shuffled ones.

        Rows also pair off where each store loses a day and gains one. But edited rows keep their
        labels, and new days do not.
        """
        keys = self.rows.keys(names, self.unknown)
        gone_keys = self.earlier.identities.keys(names, self.gone)
        labels = self.rows.labels[self.unknown]
        gone_labels = self.earlier.identities.labels[self.gone]
        pairs = _count_pairs(keys, gone_keys)

        def pairs_lost_with(earlier_labels: Ints) -> int:
            return pairs - _count_pairs(keys + labels, gone_keys + earlier_labels)

        rng = np.random.default_rng(0)
        shuffles = (rng.permutation(gone_labels) for _ in range(RANDOM_DRAWS))
        by_chance = fmean(map(pairs_lost_with, shuffles))
        return by_chance > LABELS_BY_LUCK and pairs_lost_with(gone_labels) > by_chance / 2

    def _any_equal(self, names: list[str]) -> bool:
        keys = pd.Series(self.rows.keys(names, self.unknown))
        return bool(keys.isin(self.earlier.identities.keys(names, self.gone)).any())

    def _unpaired(self, names: list[str], draws: int = RANDOM_DRAWS) -> _Unpaired:
        keys = self.rows.keys(names, self.unknown)
        most_pairs = min(len(self.unknown), len(self.gone))

        def unpaired_with(earlier_rows: Ints) -> int:
            earlier_keys = self.earlier.identities.keys(names, earlier_rows)
            return most_pairs - _count_pairs(keys, earlier_keys)

        with_random = min(map(unpaired_with, self._random_sets[:draws]))
        return _Unpaired(unpaired_with(self.gone), with_random)

    @cached_property
    def _random_sets(self) -> list[Ints]:
        rng = np.random.default_rng(0)
        rows = np.arange(self.earlier.source_rows, dtype=np.int32)
        return [rng.choice(rows, len(self.gone), replace=False) for _ in range(RANDOM_DRAWS)]


def _count_pairs(keys: Ints, other_keys: Ints) -> int:
    """How many of the keys can each be given an equal one of the others."""
    codes, distinct = pd.factorize(np.append(keys, other_keys))
    counts = np.bincount(codes[: len(keys)], minlength=len(distinct))
    other_counts = np.bincount(codes[len(keys) :], minlength=len(distinct))
    return int(np.minimum(counts, other_counts).sum())
