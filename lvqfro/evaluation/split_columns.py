"""The group and time columns: named by the user, or found because random folds would leak them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError, find_column, quoted
from lvqfro.records.evidence import Split
from lvqfro.records.manifest import Manifest
from lvqfro.settings import Settings
from lvqfro.synthesis.planning import holds_keys, key_column
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.clocks import Clock, holds_dates
from lvqfro.table.columns.inference import MOST_CODES, ROWS_PER_CODE
from lvqfro.table.columns.names import ColumnName
from lvqfro.table.columns.roles import Column, Role, feature_columns
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_codes, is_number, is_ordered, plain

if TYPE_CHECKING:
    from lvqfro.evaluation.optimism import GroupAndTime, Rankings

ID_NAME = re.compile(r"\b(id|uuid|guid|key)\b")
ENTITY_NAME = re.compile(
    r"\b(account|card|case|client|company|cust|customer|device|driver|email|employee|group"
    r"|household|machine|member|patient|person|policy|serial|session|student|subject|user|vehicle"
    r"|visitor)( ?(id|no|nr|num|number|name|ref))?$"
)
TIME_NAME = re.compile(r"\b(date|day|dt|epoch|month|period|step|time|timestamp|ts|week|year)\b")
NOT_AN_EVENT = re.compile(r"birth|born|\bdob\b|expir|\bdue\b")

LEAST_ENTITIES = 20  # fewer cannot fill the folds
LARGEST_ENTITY = 0.1  # as a share of the table's rows
# How far rows with one value agree in their label, from 0 (by chance) to 1 (always).
SOME_AGREEMENT = 0.05  # from here, a trial decides for a column that is named like a key
CLEAR_AGREEMENT = 0.2  # and from here for any column with few rows per value
STRONG_AGREEMENT = 0.6  # the label belongs to the entity, so no trial is needed
EVEN_SHARE = 0.25  # of a clock's range, that lies at least on each side of its median
MOST_TRIALS = 3
LEAST_TIMES = 6  # fewer different times cannot fill the folds
LEAST_TIMED_SHARE = 0.9  # of the rows, that must have a time
# Agreement counts only if so many rare rows, and this share of them, share a value with other rows.
LEAST_REPEATED_ROWS = 10
LEAST_REPEATED_SHARE = 0.1


class _Entity(NamedTuple):
    """A column that may name a group."""

    name: str
    agreement: float


def choose_columns(
    survey: Survey, roles: list[Column], settings: Settings, previous: Manifest | None = None
) -> Split:
    """A column that the last version found is kept, so that the choice does not flicker."""
    schema = survey.sample.schema
    finder = ColumnFinder(survey, roles, settings)
    group = key_column(settings.group_column, "group", schema)
    time = _named_time(survey, settings)
    group_reason = time_reason = "as you asked"
    if not group and settings.find_group:
        group, group_reason = _found_before(previous, "group", survey) or finder.group(time)
    if not time and settings.find_time:
        time, time_reason = _found_before(previous, "time", survey) or finder.time(group)
    if not time and (settings.cutoff or settings.gap):
        dates = finder.time_candidates() if settings.find_time else []
        if len(dates) != 1:
            raise InputError("A cutoff or a gap needs the time of each row. Set time_column.")
        time = dates[0]
        time_reason = "the only column of times"
    if time:
        _refuse_ambiguous_dates(time, survey, settings)

    sentences = []
    if group:
        sentences.append(f"Rows with the same {group!r} stay on one side ({group_reason}).")
    if time:
        sentences.append(f"Tests are on later {time!r} than training ({time_reason}).")
    description = " ".join(sentences) or "Rows are split at random, with no group or time column."
    return Split(group_column=group, time_column=time, description=description)


def with_split_roles(roles: list[Column], split: Split) -> list[Column]:
    """New rows take their parent's group and time, unless the user chose another role."""
    uses = {split.group_column: "the group column", split.time_column: "the time column"}
    updated = []
    for column in roles:
        if column.name in uses and not column.chosen:
            column = replace(column, role=Role.PARENT, reason=uses[column.name])
        updated.append(column)
    return updated


def can_serve(use: str, cells: pa.ChunkedArray, date_format: str = "") -> bool:
    """Whether a column can be the "group" or the "time" column."""
    if use == "group":
        return holds_keys(cells.type)
    return is_ordered(cells.type) or bool(Clock.of(cells, date_format).formats)


def _named_time(survey: Survey, settings: Settings) -> str | None:
    if not settings.time_column:
        return None
    name = find_column(settings.time_column, survey.sample.column_names)
    if not can_serve("time", survey.sample[name], settings.date_format):
        raise InputError(
            f"The time column {name!r} holds {survey.sample[name].type}. "
            "Name a column of dates, times or numbers."
        )
    return name


def _refuse_ambiguous_dates(time: str, survey: Survey, settings: Settings) -> None:
    clock = Clock.of(survey.sample[time], settings.date_format)
    if clock.other_readings:
        raise InputError(
            f"No date in the time column {time!r} shows which part is the day, the month or the "
            f"year. Set date_format to one of {quoted([clock.formats[0], *clock.other_readings])}."
        )


def _found_before(previous: Manifest | None, use: str, survey: Survey) -> tuple[str, str] | None:
    """The column that the last version found for this use, and the reason to show."""
    if not previous or not previous.split or previous.settings.get(f"{use}_column"):
        return None
    name = getattr(previous.split, f"{use}_column")
    if name in survey.sample.column_names and can_serve(use, survey.sample[name]):
        return name, f"found in an earlier version; --no-find-{use} switches this off"
    return None


class ColumnFinder:
    """Looks for the columns in a survey's labelled rows."""

    def __init__(self, survey: Survey, roles: list[Column], settings: Settings) -> None:
        labelled = np.flatnonzero(survey.labelled)
        self.survey = survey.take(labelled)
        self.roles = roles
        self.seed = settings.seed
        names = survey.sample.column_names
        self.weight = find_column(settings.weight_column, names) if settings.weight_column else None
        # A column that the user made a feature stays one.
        self.eligible = [
            column
            for column in roles
            if column.name != self.weight and not (column.chosen and column.feature)
        ]

    def group(self, time: str | None) -> tuple[str | None, str]:
        """The group column, if there is one, and the reason to show."""
        how_to_stop = "--no-find-group switches this off"
        entities = sorted(self._entities(time), key=lambda entity: -entity.agreement)
        for name, agreement in entities[:MOST_TRIALS]:
            if agreement >= STRONG_AGREEMENT:
                return name, f"found, since such rows mostly share their label; {how_to_stop}"
            if rankings := self._optimism(loose=(None, time), strict=(name, time)):
                return name, f"{_would_give(rankings)}; {how_to_stop}"
        return None, ""

    def time(self, group: str | None) -> tuple[str | None, str]:
        """The time column that random folds would leak most, if any, and the reason to show."""
        candidates = [name for name in self.time_candidates() if name != group]
        leaks = {}
        for name in candidates[:MOST_TRIALS]:
            if rankings := self._optimism(loose=(group, None), strict=(group, name)):
                leaks[name] = rankings
        if not leaks:
            return None, ""
        worst = max(leaks, key=lambda name: leaks[name].optimistic - leaks[name].honest)
        return worst, f"{_would_give(leaks[worst])}; --no-find-time switches this off"

    def time_candidates(self) -> list[str]:
        """The columns that may hold each row's time. Those that the table is sorted by lead."""
        sorted_times = []
        unsorted_times = []
        counters = []  # sorted numbers that are named like a time
        for column in self.eligible:
            cells = self.survey.sample[column.name]
            words = ColumnName(column.name).phrase
            is_dated = holds_dates(cells)
            is_named_like_time = TIME_NAME.search(words) and is_ordered(cells.type)
            if not (is_dated or is_named_like_time) or NOT_AN_EVENT.search(words):
                continue
            clock = Clock.of(cells)
            times = clock.read(cells)
            times = times[~np.isnan(times)]
            if len(times) < LEAST_TIMED_SHARE * len(cells) or len(np.unique(times)) < LEAST_TIMES:
                continue

            # Other numbers with such names are durations, or repeat like the hour of the day.
            is_sorted = (np.diff(times) >= 0).all() or (np.diff(times) <= 0).all()
            is_timestamp = (is_number(cells.type) and clock.seconds) or words in ("ts", "timestamp")
            if is_dated or is_timestamp:
                if is_sorted:
                    sorted_times.append(column.name)
                else:
                    unsorted_times.append(column.name)
            elif is_sorted and _counts_steps(times):
                counters.append(column.name)
        return (sorted_times + unsorted_times) or sorted(counters)

    def _entities(self, time: str | None) -> Iterator[_Entity]:
        """Columns of many recurring values that go with the label, and how strongly they do."""
        survey = self.survey
        for column in self.eligible:
            cells = survey.sample[column.name]
            words = ColumnName(column.name).phrase
            names_an_entity = ENTITY_NAME.search(words)
            is_named_like_key = names_an_entity or ID_NAME.search(words)
            if column.name == time or not holds_keys(cells.type):
                continue
            if not is_ordered(cells.type) and holds_dates(cells):
                continue
            if is_ordered(cells.type) and not (is_named_like_key or column.role is Role.CATEGORY):
                continue

            # An extension type, such as a UUID, is coded by the values that it is stored as.
            codes, _ = as_codes(getattr(plain(cells), "storage", cells))
            is_filled = codes >= 0
            sizes = np.bincount(codes[is_filled], survey.weights[is_filled])  # table rows per value
            if len(sizes) < LEAST_ENTITIES or sizes.max() > LARGEST_ENTITY * survey.weights.sum():
                continue
            # A few values with many rows each, such as shops, will be met again in new data.
            if not names_an_entity and len(sizes) <= min(MOST_CODES, sizes.sum() / ROWS_PER_CODE):
                continue

            # Without a key's name, a column that goes with the label a little is a feature.
            if is_named_like_key:
                needed = SOME_AGREEMENT
            elif sizes.mean() < ROWS_PER_CODE:
                needed = CLEAR_AGREEMENT
            else:
                needed = STRONG_AGREEMENT
            agreement = _agreement(codes[is_filled], survey.labels[is_filled])
            if agreement >= needed:
                yield _Entity(column.name, agreement)

    def _optimism(self, loose: "GroupAndTime", strict: "GroupAndTime") -> "Rankings | None":
        # Its imports take seconds, and most tables need no trial.
        from lvqfro.evaluation.optimism import optimism

        features = feature_columns(self.roles, {*loose, self.weight})
        # A user's model may well be given the entity's ID, so this one is.
        loose_group, _ = loose
        strict_group, _ = strict
        if strict_group != loose_group:
            for column in self.roles:
                if column.name == strict_group and column not in features:
                    features.append(column)
        return optimism(self.survey, features, loose, strict, self.seed)


def _counts_steps(times: Floats) -> bool:
    """A clock runs on evenly. A sorted duration crowds at one end, and thins out at the other."""
    low, middle, high = np.quantile(times, [0.01, 0.5, 0.99])
    return bool(high > low and EVEN_SHARE < (middle - low) / (high - low) < 1 - EVEN_SHARE)


def _agreement(codes: Ints, labels: Ints) -> float:
    """Cohen's kappa between a row's label and those of the other rows with its value."""
    # A row's mates are the other rows with its value.
    mates = np.bincount(codes)[codes] - 1
    has_mates = mates > 0
    value_and_label = codes.astype(np.int64) * (labels.max() + 1) + labels
    _, pair_of_row = np.unique(value_and_label, return_inverse=True)
    agreeing_mates = np.bincount(pair_of_row)[pair_of_row] - 1

    # A few repeated rows say little, and leak little.
    class_counts = np.bincount(labels)
    is_rare = labels != class_counts.argmax()
    least_repeated = max(LEAST_REPEATED_SHARE * is_rare.sum(), LEAST_REPEATED_ROWS)
    if (has_mates & is_rare).sum() < least_repeated:
        return 0.0

    differing = (mates - agreeing_mates)[has_mates] / mates[has_mates]
    differing_by_chance = 1 - class_counts[labels[has_mates]] / len(labels)
    return float(1 - differing.sum() / differing_by_chance.sum())


def _would_give(rankings: "Rankings") -> str:
    return (
        "found, since random folds would raise the ranking "
        f"from {rankings.honest:.0f} to {rankings.optimistic:.0f}"
    )
