"""Checks one source against an earlier one: in its added rows, its changed rows, and as a whole.

Row numbers here index tonight's sample, `Changes.new`.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from statistics import median, mode

import numpy as np

from lvqfro.monitoring.breaks import ENOUGH_ROWS, SELDOM, Finding, find_breaks, moves_on
from lvqfro.monitoring.changes import Changes, match_samples
from lvqfro.monitoring.comparison import find_drift
from lvqfro.monitoring.drift import column_distance
from lvqfro.monitoring.label_breaks import LabelCheck, repeated_rows
from lvqfro.monitoring.measuring import measure_rows, shared_columns
from lvqfro.monitoring.sample import RowSample
from lvqfro.monitoring.signal import Signal, SignalModel
from lvqfro.monitoring.spells import Timeline, lasting_breaks
from lvqfro.monitoring.stored import Observed
from lvqfro.monitoring.table_breaks import table_breaks
from lvqfro.monitoring.usual import (
    VARIED_VALUES,
    Usual,
    column_night,
    is_unusual,
    levels_of,
    top_share,
    unlabelled_share,
)
from lvqfro.records.manifest import AddedRows
from lvqfro.records.statistics import ColumnStatistics, Night, Scope, SourceStatistics
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.values import as_numbers, is_number

MOVED_DISTANCE = 0.3  # the model of the labels cannot be trusted on a column that moved further
LATE_LABELS = 2  # so many relabelled rows show that labels arrive late
MOSTLY = 0.9  # as a share of the rows
RATIO_SPREAD = 1.2  # between the quartiles of new over old values, if only their unit changed


class Inspection:
    def __init__(self, earlier: Observed, tonight: Observed, batches: Sequence[RowSample]) -> None:
        """`batches` hold rows that came together. Later rows must not dilute their faults."""
        self.old = earlier.statistics
        self.new = tonight.statistics
        self.target = tonight.target
        self.changes = None
        self._batches = batches
        if earlier.sample and tonight.sample:
            self.changes = Changes.between(earlier.sample, tonight.sample)
            self._model = SignalModel(earlier.sample, tonight.sample, self.old.largest)
        self.snapshot = bool(self.changes and self.changes.snapshot)
        if changes := self.changes:
            self.usual = Usual(self.old, changes.old, changes.added_count, grows=not self.snapshot)
        else:
            self.usual = Usual(self.old)
        # What nights usually bring says nothing about the rows that were there already.
        self._nothing_usual = Usual.nothing(self.old)

    def breaks(self) -> list[Finding]:
        """Each break's text is a whole sentence. One fault may show in several kinds of row."""
        of_table = table_breaks(self.old, self.new, self.target)
        return [*of_table, *self._in_parts(), *self._in_whole()]

    @cached_property
    def added(self) -> SourceStatistics | None:
        if not self.changes or not self.changes.added.any():
            return None
        return self._measure(np.flatnonzero(self.changes.added), self.new.columns)

    def added_rows(self) -> AddedRows | None:
        """Their count and their unusual drift. A snapshot's drift is left to the whole source."""
        if not self.changes or not self.added:
            return None
        drift = []
        if self.changes.fair and not self.snapshot:
            for column in find_drift(self.target, self.old, self.added, self.new):
                if not column.drifted:
                    continue
                if is_unusual(column.distance, self._usual_distances(column.column)):
                    drift.append(column)
        return AddedRows(rows=self.changes.added_count, drift=drift)

    def night(self, whole_distances: dict[str, float]) -> Night:
        """What later nights will remember of this one."""
        new = self.new
        night = Night(
            relabelled=self._relabelled >= LATE_LABELS,
            whole_columns={
                column.name: levels_of(column, new.sampled_rows) for column in new.columns
            },
            whole_distances=whole_distances,
            whole_class_shares=new.class_shares,
        )
        added = self.added
        if not added or added.sampled_rows < ENOUGH_ROWS:
            return night
        signal = self._added_signal
        update = {
            "columns": {
                now.name: column_night(before, now, added.sampled_rows)
                for before, now in shared_columns(self.old, added)
            },
            "class_shares": added.class_shares,
            "unlabelled_share": unlabelled_share(added),
            "auc": signal.auc if signal else None,
        }
        return night.model_copy(update=update)

    def unbatched_rows(self) -> Ints:
        """The added and changed rows that no earlier batch holds."""
        return np.flatnonzero(self._batch_numbers == len(self._batches))

    def _usual_distances(self, name: str) -> list[float]:
        """The distances that nights have had, in a column or else in the classes."""
        for column in self.old.columns:
            if column.name == name:
                return [night.distance for night in self.usual.column(column)]

        old_shares = self.old.class_shares
        distances = []
        for night in self.usual.labels:
            if shares := night.class_shares:
                moves = [share - shares.get(label, 0.0) for label, share in old_shares.items()]
                distances.append(sum(map(abs, moves)) / 2)
        return distances

    def _in_whole(self) -> Iterator[Finding]:
        changes = self.changes
        new = self.new
        # Nearly all of a snapshot's rows are new, so it is judged as added rows are.
        scope: Scope = "added" if self.snapshot else "whole"
        findings = list(self._column_findings(new, scope))
        signal = None
        if changes:
            rows = np.flatnonzero(changes.new.places <= changes.new.layout.share)
            signal = self._added_signal if self.snapshot else self._signal(rows, new)
            findings += self._repeated(rows)
        label_check = LabelCheck(
            old=self.old,
            new=new,
            unlabelled=1 - sum(new.classes.values()) / new.rows,
            signal=signal,
            scope="whole",
            usual=self.usual if self.snapshot else self._nothing_usual,
            target=self.target,
            late=False,
        )
        findings += label_check.findings()
        return _located("the whole source", findings)

    def _in_parts(self) -> Iterator[Finding]:
        changes = self.changes
        if not changes:
            return
        yield from self._in_added_rows(changes)
        yield from self._in_relabelled_rows(changes)
        for column in self.new.columns:
            if column.name in changes.columns:
                yield from self._in_changed_cells(changes, column)

    def _in_added_rows(self, changes: Changes) -> Iterator[Finding]:
        for rows in self._by_batch(changes.added):
            is_whole_night = len(rows) == changes.added.sum()
            if is_whole_night and self.snapshot:
                continue  # `_in_whole` judges these rows
            if is_whole_night and self.added:
                part = self.added
                signal = self._added_signal
            else:
                part = self._measure(rows, self.new.columns)
                signal = self._signal(rows, part)
            findings = list(self._column_findings(part, "added"))
            findings += self._repeated(rows)
            findings += self._label_findings(part, signal, "added")
            yield from _located(f"the {part.rows:,} added rows", findings)

    def _in_relabelled_rows(self, changes: Changes) -> Iterator[Finding]:
        for rows in self._by_batch(changes.relabelled()):
            part = self._measure(rows, [])
            signal = self._signal(rows, self.new)
            findings = self._label_findings(part, signal, "changed")
            yield from _located(f"the {part.rows:,} relabelled rows", findings)

    def _in_changed_cells(self, changes: Changes, column: ColumnStatistics) -> Iterator[Finding]:
        for rows in self._by_batch(changes.changed(column.name)):
            part = self._measure(rows, [column])
            findings = list(self._column_findings(part, "changed"))
            if findings and not self._is_ordinary_update(changes, part, rows):
                yield from _located(f"the {part.rows:,} changed rows", findings)

    def _is_ordinary_update(self, changes: Changes, part: SourceStatistics, rows: Ints) -> bool:
        """Ordinary updates clear values, set many rows to one value, and let totals grow."""
        [(old, new)] = shared_columns(self.old, part)  # `part` has just the changed column
        if new.null_share > MOSTLY:
            return old.null_share >= SELDOM
        if top_share(new) > MOSTLY:
            earlier = old.quantiles
            if new.kind != "number" or not earlier or not new.quantiles:
                return True
            # A number that looks like a sentinel is ordinary only if the column often held it.
            value = new.quantiles[len(new.quantiles) // 2]
            is_filler = value <= 0 or not earlier[0] <= value <= earlier[-1]
            return not is_filler or earlier.count(value) / len(earlier) >= SELDOM
        return not _rescaled(changes, new.name, rows)

    def _by_batch(self, chosen: Flags) -> Iterator[Ints]:
        """The chosen rows of each batch, and then all of them."""
        if chosen.sum() < ENOUGH_ROWS:
            return
        if self._batches:
            for number in range(len(self._batches) + 1):
                rows = np.flatnonzero(chosen & (self._batch_numbers == number))
                if ENOUGH_ROWS <= len(rows) < chosen.sum():
                    yield rows
        yield np.flatnonzero(chosen)

    @cached_property
    def _batch_numbers(self) -> Ints:
        """Each row's batch. Later rows have the next number, and untouched ones have -1."""
        changes = self.changes
        if not changes:
            return np.arange(0)
        unbatched = len(self._batches)
        numbers = np.where(changes.touched(), unbatched, -1)
        for number, batch in enumerate(self._batches):
            rows = np.flatnonzero(numbers == unbatched)
            match = match_samples(batch, changes.new.take(rows))
            numbers[rows[match.found]] = number
        return numbers

    def _measure(self, rows: Ints, like: Sequence[ColumnStatistics]) -> SourceStatistics:
        assert self.changes
        changes = self.changes
        # The rows are either all added or all changed. `count` is their number in the whole table.
        if changes.added[rows[0]]:
            count = len(rows) * changes.added_count / changes.added.sum()
        else:
            count = len(rows) / min(changes.old.layout.share, changes.new.layout.share)
        return measure_rows(changes.new, rows, like, round(count))

    def _column_findings(self, part: SourceStatistics, scope: Scope) -> Iterator[Finding]:
        if part.sampled_rows < ENOUGH_ROWS:
            return
        for old, new in shared_columns(self.old, part):
            for finding in self._check_column(old, new, part, scope):
                # Rows without a target are judged as labels, which may come late.
                if (finding.check, finding.column) != ("nulls", self.target):
                    yield finding

    def _check_column(
        self, old: ColumnStatistics, new: ColumnStatistics, part: SourceStatistics, scope: Scope
    ) -> list[Finding]:
        """`new` is one of the columns of `part`."""
        rows = part.sampled_rows
        growth = rows / self.old.sampled_rows
        is_moving = moves_on(old, new, growth)
        may_be_quiet = scope == "added" and self._may_be_a_quiet_day(old, new)
        check = partial(find_breaks, new, rows, moves_on=is_moving or may_be_quiet)

        tonight = levels_of(new, rows)
        earlier_table = levels_of(old, self.old.sampled_rows)
        past = [earlier_table, *self.usual.of_whole_source(old.name)]
        timeline = Timeline([], 1)
        if scope == "added":
            past += self.usual.of_added_rows(old.name)
            # More of the past can only widen the bounds, so the stretches wait for a failed check.
            if any(check(tonight, [earlier_table])):
                timeline = self.usual.of_stretches(old, len(self._batches) + 1)
                past += timeline.steps
        if self.snapshot:
            timeline = Timeline(self.usual.of_whole_source(old.name), 1)

        findings = list(check(tonight, past))
        # Only the whole night counts for a spell, so the stops end by themselves when it does.
        is_whole_night = part is self.added or part is self.new
        if not findings and is_whole_night:
            return list(lasting_breaks(check, tonight, timeline))
        return findings

    def _may_be_a_quiet_day(self, old: ColumnStatistics, new: ColumnStatistics) -> bool:
        """Until a few nights show otherwise, one shop alone may be open, or no rain may fall."""
        if self.usual.established or top_share(new) < MOSTLY:
            return False
        if new.kind == "text":
            return not self.snapshot and new.categories.keys() <= old.categories.keys()
        if not old.quantiles or not new.quantiles:
            return False
        is_usual_value = median(new.quantiles) == mode(old.quantiles)
        return is_usual_value and old.distinct < VARIED_VALUES

    def _label_findings(
        self, part: SourceStatistics, signal: Signal | None, scope: Scope
    ) -> list[Finding]:
        usual = self.usual if scope == "added" else self._nothing_usual
        late = usual.labels_arrive_late or self._relabelled >= LATE_LABELS
        check = LabelCheck(
            self.old, part, unlabelled_share(part), signal, scope, usual, self.target, late
        )
        return list(check.findings())

    def _repeated(self, rows: Ints) -> list[Finding]:
        """Rows that repeat by their cells, or else by their ID."""
        for old_keys, is_copy in self._repeats:
            if findings := repeated_rows(old_keys, is_copy[rows]):
                return findings
        return []

    @cached_property
    def _repeats(self) -> list[tuple[Ints, Flags]]:
        """By cells and by ID: the earlier rows' keys, and which of tonight's rows are copies."""
        assert self.changes
        old_keys = self.changes.old.repeat_keys()
        copies = self.changes.new.copies(self.changes.added)
        return list(zip(old_keys, copies, strict=True))

    @cached_property
    def _relabelled(self) -> int:
        return int(self.changes.relabelled().sum()) if self.changes else 0

    @cached_property
    def _added_signal(self) -> Signal | None:
        if not self.changes or not self.added:
            return None
        return self._signal(np.flatnonzero(self.changes.added), self.added)

    def _signal(self, rows: Ints, part: SourceStatistics) -> Signal | None:
        ignored = {self.target}
        for old, new in shared_columns(self.old, part):
            if new.name in self._model.names and column_distance(old, new) > MOVED_DISTANCE:
                ignored.add(new.name)
        return self._model.measure(rows, ignored)


def _located(where: str, findings: list[Finding]) -> Iterator[Finding]:
    return (finding._replace(text=f"In {where}, {finding.text}.") for finding in findings)


def _rescaled(changes: Changes, name: str, rows: Ints) -> bool:
    """Whether the values were all multiplied alike, unlike a total that grew or a reset count."""
    for sample in (changes.new, changes.old):
        if not sample.has_values(name) or not is_number(sample.cells(name).type):
            return False
    new = as_numbers(changes.new.cells(name).take(rows))
    old = as_numbers(changes.old.cells(name).take(changes.earlier[rows]))
    known = np.isfinite(new) & np.isfinite(old) & (old != 0)
    if not known.any():
        return False
    low, high = np.quantile(new[known] / old[known], [0.25, 0.75])
    return bool(low > 0 and high <= RATIO_SPREAD * low)
