"""What a version stores about its source, so that a later source can be compared with it."""

from typing import Literal

from lvqfro.records.record import Record

Scope = Literal["added", "changed", "whole"]  # the rows that a check is made on


class ColumnStatistics(Record):
    name: str
    type: str  # the Arrow type
    kind: Literal["number", "time", "text", "other"] = "other"
    seconds_per_unit: float = 1.0  # of a time's quantiles
    null_share: float = 0.0
    # The rest describe the values that are not null. IDs and free text have none of them.
    distinct: int = 0  # in the sample
    quantiles: list[float] = []  # evenly spaced, from the least value to the greatest
    categories: dict[str, float] = {}  # the shares of the commonest

    @property
    def is_date(self) -> bool:
        """Whether it holds dates, which move on each night, unlike durations or times of day."""
        return self.kind == "time" and not self.type.startswith(("duration", "time32", "time64"))

    @property
    def is_amount(self) -> bool:
        return self.kind == "number" or self.type.startswith("duration")


class Levels(Record):
    """The statistics of one column in some rows, by which a break shows."""

    null_share: float
    top_share: float  # of its commonest value
    # Earlier releases did not store these.
    zero_share: float | None = None
    size: float | None = None  # the median magnitude of its numbers other than 0
    high_size: float | None = None  # the magnitude that a tenth of those reach
    low_size: float | None = None  # and that a tenth stay under


class ColumnNight(Levels):
    """One column in one night's added rows."""

    distance: float  # from the earlier rows


class Night(Record):
    """What one night brought, from which later nights learn what is usual."""

    columns: dict[str, ColumnNight] = {}  # empty if no rows were added
    class_shares: dict[str, float] = {}  # in the added rows
    unlabelled_share: float = 0.0
    auc: float | None = None  # how well the added rows' labels went with their columns
    relabelled: bool = False  # whether earlier rows got their label, or another one
    whole_columns: dict[str, Levels] = {}
    whole_distances: dict[str, float] = {}  # by column
    whole_class_shares: dict[str, float] = {}


class Acceptance(Record):
    """A break that the user accepted. That check of that column stops no later run."""

    scope: Scope = "added"  # which only earlier releases go by
    check: str
    column: str = ""
    idle_nights: int = 0  # since it was last needed


class SourceStatistics(Record):
    """The statistics of a whole source, rows set aside included, or of some of its rows."""

    rows: int
    sampled_rows: int
    classes: dict[str, int]  # for some of the rows, those in the sample
    columns: list[ColumnStatistics]  # all but a target of classes
    nights: list[Night] = []  # the latest last
    acceptances: list[Acceptance] = []
    accepted_breaks: list[str] = []  # how earlier releases kept acceptances: "check: column"

    @property
    def largest(self) -> str:
        return max(self.classes, key=lambda label: self.classes[label])

    @property
    def class_shares(self) -> dict[str, float]:
        total = sum(self.classes.values())
        return {label: rows / total for label, rows in self.classes.items() if rows}
