"""Dates and times: the formats that a column's shapes allow. Its values choose among them."""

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
    whole = _DATE_AND_TIME.fullmatch(shape)
    if whole is None:
        return {}
    time = whole["gap"] + _clock_format(whole) if whole["gap"] else ""
    if whole["zone"]:
        time += " %z" if whole["zone"][0] == " " and "UTC" not in whole["zone"] else "%z"
    for pattern, orders in _DATES:
        if gaps := re.fullmatch(pattern, whole["date"]):
            month = "B" if re.search("[A-Za-z]{4}", whole["date"]) else "b"
            parts = (order.replace("b", month) for order in orders)
            formats = [
                "".join(f"%{p}{gap}" for p, gap in zip(each, (*gaps.groups(), time), strict=True))
                for each in parts
            ]
            return dict(zip(orders, formats, strict=True))
    return {}


def _clock_format(clock: re.Match[str]) -> str:
    rest = ":%M" + ":%S" * bool(clock["seconds"]) + ".%f" * bool(clock["fraction"])
    return f"%I{rest}{clock['half'][:-2]}%p" if clock["half"] else f"%H{rest}"


def family(shape: str) -> tuple[str, ...]:
    """Equal for shapes that can share a column; empty for those that are no date or time."""
    formats = date_formats(shape)
    zoned = "time" not in formats and re.search(rf":99[.9]*({_ZONE})$", shape)
    return (*formats, "zoned") if formats and zoned else tuple(formats)


def date_parsers(shapes: Collection[str], date_format: str) -> list[Parser]:
    """A parser for each order of day, month and year that one family of shapes allows."""
    some = next(iter(shapes))
    orders = list(date_formats(some))
    # The setting also tells the order in columns that add a time, or leave it out.
    given = "".join(re.findall("%([dmy])", date_format.lower()))
    orders = [order for order in orders if order.lower() == given] or orders
    zoned = "zoned" in family(some)
    nanoseconds = any(".9999999" in shape for shape in shapes)
    parsers = []
    for order in orders:
        formats = sorted({date_formats(shape)[order] for shape in shapes})
        if order == "time":
            kind = pa.time64("us")
        elif any(":" in shape for shape in shapes):
            kind = pa.timestamp("ns" if nanoseconds else "us", "UTC" if zoned else None)
        else:
            kind = pa.date32()
        parsers.append(format_parser(formats, kind))
    return parsers


def full_years(cells: pa.Array) -> set[int]:
    """Of the cells like 25.03.2024."""
    found = pc.extract_regex(pc.unique(cells), _FULL_YEAR).drop_null().field("year")
    return set(map(int, pc.unique(found).to_pylist()))


def with_full_year(shape: str) -> str:
    return re.sub(_SHORT_YEAR, r"\g<before>9999\g<after>", shape)


def with_centuries(parser: Parser, years: Collection[int]) -> Parser:
    """Also for two-digit years beside these full ones. It fails where they leave a doubt."""

    def century(short: int) -> str:
        early, late = (min(abs(start + short - year) for year in years) for start in (1900, 2000))
        return "?" if abs(early - late) < CLEARLY_NEARER_YEARS else "19" if early < late else "20"

    centuries = pa.array(map(century, range(100)))

    def parse(cells: pa.Array) -> pa.Array:
        before, short, after = pc.extract_regex(cells, _SHORT_YEAR).flatten()
        added = centuries.take(short.cast(pa.int8()))
        full = pc.binary_join_element_wise(before, added, short, after, "")
        return parser.parse(pc.coalesce(full, cells))

    return parser._replace(parse=parse)


def are_school_years(values: Iterable[str]) -> bool:
    """Whether those like 2011-12 all name a year and the next."""
    matches = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", value) for value in values)
    steps = {(int(years[2]) - int(years[1])) % 100 for years in matches if years}
    return steps == {1}


def of_our_time(parser: Parser) -> Parser:
    """Fails on a year outside 1900 to 2099, which is rather a code."""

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
    return format_parser([date_format], pa.timestamp("us", "UTC" if "%z" in date_format else None))


def check_format(date_format: str) -> None:
    with suppress(ValueError, re.error):
        now = datetime.now().astimezone()
        if datetime.strptime(now.strftime(date_format), date_format).year == now.year:
            return
    raise InputError("Write date_format with strptime's codes and a year, such as %d/%m/%Y.")


def _moments(values: pa.Array, date_format: str, kind: pa.DataType) -> pa.Array:
    """Null where a value does not fit the format."""
    # Arrow's own parser has no fractions of a second, and reads the year 24 as 24 AD.
    found = pd.to_datetime(values.to_pandas(), format=date_format, errors="coerce", utc=True)
    moments = pa.array(found).cast(kind, safe=False)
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
    moment = pa.timestamp(kind.unit if pa.types.is_timestamp(kind) else "us", "UTC")

    def parse(cells: pa.Array) -> pa.Array:
        encoded = cells.dictionary_encode()
        values = pc.replace_substring_regex(encoded.dictionary, " ?UTC$", "Z")
        parsed = pc.coalesce(*(_moments(values, each, moment) for each in formats))
        return parsed.cast(pa.timestamp(moment.unit)).cast(kind).take(encoded.indices)

    return Parser(kind, parse, {"date_format": " or ".join(formats)})


# Times like 18.00.00. Dates have that shape too, so only the values can tell.
DOTTED_SHAPE = re.compile(r"[09]9\.99\.99")
DOTTED_TIMES = format_parser(["%H.%M.%S"], pa.time64("us"))
