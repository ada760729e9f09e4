"""What a manifest records about how new the new rows are. Shares run from 0 to 1."""

from lvqfro.records.record import Record


class Closeness(Record):
    """The shares of rows that lie as close to real ones as the closest tenth of unseen rows do."""

    new: float
    real: float  # more than a tenth where many real rows are equally close


class ValueRanges(Record):
    """Of a numeric target, among one rare stratum's rows."""

    new: tuple[float, float]
    real: tuple[float, float]
    spread_share: float  # the span of the middle 90% of new values, over that of the real ones


class NewRowsRecord(Record):
    """The fields that may be None are missing from versions of release 0.2."""

    other_class_share: float = 0.0  # of new rows whose parent is of another class
    features: int | None = None
    changed_cells: float | None = None  # the mean number of features that differ from the parent's
    copied_share: float = 0.0  # that equal a real row in every feature
    near_copy_share: float | None = None  # in every feature but at most one
    repeated_share: float | None = None  # that equal an earlier new row in every feature
    beside_other_class: Closeness | None = None
    beside_any_row: Closeness | None = None
    # By feature: the new rows with a category that no real row of their class has.
    foreign_values: dict[str, float] = {}
    # By column: how far its mean within a class moved, in standard deviations. The largest few.
    mean_shifts: dict[str, float] = {}
    inherited_columns: list[str] = []  # of role drawn, yet copied from a real row for a relation
    value_ranges: dict[str, ValueRanges] = {}  # by stratum, for a numeric target
    # Only versions of release 0.2 have these: new and real rows that failed a test of plausibility.
    implausible_share: float | None = None
    real_implausible_share: float | None = None
