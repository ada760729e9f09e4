"""Columns that follow a calendar or a clock, so that not every step of their grid can occur."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.arrays import Floats
from lvqfro.table.values import Values, as_numbers, is_number

ENOUGH = 30  # values, for a pattern not to be chance
OFFICE_HOURS = 16  # times that use no more of a day's hours keep to them
SPELLING_ROWS = 2_048  # enough to tell whether numbers spell times


def follows_calendar(sample: pa.Array) -> bool:
    if is_number(sample.type):
        numbers = as_numbers(sample)[:: len(sample) // SPELLING_ROWS + 1]
        return _spells_times(_whole_numbers(numbers))
    if not (pa.types.is_timestamp(sample.type) or pa.types.is_date(sample.type)):
        return False
    times = sample.drop_null()
    if zoned := getattr(sample.type, "tz", None):
        times = pc.local_timestamp(times)
    moments = times.to_numpy(zero_copy_only=False)
    days = moments.astype("M8[D]")
    span = int(np.ptp(days).astype(int))
    if len(days) >= ENOUGH and span > 5 and np.is_busday(days).all():
        return True
    if (days != moments).any():
        hours = np.unique((moments - days).astype("m8[h]"))
        return len(days) >= 2 * ENOUGH and span > 1 and len(hours) <= OFFICE_HOURS
    monthly = any((edge.astype("M8[M]") == edge).all() for edge in (days, days + 1))
    return bool(zoned or monthly)  # local midnights are 23 to 25 hours apart


def _whole_numbers(numbers: Floats) -> Floats:
    """The distinct ones in order, or none if any has a fraction."""
    fractions = (np.floor(numbers) < numbers).any()
    return numbers[:0] if fractions else np.unique(numbers[~np.isnan(numbers)])


def _spells_times(numbers: Floats) -> bool:
    """Whether sorted, distinct numbers are all like 20210317, 202103 or the clock time 1459."""
    if not len(numbers):
        return False
    low = numbers[0]
    high = numbers[-1]
    last_two = numbers % 100
    if low >= 1900_01_01 and high <= 2100_12_31:
        return bool(np.isin(numbers // 100 % 100, range(1, 13)).all() and last_two.max() <= 31)
    if low >= 1900_01 and high <= 2100_12:
        return bool(np.isin(last_two, range(1, 13)).all())
    return _spells_clock(numbers)


def _spells_clock(numbers: Floats) -> bool:
    several_hours = len(np.unique(numbers // 100)) > 3 and np.count_nonzero(numbers > 100) >= 20
    return bool(
        several_hours and numbers[0] >= 0 and numbers[-1] <= 2400 and (numbers % 100).max() < 60
    )


def is_clock(column: Values) -> bool:
    """Whether its numbers are times of day such as 1459."""
    return is_number(column.type) and _spells_clock(_whole_numbers(as_numbers(column)))


def as_minutes(clock: Floats) -> Floats:
    return clock // 100 * 60 + clock % 100
