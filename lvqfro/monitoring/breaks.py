"""Changes in a column that are too gross for drift: signs that a source is broken.

Every check follows one principle. A statistic of tonight's rows is a break if it is far outside
what the table's own past has shown. So a check is a statistic, a bound and a message.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lvqfro.monitoring.drift import advances
from lvqfro.records.statistics import ColumnStatistics, Levels
from lvqfro.table.columns.names import ColumnName

ENOUGH_ROWS = 20  # fewer prove nothing
SHARE_RISE = 0.4  # of the rows, that turn null where hardly any were
SELDOM = 0.01  # as a share of the rows
REMNANT = 0.1  # of the usual rows that may be left, since a few edited rows can pass for added ones
SIZE_FACTOR = 4.0  # a busy or a quiet day scales values by less
RANGE_FACTOR = 1.4  # between the ends of two ranges, where nearly all values have left theirs
CALENDAR_WORDS = {
    *("day", "weekday", "weekend", "holiday", "dow", "doy", "yday", "dayofweek", "dayofyear"),
    *("week", "month", "quarter", "season", "year"),
}
TO_DATE_WORDS = {"wtd", "mtd", "qtd", "ytd"}  # totals that start over
DAYS_IN_YEAR = 366
LATE_DECEMBER = 360  # as a day of the year
EARLY_MARCH = 62


class Finding(NamedTuple):
    check: str
    column: str  # empty for a break of the whole table
    text: str  # completes "In these rows, ..."


class Check(NamedTuple):
    name: str
    statistic: str  # a field of Levels
    # It takes tonight's statistic, the past ones, and the number of rows behind tonight's.
    is_far: Callable[[float, list[float], float], bool]
    message: str  # with tonight's as `now`, and the ends of the past ones as `least` and `most`
    against: str = ""  # the past's statistic, if that is another one


def takes_over(share: float, past: list[float], rows: float) -> bool:
    """Whether nearly all the other rows are gone, of which the past always had enough."""
    others = 1 - max(past)
    return others * rows >= ENOUGH_ROWS and 1 - share <= REMNANT * others


def appears_or_takes_over(share: float, past: list[float], rows: float) -> bool:
    """A column that always had some nulls may have many on a bad day, as delays in a storm."""
    appears = max(past) < SELDOM and share >= SHARE_RISE
    return appears or takes_over(share, past, rows)


def is_far_above(size: float, past: list[float], rows: float) -> bool:
    return size > SIZE_FACTOR * max(past)


def is_far_below(size: float, past: list[float], rows: float) -> bool:
    return size < min(past) / SIZE_FACTOR


def is_all_above(low_size: float, past_high_sizes: list[float], rows: float) -> bool:
    return low_size > RANGE_FACTOR * max(past_high_sizes)


def is_all_below(high_size: float, past_low_sizes: list[float], rows: float) -> bool:
    return high_size < min(past_low_sizes) / RANGE_FACTOR


LARGER = "has far larger values, as if in other units: "
SMALLER = "has far smaller values, as if in other units: "
SHARE_BEFORE = ", against at most {most:.0%} before"
AT_MOST = " {now:,g}, against at most {most:,g} before"
AT_LEAST = " {now:,g}, against at least {least:,g} before"

NULLS = Check("nulls", "null_share", appears_or_takes_over, "is {now:.0%} null" + SHARE_BEFORE)
VALUE_CHECKS = [
    Check("constant", "zero_share", takes_over, "is 0 in {now:.0%} of its cells" + SHARE_BEFORE),
    Check(
        "constant", "top_share", takes_over, "is the same in {now:.0%} of its cells" + SHARE_BEFORE
    ),
    Check("larger", "size", is_far_above, LARGER + "its median size is" + AT_MOST),
    Check("smaller", "size", is_far_below, SMALLER + "its median size is" + AT_LEAST),
    # Other units in only a part of the rows.
    Check("larger", "high_size", is_far_above, LARGER + "a tenth of them reach" + AT_MOST),
    Check("smaller", "low_size", is_far_below, SMALLER + "a tenth of them are under" + AT_LEAST),
    # A small factor in a narrow range, as with pounds for kilograms.
    Check("larger", "low_size", is_all_above, LARGER + "most are over" + AT_MOST, "high_size"),
    Check("smaller", "high_size", is_all_below, SMALLER + "most are under" + AT_LEAST, "low_size"),
]


def find_breaks(
    column: ColumnStatistics, rows: int, tonight: Levels, past: Sequence[Levels], moves_on: bool
) -> Iterator[Finding]:
    """`column` and `tonight` describe so many `rows`. If it `moves_on`, only its nulls count."""
    values = rows * (1 - column.null_share)
    checks = [NULLS] if moves_on or values < ENOUGH_ROWS else [NULLS, *VALUE_CHECKS]
    for check in checks:
        now = getattr(tonight, check.statistic)
        past_statistic = check.against or check.statistic
        earlier = [getattr(levels, past_statistic) for levels in past]
        earlier = [value for value in earlier if value is not None]
        counted = rows if check is NULLS else values
        if now is not None and earlier and check.is_far(now, earlier, counted):
            text = check.message.format(now=now, least=min(earlier), most=max(earlier))
            yield Finding(check.name, column.name, f"column {column.name!r} {text}")


def moves_on(old: ColumnStatistics, new: ColumnStatistics, growth: float) -> bool:
    """Whether it is a date, a counter that goes on, or a value that the calendar starts over.

    `growth` is the number of tonight's rows over that of the earlier ones.
    """
    if (new.kind == "time" and not new.is_amount) or advances(old, new, growth):
        return True
    words = ColumnName(new.name).words
    if TO_DATE_WORDS & set(words) or words[-2:] == ["to", "date"]:
        return True
    is_named = words[-1] in CALENDAR_WORDS or {"day", "of"} <= set(words)
    numbers = old.quantiles + new.quantiles
    is_whole = not any(number % 1 for number in numbers)
    fits_calendar = all(_is_day_or_year(number) for number in numbers)
    # Whatever its name, a day of the year shows itself when a new year begins.
    ended_year = LATE_DECEMBER <= max(old.quantiles, default=0) <= DAYS_IN_YEAR
    begins_year = ended_year and 1 <= max(new.quantiles, default=0) <= EARLY_MARCH
    return (is_named or begins_year) and is_whole and fits_calendar


def _is_day_or_year(number: float) -> bool:
    return 0 <= number <= DAYS_IN_YEAR or 1900 <= number <= 2100
