"""A profile's numbers as text in the source's units."""

import math
import re
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

import numpy as np
import pyarrow as pa

from lvqfro.table.values import seconds_per_unit, show_number
from lvqfro.versions.profile import ColumnProfile

DIGITS = 4
WHOLE_DAYS = 14  # an interval of timestamps this long is given in dates
_SHORT_FLOATS = {"float": np.float32, "halffloat": np.float16}


def time_type(column: ColumnProfile) -> pa.DataType | None:
    """The Arrow type of a column of dates, times or durations."""
    if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", column.type):
        return pa.timestamp(*zoned.groups())
    timed = column.type.startswith(("date", "time", "duration"))
    return pa.type_for_alias(column.type) if timed else None


def show_bounds(column: ColumnProfile, low: float, high: float) -> tuple[str, str]:
    """An interval's ends, rounded outwards so that they still hold."""
    if kind := time_type(column):
        return _time_bounds(column, kind, low, high)
    # The shortest digits that mean this value in the column's own type: 0.1, not 0.10000000149.
    first, last = (Decimal(str(_SHORT_FLOATS.get(column.type, float)(end))) for end in (low, high))
    width = last - first
    return _rounded(first, width, ROUND_FLOOR), _rounded(last, width, ROUND_CEILING)


def show_tick(column: ColumnProfile, value: float) -> str:
    """A mark on an axis that spans the column's range."""
    low, high = column.minimum or 0.0, column.maximum or 0.0
    if not (kind := time_type(column)):
        width = Decimal(high) - Decimal(low)
        return _rounded(Decimal(f"{value:.15g}"), width, ROUND_HALF_EVEN, DIGITS - 1)
    text, days = _time(value, kind), (high - low) * seconds_per_unit(kind) / 86_400
    if pa.types.is_timestamp(kind):
        return text[:10] if days > 3 else text[5:19]
    return text.partition("," if days > 3 else ".")[0]


def _rounded(number: Decimal, width: Decimal, rounding: str, digits: int = DIGITS) -> str:
    """To a few digits of the number or of its interval's width, whichever is finer."""
    if number and width:
        place = min(number.adjusted(), width.adjusted() + 1) - digits + 1
        place = min(place, 0) if number.adjusted() < 9 else place  # whole digits cost no room
        number = Context(number.adjusted() - place + 1, rounding).plus(number)
    number = number.normalize() + 0  # adding zero drops the sign of -0
    plain, scientific = f"{number:f}", f"{number.normalize():e}"
    return scientific if len(plain) > max(len(scientific), 9) else plain


def _time_bounds(
    column: ColumnProfile, kind: pa.DataType, low: float, high: float
) -> tuple[str, str]:
    per_second = round(1 / seconds_per_unit(kind))
    if per_second > 1 and high - low > 60 * per_second:
        # Floats blur nanoseconds, and that must not turn midnight into the second before it.
        low = math.floor(round(low / per_second, 6)) * per_second
        whole = math.ceil(round(high / per_second, 6)) * per_second
        high = min(whole, column.maximum or whole) if pa.types.is_time(kind) else whole
    first, last = _time(low, kind), _time(high, kind)
    if pa.types.is_timestamp(kind) and high - low >= WHOLE_DAYS * 86_400 / seconds_per_unit(kind):
        with suppress(OverflowError, ValueError):  # outside Python's calendar
            start, end = datetime.fromisoformat(first), datetime.fromisoformat(last)
            return str(start.date()), str(end.date() + timedelta(days=end.time() > time()))
    return first, last


def _time(number: float, kind: pa.DataType) -> str:
    try:
        return show_number(number, kind)
    except (OverflowError, ValueError):  # Arrow's calendar is longer than Python's
        return f"{number:.0f} ({kind})"
