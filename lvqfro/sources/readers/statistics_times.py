"""Dates and durations in SAS, SPSS and Stata: plain numbers, of which only the format tells.

ReadStat's own conversion knows fewer formats, and wraps a duration at 24 hours.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

SECOND = 1_000_000  # in microseconds
DAY = 86_400 * SECOND
SPSS_START = np.datetime64("1582-10-14", "us")
START = np.datetime64("1960-01-01", "us")  # of SAS and Stata


class TimeFormat(NamedTuple):
    pattern: str  # without the format's width
    type: pa.DataType
    unit: int  # in microseconds, or in months if `counts_months`
    counts_months: bool = False


DATE = pa.date32()
MOMENT = pa.timestamp("us")
DURATION = pa.duration("us")
FORMATS = {
    "spss": [
        TimeFormat("DATETIME|YMDHMS", MOMENT, SECOND),
        TimeFormat("[AEJS]?DATE|QYR|MOYR|WKYR", DATE, SECOND),
        TimeFormat("[DM]?TIME", DURATION, SECOND),
    ],
    "sas": [
        TimeFormat(
            "DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM.*|(E|B|IS)8601D[TNXZ]", MOMENT, SECOND
        ),
        TimeFormat("TIME|TIMEAMPM|TOD|HHMM|MMSS|HOUR|NLTIM.*|(E|B|IS)8601T[MZ]", DURATION, SECOND),
        TimeFormat(
            "DATE|NLDATE.*|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN"
            "|(WORD|WEEK)DAT[EX]|YEAR|MONTH|MONNAME|QTR|DAY|DOWNAME|WEEKDAY|(E|B|IS)8601DA",
            DATE,
            DAY,
        ),
    ],
    "stata": [
        TimeFormat("%-?t[cC].*", MOMENT, SECOND // 1000),
        TimeFormat("%-?t?d.*", DATE, DAY),
        TimeFormat("%-?tm.*", DATE, 1, counts_months=True),
        TimeFormat("%-?tq.*", DATE, 3, counts_months=True),
        TimeFormat("%-?th.*", DATE, 6, counts_months=True),
    ],
}


def with_time_type(cells: pa.Array, program: str, stored_format: str | None) -> pa.Array:
    """The cells as dates, moments or durations if their format says so, and else as they are."""
    time_format = _time_format(program, stored_format or "")
    if time_format is None or pa.types.is_string(cells.type):
        return cells
    numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_null = np.isnan(numbers)

    # A float cannot hold the microseconds since 1582, so the whole part is scaled as an integer.
    fractions, wholes = np.modf(np.nan_to_num(numbers))
    elapsed = wholes.astype(np.int64) * time_format.unit  # in microseconds or months
    elapsed += np.rint(fractions * time_format.unit).astype(np.int64)
    if time_format.type == DURATION:
        return pa.array(elapsed, DURATION, mask=is_null)

    if time_format.counts_months:
        months = START.astype("datetime64[M]") + elapsed
        moments = months.astype("datetime64[us]")
    else:
        start = SPSS_START if program == "spss" else START
        moments = start + elapsed
    return pa.array(moments, mask=is_null).cast(time_format.type, safe=False)


def _time_format(program: str, stored_format: str) -> TimeFormat | None:
    without_width = stored_format.rstrip("0123456789.")
    for time_format in FORMATS[program]:
        if re.fullmatch(time_format.pattern, without_width, re.IGNORECASE):
            return time_format
    return None
