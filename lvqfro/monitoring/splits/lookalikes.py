"""Rows that seem new but could be earlier ones, edited beyond recognition."""

from collections.abc import Iterator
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
from lvqfro.table.arrays import Flags, Ints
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
    """A row could be one that has gone, and that had its place or enough of its cells."""
    names = [name for name in rows.cells if name in earlier.identities.cells]
    is_sure, anchors = _sure_rows(earlier, rows, names, match)
    is_free = np.ones(len(earlier.sides), bool)  # for each of the ledger's rows
    is_free[match.earlier[is_sure]] = False
    limits = _limits_by_stable_sets(earlier, rows, match, is_sure, np.flatnonzero(is_free))

    # `unknown` numbers tonight's rows, and `gone` those of the last source.
    unknown = np.flatnonzero(~is_sure & (rows.ids == NULL))
    is_gone = is_free & (np.arange(len(is_free)) < earlier.source_rows)
    gone = np.flatnonzero(is_gone)
    if not len(unknown) or not len(gone):
        return Lookalikes(limits)

    suspects: list[Ints] = [gone]
    has_vanished = is_gone & match.unclaimed(len(is_gone)) & (earlier.sides == Side.TRAINING)
    if len(anchors):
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
        for kept in _Pairing(earlier, rows, unknown, gone_rows).unedited_columns(names):
            sides = _most_seen_sides(earlier, gone_rows, rows, unknown, kept)
            limits[unknown] = np.minimum(limits[unknown], sides)
    return Lookalikes(limits, int(has_vanished.sum()))


def _sure_rows(
    earlier: Ledger, rows: Identities, names: list[str], match: Match
) -> tuple[Flags, Ints]:
    """Which of tonight's rows are their match beyond doubt, and the anchors among them.

    Anchors are the rows that kept their order. A source that is shuffled has none.
    """
    # Chance may give a row the cells of another, but would not also put it in that row's place.
    is_sure = match.found & ~match.doubtful
    found = np.flatnonzero(match.found)
    is_sure[found] |= are_in_step(found, match.earlier[found])

    # Rows that came back after some time have no place in the last source's order.
    anchors = np.flatnonzero(is_sure & (match.earlier < earlier.source_rows))
    if not keeps_its_order(match.earlier[anchors]):
        return is_sure, anchors[:0]

    # An edited row that is out of order may be a stranger.
    is_in_order = are_in_order(match.earlier[anchors])
    moved = anchors[~is_in_order]
    moved = moved[rows.ids[moved] == NULL]
    differences = count_differences(earlier.identities, rows, names, match.earlier[moved], moved)
    is_sure[moved] = differences == 0
    return is_sure, anchors[is_in_order]


def _limits_by_stable_sets(
    earlier: Ledger, rows: Identities, match: Match, is_sure: Flags, free: Ints
) -> Ints:
    """A row could be any `free` earlier one that it equals in columns which edits leave alone."""
    limits = np.full(len(rows), Side.UNUSED, np.int8)
    unsure = np.flatnonzero(~is_sure)
    every_row = np.arange(len(earlier.sides))
    for stable in match.stable_sets:
        sides = _most_seen_sides(earlier, free, rows, unsure, stable.columns)
        limits[unsure] = np.minimum(limits[unsure], sides)
        # A row with a twin may have been taken for it, tonight or before.
        twins = stable.rows[~is_sure[stable.rows] & ~match.certain[stable.rows]]
        if len(twins):
            sides = _most_seen_sides(earlier, every_row, rows, twins, stable.columns)
            limits[twins] = np.minimum(limits[twins], sides)
    return limits


def _most_seen_sides(
    earlier: Ledger, old_rows: Ints, rows: Identities, new_rows: Ints, names: list[str]
) -> Ints:
    """For each of the new rows: among the old ones that equal it in these columns."""
    old_keys = earlier.identities.keys(names, old_rows)
    by_key = pd.Series(earlier.sides[old_rows]).groupby(old_keys).min()
    keys = pd.Series(rows.keys(names, new_rows))
    return np.asarray(keys.map(by_key).fillna(int(Side.UNUSED)).to_numpy(np.int8))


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
