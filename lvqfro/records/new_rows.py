"""What a manifest records about how real the new rows look."""

from lvqfro.records.record import Record


class NewRowsRecord(Record):
    """Shares run from 0 to 1."""

    other_class_share: float = 0.0  # of new rows whose parent is of another class
    copied_share: float = 0.0  # that equal a real row in every column of the rules
    implausible_share: float | None = None  # that fail a test which real rows pass
    real_implausible_share: float | None = None  # of real rows that the test was not fitted on
    # By column: how far its mean within a class moved, in standard deviations. The largest few.
    mean_shifts: dict[str, float] = {}
    inherited_columns: list[str] = []  # of role drawn, yet copied from the parent for a relation
