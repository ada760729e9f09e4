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
from lvqfro.sources.raw import Parser

ISO = "ISO8601"

_ZONE = r"Z| ?UTC| ?[+-]99(?::?99)?"
_ISO = re.compile(rf"9999-99-99(?:[T ]99:99(?::99(?:\.9{{1,9}})?)?(?:{_ZONE})?)?")
_CLOCK = r"99?:99(?P<seconds>:99(?P<fraction>\.9{1,6})?)?(?P<half> ?[AaPp][Mm])?"
_TIME = re.compile(_CLOCK)
_FAR_YEAR = r"(^|\D)(0\d|1[0-6]|2[2-9]|[3-9]\d)\d\d(\D|$)"
_DATE_AND_TIME = re.compile(rf"(?P<date>.+?)(?:(?P<gap>,? +|T){_CLOCK}(?P<zone>{_ZONE})?)?")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
# Each pattern's groups are the gaps between the three parts, in each of the possible orders.
_DATES = [
    (r"9999([-/.])99?(\1)99?", ["Ymd"]),
    (r"99?([-/.] ?)99?(\1)9999", ["dmY", "mdY"]),
    (r"99?(/)99?(/)99", ["dmy", "mdy", "ymd"]),
    (r"99([-.])99(\1)99", ["dmy", "mdy", "ymd"]),
    (rf"99?(\.? |[-/]?){_MONTH}(,? |[-/]?)9999", ["dbY"]),
    (rf"99?([- /]){_MONTH}(\1)99", ["dby"]),
    (rf"{_MONTH}(\.? |-)99?(,? |-)9999", ["bdY"]),
]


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
            formats = [f"%{a}{gaps[1]}%{b}{gaps[2]}%{c}{time}" for a, b, c in map(list, parts)]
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
    zoned, nanoseconds = "zoned" in family(some), any(".9999999" in shape for shape in shapes)
    parsers = []
    for order in orders:
        formats = sorted({date_formats(shape)[order] for shape in shapes})
        if order == "time":
            kind = pa.time64("us")
        elif any(":" in shape for shape in shapes):
            kind = pa.timestamp("ns" if nanoseconds else "us", "UTC" if zoned else None)
        else:
            kind = pa.date32()
        parsers.append(_parser(formats, kind))
    return parsers


def given_parser(date_format: str, examples: Iterable[str]) -> Parser | None:
    """The user's format, if it reads all of these cells."""
    try:
        for example in examples:
            datetime.strptime(example, date_format)
    except ValueError:
        return None
    if not re.search("%[HIXc]", date_format):
        return _parser([date_format], pa.date32())
    return _parser([date_format], pa.timestamp("us", "UTC" if "%z" in date_format else None))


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
    moments = pa.array(found).cast(kind)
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


def _parser(formats: list[str], kind: pa.DataType) -> Parser:
    moment = pa.timestamp(kind.unit if pa.types.is_timestamp(kind) else "us", "UTC")

    def parse(cells: pa.Array) -> pa.Array:
        encoded = cells.dictionary_encode()
        values = pc.replace_substring_regex(encoded.dictionary, " ?UTC$", "Z")
        parsed = pc.coalesce(*(_moments(values, each, moment) for each in formats))
        return parsed.cast(pa.timestamp(moment.unit)).cast(kind).take(encoded.indices)

    return Parser(kind, parse, {"date_format": " or ".join(formats)})
