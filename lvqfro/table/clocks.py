"""Reading a column as times, whether it holds dates, dates as text, YYYYMMDD or Unix times."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lvqfro.table import dates
from lvqfro.table.arrays import Floats
from lvqfro.table.text import shape_of, trim_cells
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
    show_number,
)

UNIX_SECONDS = (3e8, 4.2e9)  # from 1979 to 2103
CALENDAR_SECONDS = 253_402_300_800  # from 1970 to the end of the year 9999
PACKED_DAYS = (1900_01_01, 2100_12_31)
PACKED_FORMAT = "%Y%m%d"
LEAST_PARSED = 0.98  # of a text column's values; the rest may be words such as "unknown"
SHAPED_VALUES = 50  # whose shapes propose the formats


@dataclass(frozen=True)
class Clock:
    """How one column's values become numbers that rise with time."""

    seconds: float | None = None  # in one unit of those numbers; None if they are no dates
    formats: tuple[str, ...] = ()  # for dates that are spelled out, which become seconds
    other_readings: tuple[str, ...] = ()  # formats that fit as well, such as month before day

    @classmethod
    def of(cls, sample: Values, date_format: str = "") -> "Clock":
        """`date_format` is the user's setting."""
        if is_time(sample.type):
            return cls(seconds_per_unit(sample.type))
        if is_number(sample.type):
            return cls._of_numbers(sample)
        return cls._of_text(plain(sample).drop_null(), date_format)

    @classmethod
    def _of_text(cls, cells: pa.Array, date_format: str) -> "Clock":
        """It tries the readers' formats, so that a frame is read as its CSV file would be."""
        if not is_text(cells.type) or not len(cells):
            return cls()
        clocks = [cls(1.0, formats) for formats in _possible_formats(cells, date_format)]
        shares = [_parsed_share(cells, clock) for clock in clocks]
        best_share = max(shares, default=0)
        if best_share < LEAST_PARSED:
            return cls()

        fitting = [
            clock for clock, share in zip(clocks, shares, strict=True) if share == best_share
        ]
        best = fitting[0]
        if best.formats == (date_format,):
            return best
        return cls(1.0, best.formats, tuple(clock.formats[0] for clock in fitting[1:]))

    @classmethod
    def _of_numbers(cls, sample: Values) -> "Clock":
        numbers = as_numbers(sample)
        numbers = numbers[numbers > 0]  # 0 and -1 stand for a missing time
        filled_cells = len(sample) - sample.null_count
        if not len(numbers) or 2 * len(numbers) < filled_cells:
            return cls()
        low, high = np.quantile(numbers, [1 - LEAST_PARSED, LEAST_PARSED])
        if PACKED_DAYS[0] <= low and high <= PACKED_DAYS[1]:
            packed = cls(1.0, (PACKED_FORMAT,))
            return packed if _parsed_share(pa.array(numbers), packed) >= LEAST_PARSED else cls()
        for per_second in (1, 1e3, 1e6, 1e9):
            if UNIX_SECONDS[0] < low / per_second and high / per_second < UNIX_SECONDS[1]:
                return cls(1 / per_second)
        return cls()

    def read(self, cells: Values) -> Floats:
        """NaN where a row has no time."""
        if not self.formats:
            return as_numbers(cells)
        codes, values = as_codes(cells)
        if is_number(values.type):
            values = pa.array([f"{number:.0f}" for number in as_numbers(values)], pa.string())
        parser = dates.format_parser(list(self.formats), pa.timestamp("us", "UTC"))
        texts = trim_cells(values.cast(pa.string()))
        seconds = as_numbers(parser.parse(texts)) / 1e6
        return np.asarray(np.append(seconds, np.nan)[codes])  # a null's code is -1

    def show(self, time: float, kind: pa.DataType) -> str:
        """A number from `read`, for people. `kind` is the column's type."""
        if not is_time(kind) and self.seconds and abs(time * self.seconds) < CALENDAR_SECONDS:
            time *= self.seconds
            kind = pa.timestamp("s")
        return show_number(time, kind).removesuffix(" 00:00:00")

    def span(self, days: float) -> float:
        """So many days in the units of `read`. Plain numbers have only their own unit."""
        return days * SECONDS_PER_DAY / self.seconds if self.seconds else days


def as_times(sample: Values, date_format: str = "") -> Floats:
    """Read a whole sample. Blocks must share one `Clock`, as 01/02/2024 alone is ambiguous."""
    return Clock.of(sample, date_format).read(sample)


def holds_dates(sample: Values) -> bool:
    """Whether it has a date type, or dates as text.

    Numbers that could be dates do not count, since they are as likely to be something else.
    """
    if pa.types.is_timestamp(sample.type) or pa.types.is_date(sample.type):
        return True
    return not is_number(sample.type) and bool(Clock.of(sample).formats)


def _possible_formats(cells: pa.Array, date_format: str) -> list[tuple[str, ...]]:
    """The formats of each way to read the cells: the user's, then those that most shapes allow."""
    examples = cells[:: len(cells) // SHAPED_VALUES + 1].to_pylist()
    shapes = [shape_of(text.strip()) for text in examples]
    family, count = Counter(map(dates.family, shapes)).most_common(1)[0]

    readings: list[tuple[str, ...]] = [(date_format,)] if date_format else []
    if family and family != ("time",) and 2 * count > len(shapes):
        family_shapes = {shape for shape in shapes if dates.family(shape) == family}
        for parser in dates.date_parsers(family_shapes, date_format):
            formats = tuple(parser.notes["date_format"].split(" or "))
            if formats not in readings:
                readings.append(formats)
    return readings


def _parsed_share(cells: pa.Array, clock: Clock) -> float:
    return float(np.isfinite(clock.read(cells.drop_null())).mean())
