"""Dates and times: the formats that a column's shapes allow. Its values choose among them.

A *shape* is a cell's text with its digits as 9. An *order*, such as "dmY", lists a date's parts by
their strptime codes. A *family* is a set of shapes that allow the same orders.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.table.text import Parser

ISO = "ISO8601"

_ZONE = r"Z| ?UTC| ?[+-]99(?::?99)?"
_ISO = re.compile(rf"9999-99-99(?:[T ]99:99(?::99(?:\.9{{1,9}})?)?(?:{_ZONE})?)?")
_CLOCK = r"99?:99(?P<seconds>:99(?P<fraction>\.9{1,6})?)?(?P<half> ?[AaPp][Mm])?"
_TIME = re.compile(_CLOCK)
_FAR_YEAR = r"(^|\D)(0\d|1[0-6]|2[2-9]|[3-9]\d)\d\d(\D|$)"
_DATE_AND_TIME = re.compile(rf"(?P<date>.+?)(?:(?P<gap>,? +|T){_CLOCK}(?P<zone>{_ZONE})?)?")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_LONG_MONTH = "january|february|march|april|june|july|august|september|october|november|december"
# Each pattern's groups are the gaps between the parts, in each of the possible orders.
_DATES = [
    (r"9999([-/.])99?(\1)99?", ["Ymd"]),
    (r"99?([-/.] ?)99?(\1)9999", ["dmY", "mdY"]),
    (r"99?(/)99?(/)99", ["dmy", "mdy", "ymd"]),
    (r"99([-.])99(\1)99", ["dmy", "mdy", "ymd"]),
    (rf"99?(\.? |[-/]?){_MONTH}(,? |[-/]?)9999", ["dbY"]),
    (rf"99?([- /]){_MONTH}(\1)99", ["dby"]),
    (rf"{_MONTH}(\.? |-)99?(,? |-)9999", ["bdY"]),
    (r"9999([-/])99", ["Ym"]),
    (r"99?([-/])9999", ["mY"]),
    (r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)([- /])9999", ["bY"]),
    (rf"(?i:{_LONG_MONTH})([- /])9999", ["bY"]),
]
# Months in digits look like codes, such as 4711-02, and like school years, such as 2011-12.
MAY_BE_CODES = (("Ym",), ("mY",))
_DAY_AND_MONTH = r"\d\d?[-/. ](?:\d\d?|[A-Za-z]+)[-/. ]"
_SHORT_YEAR = rf"^(?P<before>{_DAY_AND_MONTH})(?P<year>\d\d)(?P<after>$|[ ,T].*)"
_FULL_YEAR = rf"^{_DAY_AND_MONTH}(?P<year>\d{{4}})"
# A two-digit year takes the century that puts it this much nearer to the column's full years.
CLEARLY_NEARER_YEARS = 25


@lru_cache(maxsize=1 << 14)
def date_formats(shape: str) -> dict[str, str]:
    """The formats that could give this shape, by the order of their parts."""
    shape = shape.replace("0", "9")
    if _ISO.fullmatch(shape):
        return {"Ymd": ISO}
    if clock := _TIME.fullmatch(shape):
        return {"time": _clock_format(clock)}
    parts = _DATE_AND_TIME.fullmatch(shape)
    if parts is None:
        return {}
    time_format = _format_after_date(parts)
    for pattern, orders in _DATES:
        if gaps := re.fullmatch(pattern, parts["date"]):
            month_code = "B" if re.search("[A-Za-z]{4}", parts["date"]) else "b"
            endings = [*gaps.groups(), time_format]
            return {order: _format(order.replace("b", month_code), endings) for order in orders}
    return {}


def _format(order: str, endings: list[str]) -> str:
    """Each part's code, and then what follows that part."""
    return "".join(f"%{code}{ending}" for code, ending in zip(order, endings, strict=True))


def _format_after_date(parts: re.Match[str]) -> str:
    """The format of the time and the zone, or nothing for a bare date."""
    if not parts["gap"]:
        return ""
    time_format = parts["gap"] + _clock_format(parts)
    zone = parts["zone"]
    if not zone:
        return time_format
    # The parser replaces "UTC", and the space before it, with "Z".
    has_space = zone.startswith(" ") and "UTC" not in zone
    return time_format + (" %z" if has_space else "%z")


def _clock_format(clock: re.Match[str]) -> str:
    after_hour = ":%M"
    if clock["seconds"]:
        after_hour += ":%S"
    if clock["fraction"]:
        after_hour += ".%f"
    if not clock["half"]:
        return f"%H{after_hour}"
    space = clock["half"][:-2]  # what comes before AM or PM
    return f"%I{after_hour}{space}%p"


def family(shape: str) -> tuple[str, ...]:
    """Equal for shapes that can share a column; empty for those that are no date or time."""
    orders = tuple(date_formats(shape))
    has_date = bool(orders) and "time" not in orders
    if has_date and re.search(rf":99[.9]*({_ZONE})$", shape):
        return (*orders, "zoned")
    return orders


def date_parsers(shapes: Collection[str], date_format: str) -> list[Parser]:
    """A parser for each order of day, month and year that one family of shapes allows."""
    example = next(iter(shapes))
    orders = list(date_formats(example))
    # The setting also tells the order in columns that add a time, or leave it out.
    given_order = "".join(re.findall("%([dmy])", date_format.lower()))
    orders = [order for order in orders if order.lower() == given_order] or orders

    zone = "UTC" if "zoned" in family(example) else None
    unit = "ns" if any(".9999999" in shape for shape in shapes) else "us"
    parsers = []
    for order in orders:
        formats = sorted({date_formats(shape)[order] for shape in shapes})
        if order == "time":
            kind = pa.time64("us")
        elif any(":" in shape for shape in shapes):
            kind = pa.timestamp(unit, zone)
        else:
            kind = pa.date32()
        parsers.append(format_parser(formats, kind))
    return parsers


def full_years(cells: pa.Array) -> set[int]:
    """The four-digit years of the cells like 25.03.2024."""
    matches = pc.extract_regex(pc.unique(cells), _FULL_YEAR).drop_null()
    years = pc.unique(matches.field("year"))
    return {int(year) for year in years.to_pylist()}


def with_full_year(shape: str) -> str:
    return re.sub(_SHORT_YEAR, r"\g<before>9999\g<after>", shape)


def with_centuries(parser: Parser, years: Collection[int]) -> Parser:
    """The parser, extended to the two-digit years of a column that also has these full `years`.

    It fails on a cell whose century they leave in doubt.
    """

    def century(short: int) -> str:
        distance_if_19 = min(abs(1900 + short - year) for year in years)
        distance_if_20 = min(abs(2000 + short - year) for year in years)
        if abs(distance_if_19 - distance_if_20) < CLEARLY_NEARER_YEARS:
            return "?"
        return "19" if distance_if_19 < distance_if_20 else "20"

    centuries = pa.array(map(century, range(100)))

    def parse(cells: pa.Array) -> pa.Array:
        before, short, after = pc.extract_regex(cells, _SHORT_YEAR).flatten()
        added = centuries.take(short.cast(pa.int8()))
        full = pc.binary_join_element_wise(before, added, short, after, "")
        return parser.parse(pc.coalesce(full, cells))

    return parser._replace(parse=parse)


def are_school_years(values: Iterable[str]) -> bool:
    """Whether the values like 2011-12 all name a year and the next."""
    matches = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", value) for value in values)
    steps = {(int(years[2]) - int(years[1])) % 100 for years in matches if years}
    return steps == {1}


def of_our_time(parser: Parser) -> Parser:
    """The parser, made to fail on a year outside 1900 to 2099, which is more likely a code."""

    def parse(cells: pa.Array) -> pa.Array:
        is_recent = pc.match_substring_regex(cells, r"(19|20)\d\d")
        return parser.parse(pc.if_else(is_recent, cells, None))

    return parser._replace(parse=parse)


def given_parser(date_format: str, examples: Iterable[str]) -> Parser | None:
    """The user's format, if it reads all of these cells."""
    try:
        for example in examples:
            datetime.strptime(example, date_format)
    except ValueError:
        return None
    if not re.search("%[HIXc]", date_format):
        return format_parser([date_format], pa.date32())
    zone = "UTC" if "%z" in date_format else None
    return format_parser([date_format], pa.timestamp("us", zone))


def check_format(date_format: str) -> None:
    with suppress(ValueError, re.error):
        now = datetime.now().astimezone()
        if datetime.strptime(now.strftime(date_format), date_format).year == now.year:
            return
    raise InputError("Write date_format with strptime's codes and a year, such as %d/%m/%Y.")


def _moments(values: pa.Array, date_format: str, kind: pa.DataType) -> pa.Array:
    """Null where a value does not fit the format."""
    # Arrow's own parser has no fractions of a second, and reads the year 24 as 24 AD.
    parsed = pd.to_datetime(values.to_pandas(), format=date_format, errors="coerce", utc=True)
    moments = pa.array(parsed).cast(kind, safe=False)

    # Nanoseconds, which pandas may choose, cannot hold a placeholder such as 9999-12-31.
    far = pc.and_(moments.is_null(), pc.match_substring_regex(values, _FAR_YEAR))
    if kind.unit == "ns" or not far.true_count:
        return moments
    retried = [_moment(text, date_format) for text in values.filter(far).to_pylist()]
    return pc.replace_with_mask(moments, far, pa.array(retried, kind))


def _moment(text: str, date_format: str) -> datetime | None:
    try:
        if date_format == ISO:
            return datetime.fromisoformat(text)
        return datetime.strptime(text, date_format)
    except ValueError:
        return None


def format_parser(formats: list[str], kind: pa.DataType) -> Parser:
    """Reads each cell in the first of these formats that fits it."""
    unit = kind.unit if pa.types.is_timestamp(kind) else "us"
    utc_type = pa.timestamp(unit, "UTC")

    def parse(cells: pa.Array) -> pa.Array:
        # Each distinct value is parsed only once.
        encoded = cells.dictionary_encode()
        values = pc.replace_substring_regex(encoded.dictionary, " ?UTC$", "Z")
        by_format = [_moments(values, date_format, utc_type) for date_format in formats]
        without_zone = pc.coalesce(*by_format).cast(pa.timestamp(unit))
        return without_zone.cast(kind).take(encoded.indices)

    return Parser(kind, parse, {"date_format": " or ".join(formats)})


# Times like 18.00.00. Dates have that shape too, so only the values can tell.
DOTTED_SHAPE = re.compile(r"[09]9\.99\.99")
DOTTED_TIMES = format_parser(["%H.%M.%S"], pa.time64("us"))
