"""Columns that follow a calendar or a clock, so that not every step of their grid can occur."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.arrays import Floats
from lvqfro.table.values import Values, as_numbers, is_number

ENOUGH = 30  # values, for a pattern not to be chance
OFFICE_HOURS = 16  # times that use no more of a day's hours keep to them
SPELLING_ROWS = 2_048  # enough to tell whether numbers spell times
LEAST_CLOCK_TIMES = 20  # distinct ones after 1:00, for numbers to pass for times of day
MONTHS = range(1, 13)


def follows_calendar(sample: pa.Array) -> bool:
    """Whether its values keep to working days, office hours, local days or the edges of months.

    Numbers do if they spell dates or times of day.
    """
    if is_number(sample.type):
        numbers = as_numbers(sample)[:: len(sample) // SPELLING_ROWS + 1]
        return _spells_times(_whole_numbers(numbers))
    if not (pa.types.is_timestamp(sample.type) or pa.types.is_date(sample.type)):
        return False

    times = sample.drop_null()
    has_zone = bool(getattr(sample.type, "tz", None))
    if has_zone:
        times = pc.local_timestamp(times)
    moments = times.to_numpy(zero_copy_only=False)
    days = moments.astype("datetime64[D]")
    span_days = int(np.ptp(days).astype(int))
    if len(days) >= ENOUGH and span_days > 5 and np.is_busday(days).all():
        return True
    if (days != moments).any():
        hours = np.unique((moments - days).astype("timedelta64[h]"))
        return len(days) >= 2 * ENOUGH and span_days > 1 and len(hours) <= OFFICE_HOURS
    if has_zone:
        return True  # local midnights are 23 to 25 hours apart
    starts_months = (days.astype("datetime64[M]") == days).all()
    ends_months = ((days + 1).astype("datetime64[M]") == days + 1).all()
    return bool(starts_months or ends_months)


def _whole_numbers(numbers: Floats) -> Floats:
    """The distinct numbers in order, or none if any has a fraction."""
    has_fractions = (np.floor(numbers) < numbers).any()
    return numbers[:0] if has_fractions else np.unique(numbers[~np.isnan(numbers)])


def _spells_times(numbers: Floats) -> bool:
    """Whether sorted, distinct numbers are all like 20210317, 202103 or the clock time 1459."""
    if not len(numbers):
        return False
    low = numbers[0]
    high = numbers[-1]
    if low >= 1900_01_01 and high <= 2100_12_31:
        months = numbers // 100 % 100
        days = numbers % 100
        return bool(np.isin(months, MONTHS).all() and days.max() <= 31)
    if low >= 1900_01 and high <= 2100_12:
        months = numbers % 100
        return bool(np.isin(months, MONTHS).all())
    return _spells_clock(numbers)


def _spells_clock(numbers: Floats) -> bool:
    """Whether sorted, distinct numbers are times of day, and too varied to be so by chance."""
    hours = np.unique(numbers // 100)
    if len(hours) <= 3 or np.count_nonzero(numbers > 100) < LEAST_CLOCK_TIMES:
        return False
    if numbers[0] < 0 or numbers[-1] > 2400:
        return False
    minutes = numbers % 100
    return bool(minutes.max() < 60)


def is_clock(column: Values) -> bool:
    """Whether its numbers are times of day such as 1459."""
    return is_number(column.type) and _spells_clock(_whole_numbers(as_numbers(column)))


def as_minutes(clock: Floats) -> Floats:
    return clock // 100 * 60 + clock % 100
