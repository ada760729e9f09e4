"""Each row's side tonight, at random or by time, within the limits that earlier runs have set."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lvqfro.evaluation.folds import equal_by_chance
from lvqfro.monitoring.splits.cutoff import parse_cutoff
from lvqfro.monitoring.splits.doubts import doubt_trained_ids, find_doubts, settle_doubts
from lvqfro.monitoring.splits.ledger import Doubt, Draw, Ledger
from lvqfro.monitoring.splits.lookalikes import limits_of_lookalikes
from lvqfro.monitoring.splits.notes import (
    ANEW,
    STARVED,
    THINLY_FILLED,
    id_advice,
    note_renumbering,
    note_unrecognized,
)
from lvqfro.monitoring.splits.pairs import Match
from lvqfro.monitoring.splits.recognition import (
    Recognition,
    displaced_rows,
    limits_by_id,
    recognize,
)
from lvqfro.monitoring.splits.row_keys import RowKeys
from lvqfro.monitoring.splits.sides import (
    Shares,
    Side,
    Timing,
    at_random,
    in_time,
    lowest_of_key,
    lowest_of_unit,
    unit_keys,
)
from lvqfro.monitoring.splits.swaps import limits_after_swaps
from lvqfro.settings import Settings
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.classes import Classes
from lvqfro.table.clocks import Clock
from lvqfro.table.hashing import NULL
from lvqfro.table.survey import Survey

WELL_FILLED = 0.75  # of a part's size in a fresh split; if caution leaves it less, the user is told
LEAST_FILLED = 0.5  # under this, rows are set aside anew
LEAST_LEFT = 0.1  # the same, where the latest rows were surely used before
FEW_ROWS = 20  # a fresh split may leave out classes of under so many rows in all


class Decision(NamedTuple):
    sides: Ints
    ledger: Ledger
    notes: list[str]
    waiting: Ints  # the classes whose rows are in no part, since none could be trained on
    trusts_id: bool

    def set_aside_with(self, doubt: Doubt) -> int:
        sides = self.sides[self.ledger.doubts[: len(self.sides)] == doubt]
        return int(np.isin(sides, [Side.VALIDATION, Side.HOLDOUT]).sum())


@dataclass(frozen=True)
class SourceSplitter:
    """Splits tonight's source. `sides` and `limits` have an entry for each of its rows."""

    keys: RowKeys
    survey: Survey
    draw: Draw
    settings: Settings
    clock: Clock
    id_lasts: bool  # whether there is an ID that an edit leaves alone

    @property
    def labelled(self) -> Flags:
        return self.survey.target.labelled(self.keys.labels)

    def count(self, sides: Ints) -> Ints:
        """Row counts as (sides, classes + 1). The last column is for rows with no label."""
        tally = self.survey.target.tally
        return np.array([tally(self.keys.labels[sides == side]) for side in Side])

    @property
    def is_strict(self) -> bool:
        """One who names a time expects later rows. A time that we found gives way to groups."""
        settings = self.settings
        return not self.draw.by.group_column or bool(settings.time_column or settings.cutoff)

    def periods(self, sides: Ints) -> dict[str, tuple[str, str]]:
        """The first and the last time of each part, as text."""
        kind = self.survey.sample[self.draw.by.time_column].type
        periods = {}
        for side in (Side.TRAINING, Side.VALIDATION, Side.HOLDOUT):
            times = self.keys.times[(sides == side) & ~np.isnan(self.keys.times)]
            if len(times):
                first = self.clock.show(times.min(), kind)
                last = self.clock.show(times.max(), kind)
                periods[side.name.lower()] = (first, last)
        return periods

    def decide(self, earlier: Ledger | None, left_out: list[str], last_version: int) -> Decision:
        """`left_out` names the classes of which `earlier` lacks some training rows."""
        keys = self.keys
        rows = len(keys.labels)
        limits = np.full(rows, Side.UNUSED, np.int8)
        notes = []
        id_notes = []  # they may be why the splits start over, so they outlast that
        match = Match.none(rows)
        trusts_id = self.id_lasts
        if earlier:
            is_named = bool(self.settings.id_column)
            recognition = recognize(earlier, keys.identities, self.id_lasts, is_named)
            match = recognition.match
            trusts_id = recognition.trusts_id
            limits[match.found] = earlier.sides[match.earlier[match.found]]
            notes += note_unrecognized(earlier, match, self.settings)
            if id_column := self.draw.by.id_column:
                id_notes = note_renumbering(earlier, recognition, id_column, self.settings)
        if not self.draw.by.time_column:
            # An unmatched row of such a class may be one of the training rows that were left out.
            # The last entry is for rows with no label.
            is_left_out = np.append(np.isin(self.survey.target.names, left_out), False)
            limits[is_left_out[keys.labels] & ~match.found] = Side.TRAINING
        split = self._in_time if self.draw.by.time_column else self._at_random
        sides, split_notes = split(limits, earlier)

        # A row that may be an edited earlier one gets that row's limit, and we split again.
        if earlier:
            cautious_limits = self._cautious_limits(earlier, recognition)
            if (cautious_limits < limits).any():
                limits = np.minimum(limits, cautious_limits)
                first_sides = sides
                sides, split_notes = split(limits, earlier)
                fresh_sides, _ = split(np.full(rows, Side.UNUSED, np.int8), None)
                filled = self._filled(sides, first_sides, fresh_sides)
                advice = f"To avoid that, {id_advice(self.settings)}"
                if filled < LEAST_FILLED:
                    return self._anew(f"{STARVED}. {advice}", id_notes, last_version)
                if filled < WELL_FILLED:
                    notes.append(f"{THINLY_FILLED} {advice}.")

        # A class with no training rows waits in no part. If it cannot, a fresh split may help.
        waiting = self._untrained_classes(sides)
        if len(waiting) and not self._may_wait(waiting, is_fresh=not earlier):
            if earlier:
                return self._anew("a class had no training rows left", id_notes, last_version)
            waiting = waiting[:0]  # the split will be refused
        sides[np.isin(keys.labels, waiting)] = Side.UNUSED

        ledger = self._ledger(sides, limits)
        if earlier:
            earlier = settle_doubts(earlier, recognition, self.settings)
            doubts = find_doubts(earlier, recognition, ledger.groups, self.settings)
            ledger = replace(ledger, doubts=doubts)
            # A row that a stranger was taken for may yet come back, so it must not be forgotten.
            firm_match = match.without_lone_pairs(recognition.identities.ids)
            displaced = displaced_rows(earlier, recognition, is_named)
            ledger = ledger.followed_by(earlier, firm_match, last_version, displaced)
        ledger = doubt_trained_ids(ledger, self.settings)
        notes = id_notes + notes + split_notes
        return Decision(sides, ledger, notes, waiting, trusts_id)

    def _ledger(self, sides: Ints, limits: Ints) -> Ledger:
        """Of tonight's rows alone."""
        keys = self.keys
        rows = len(sides)
        # A row with no label, or in the gap, has been neither learned from nor tested on.
        is_seen = self.labelled & (sides != Side.UNUSED)
        return Ledger(
            draw=self.draw,
            identities=keys.identities,
            groups=keys.groups if len(keys.groups) else np.full(rows, NULL),
            sides=np.where(is_seen, sides, limits).astype(np.int8),
            doubts=np.full(rows, Doubt.NONE, np.int8),
            source_rows=rows,
            times=keys.times,
        )

    def _cautious_limits(self, earlier: Ledger, recognition: Recognition) -> Ints:
        identities = recognition.identities
        sample = self.survey.sample
        date_format = self.settings.date_format
        dates = [name for name in identities.cells if Clock.of(sample[name], date_format).seconds]
        is_named = bool(self.settings.id_column)
        limits = limits_of_lookalikes(earlier, recognition, dates, is_named)
        limits = np.minimum(limits, limits_after_swaps(earlier, recognition))
        return np.minimum(limits, limits_by_id(earlier, recognition))

    def _anew(self, reason: str, notes: list[str], last_version: int) -> Decision:
        fresh = self.decide(None, [], last_version)
        return fresh._replace(notes=[*notes, ANEW.format(reason)], trusts_id=False)

    def _filled(self, sides: Ints, first_sides: Ints, fresh_sides: Ints) -> float:
        """The size of the emptiest part that caution has shrunk, over its size in a fresh split."""
        sizes = self._part_sizes(sides)
        fresh_sizes = self._part_sizes(fresh_sides)
        has_shrunk = sizes < self._part_sizes(first_sides)
        filled = 1.0
        for side in (Side.VALIDATION, Side.HOLDOUT):
            if has_shrunk[side] and fresh_sizes[side]:
                filled = min(filled, sizes[side] / fresh_sizes[side])
        return filled

    def _at_random(self, limits: Ints, earlier: Ledger | None) -> tuple[Ints, list[str]]:
        keys = self.keys
        settings = self.settings
        notes = []
        coarse = equal_by_chance(self.survey, self.draw.by.key_columns, keys.contents)
        units = unit_keys(keys, coarse, settings.seed)
        shares = Shares(settings.holdout, settings.validation_share)
        sides = at_random(keys, self.labelled, units, shares, exact=not earlier)
        if earlier:
            # Equal rows that only chance made equal each keep their own side.
            alone = coarse
            if len(keys.groups):
                alone = coarse & (keys.groups == NULL)
            limits = np.where(alone, limits, self._shared(limits, units, earlier))
            if not self._same_validation(earlier):
                # The holdout stays, and the other known rows are divided anew.
                drawn = np.where(sides == Side.VALIDATION, sides, Side.TRAINING)
                limits = np.where(limits < Side.HOLDOUT, drawn, limits)
                notes += self._validation_anew()
            sides = np.where(limits == Side.UNUSED, sides, limits).astype(np.int8)
        if len(keys.groups):
            return sides, notes

        sides[~self.labelled] = Side.TRAINING
        if earlier:
            # Where no group or time holds it back, a row can move to keep its class in training.
            for label in self._untrained_classes(sides):
                first_row = np.argmax(keys.labels == label)
                sides[units == units[first_row]] = Side.TRAINING
        return sides, notes

    def _untrained_classes(self, sides: Ints) -> Ints:
        """Those that have rows, but none in training."""
        counts = self.count(sides)[:, :-1]
        return np.flatnonzero(counts.any(axis=0) & (counts[Side.TRAINING] == 0))

    def _may_wait(self, classes: Ints, is_fresh: bool) -> bool:
        """Whether the version can do without these classes."""
        target = self.survey.target
        if is_fresh and target.counts[classes].sum() >= FEW_ROWS:
            return False  # the user should choose a better split
        return isinstance(target, Classes) and target.strata - len(classes) >= 2

    def _in_time(self, limits: Ints, earlier: Ledger | None) -> tuple[Ints, list[str]]:
        keys = self.keys
        settings = self.settings
        notes = []
        units = unit_keys(keys, np.zeros(len(limits), bool), settings.seed)
        kind = self.survey.sample[self.draw.by.time_column].type
        cutoff = parse_cutoff(settings.cutoff, kind, self.clock) if settings.cutoff else None
        shares = Shares(settings.holdout, settings.validation_share)

        def split(limits: Ints) -> Ints:
            timing = Timing(cutoff, self.clock.span(settings.gap), self.is_strict)
            return in_time(keys, self.labelled, units, shares, timing, limits)

        unlimited = split(np.full(len(limits), Side.UNUSED))
        if not earlier:
            return unlimited, []
        if len(keys.groups):
            limits = self._shared(limits, units, earlier)
        if not self._same_validation(earlier):
            limits = np.maximum(limits, Side.VALIDATION)
            notes += self._validation_anew()
        sides = split(limits)

        has_ids = settings.id_column and (keys.identities.ids != NULL).all()
        advice = "" if has_ids else f" To tell new rows from edited ones, {id_advice(settings)}."
        if (self._part_sizes(sides) < LEAST_LEFT * self._part_sizes(unlimited)).any():
            reason = "the latest rows are nearly all ones that earlier versions may have used"
            return unlimited, [ANEW.format(reason) + advice]
        barred = np.count_nonzero((unlimited > limits) & (unlimited != Side.UNUSED))
        if barred:
            notes.append(
                f"Earlier versions may have used {barred:,} of the latest rows. They are not "
                "set aside. Those that are too late for training are in no part." + advice
            )
        return sides, notes

    def _part_sizes(self, sides: Ints) -> Ints:
        """The labelled rows of each side but the unused one."""
        return np.bincount(sides[self.labelled], minlength=len(Side))[: Side.UNUSED]

    def _shared(self, limits: Ints, units: Ints, earlier: Ledger) -> Ints:
        """Each row's limit holds for its duplicates or its group, also after it has left."""
        if len(self.keys.groups):
            has_group = earlier.groups != NULL
            sides = earlier.sides[has_group]
            of_group = lowest_of_key(sides, earlier.groups[has_group], self.keys.groups)
            limits = np.minimum(limits, of_group)
        return lowest_of_unit(limits, units)

    def _same_validation(self, earlier: Ledger) -> bool:
        return bool(earlier.draw.settings["validation_share"] == self.settings.validation_share)

    def _validation_anew(self) -> list[str]:
        note = "The validation rows were drawn anew, so models of earlier versions have seen some."
        return [note] if self.settings.validation_share else []
