"""Numbers as people write them: 1,234.5 and 1.234,5, $12 and 12 %, (7.25) and −7.25."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.text import Parser

MARKS = (".", ",")
FLOAT_DIGITS = 15  # a float holds every whole number this long
INT_DIGITS = 18
DECIMAL_DIGITS = 38

_CURRENCY = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₽₺¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_MEASURE = r"%|‰|°[CF]?|kg|mg|lbs?|km|cm|mm|ml|ms|min|kWh|kW|km/h|mph|[kKMGT]B|kr|zł|(?<=\s)[gmlsh]"
_UNIT_BEFORE = re.compile(rf"([-+−(]?)({_CURRENCY})\s*(.+)")
_UNIT_AFTER = re.compile(rf"(.+?)\s*({_CURRENCY}|{_MEASURE})(\)?)")
_SPACERS = " \u00a0\u202f\u2009'\u2019"
# Zeros or a plus in front that a number would lose, as in 007 or a telephone number.
_CODE = re.compile(r"0[0-9]+|\+[0-9]{8,}")
_IP_ADDRESS = re.compile(r"[09]{1,3}(\.[09]{1,3}){3}")
_GROUPED = re.compile(r"\+?9{1,3}(([ \u00a0]99)*([ \u00a0]999)+|(\.999){2,})|\+?9{7,}")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


class NumberShape(NamedTuple):
    """What a shape says of its cells."""

    whole_digits: int
    fraction_digits: int | None = None  # None without a decimal mark
    needs_float: bool = False
    unit: str = ""


def are_codes(shapes: Collection[str]) -> bool:
    """Whether reading them as numbers would lose something: 007, +41791234567, 192.168.100.100."""
    return any(map(_CODE.fullmatch, shapes)) or all(map(_IP_ADDRESS.fullmatch, shapes))


def doubtful_negatives(shapes: Collection[str]) -> set[str]:
    """Whole numbers with a trailing minus, unless the column shows that they are amounts.

    2- may be a school grade, 20- an age band and 2019- an open period.
    """
    negatives = {shape for shape in shapes if re.fullmatch("[09]+-", shape)}
    lengths = {len(shape.rstrip("-")) for shape in shapes}
    has_codes = any(_CODE.fullmatch(shape.rstrip("-")) for shape in negatives)
    are_amounts = len(lengths) > 1 and max(lengths) > 2 and not has_codes
    is_all_numbers = all(any(number_shape(shape, mark) for mark in MARKS) for shape in shapes)
    return set() if negatives and are_amounts and is_all_numbers else negatives


def digit_groups(shapes: Collection[str]) -> int:
    """How many groups they have at least, if all are like 600 100 200 or 1.234.567. Else 0."""
    if not all(map(_GROUPED.fullmatch, shapes)):
        return 0
    groups = [len(re.findall("9+", shape)) for shape in shapes]
    return min((count for count in groups if count > 1), default=0)


@lru_cache(maxsize=1 << 14)
def number_shape(shape: str, mark: str) -> NumberShape | None:
    """The kind of number that a shape is with this decimal mark, if any."""
    if _INFINITY.fullmatch(shape):
        return NumberShape(0, needs_float=True)
    unit = ""
    if with_unit := _UNIT_BEFORE.fullmatch(shape) or _UNIT_AFTER.fullmatch(shape):
        unit = with_unit[2]
        shape = with_unit[1] + with_unit[3]
    signed = re.fullmatch(r"\((.+)\)|(.*[09])-|[-+−]?(.+)", shape)
    parts = signed and _unsigned(mark).fullmatch(signed[1] or signed[2] or signed[3])
    if not parts or not (parts["whole"] or parts["fraction"]):
        return None
    fraction = None if parts["fraction"] is None else len(parts["fraction"])
    return NumberShape(sum(map(str.isdigit, parts["whole"])), fraction, bool(parts["power"]), unit)


@lru_cache
def _unsigned(mark: str) -> re.Pattern[str]:
    gap = f"[{_SPACERS}{'.,'.replace(mark, '')}]"
    thousands = rf"9{{1,3}}(?:{gap}999)+|99?(?:{gap}99)+{gap}999"  # the second is India's way
    return re.compile(
        rf"(?P<whole>{thousands}|[09]*)(?:[{mark}](?P<fraction>[09]*))?(?P<power>[eE][+-]?9+)?"
    )


def number_parsers(shapes: Collection[str], mark: str) -> list[Parser]:
    """The types that may hold numbers of these shapes without loss, best first."""
    numbers = [number for shape in shapes if (number := number_shape(shape, mark))]
    unit = max(number.unit for number in numbers)
    characters = set("".join(shapes))
    gaps = characters & set(_SPACERS + ".,".replace(mark, ""))
    steps = [(re.escape(unit), "")] if unit else []
    if gaps:
        steps.append((f"[{''.join(sorted(gaps))}]", ""))
    if mark == "," and mark in characters:
        steps.append((",", "."))
    if "−" in characters:
        steps.append(("−", "-"))
    if "(" in characters or any(shape.replace(unit, "").strip().endswith("-") for shape in shapes):
        steps.append((r"^\((.+)\)$|^(.+)-$", r"-\1\2"))
    if any(shape.startswith("+") or "+9" in shape[: len(unit) + 2] for shape in shapes):
        steps.append((r"^\+", ""))

    def parser(kind: pa.DataType) -> Parser:
        def parse(cells: pa.Array) -> pa.Array:
            for pattern, replacement in steps:
                cells = pc.replace_substring_regex(cells, pattern, replacement)
            try:
                return cells.cast(kind)
            except pa.ArrowInvalid:  # too large
                return pa.nulls(len(cells), kind)

        return Parser(kind, parse, {"unit": unit} if unit else {})

    return list(map(parser, _types(numbers)))


def _types(numbers: Collection[NumberShape]) -> list[pa.DataType]:
    whole = max(number.whole_digits for number in numbers)
    fractions = [n.fraction_digits for n in numbers if n.fraction_digits is not None]
    if any(number.needs_float for number in numbers) or (fractions and whole <= FLOAT_DIGITS):
        return [pa.float64()]
    if fractions:
        return [exact_type(whole, max(fractions))]
    if whole <= INT_DIGITS:
        return [pa.int64()]
    widest = pa.decimal128(DECIMAL_DIGITS, 0) if whole <= DECIMAL_DIGITS else pa.string()
    return [pa.int64(), pa.uint64(), widest]


def exact_type(whole_digits: int, fraction_digits: int) -> pa.DataType:
    """A decimal type if one is wide enough."""
    if whole_digits + fraction_digits > DECIMAL_DIGITS:
        return pa.float64()
    return pa.decimal128(DECIMAL_DIGITS, fraction_digits)
