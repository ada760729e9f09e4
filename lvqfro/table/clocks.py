"""Reading a column as times, whether it holds dates, dates as text, YYYYMMDD or Unix times."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.core.arrays import Floats
from lvqfro.table.values import (
    SECONDS_PER_DAY,
    Values,
    as_codes,
    as_numbers,
    is_number,
    is_text,
    is_time,
    plain,
    seconds_per_unit,
)

UNIX_SECONDS = (3e8, 4.2e9)  # from 1979 to 2103
PACKED_DAYS = (1900_01_01, 2100_12_31)
PACKED_FORMAT = "%Y%m%d"
LEAST_PARSED = 0.98  # of a text column's values; the rest may be words such as "unknown"
_DATE_SHAPE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|[A-Za-z]{3,9} \d\d?,? \d{4}")


@dataclass(frozen=True)
class Clock:
    """How one column's values become numbers that rise with time."""

    seconds: float | None = None  # in one unit of those numbers; None if they are no dates
    format: str | None = None  # for dates that are spelled out, which become seconds

    @classmethod
    def of(cls, sample: Values) -> "Clock":
        if is_time(sample.type):
            return cls(seconds_per_unit(sample.type))
        if is_number(sample.type):
            return cls._of_numbers(sample)
        spelled = _text_format(sample)
        return cls(1.0, spelled) if spelled else cls()

    @classmethod
    def _of_numbers(cls, sample: Values) -> "Clock":
        numbers = as_numbers(sample)
        numbers = numbers[numbers > 0]  # 0 and -1 stand for a missing time
        if not len(numbers) or 2 * len(numbers) < len(sample) - sample.null_count:
            return cls()
        low, high = np.quantile(numbers, [1 - LEAST_PARSED, LEAST_PARSED])
        if PACKED_DAYS[0] <= low and high <= PACKED_DAYS[1]:
            packed = cls(1.0, PACKED_FORMAT)
            return packed if _parsed_share(pa.array(numbers), packed) >= LEAST_PARSED else cls()
        for ticks in (1, 1e3, 1e6, 1e9):
            if UNIX_SECONDS[0] < low / ticks and high / ticks < UNIX_SECONDS[1]:
                return cls(1 / ticks)
        return cls()

    def read(self, cells: Values) -> Floats:
        """NaN where a row has no time."""
        if not self.format:
            return as_numbers(cells)
        codes, values = as_codes(cells)
        if is_number(values.type):
            values = pa.array([f"{number:.0f}" for number in as_numbers(values)], pa.string())
        moments = pd.to_datetime(values.to_pandas(), format=self.format, errors="coerce", utc=True)
        seconds = as_numbers(pa.array(moments).cast(pa.timestamp("us", "UTC"), safe=False)) / 1e6
        return np.asarray(np.append(seconds, np.nan)[codes])

    def span(self, days: float) -> float:
        """So many days in the units of `read`. Plain numbers have only their own unit."""
        return days * SECONDS_PER_DAY / self.seconds if self.seconds else days


def as_times(sample: Values) -> Floats:
    """For a whole sample. Blocks must share one `Clock`, as 01/02/2024 alone is ambiguous."""
    return Clock.of(sample).read(sample)


def holds_dates(sample: Values) -> bool:
    """As a type or as text. Numbers that could be dates are as likely to be something else."""
    typed = pa.types.is_timestamp(sample.type) or pa.types.is_date(sample.type)
    return bool(typed or _text_format(sample))


def _text_format(sample: Values) -> str | None:
    cells = plain(sample)
    head = cells.drop_null()[:20].to_pylist() if is_text(cells.type) else []
    dated = [text for text in head if _DATE_SHAPE.match(text)]
    if 2 * len(dated) <= len(head):
        return None
    with warnings.catch_warnings(action="ignore"):
        guess = pd.tseries.api.guess_datetime_format
        formats = ["ISO8601", guess(dated[0]), guess(dated[0], dayfirst=True)]
    formats += ["%m/%d/%y", "%d/%m/%y", "%d.%m.%y"]  # pandas guesses no year of two digits
    shares = {each: _parsed_share(cells, Clock(1.0, each)) for each in formats if each}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= LEAST_PARSED else None


def _parsed_share(cells: pa.Array, clock: Clock) -> float:
    return float(np.isfinite(clock.read(cells.drop_null())).mean())
