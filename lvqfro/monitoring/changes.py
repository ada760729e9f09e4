"""Which of tonight's sampled rows were added, and which were there before."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lvqfro.monitoring.sample import RowSample
from lvqfro.monitoring.splits.matching import match_rows
from lvqfro.monitoring.splits.pairs import (
    ENOUGH_PAIRS,
    NEW,
    Match,
    count_differences,
    resemble,
)
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL

SNAPSHOT_SHARE = 0.9  # with so many of its rows new, a source is judged whole as the night's rows
REWRITTEN_COLUMNS = 2  # a row with so many other cells, and a label drawn afresh, is a new one
LOOKALIKE_SHARE = 0.1  # of the rows; if more are equal by chance, they may hide added ones


@dataclass(frozen=True)
class Changes:
    old: RowSample
    new: RowSample
    earlier: Ints  # for each row of `new`: its row in `old`, if that is certain, or NEW
    added: Flags  # for each row of `new`
    added_count: int  # in the whole table
    snapshot: bool  # whether nearly all rows are new
    # Whether the added rows are a fair sample. One that equals a deleted row cannot be seen.
    fair: bool

    @classmethod
    def between(cls, old: RowSample, new: RowSample) -> "Changes":
        share = min(old.layout.share, new.layout.share)
        match = match_samples(old, new)
        if _are_other_rows(old, new, match):
            match = Match.none(len(new))
        # A row outside the common sample is unmatched whether it is new or not.
        table_rows = new.layout.table_rows
        picked = new.places <= share
        added = picked & ~match.found
        count = round(added.sum() / max(picked.sum(), 1) * table_rows)

        # If rows were only appended, their number is exact, and the sample's last rows count too.
        appended = new.numbers >= old.layout.table_rows
        if share < 1 and appended.any() and (added == (appended & picked)).all():
            added = appended & ~match.found
            count = table_rows - old.layout.table_rows

        gone = match.unclaimed(len(old)) & (old.places <= share)
        lookalikes = match.found & ~match.certain
        has_many_lookalikes = lookalikes.sum() > LOOKALIKE_SHARE * picked.sum()
        may_hide_added_rows = has_many_lookalikes and 2 * gone.sum() > added.sum()
        return cls(
            old=old,
            new=new,
            earlier=np.where(match.certain, match.earlier, NEW),
            added=added,
            added_count=count,
            snapshot=count >= SNAPSHOT_SHARE * table_rows,
            fair=not may_hide_added_rows,
        )

    @cached_property
    def columns(self) -> set[str]:
        """The columns that both samples hold."""
        return set(self.old.layout.columns) & set(self.new.layout.columns)

    def changed(self, name: str) -> Flags:
        """For each row of `new`: whether it was there before, with another value in this column."""
        return self._differ(self.old.identities.cells[name], self.new.identities.cells[name])

    def relabelled(self) -> Flags:
        return self._differ(self.old.identities.labels, self.new.identities.labels)

    def touched(self) -> Flags:
        """The rows that are added or changed in any way."""
        is_touched = self.added | self.relabelled()
        for name in self.columns:
            is_touched |= self.changed(name)
        return is_touched

    def _differ(self, old: Ints, new: Ints) -> Flags:
        return np.asarray((self.earlier != NEW) & (old[self.earlier] != new))


def match_samples(old: RowSample, new: RowSample) -> Match:
    earlier = old.identities
    if old.layout.id_column != new.layout.id_column:
        earlier = replace(earlier, ids=np.full(len(old), NULL))
    return match_rows(earlier, new.identities)


def _are_other_rows(old: RowSample, new: RowSample, match: Match) -> bool:
    """Whether the matched rows only share a row number, or a subject such as a daily flight."""
    rows = np.flatnonzero(match.certain)
    if len(rows) < ENOUGH_PAIRS:
        return False
    before = old.identities
    now = new.identities
    earlier = match.earlier[rows]
    names = [name for name in now.cells if name in before.cells]
    changed_columns = np.median(count_differences(before, now, names, earlier, rows))
    if not changed_columns:
        return False

    # Labels were drawn afresh if they differ over half as often as shuffled ones would.
    old_labels = before.labels[earlier]
    new_labels = now.labels[rows]
    shuffled_labels = np.random.default_rng(0).permutation(new_labels)
    differing = (old_labels != new_labels).sum()
    by_chance = (old_labels != shuffled_labels).sum()
    if changed_columns >= REWRITTEN_COLUMNS and 2 * differing > by_chance:
        return True
    return not resemble(before, now, earlier, rows)
