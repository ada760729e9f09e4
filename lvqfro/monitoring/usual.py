"""How a table's nights usually differ from its earlier rows."""

from collections import Counter
from functools import cached_property

import numpy as np

from lvqfro.core.arrays import Ints
from lvqfro.monitoring.drift import column_distance
from lvqfro.monitoring.measuring import measure_rows
from lvqfro.monitoring.sample import RowSample
from lvqfro.records.statistics import ColumnNight, ColumnStatistics, Night, SourceStatistics
from lvqfro.table.clocks import as_times

REMEMBERED_NIGHTS = 35  # takes in what happens once a month
ENOUGH_NIGHTS = 3  # to say that something has not happened before
REPLAYED_NIGHTS = 14  # two of each weekday
LEAST_REPLAYED = 4
DRIFT_FACTOR = 1.2  # a night drifts if it lies so much further out than any before
DRIFT_MARGIN = 0.05  # and this much more


class Usual:
    """The nights that an output remembers.

    While those are few, the earlier table's last rows, cut into nights, stand in for more.
    """

    def __init__(
        self, old: SourceStatistics, sample: RowSample | None = None, night_rows: int = 0
    ) -> None:
        self.nights = [night for night in old.nights if night.columns]
        self.labels_arrive_late = any(night.relabelled for night in old.nights)
        self._old, self._sample, self._night_rows = old, sample, night_rows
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
                found += [column_night(old, new) for new in night.columns]
            self._columns[old.name] = found
        return self._columns[old.name]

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
        """The last rows by a column of dates that the table follows, or else as they come."""
        sample = self._sample
        if not sample or not self._night_rows or len(self.nights) >= REPLAYED_NIGHTS:
            return []
        rows = np.flatnonzero(sample.places <= sample.layout.share)
        size = max(
            1, min(round(self._night_rows * sample.layout.share), len(rows) // LEAST_REPLAYED)
        )
        dated = [c for c in self._old.columns if c.is_date and c.quantiles]
        dated = [c for c in dated if sample.has_values(c.name) and not c.null_share]
        if dated:
            # The date of a row's own event is the latest that most rows can hold.
            event = max(
                dated, key=lambda c: c.quantiles[len(c.quantiles) // 2] * c.seconds_per_unit
            )
            rows = rows[np.argsort(as_times(sample.cells(event.name))[rows], kind="stable")]
        ends = range(len(rows), size - 1, -size)[:REPLAYED_NIGHTS]
        return [rows[end - size : end] for end in ends]


def is_unusual(distance: float, earlier: list[float]) -> bool:
    return not earlier or distance > DRIFT_FACTOR * max(earlier) + DRIFT_MARGIN


def column_night(old: ColumnStatistics, new: ColumnStatistics) -> ColumnNight:
    return ColumnNight(
        distance=round(column_distance(old, new), 3),
        null_share=round(new.null_share, 3),
        top_share=round(top_share(new), 3),
    )


def top_share(column: ColumnStatistics) -> float:
    """Of the commonest value, among those that are not null."""
    if column.categories or not column.quantiles:
        return max(column.categories.values(), default=0.0)
    return max(Counter(column.quantiles).values()) / len(column.quantiles)


def unlabelled_share(rows: SourceStatistics) -> float:
    """For the statistics of sampled rows."""
    return 1 - sum(rows.classes.values()) / rows.sampled_rows
