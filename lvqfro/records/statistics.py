"""What a version stores about its source, so that a later source can be compared with it."""

from typing import Literal

from lvqfro.records.record import Record


class ColumnStatistics(Record):
    name: str
    type: str  # the Arrow type
    kind: Literal["number", "time", "text", "other"] | None = None  # None if it was not recorded
    seconds_per_unit: float = 1.0  # of a time's quantiles
    null_share: float = 0.0
    # The rest describe the values that are not null. IDs and free text have none of them.
    distinct: int = 0  # in the sample
    quantiles: list[float] = []  # evenly spaced, from the least value to the greatest
    categories: dict[str, float] = {}  # the shares of the commonest


class SourceStatistics(Record):
    """Of a whole source, rows set aside included, or of its added rows."""

    rows: int
    sampled_rows: int
    classes: dict[str, int]  # for added rows, those in the sample
    columns: list[ColumnStatistics]  # all but the target
    row_key: list[str] = []  # the columns by which the row filter recognises a row
    # Breaks in the added rows that the user accepted. They stop no later run while they go on.
    accepted_breaks: list[str] = []

    @property
    def class_shares(self) -> dict[str, float]:
        total = sum(self.classes.values())
        return {label: rows / total for label, rows in self.classes.items() if rows}
