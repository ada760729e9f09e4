"""One condition of a rule: its wording, and how much of the source meets it."""

import math
from bisect import bisect_left, bisect_right

from pydantic import BaseModel, ConfigDict

from lvqfro.report.units import show_bounds
from lvqfro.report.wording import short
from lvqfro.versions.profile import ColumnProfile

# As in rules.parquet. The module that writes it takes seconds to import.
EMPTY_TERM, ZERO_TERM, SPAN = "(empty)", "zero", " to "


class Condition(BaseModel):
    model_config = ConfigDict(frozen=True)

    column: str
    term: str  # as in rules.parquet: terms such as "low to high", or a category
    low: float | None  # the exact safety interval of a drawn column
    high: float | None
    text: str  # what follows the column's name, such as ">= 5.91"
    source_share: float  # of all source rows that meet it, estimated from the profile

    def __str__(self) -> str:
        return f"{short(self.column)} {self.text}"


def interval(column: ColumnProfile, label: str, term: str) -> tuple[float, float]:
    """The values that a term allows; NaN for a category and for an empty cell."""
    if column.role != "drawn" or term == EMPTY_TERM:
        return math.nan, math.nan
    if term == ZERO_TERM:
        return 0.0, 0.0
    ends = [each for each in column.terms[label] if each.name in term.split(SPAN)]
    return ends[0].low, ends[-1].high


def source_share(column: ColumnProfile, term: str, low: float, high: float) -> float:
    filled, histogram = 1 - column.empty_share, column.histogram
    if term == EMPTY_TERM or histogram is None:
        return column.empty_share
    if term in histogram.categories:
        return filled * histogram.source[histogram.categories.index(term)]
    if math.isnan(low):  # one of the rarer categories, which the profile does not list
        return filled * max(min([1 - sum(histogram.source), *histogram.source]), 0)
    inside = bisect_right(column.quantiles, high) - bisect_left(column.quantiles, low)
    return filled * max(inside, 0.5) / len(column.quantiles)


def describe(column: ColumnProfile, label: str, term: str) -> Condition:
    low, high = interval(column, label, term)
    return Condition(
        column=column.name,
        term=term,
        low=None if math.isnan(low) else low,
        high=None if math.isnan(high) else high,
        text=_text(column, term, low, high),
        source_share=round(source_share(column, term, low, high), 4),
    )


def _text(column: ColumnProfile, term: str, low: float, high: float) -> str:
    if term == EMPTY_TERM:
        return "is empty"
    if math.isnan(low):
        return f"is {short(term if term.strip() == term != '' else repr(term))}"
    first, last = show_bounds(column, low, high)
    if first == last:
        return f"is {first}"
    from_least = column.minimum is not None and low <= column.minimum
    to_most = column.maximum is not None and high >= column.maximum
    if from_least == to_most:
        return f"is {first} to {last}"
    return f"<= {last}" if from_least else f">= {first}"
