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
VARIED_VALUES = 20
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
        return cls(old.model_copy(update={"nights": []}))

    @property
    def established(self) -> bool:
        return len(self.nights) >= ENOUGH_NIGHTS

    def column(self, old: ColumnStatistics) -> list[ColumnNight]:
        if old.name not in self._columns:
            found = [night.columns[old.name] for night in self.nights if old.name in night.columns]
            for night in self._replay([old]):
                found += [column_night(old, new, night.sampled_rows) for new in night.columns]
            self._columns[old.name] = found
        return self._columns[old.name]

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
        parts = (measure_rows(sample, part, [old]) for part in np.array_split(rows, count))
        steps = [levels_of(column, part.sampled_rows) for part in parts for column in part.columns]
        return Timeline(steps, max(night_rows * count / len(rows), 1))

    @cached_property
    def labels(self) -> list[Night]:
        replayed = [
            Night(class_shares=night.class_shares, unlabelled_share=unlabelled_share(night))
            for night in self._replay([])
        ]
        return self.nights + replayed

    def _replay(self, columns: list[ColumnStatistics]) -> list[SourceStatistics]:
        sample = self._sample
        return [measure_rows(sample, rows, columns) for rows in self._stretches] if sample else []

    @cached_property
    def _stretches(self) -> list[Ints]:
        """The last rows, cut into nights."""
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
        """By a column of dates that the table follows, or else as they come."""
        sample = self._sample
        if not sample or not self._night_rows:
            return np.arange(0)
        rows = np.flatnonzero(sample.places <= sample.layout.share)
        dated = [c for c in self._old.columns if c.is_date and c.quantiles]
        dated = [c for c in dated if sample.has_values(c.name) and not c.null_share]
        # An earlier release may have taken more kinds of text for dates.
        dated = [c for c in dated if Clock.of(sample.cells(c.name)).seconds]
        if not dated:
            return rows
        # The date of a row's own event is the latest that most rows can hold.
        event = max(dated, key=lambda c: c.quantiles[len(c.quantiles) // 2] * c.seconds_per_unit)
        return rows[np.argsort(as_times(sample.cells(event.name))[rows], kind="stable")]


def is_unusual(distance: float, earlier: list[float]) -> bool:
    return not earlier or distance > DRIFT_FACTOR * max(earlier) + DRIFT_MARGIN


def column_night(old: ColumnStatistics, new: ColumnStatistics, rows: int) -> ColumnNight:
    distance = round(column_distance(old, new), 3)
    return ColumnNight(distance=distance, **levels_of(new, rows).model_dump())


def levels_of(column: ColumnStatistics, rows: int) -> Levels:
    """Of so many rows. Sizes are rounded, so that no row's value outlives it in a later version."""
    levels = {"null_share": round(column.null_share, 3), "top_share": round(top_share(column), 3)}
    if column.is_amount and column.quantiles:
        unit = column.seconds_per_unit
        sizes = sorted(abs(value) * unit for value in column.quantiles if value)
        share = len(sizes) / len(column.quantiles)
        levels["zero_share"] = round(1 - share, 3)
        levels |= _size_levels(
            sizes, share, share * rows * (1 - column.null_share), column.distinct
        )
    return Levels(**levels)


def _size_levels(
    sizes: list[float], share: float, values: float, distinct: int
) -> dict[str, float]:
    """`sizes` are sorted quantiles of so many values other than 0, which make up that share."""
    if values < LEAST_SIZED_VALUES or len(sizes) < LEAST_SIZES:
        return {}
    # A few values that each fill many rows, as the hour's rain does, say little about the next.
    is_varied = distinct >= VARIED_VALUES
    is_dense = share >= 0.5
    places = {}
    if is_dense or is_varied:
        places["size"] = 0.5
    if is_dense and is_varied:
        places |= {"low_size": 0.1, "high_size": 0.9}
    return {name: float(f"{sizes[int(place * len(sizes))]:.2g}") for name, place in places.items()}


def top_share(column: ColumnStatistics) -> float:
    """Of the commonest value, among those that are not null."""
    if column.categories or not column.quantiles:
        return max(column.categories.values(), default=0.0)
    return max(Counter(column.quantiles).values()) / len(column.quantiles)


def unlabelled_share(rows: SourceStatistics) -> float:
    """For the statistics of sampled rows."""
    return 1 - sum(rows.classes.values()) / rows.sampled_rows
