"""The sides that unknown rows may have had, by their places in a source that keeps its order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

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
from lvqfro.table.hashing import NULL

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
    is_oldest: Flags  # the same: whether it has aged out by its time
    anchors: Ints
    earlier_anchors: Ints

    @cached_property
    def aged_out(self) -> Ints:
        earlier_count = self.earlier.source_rows
        return rows_aged_out(self.anchors, self.earlier_anchors, len(self.rows), earlier_count)

    def sides_in_their_place(self, unknown: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Pairs of arrays: some of the rows, and the side of a gone row in the place of each."""
        for new_rows, old_rows in self._pairs(unknown):
            could_be = self._could_be(new_rows, old_rows)
            yield new_rows, np.where(could_be, self.earlier.sides[old_rows], Side.UNUSED)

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
        is_edit = is_near & self._could_be(new_rows, old_rows) & is_usual & are_alike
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

    def _could_be(self, new_rows: Ints, old_rows: Ints) -> Flags:
        """Sorted by store, a window's new rows stand where its oldest did. An ID outweighs that."""
        is_replaced = self.is_oldest[old_rows] & (self.rows.ids[new_rows] != NULL)
        return np.asarray(self.is_gone[old_rows] & ~is_replaced)

    def _pairs(self, unknown: Ints) -> list[tuple[Ints, Ints]]:
        """As `rows_in_their_place`. At a window's seams, the labels must bear the places out."""
        anchors = self.anchors, self.earlier_anchors
        pairs = list(rows_in_their_place(unknown, *anchors, self.earlier.source_rows))
        if not pairs:
            return pairs
        at_seams = [may_be_at_a_seam(new, *anchors, len(self.aged_out)) for new, _ in pairs]

        new_rows, old_rows = pairs[0]
        labels = self.rows.labels[new_rows[at_seams[0]]]
        old_labels = self.earlier.identities.labels[old_rows[at_seams[0]]]
        strangers = np.random.default_rng(0).permutation(old_labels)
        differing = np.count_nonzero(labels != old_labels)
        by_chance = np.count_nonzero(labels != strangers)
        if 2 * differing + LABELS_BY_LUCK < by_chance:
            return pairs
        return [(new[~seam], old[~seam]) for (new, old), seam in zip(pairs, at_seams, strict=True)]
