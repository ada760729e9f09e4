"""Which of tonight's sampled rows were added, and which were there before."""

from dataclasses import dataclass, replace

import numpy as np

from lvqfro.core.arrays import Flags, Ints
from lvqfro.monitoring.sample import RowSample
from lvqfro.splits.identity import NULL, Identities
from lvqfro.splits.matching import ENOUGH_PAIRS, NEW, Match, match_rows, resemble

SNAPSHOT_SHARE = 0.9  # with so many of its rows new, a source is judged whole as the night's rows
LOOKALIKE_SHARE = 0.1  # of the rows; if more are equal by chance, they may hide added ones


@dataclass(frozen=True)
class Changes:
    old: RowSample
    new: RowSample
    earlier: Ints  # for each row of `new`: its row in `old`, if that is certain, or NEW
    added: Flags
    added_count: int  # in the whole table
    snapshot: bool
    # Whether the added rows are a fair sample. One that equals a deleted row cannot be seen.
    fair: bool

    @classmethod
    def between(cls, old: RowSample, new: RowSample) -> "Changes":
        share = min(old.layout.share, new.layout.share)
        match = match_samples(old, new)
        pairs = np.flatnonzero(match.certain)
        if len(pairs) >= ENOUGH_PAIRS and _strangers(old, new, match.earlier[pairs], pairs):
            match = Match.none(len(new))  # each export numbers its own rows
        # A row outside the common sample is unmatched whether it is new or not.
        picked = new.places <= share
        added = picked & ~match.found
        count = round(added.sum() / max(picked.sum(), 1) * new.layout.table_rows)
        appended = new.numbers >= old.layout.table_rows
        if share < 1 and appended.any() and (added == (appended & picked)).all():
            added, count = appended & ~match.found, new.layout.table_rows - old.layout.table_rows
        gone = (match.unclaimed(len(old)) & (old.places <= share)).sum()
        lookalikes = (match.found & ~match.certain).sum() > LOOKALIKE_SHARE * picked.sum()
        fair = not (lookalikes and 2 * gone > added.sum())
        snapshot = count >= SNAPSHOT_SHARE * new.layout.table_rows
        return cls(
            old, new, np.where(match.certain, match.earlier, NEW), added, count, snapshot, fair
        )

    def changed(self, name: str) -> Flags:
        """The earlier rows that now have another value in this column."""
        return self._differ(self.old.identities.cells[name], self.new.identities.cells[name])

    def relabelled(self) -> Flags:
        return self._differ(self.old.identities.labels, self.new.identities.labels)

    def touched(self) -> Flags:
        """The rows that are added or changed in any way."""
        found = self.added | self.relabelled()
        for name in self.old.identities.cells.keys() & self.new.identities.cells.keys():
            found |= self.changed(name)
        return found

    def _differ(self, old: Ints, new: Ints) -> Flags:
        return np.asarray((self.earlier != NEW) & (old[self.earlier] != new))


def match_samples(old: RowSample, new: RowSample) -> Match:
    earlier: Identities = old.identities
    if old.layout.id_column != new.layout.id_column:
        earlier = replace(earlier, ids=np.full(len(old), NULL))
    return match_rows(earlier, new.identities)


def _strangers(old: RowSample, new: RowSample, earlier: Ints, rows: Ints) -> bool:
    names = [name for name in new.layout.columns if name in old.identities.cells]
    equal = old.identities.keys(names, earlier) == new.identities.keys(names, rows)
    return not equal.all() and not resemble(old.identities, new.identities, earlier, rows)
