"""How a table's nights usually differ from its earlier rows."""

from collections import Counter
from functools import cached_property

import numpy as np

from lvqfro.monitoring.drift import column_distance
from lvqfro.monitoring.measuring import measure_rows
from lvqfro.monitoring.sample import RowSample
from lvqfro.monitoring.spells import Timeline
from lvqfro.records.statistics import ColumnNight, ColumnStatistics, Levels, Night, SourceStatistics
from lvqfro.table.arrays import Ints
from lvqfro.table.clocks import Clock, as_times

REMEMBERED_NIGHTS = 35  # takes in what happens once a month
ENOUGH_NIGHTS = 3  # to say that something has not happened before
REPLAYED_NIGHTS = 14  # two of each weekday
LEAST_REPLAYED = 4
# Tonight may bring several days at once, and a day begins anywhere in a stretch. So that one day
# fills some stretch, stretches are this many times shorter than tonight's rows.
STRETCHES_PER_NIGHT = 4
LEAST_STRETCH_ROWS = 20
MOST_STRETCHES = 2_000
LEAST_SIZED_VALUES = 20  # other than 0, that a size is taken from
LEAST_SIZES = 5  # of the stored quantiles
VARIED_VALUES = 20  # a column with so many distinct values counts as varied
DRIFT_FACTOR = 1.2  # a night drifts if it lies so much further out than any before
DRIFT_MARGIN = 0.05  # and this much more


class Usual:
    """The nights that an output remembers.

    While those are few, the earlier table's last rows, cut into nights, stand in for more.
    """

    def __init__(
        self,
        old: SourceStatistics,
        sample: RowSample | None = None,
        night_rows: int = 0,
        grows: bool = True,
    ) -> None:
        """`grows` is false for a snapshot, whose last rows are no earlier nights."""
        self._grows = grows
        self.nights = [night for night in old.nights if night.columns]
        self.labels_arrive_late = any(night.relabelled for night in old.nights)
        self._old = old
        self._sample = sample
        self._night_rows = night_rows
        self._columns: dict[str, list[ColumnNight]] = {}

    @classmethod
    def nothing(cls, old: SourceStatistics) -> "Usual":
        """A memory without any nights."""
        return cls(old.model_copy(update={"nights": []}))

    @property
    def established(self) -> bool:
        return len(self.nights) >= ENOUGH_NIGHTS

    def column(self, old: ColumnStatistics) -> list[ColumnNight]:
        """One column in the added rows of each remembered or replayed night."""
        name = old.name
        if name not in self._columns:
            nights = [night.columns[name] for night in self.nights if name in night.columns]
            for replayed in self._replay([old]):
                for new in replayed.columns:
                    nights.append(column_night(old, new, replayed.sampled_rows))
            self._columns[name] = nights
        return self._columns[name]

    def of_whole_source(self, name: str) -> list[Levels]:
        nights = self._old.nights
        return [night.whole_columns[name] for night in nights if name in night.whole_columns]

    def of_added_rows(self, name: str) -> list[Levels]:
        return [night.columns[name] for night in self.nights if name in night.columns]

    def of_stretches(self, old: ColumnStatistics, nights: int) -> Timeline:
        """The whole earlier table in short stretches. That takes a while, so ask only in doubt.

        Tonight's rows have come in so many nights, of which all but the last were stopped.
        """
        sample = self._sample
        rows = self._rows_in_order
        if not sample or not len(rows):
            return Timeline([], 1)
        night_rows = self._night_rows * sample.layout.share
        size = max(round(night_rows / nights / STRETCHES_PER_NIGHT), LEAST_STRETCH_ROWS)
        count = int(np.clip(len(rows) // size, 1, MOST_STRETCHES))

        steps = []
        for stretch in np.array_split(rows, count):
            measured = measure_rows(sample, stretch, [old])
            for column in measured.columns:
                steps.append(levels_of(column, measured.sampled_rows))
        steps_per_night = max(night_rows * count / len(rows), 1)
        return Timeline(steps, steps_per_night)

    @cached_property
    def labels(self) -> list[Night]:
        """The remembered nights, and the replayed ones with only their labels measured."""
        replayed = [
            Night(class_shares=night.class_shares, unlabelled_share=unlabelled_share(night))
            for night in self._replay([])
        ]
        return self.nights + replayed

    def _replay(self, columns: list[ColumnStatistics]) -> list[SourceStatistics]:
        if not self._sample:
            return []
        return [measure_rows(self._sample, rows, columns) for rows in self._replayed_nights]

    @cached_property
    def _replayed_nights(self) -> list[Ints]:
        """The sample's last rows, cut into nights as large as tonight. The latest is first."""
        sample = self._sample
        rows = self._rows_in_order
        if not sample or not self._grows or len(self.nights) >= REPLAYED_NIGHTS:
            return []
        size = round(self._night_rows * sample.layout.share)
        size = max(1, min(size, len(rows) // LEAST_REPLAYED))
        ends = range(len(rows), size - 1, -size)[:REPLAYED_NIGHTS]
        return [rows[end - size : end] for end in ends]

    @cached_property
    def _rows_in_order(self) -> Ints:
        """The sample's rows, ordered by a column of dates, or else as they come."""
        sample = self._sample
        if not sample or not self._night_rows:
            return np.arange(0)
        rows = np.flatnonzero(sample.places <= sample.layout.share)
        dates = [column for column in self._old.columns if _dates_every_row(column, sample)]
        if not dates:
            return rows
        # The date of a row's own event is the latest that most rows can hold.
        event = max(dates, key=_median_seconds)
        times = as_times(sample.cells(event.name))[rows]
        return rows[np.argsort(times, kind="stable")]


def _dates_every_row(column: ColumnStatistics, sample: RowSample) -> bool:
    if not column.is_date or not column.quantiles or column.null_share:
        return False
    if not sample.has_values(column.name):
        return False
    # An earlier release may have taken more kinds of text for dates.
    return bool(Clock.of(sample.cells(column.name)).seconds)


def _median_seconds(column: ColumnStatistics) -> float:
    return column.quantiles[len(column.quantiles) // 2] * column.seconds_per_unit


def is_unusual(distance: float, earlier: list[float]) -> bool:
    return not earlier or distance > DRIFT_FACTOR * max(earlier) + DRIFT_MARGIN


def column_night(old: ColumnStatistics, new: ColumnStatistics, rows: int) -> ColumnNight:
    distance = round(column_distance(old, new), 3)
    return ColumnNight(distance=distance, **levels_of(new, rows).model_dump())


def levels_of(column: ColumnStatistics, rows: int) -> Levels:
    """The levels of a column that was measured in so many rows."""
    levels = {
        "null_share": round(column.null_share, 3),
        "top_share": round(top_share(column), 3),
    }
    if column.is_amount and column.quantiles:
        unit = column.seconds_per_unit
        sizes = sorted(abs(value) * unit for value in column.quantiles if value)
        nonzero_share = len(sizes) / len(column.quantiles)
        nonzero_values = nonzero_share * rows * (1 - column.null_share)
        levels["zero_share"] = round(1 - nonzero_share, 3)
        if nonzero_values >= LEAST_SIZED_VALUES and len(sizes) >= LEAST_SIZES:
            levels |= _size_levels(sizes, nonzero_share, column.distinct)
    return Levels(**levels)


def _size_levels(sizes: list[float], nonzero_share: float, distinct: int) -> dict[str, float]:
    """`sizes` are the sorted magnitudes of a column's quantiles other than 0."""

    def size_at(share: float) -> float:
        # Only two digits are kept, so that no row's value outlives it in a later version.
        size = sizes[int(share * len(sizes))]
        return float(f"{size:.2g}")

    # A few values that each fill many rows, as the hour's rain does, say little about the next.
    is_varied = distinct >= VARIED_VALUES
    is_dense = nonzero_share >= 0.5
    levels = {}
    if is_dense or is_varied:
        levels["size"] = size_at(0.5)
    if is_dense and is_varied:
        levels["low_size"] = size_at(0.1)
        levels["high_size"] = size_at(0.9)
    return levels


def top_share(column: ColumnStatistics) -> float:
    """The share of the commonest value, among those that are not null."""
    if column.categories or not column.quantiles:
        return max(column.categories.values(), default=0.0)
    return max(Counter(column.quantiles).values()) / len(column.quantiles)


def unlabelled_share(rows: SourceStatistics) -> float:
    """`rows` must come from `measure_rows`, whose classes are counted in the sample."""
    return 1 - sum(rows.classes.values()) / rows.sampled_rows
