"""One source against one earlier source: the same checks on added rows, changed rows and all."""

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
        self.usual = Usual(self.old)
        if changes := self.changes:
            self.usual = Usual(self.old, changes.old, changes.added_count, not self.snapshot)
        # What nights usually bring says nothing about the rows that were there already.
        self._nothing_usual = Usual.nothing(self.old)

    def breaks(self) -> list[Finding]:
        """Each with a whole sentence. One fault may show in several kinds of row."""
        of_table = table_breaks(self.old, self.new, self.target)
        return [*of_table, *self._in_parts(), *self._in_whole()]

    @cached_property
    def added(self) -> SourceStatistics | None:
        if not self.changes or not self.changes.added.any():
            return None
        return self._measure(np.flatnonzero(self.changes.added), self.new.columns)

    def added_rows(self) -> AddedRows | None:
        """With the drift that is unusual for a night. A snapshot's is that of the whole source."""
        if not self.changes or not self.added:
            return None
        drift = []
        if self.changes.fair and not self.snapshot:
            for column in find_drift(self.target, self.old, self.added, self.new):
                if column.drifted and is_unusual(column.distance, self._usual(column.column)):
                    drift.append(column)
        return AddedRows(rows=self.changes.added_count, drift=drift)

    def night(self, whole_distances: dict[str, float]) -> Night:
        night = Night(
            relabelled=self._relabelled >= LATE_LABELS,
            whole_columns={c.name: levels_of(c, self.new.sampled_rows) for c in self.new.columns},
            whole_distances=whole_distances,
            whole_class_shares=self.new.class_shares,
        )
        if not self.added or self.added.sampled_rows < ENOUGH_ROWS:
            return night
        signal = self._added_signal
        update = {
            "columns": {
                b.name: column_night(a, b, self.added.sampled_rows)
                for a, b in shared_columns(self.old, self.added)
            },
            "class_shares": self.added.class_shares,
            "unlabelled_share": unlabelled_share(self.added),
            "auc": signal.auc if signal else None,
        }
        return night.model_copy(update=update)

    def unbatched_rows(self) -> Ints:
        """The added and changed rows that no earlier batch holds."""
        return np.flatnonzero(self._batch_numbers == len(self._batches))

    def _usual(self, name: str) -> list[float]:
        """The distances that nights have had, in a column or else in the classes."""
        for column in self.old.columns:
            if column.name == name:
                return [night.distance for night in self.usual.column(column)]
        shares = self.old.class_shares
        return [
            sum(abs(share - night.class_shares.get(label, 0.0)) for label, share in shares.items())
            / 2
            for night in self.usual.labels
            if night.class_shares
        ]

    def _in_whole(self) -> Iterator[Finding]:
        changes = self.changes
        new = self.new
        scope: Scope = "added" if self.snapshot else "whole"
        found = [*self._column_findings(new, scope)]
        signal = None
        if changes:
            rows = np.flatnonzero(changes.new.places <= changes.new.layout.share)
            signal = self._added_signal if self.snapshot else self._signal(rows, new)
            found += self._repeated(rows)
        unlabelled = 1 - sum(new.classes.values()) / new.rows
        usual = self.usual if self.snapshot else self._nothing_usual
        found += LabelCheck(
            self.old, new, unlabelled, signal, "whole", usual, self.target, False
        ).findings()
        return _located("the whole source", found)

    def _in_parts(self) -> Iterator[Finding]:
        if not (changes := self.changes):
            return
        for rows in self._by_batch(changes.added):
            whole_night = len(rows) == changes.added.sum()
            if whole_night and self.snapshot:
                continue
            if whole_night and self.added:
                part = self.added
                signal = self._added_signal
            else:
                part = self._measure(rows, self.new.columns)
                signal = self._signal(rows, part)
            found = [*self._column_findings(part, "added"), *self._repeated(rows)]
            found += self._label_findings(part, signal, "added")
            yield from _located(f"the {part.rows:,} added rows", found)
        for rows in self._by_batch(changes.relabelled()):
            part = self._measure(rows, [])
            found = self._label_findings(part, self._signal(rows, self.new), "changed")
            yield from _located(f"the {part.rows:,} relabelled rows", found)
        for column in self.new.columns:
            if column.name in changes.columns:
                yield from self._in_changed_cells(changes, column)

    def _in_changed_cells(self, changes: Changes, column: ColumnStatistics) -> Iterator[Finding]:
        for rows in self._by_batch(changes.changed(column.name)):
            part = self._measure(rows, [column])
            found = list(self._column_findings(part, "changed"))
            if found and not self._is_ordinary_update(changes, part, rows):
                yield from _located(f"the {part.rows:,} changed rows", found)

    def _is_ordinary_update(self, changes: Changes, part: SourceStatistics, rows: Ints) -> bool:
        """Ordinary updates clear values, set many rows to one value, and let totals grow."""
        ((old, new),) = shared_columns(self.old, part)
        if new.null_share > MOSTLY:
            return old.null_share >= SELDOM
        if top_share(new) > MOSTLY:
            earlier = old.quantiles
            if new.kind != "number" or not earlier or not new.quantiles:
                return True
            value = new.quantiles[len(new.quantiles) // 2]
            is_filler = value <= 0 or not earlier[0] <= value <= earlier[-1]
            return not is_filler or earlier.count(value) / len(earlier) >= SELDOM
        return not _rescaled(changes, new.name, rows)

    def _by_batch(self, chosen: Flags) -> Iterator[Ints]:
        """The chosen rows of each batch, and then all of them."""
        if chosen.sum() < ENOUGH_ROWS:
            return
        for number in range(len(self._batches) + 1) if self._batches else ():
            rows = np.flatnonzero(chosen & (self._batch_numbers == number))
            if ENOUGH_ROWS <= len(rows) < chosen.sum():
                yield rows
        yield np.flatnonzero(chosen)

    @cached_property
    def _batch_numbers(self) -> Ints:
        """Each row's batch. Later rows have the next number, and untouched ones have -1."""
        if not (changes := self.changes):
            return np.arange(0)
        numbers = np.where(changes.touched(), len(self._batches), -1)
        for number, batch in enumerate(self._batches):
            rows = np.flatnonzero(numbers == len(self._batches))
            numbers[rows[match_samples(batch, changes.new.take(rows)).found]] = number
        return numbers

    def _measure(self, rows: Ints, like: Sequence[ColumnStatistics]) -> SourceStatistics:
        assert self.changes
        changes = self.changes
        if changes.added[rows[0]]:
            count = len(rows) * changes.added_count / changes.added.sum()
        else:
            count = len(rows) / min(changes.old.layout.share, changes.new.layout.share)
        return measure_rows(changes.new, rows, like, round(count))

    def _column_findings(self, part: SourceStatistics, scope: Scope) -> Iterator[Finding]:
        rows = part.sampled_rows
        for old, new in shared_columns(self.old, part) if rows >= ENOUGH_ROWS else ():
            is_moving = moves_on(old, new, rows / self.old.sampled_rows)
            is_moving |= scope == "added" and self._may_be_a_quiet_day(old, new)
            check = partial(find_breaks, new, rows, moves_on=is_moving)
            tonight = levels_of(new, rows)
            whole = [levels_of(old, self.old.sampled_rows)]
            past = whole + self.usual.of_whole_source(old.name)
            timeline = Timeline([], 1)
            if scope == "added":
                past += self.usual.of_added_rows(old.name)
                # More of the past can only widen the bounds.
                if any(check(tonight, whole)):
                    timeline = self.usual.of_stretches(old, len(self._batches) + 1)
                    past += timeline.steps
            if self.snapshot:
                timeline = Timeline(self.usual.of_whole_source(old.name), 1)

            found = list(check(tonight, past))
            # Only the whole night counts for a spell, so the stops end by themselves when it does.
            if not found and (part is self.added or part is self.new):
                found = list(lasting_breaks(check, tonight, timeline))
            # Rows without a target are judged as labels, which may come late.
            yield from (f for f in found if (f.check, f.column) != ("nulls", self.target))

    def _may_be_a_quiet_day(self, old: ColumnStatistics, new: ColumnStatistics) -> bool:
        """Until a few nights show otherwise, one shop alone may be open, or no rain may fall."""
        if self.usual.established or top_share(new) < MOSTLY:
            return False
        if new.kind == "text":
            return not self.snapshot and new.categories.keys() <= old.categories.keys()
        is_usual_value = bool(old.quantiles and new.quantiles) and median(new.quantiles) == mode(
            old.quantiles
        )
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
        by_cells, by_id = (repeated_rows(keys, copies[rows]) for keys, copies in self._repeats)
        return by_cells or by_id

    @cached_property
    def _repeats(self) -> list[tuple[Ints, Flags]]:
        """By cells and by ID: the earlier rows' keys, and which of tonight's rows are copies."""
        assert self.changes
        old = self.changes.old.repeat_keys()
        return list(zip(old, self.changes.new.copies(self.changes.added), strict=True))

    @cached_property
    def _relabelled(self) -> int:
        return int(self.changes.relabelled().sum()) if self.changes else 0

    @cached_property
    def _added_signal(self) -> Signal | None:
        if not self.changes or not self.added:
            return None
        return self._signal(np.flatnonzero(self.changes.added), self.added)

    def _signal(self, rows: Ints, part: SourceStatistics) -> Signal | None:
        pairs = [(a, b) for a, b in shared_columns(self.old, part) if b.name in self._model.names]
        moved = {b.name for a, b in pairs if column_distance(a, b) > MOVED_DISTANCE}
        return self._model.measure(rows, {*moved, self.target})


def _located(rows: str, found: list[Finding]) -> Iterator[Finding]:
    return (finding._replace(text=f"In {rows}, {finding.text}.") for finding in found)


def _rescaled(changes: Changes, name: str, rows: Ints) -> bool:
    """Whether the values were all multiplied alike, unlike a total that grew or a reset count."""
    both = (changes.new, rows), (changes.old, changes.earlier[rows])
    if not all(s.has_values(name) and is_number(s.cells(name).type) for s, _ in both):
        return False
    new, old = (as_numbers(sample.cells(name).take(at)) for sample, at in both)
    known = np.isfinite(new) & np.isfinite(old) & (old != 0)
    low, high = np.quantile(new[known] / old[known], [0.25, 0.75]) if known.any() else (0, 0)
    return bool(low > 0 and high <= RATIO_SPREAD * low)
