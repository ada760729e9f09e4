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
    draw = fresh_draw(survey, roles, split, settings)
    notes = list[str]()
    draws = [ledger.draw for ledger in ledgers] + ([draw_of(previous)] if previous else [])
    holding = [d for d in draws if d and still_holds(d, draw, table.schema.names)]
    if holding and not columns_still_serve(holding[0].by, survey.sample, settings):
        holding = []
    if holding:
        draw, notes = carry_on(holding[0], draw, survey, roles, settings)
    if len(holding) < len(draws):
        notes.append(ANEW.format("they were split in another way, or not at all"))
    by = draw.by
    ledgers = [ledger for ledger in ledgers if ledger.draw in holding]

    columns = telling_columns(rank_columns(survey, roles, by.id_column), table.rows)
    stored = [n for ledger in ledgers for n in ledger.identities.cells if n in table.schema.names]
    clock = Clock()
    if by.time_column:
        clock = Clock.of(survey.sample[by.time_column], settings.date_format)
    reader = KeyReader(by, [*dict.fromkeys(stored + columns)][:MOST_COLUMNS], survey.target, clock)
    keys = reader.read(table, mapper)

    left_out: list[str] = []
    has_ledger = bool(previous and previous.manifest.split and previous.manifest.split.has_ledger)
    # Without its ledger, the latest version's own files show which rows it has seen.
    if previous and (last := draws[-1]) and last in holding and not (ledgers and has_ledger):
        last = last.model_copy(update={"by": by})
        if rebuilt := rebuild_ledger(previous, last, reader, mapper):
            ledgers.insert(0, rebuilt)
            if not previous.manifest.stores_all_rows:
                left_out = [count.label for count in previous.manifest.classes if count.kept]
        if has_ledger or not rebuilt:
            notes.append(ANEW.format("the record of their sides is incomplete or damaged"))

    last_version = previous.number if previous else 0
    earlier = merge_ledgers(ledgers, by.id_column, last_version) if ledgers else None
    night = _Night(keys, survey, draw, settings, clock)
    sides, ledger, found = night.decide(earlier, left_out, last_version)
    counts = night.count(sides)
    notes += found + _check(counts, survey.target, by, settings)
    rows = counts.sum(axis=1).tolist()
    update: dict[str, Any] = {
        "holdout_rows": rows[Side.HOLDOUT],
        "validation_rows": rows[Side.VALIDATION],
        "gap_rows": rows[Side.UNUSED],
        "set_aside": by,
        "has_ledger": True,
    }
    if by.time_column:
        periods = night.periods(sides)
        update |= {
            "is_later": night.is_strict,
            "periods": periods,
            "description": f"{split.description} {_describe_periods(periods, night.is_strict)}",
        }
        if by.group_column and night.is_strict and rows[Side.UNUSED]:
            notes.append(
                f"{rows[Side.UNUSED]:,} rows are in no part, so that the rows set aside are both "
                f"later and of other {by.group_column!r} than the training rows. To use them, name "
                "only one of the two columns."
            )
    return Assignment(sides, split.model_copy(update=update), ledger, notes)


@dataclass(frozen=True)
class _Night:
    keys: RowKeys
    survey: Survey
    draw: Draw
    settings: Settings
    clock: Clock

    @property
    def labelled(self) -> Flags:
        return self.survey.target.labelled(self.keys.labels)

    def count(self, sides: Ints) -> Ints:
        return np.array([self.survey.target.tally(self.keys.labels[sides == s]) for s in Side])

    @property
    def is_strict(self) -> bool:
        """One who names a time expects later rows. A time that we found gives way to groups."""
        settings = self.settings
        return not self.draw.by.group_column or bool(settings.time_column or settings.cutoff)

    def periods(self, sides: Ints) -> dict[str, tuple[str, str]]:
        kind = self.survey.sample[self.draw.by.time_column].type
        found = {}
        for side in (Side.TRAINING, Side.VALIDATION, Side.HOLDOUT):
            times = self.keys.times[(sides == side) & ~np.isnan(self.keys.times)]
            if len(times):
                first, last = (self.clock.show(time, kind) for time in (times.min(), times.max()))
                found[side.name.lower()] = (first, last)
        return found

    def decide(
        self, earlier: Ledger | None, left_out: list[str], last_version: int
    ) -> tuple[Ints, Ledger, list[str]]:
        """`left_out` names the classes of which `earlier` lacks some training rows."""
        keys = self.keys
        rows = len(self.keys.labels)
        limits = np.full(rows, Side.UNUSED, np.int8)
        notes = []
        match = match_rows(earlier.identities, keys.identities) if earlier else Match.none(rows)
        if earlier:
            limits[match.found] = earlier.sides[match.earlier[match.found]]
            notes += self._unrecognized(earlier, match)
        split = self._in_time if self.draw.by.time_column else self._at_random
        if not self.draw.by.time_column:
            thinned = np.append(np.isin(self.survey.target.names, left_out), False)[keys.labels]
            limits[thinned & ~match.found] = Side.TRAINING
        sides, found = split(limits, earlier)
        if earlier:
            unsure = limits_of_lookalikes(earlier, keys.identities, match)
            if (unsure < sides).any():
                limits = np.minimum(limits, unsure)
                drawn = sides
                sides, found = split(limits, earlier)
                if self._is_starved(sides, drawn):
                    sides, fresh, _ = self.decide(None, [], last_version)
                    return sides, fresh, [ANEW.format(STARVED)]
        # A row with no label, or in the gap, has been neither learned from nor tested on.
        seen = np.where(self.labelled & (sides != Side.UNUSED), sides, limits).astype(np.int8)
        groups = keys.groups if len(keys.groups) else np.full(rows, NULL)
        ledger = Ledger(self.draw, keys.identities, groups, seen, rows)
        if earlier:
            ledger = ledger.followed_by(earlier, match, last_version)
        return sides, ledger, notes + found

    def _is_starved(self, sides: Ints, drawn: Ints) -> bool:
        """Whether a part has under half of its share, and caution has just cost it rows."""
        shares = {
            Side.HOLDOUT: self.settings.holdout,
            Side.VALIDATION: self.settings.validation_share,
        }
        for side, share in shares.items():
            rows = np.count_nonzero(sides == side)
            if rows < min(
                LEAST_FILLED * share * self.labelled.sum(), np.count_nonzero(drawn == side)
            ):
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
            alone = coarse & ((keys.groups == NULL) if len(keys.groups) else True)
            limits = np.where(alone, limits, self._shared(limits, units, earlier))
            if not self._same_validation(earlier):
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

        free = split(np.full(len(limits), Side.UNUSED))
        if not earlier:
            return free, []
        if len(keys.groups):
            limits = self._shared(limits, units, earlier)
        if not self._same_validation(earlier):
            limits = np.maximum(limits, Side.VALIDATION)
            notes += self._validation_anew()
        sides = split(limits)
        if self._parts(free) - self._parts(sides):
            return free, [ANEW.format("the latest rows had all been used before")]
        if barred := int(((free > limits) & (free != Side.UNUSED)).sum()):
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
            named = earlier.groups != NULL
            lowest = pd.Series(earlier.sides[named]).groupby(earlier.groups[named]).min()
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
        found = int(match.found.sum())
        expected = min(earlier.source_rows, len(match.earlier))
        coarse = 2 * match.certain.sum() < found  # then many were found by chance
        gone = int(match.unclaimed(len(earlier.sides))[: earlier.source_rows].sum())
        may_be_changed = coarse and gone and found < len(match.earlier)
        if found >= LEAST_RECOGNIZED * expected and not may_be_changed:
            return []
        return [
            f"Only {found:,} rows were recognized from earlier versions, so the others were set "
            "aside anew. If values change between runs, set id_column."
        ]


def _describe_periods(periods: dict[str, tuple[str, str]], is_strict: bool) -> str:
    spans = "; ".join(f"{part}, {first} to {last}" for part, (first, last) in periods.items())
    by_groups = "The rows set aside are the groups that began last, so they are not all later. "
    return f"{'' if is_strict else by_groups}The parts: {spans}."


def _parse_cutoff(text: str, kind: pa.DataType, clock: Clock) -> float:
    """In the clock's units. A time with no zone is in the column's zone."""
    if is_number(kind):
        with suppress(ValueError):
            if not np.isnan(moment := clock.read(pa.array([float(text)]))[0]):
                return float(moment)
    if clock.seconds:
        with suppress(ValueError, pa.ArrowException):
            moment = pd.to_datetime(text, format="ISO8601")
            zone = getattr(kind, "tz", None)
            moment = moment.tz_localize(zone) if zone and not moment.tz else moment
            if is_time(kind):
                return float(as_numbers(pa.array([moment]).cast(kind, safe=False))[0])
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
    sides = {"cutoff": Side.HOLDOUT, "holdout": Side.HOLDOUT, "validation_share": Side.VALIDATION}
    asked = {
        side: (name, value) for name, side in sides.items() if (value := getattr(settings, name))
    }
    notes = []
    for side, (name, value) in asked.items():
        if not counts[side, :-1].any():
            change = "Choose an earlier" if name == "cutoff" else "Raise"
            raise InputError(
                f"A {name} of {value}{how} would hold no labelled rows. {change} {name}{otherwise}"
            )
        part = "holdout" if side is Side.HOLDOUT else "validation part"
        if unlabelled := counts[side, -1]:
            notes.append(
                f"The {part} has {counts[side, :-1].sum():,} labelled rows, and {unlabelled:,} "
                "with no label yet. Leave those out when you score."
            )
        if untested := [target.names[label] for label in np.flatnonzero(counts[side, :-1] == 0)]:
            notes.append(f"The {part} has no rows of {quoted(untested)}, so it cannot test them.")
    if lost := [target.names[label] for label in np.flatnonzero(counts[Side.TRAINING, :-1] == 0)]:
        what = " and ".join(f"{name} of {value}" for name, value in asked.values())
        raise InputError(
            f"A {what}{how} would leave no training rows of {quoted(lost)}. "
            f"Set fewer rows aside{otherwise}"
        )
    return notes
