"""Rows without an ID that could be earlier ones, edited beyond recognition."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import SPARE_COLUMNS, Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.matching import Match, count_differences
from lvqfro.monitoring.splits.order import (
    are_in_order,
    keeps_its_order,
    rolls_on,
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
LABELS_BY_LUCK = 4  # so many more labels may agree between strangers


def limits_of_lookalikes(earlier: Ledger, rows: Identities, match: Match) -> Ints:
    """For each of tonight's rows: the most seen side among the earlier rows that it could be.

    That is a row which has just gone, and which had its place or enough of its cells.
    """
    limits = np.full(len(rows), Side.UNUSED, np.int8)
    names = [name for name in rows.cells if name in earlier.identities.cells]

    differences = _count_edits(earlier.identities, rows, names, match)

    # Without an ID, a row that differs much from its match may share a cell with it by chance.
    is_sure = match.found & ~match.doubtful & (differences <= _most_edited(names))
    # Rows that came back after some time have no place in the last source's order.
    anchors = np.flatnonzero(is_sure & (match.earlier < earlier.source_rows))
    is_ordered = keeps_its_order(match.earlier[anchors])
    if is_ordered:
        # So may one that differs a little, and is out of order.
        is_in_order = are_in_order(match.earlier[anchors])
        moved = anchors[~is_in_order]
        is_sure[moved] = differences[moved] == 0
        anchors = anchors[is_in_order]

    # `unknown` numbers tonight's rows, and `gone` those of the ledger.
    unknown = np.flatnonzero(~is_sure & (rows.ids == NULL))
    is_gone = np.arange(len(earlier.sides)) < earlier.source_rows
    is_gone[match.earlier[is_sure]] = False
    gone = np.flatnonzero(is_gone)
    if not len(unknown) or not len(gone):
        return limits

    if is_ordered:
        for new_rows, old_rows in _pairs_by_place(earlier, rows, unknown, anchors, match):
            old_sides = np.where(is_gone[old_rows], earlier.sides[old_rows], Side.UNUSED)
            limits[new_rows] = np.minimum(limits[new_rows], old_sides)

    # For each set of columns that may have stayed the same, rows are compared in those alone.
    pairing = _Pairing(earlier, rows, unknown, gone)
    for kept in pairing.unedited_columns(names):
        gone_keys = earlier.identities.keys(kept, gone)
        most_seen = pd.Series(earlier.sides[gone]).groupby(gone_keys).min()
        keys = pd.Series(rows.keys(kept, unknown))
        sides = keys.map(most_seen).fillna(int(Side.UNUSED)).to_numpy(np.int8)
        limits[unknown] = np.minimum(limits[unknown], sides)
    return limits


def _pairs_by_place(
    earlier: Ledger, rows: Identities, unknown: Ints, anchors: Ints, match: Match
) -> list[tuple[Ints, Ints]]:
    """As `rows_in_their_place`. In a rolling window, the labels must bear the places out."""
    earlier_anchors = match.earlier[anchors]
    pairs = list(rows_in_their_place(unknown, anchors, earlier_anchors, earlier.source_rows))
    if not pairs or not rolls_on(anchors, earlier_anchors, len(rows), earlier.source_rows):
        return pairs
    new_rows, old_rows = pairs[0]
    labels = rows.labels[new_rows]
    old_labels = earlier.identities.labels[old_rows]
    strangers = np.random.default_rng(0).permutation(old_labels)
    differing = np.count_nonzero(labels != old_labels)
    by_chance = np.count_nonzero(labels != strangers)
    return pairs if 2 * differing + LABELS_BY_LUCK < by_chance else []


def _count_edits(earlier: Identities, rows: Identities, names: list[str], match: Match) -> Ints:
    """The cells in which each row differs from its match. It is 0 for a row with an ID."""
    by_cells = np.flatnonzero(match.found & (rows.ids == NULL))
    counts = np.zeros(len(rows), np.int32)
    counts[by_cells] = count_differences(earlier, rows, names, match.earlier[by_cells], by_cells)
    return counts


def _most_edited(names: list[str]) -> int:
    return int(np.clip(len(names) - 1, 0, SPARE_COLUMNS))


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
        for edited in combinations(names[:TELLING_COLUMNS], _most_edited(names)):
            kept = [name for name in names if name not in edited]
            if self._any_equal(kept) and self._unpaired(kept).ratio <= 1:
                yield kept

        # An edit of more cells needs clear evidence. We gather the columns that strengthen it.
        kept = []
        ratio = 1.0
        for name in names:
            with_column = self._unpaired([*kept, name]).ratio
            if with_column < ratio:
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

    def _unpaired(self, names: list[str]) -> _Unpaired:
        keys = self.rows.keys(names, self.unknown)
        most_pairs = min(len(self.unknown), len(self.gone))

        def unpaired_with(earlier_rows: Ints) -> int:
            earlier_keys = self.earlier.identities.keys(names, earlier_rows)
            return most_pairs - _count_pairs(keys, earlier_keys)

        return _Unpaired(unpaired_with(self.gone), min(map(unpaired_with, self._random_sets)))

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
