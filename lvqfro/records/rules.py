"""A readable rule, as main-rules.json stores it."""

from typing import Literal

from lvqfro.records.record import Record
from lvqfro.wording import counted, inline, percent


class Condition(Record):
    column: str
    kind: Literal["range", "category", "null"]
    term: str  # the category, or the fuzzy terms that the range spans, such as "low to high"
    # A range's printed bounds, both included. One that the text leaves out is the column's own.
    low: float | None = None
    high: float | None = None
    text: str  # what follows the column's name, such as ">= 5.91"
    source_share: float = 0.0  # of the counted rows, those that meet this condition alone

    def __str__(self) -> str:
        return f"{inline(self.column)} {self.text}"


class ReadableRule(Record):
    """A short rule that sets a class apart, or one stored rule in full."""

    target: str
    label: str
    conditions: list[Condition]
    counted_rows: int  # the source's rows, or for a stored rule the version's real rows
    matching_rows: int  # those that meet all conditions
    real_rows: int  # those that are also of this class
    base_rate: float  # the class's share of the counted rows
    new_rows: int  # the class's new rows that meet a short rule, or that a stored rule made
    weight: float  # real_rows / matching_rows for a short rule, or a stored rule's own weight
    rule: int | None = None  # a stored rule's number in rules.parquet

    @property
    def rate(self) -> float:
        return self.real_rows / max(self.matching_rows, 1)

    @property
    def finding(self) -> str:
        return (
            f"{counted(self.matching_rows, 'row meets', 'rows meet')} this, and "
            f"{counted(self.real_rows, 'is', 'are')} of this class: "
            f"{percent(self.rate)}, against {percent(self.base_rate)} overall"
        )

    def __str__(self) -> str:
        counts = self.finding
        if self.rule is not None:
            counts += (
                f", among the version's {counted(self.counted_rows, 'real row')}; "
                f"stored rule {self.rule}, which made {counted(self.new_rows, 'new row')}"
            )
        conditions = " AND ".join(map(str, self.conditions))
        return f"IF {conditions} THEN {inline(self.target)} is {inline(self.label)}  ({counts})"
