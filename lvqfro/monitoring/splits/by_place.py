"""The sides that unknown rows may have had, by their places in a source that keeps its order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.order import (
    may_be_at_a_seam,
    rows_aged_out,
    rows_in_their_place,
    rows_replaced_one_for_one,
    stretches_of,
)
from lvqfro.monitoring.splits.pairs import LABELS_BY_LUCK, count_differences, most_edited, resemble
from lvqfro.monitoring.splits.sides import Side, lowest_of_key
from lvqfro.table.arrays import Flags, Ints

NEARLY_ALL = 0.9


class Edits(NamedTuple):
    rows: Ints  # of tonight's
    earlier_rows: Ints  # that they were


@dataclass(frozen=True)
class Places:
    """`anchors` are the recognized rows, and `earlier_anchors` the numbers that they had."""

    earlier: Ledger
    rows: Identities
    names: list[str]
    is_gone: Flags  # for each row of the last source
    anchors: Ints
    earlier_anchors: Ints

    @cached_property
    def aged_out(self) -> Ints:
        earlier_count = self.earlier.source_rows
        return rows_aged_out(self.anchors, self.earlier_anchors, len(self.rows), earlier_count)

    def without_replaced(self, oldest: Ints, unknown: Ints) -> "Places":
        """In a window that is sorted by store, new rows stand where the `oldest` ones stood.

        Those lose their sides here, unless other rows of their time stay, or the labels show edits.
        """
        if not len(oldest):
            return self
        times = self.earlier.times
        replaced = oldest[~pd.Series(times[oldest]).isin(times[~self.is_gone]).to_numpy()]
        new_rows, old_rows = rows_replaced_one_for_one(unknown, self.anchors, self.earlier_anchors)
        is_in_their_place = np.isin(old_rows, replaced)
        if self._labels_agree(new_rows[is_in_their_place], old_rows[is_in_their_place]):
            return self
        sides = self.earlier.sides.copy()
        sides[replaced] = Side.UNUSED
        return replace(self, earlier=replace(self.earlier, sides=sides))

    def sides_in_their_place(self, unknown: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Pairs of arrays: some of the rows, and the side of a gone row in the place of each."""
        for new_rows, old_rows in self._pairs(unknown):
            sides = np.where(self.is_gone[old_rows], self.earlier.sides[old_rows], Side.UNUSED)
            yield new_rows, sides

    def plain_edits(self, unknown: Ints) -> Edits:
        """The rows that replace others one for one, and differ from them in few cells.

        There are none unless nearly all such rows differ so little, and strangers would not.
        """
        old = self.earlier.identities
        new_rows, old_rows = rows_replaced_one_for_one(unknown, self.anchors, self.earlier_anchors)
        differences = count_differences(old, self.rows, self.names, old_rows, new_rows)
        is_near = differences <= most_edited(self.names)
        is_usual = is_near.sum() >= NEARLY_ALL * len(is_near)
        are_alike = resemble(old, self.rows, old_rows, new_rows)
        is_edit = is_near & self.is_gone[old_rows] & is_usual & are_alike
        return Edits(new_rows[is_edit], old_rows[is_edit])

    def sides_of_like_edits(self, edits: Edits, unknown: Ints, gone: Ints) -> Ints:
        """For each row: the most seen side among the gone rows that it could be by such an edit.

        Those stood in its stretch, and equal it in the columns that `edits` left alone.
        """
        old = self.earlier.identities
        kept = []
        for name in self.names:
            is_same = old.cells[name][edits.earlier_rows] == self.rows.cells[name][edits.rows]
            if is_same.mean() >= NEARLY_ALL:
                kept.append(name)
        stretches, old_stretches = stretches_of(unknown, gone, self.anchors, self.earlier_anchors)
        keys = self.rows.keys(kept, unknown) + stretches.astype(np.uint64)
        old_keys = old.keys(kept, gone) + old_stretches.astype(np.uint64)
        return lowest_of_key(self.earlier.sides[gone], old_keys, keys)

    def _pairs(self, unknown: Ints) -> list[tuple[Ints, Ints]]:
        """As `rows_in_their_place`. At a window's seams, the labels must bear the places out."""
        anchors = self.anchors, self.earlier_anchors
        pairs = list(rows_in_their_place(unknown, *anchors, self.earlier.source_rows))
        if not pairs:
            return pairs
        at_seams = [may_be_at_a_seam(new, *anchors, len(self.aged_out)) for new, _ in pairs]

        new_rows, old_rows = pairs[0]
        if self._labels_agree(new_rows[at_seams[0]], old_rows[at_seams[0]]):
            return pairs
        return [(new[~seam], old[~seam]) for (new, old), seam in zip(pairs, at_seams, strict=True)]

    def _labels_agree(self, new_rows: Ints, old_rows: Ints) -> bool:
        """Whether the paired rows' labels differ far less often than those of strangers."""
        labels = self.rows.labels[new_rows]
        old_labels = self.earlier.identities.labels[old_rows]
        strangers = np.random.default_rng(0).permutation(old_labels)
        differing = np.count_nonzero(labels != old_labels)
        by_chance = np.count_nonzero(labels != strangers)
        return bool(2 * differing + LABELS_BY_LUCK < by_chance)
