"""Deciding which real rows are set aside for validation and testing."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.errors import InputError, quoted
from lvqfro.evaluation.folds import equal_by_chance
from lvqfro.monitoring.splits.earlier import (
    carry_on,
    columns_still_serve,
    draw_of,
    fresh_draw,
    merge_ledgers,
    rebuild_ledger,
    still_holds,
)
from lvqfro.monitoring.splits.identity import MOST_COLUMNS, rank_columns, telling_columns
from lvqfro.monitoring.splits.ledger import Draw, Ledger
from lvqfro.monitoring.splits.lookalikes import limits_of_lookalikes
from lvqfro.monitoring.splits.matching import Match, match_rows
from lvqfro.monitoring.splits.row_keys import KeyReader, RowKeys
from lvqfro.monitoring.splits.sides import (
    Shares,
    Side,
    Timing,
    at_random,
    in_time,
    lowest_of_unit,
    unit_keys,
)
from lvqfro.outputs.catalog import Version
from lvqfro.records.evidence import SetAside, Split
from lvqfro.settings import Settings
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.clocks import Clock
from lvqfro.table.columns.roles import Column
from lvqfro.table.hashing import NULL
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Survey
from lvqfro.table.target import Target
from lvqfro.table.values import as_numbers, is_number, is_time

LEAST_RECOGNIZED = 0.5  # of the last source's rows; under this, the user is told
LEAST_FILLED = 0.5  # of a part's share; under this, rows are set aside anew
STARVED = "too few rows were left that cannot be edited training rows. To avoid that, set id_column"
ANEW = "Rows were set aside anew, so models of earlier versions have seen some: {}."


class Assignment(NamedTuple):
    sides: Ints  # of each row of the source
    split: Split
    ledger: Ledger
    notes: list[str]


class _Decision(NamedTuple):
    sides: Ints
    ledger: Ledger
    notes: list[str]


def assign_sides(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    split: Split,
    settings: Settings,
    previous: Version | None,
    ledgers: list[Ledger],
    mapper: Mapper,
) -> Assignment:
    """Decide each row's side. `ledgers` and `previous` tell which sides rows had before."""
    if settings.cutoff and settings.holdout:
        raise InputError("holdout and cutoff both say which rows to test on. Set only one.")

    # Rows keep their sides only from the earlier draws that still hold.
    draw = fresh_draw(survey, roles, split, settings)
    previous_draw = draw_of(previous) if previous else None
    draws: list[Draw | None] = [ledger.draw for ledger in ledgers]
    if previous:
        draws.append(previous_draw)
    holding = [old for old in draws if old and still_holds(old, draw, table.schema.names)]
    if holding and not columns_still_serve(holding[0].by, survey.sample, settings):
        holding = []
    notes: list[str] = []
    if holding:
        draw, notes = carry_on(holding[0], draw, survey, roles, settings)
    if len(holding) < len(draws):
        notes.append(ANEW.format("they were split in another way, or not at all"))
    by = draw.by
    ledgers = [ledger for ledger in ledgers if ledger.draw in holding]

    reader = _key_reader(table, survey, roles, by, settings, ledgers)
    keys = reader.read(table, mapper)

    # Without its ledger, the latest version's own files show which rows it has seen.
    left_out: list[str] = []
    if previous and previous_draw and previous_draw in holding:
        manifest = previous.manifest
        wrote_ledger = bool(manifest.split and manifest.split.has_ledger)
        if not (ledgers and wrote_ledger):
            previous_draw = previous_draw.model_copy(update={"by": by})
            rebuilt = rebuild_ledger(previous, previous_draw, reader, mapper)
            if rebuilt:
                ledgers.insert(0, rebuilt)
            if rebuilt and not manifest.stores_all_rows:
                left_out = [count.label for count in manifest.classes if count.kept]
            if wrote_ledger or not rebuilt:
                notes.append(ANEW.format("the record of their sides is incomplete or damaged"))

    last_version = previous.number if previous else 0
    earlier = merge_ledgers(ledgers, by.id_column, last_version) if ledgers else None
    splitter = _Splitter(keys, survey, draw, settings, reader.clock)
    decision = splitter.decide(earlier, left_out, last_version)
    counts = splitter.count(decision.sides)
    notes += decision.notes
    notes += _check(counts, survey.target, by, settings)

    split = _record(split, splitter, decision.sides, counts)
    if by.time_column and by.group_column and splitter.is_strict and split.gap_rows:
        notes.append(
            f"{split.gap_rows:,} rows are in no part, so that the rows set aside are both "
            f"later and of other {by.group_column!r} than the training rows. To use them, name "
            "only one of the two columns."
        )
    return Assignment(decision.sides, split, decision.ledger, notes)


def _key_reader(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    by: SetAside,
    settings: Settings,
    ledgers: list[Ledger],
) -> KeyReader:
    """It recognizes rows by the ledgers' columns, and then by those that best tell rows apart."""
    columns = []
    for ledger in ledgers:
        columns += [name for name in ledger.identities.cells if name in table.schema.names]
    bits = rank_columns(survey, roles, by.id_column)
    columns += telling_columns(bits, table.rows)
    distinct = list(dict.fromkeys(columns))

    clock = Clock()
    if by.time_column:
        clock = Clock.of(survey.sample[by.time_column], settings.date_format)
    return KeyReader(by, distinct[:MOST_COLUMNS], survey.target, clock)


def _record(split: Split, splitter: "_Splitter", sides: Ints, counts: Ints) -> Split:
    """The split with the size of each part, and with its period if it goes by time."""
    by = splitter.draw.by
    rows = counts.sum(axis=1).tolist()
    update: dict[str, Any] = {
        "holdout_rows": rows[Side.HOLDOUT],
        "validation_rows": rows[Side.VALIDATION],
        "gap_rows": rows[Side.UNUSED],
        "set_aside": by,
        "has_ledger": True,
    }
    if by.time_column:
        periods = splitter.periods(sides)
        description = _describe_periods(periods, splitter.is_strict)
        update |= {
            "is_later": splitter.is_strict,
            "periods": periods,
            "description": f"{split.description} {description}",
        }
    return split.model_copy(update=update)


@dataclass(frozen=True)
class _Splitter:
    """Splits tonight's source. `sides` and `limits` have an entry for each of its rows."""

    keys: RowKeys
    survey: Survey
    draw: Draw
    settings: Settings
    clock: Clock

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

    def decide(self, earlier: Ledger | None, left_out: list[str], last_version: int) -> _Decision:
        """`left_out` names the classes of which `earlier` lacks some training rows."""
        keys = self.keys
        rows = len(keys.labels)
        limits = np.full(rows, Side.UNUSED, np.int8)
        notes = []
        match = match_rows(earlier.identities, keys.identities) if earlier else Match.none(rows)
        if earlier:
            limits[match.found] = earlier.sides[match.earlier[match.found]]
            notes += self._unrecognized(earlier, match)
        if not self.draw.by.time_column:
            # An unmatched row of such a class may be one of the training rows that were left out.
            # The last entry is for rows with no label.
            is_left_out = np.append(np.isin(self.survey.target.names, left_out), False)
            limits[is_left_out[keys.labels] & ~match.found] = Side.TRAINING
        split = self._in_time if self.draw.by.time_column else self._at_random
        sides, split_notes = split(limits, earlier)

        # A row that may be an edited earlier one gets that row's limit, and we split again.
        if earlier:
            cautious_limits = limits_of_lookalikes(earlier, keys.identities, match)
            if (cautious_limits < sides).any():
                limits = np.minimum(limits, cautious_limits)
                first_sides = sides
                sides, split_notes = split(limits, earlier)
                if self._is_starved(sides, first_sides):
                    fresh = self.decide(None, [], last_version)
                    return fresh._replace(notes=[ANEW.format(STARVED)])

        # A row with no label, or in the gap, has been neither learned from nor tested on.
        is_seen = self.labelled & (sides != Side.UNUSED)
        remembered = np.where(is_seen, sides, limits).astype(np.int8)
        groups = keys.groups if len(keys.groups) else np.full(rows, NULL)
        ledger = Ledger(self.draw, keys.identities, groups, remembered, rows)
        if earlier:
            ledger = ledger.followed_by(earlier, match, last_version)
        return _Decision(sides, ledger, notes + split_notes)

    def _is_starved(self, sides: Ints, first_sides: Ints) -> bool:
        """Whether a part has under half of its share, and fewer rows than in the first split."""
        shares = {
            Side.HOLDOUT: self.settings.holdout,
            Side.VALIDATION: self.settings.validation_share,
        }
        for side, share in shares.items():
            rows = np.count_nonzero(sides == side)
            least_rows = LEAST_FILLED * share * self.labelled.sum()
            if rows < least_rows and rows < np.count_nonzero(first_sides == side):
                return True
        return False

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
        if not len(keys.groups):
            sides[~self.labelled] = Side.TRAINING
        return sides, notes

    def _in_time(self, limits: Ints, earlier: Ledger | None) -> tuple[Ints, list[str]]:
        keys = self.keys
        settings = self.settings
        notes = []
        units = unit_keys(keys, np.zeros(len(limits), bool), settings.seed)
        kind = self.survey.sample[self.draw.by.time_column].type
        cutoff = _parse_cutoff(settings.cutoff, kind, self.clock) if settings.cutoff else None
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
        emptied_parts = self._parts(unlimited) - self._parts(sides)
        if emptied_parts:
            return unlimited, [ANEW.format("the latest rows had all been used before")]
        barred = np.count_nonzero((unlimited > limits) & (unlimited != Side.UNUSED))
        if barred:
            notes.append(
                f"{barred:,} of the latest rows are not set aside, as earlier versions used them. "
                "Those of them that are later than the first row set aside are in no part."
            )
        return sides, notes

    def _parts(self, sides: Ints) -> set[int]:
        """The sides that have labelled rows."""
        return set(np.unique(sides[self.labelled]).tolist()) - {Side.UNUSED}

    def _shared(self, limits: Ints, units: Ints, earlier: Ledger) -> Ints:
        """Each row's limit holds for its duplicates or its group, also after it has left."""
        if len(self.keys.groups):
            has_group = earlier.groups != NULL
            lowest = pd.Series(earlier.sides[has_group]).groupby(earlier.groups[has_group]).min()
            of_group = lowest.reindex(self.keys.groups, fill_value=Side.UNUSED.value)
            limits = np.minimum(limits, of_group.to_numpy())
        return lowest_of_unit(limits, units)

    def _same_validation(self, earlier: Ledger) -> bool:
        return bool(earlier.draw.settings["validation_share"] == self.settings.validation_share)

    def _validation_anew(self) -> list[str]:
        note = "The validation rows were drawn anew, so models of earlier versions have seen some."
        return [note] if self.settings.validation_share else []

    def _unrecognized(self, earlier: Ledger, match: Match) -> list[str]:
        """Rows that went and rows that came may be the same ones, changed beyond recognition."""
        rows = len(match.earlier)
        recognized = int(match.found.sum())
        expected = min(earlier.source_rows, rows)
        is_coarse = 2 * match.certain.sum() < recognized  # then many were matched by chance
        is_gone = match.unclaimed(len(earlier.sides))[: earlier.source_rows]
        may_be_changed = is_coarse and is_gone.any() and recognized < rows
        if recognized >= LEAST_RECOGNIZED * expected and not may_be_changed:
            return []
        return [
            f"Only {recognized:,} rows were recognized from earlier versions, so the others were "
            "set aside anew. If values change between runs, set id_column."
        ]


def _describe_periods(periods: dict[str, tuple[str, str]], is_strict: bool) -> str:
    spans = "; ".join(f"{part}, {first} to {last}" for part, (first, last) in periods.items())
    by_groups = "The rows set aside are the groups that began last, so they are not all later. "
    caveat = "" if is_strict else by_groups
    return f"{caveat}The parts: {spans}."


def _parse_cutoff(text: str, kind: pa.DataType, clock: Clock) -> float:
    """In the clock's units. A time with no zone is in the column's zone."""
    if is_number(kind):
        with suppress(ValueError):
            moment = clock.read(pa.array([float(text)]))[0]
            if not np.isnan(moment):
                return float(moment)
    if clock.seconds:
        with suppress(ValueError, pa.ArrowException):
            moment = pd.to_datetime(text, format="ISO8601")
            zone = getattr(kind, "tz", None)
            if zone and not moment.tz:
                moment = moment.tz_localize(zone)
            if is_time(kind):
                as_column = pa.array([moment]).cast(kind, safe=False)
                return float(as_numbers(as_column)[0])
            return float(moment.timestamp() / clock.seconds)
    example = "2024-10-01 or 2024-10-01T12:00" if clock.seconds else "a number"
    raise InputError(f"The time column holds {kind}, so write the cutoff {text!r} as {example}.")


def _check(counts: Ints, target: Target, by: SetAside, settings: Settings) -> list[str]:
    """Refuse a useless split, and give notes on a weak one.

    `counts` has the rows per side and class, and last those with no label.
    """
    columns = [name for name in (by.group_column, by.time_column) if name]
    how = f" by {quoted(columns)}" if columns else ""
    otherwise = ", or split by another column." if columns else "."

    # For each part that the user asked for: the setting's name and its value.
    sides = {"cutoff": Side.HOLDOUT, "holdout": Side.HOLDOUT, "validation_share": Side.VALIDATION}
    asked = {}
    for name, side in sides.items():
        if value := getattr(settings, name):
            asked[side] = (name, value)

    def missing_classes(side: Side) -> list[str]:
        return [target.names[label] for label in np.flatnonzero(counts[side, :-1] == 0)]

    notes = []
    for side, (name, value) in asked.items():
        labelled = counts[side, :-1].sum()
        unlabelled = counts[side, -1]
        if not labelled:
            change = "Choose an earlier" if name == "cutoff" else "Raise"
            raise InputError(
                f"A {name} of {value}{how} would hold no labelled rows. {change} {name}{otherwise}"
            )
        part = "holdout" if side is Side.HOLDOUT else "validation part"
        if unlabelled:
            notes.append(
                f"The {part} has {labelled:,} labelled rows, and {unlabelled:,} "
                "with no label yet. Leave those out when you score."
            )
        if untested := missing_classes(side):
            notes.append(f"The {part} has no rows of {quoted(untested)}, so it cannot test them.")
    if lost := missing_classes(Side.TRAINING):
        what = " and ".join(f"{name} of {value}" for name, value in asked.values())
        raise InputError(
            f"A {what}{how} would leave no training rows of {quoted(lost)}. "
            f"Set fewer rows aside{otherwise}"
        )
    return notes
