"""Numbers as people write them: 1,234.5 and 1.234,5, $12 and 12 %, (7.25) and −7.25.

A *shape* is a cell's text with its digits as 9. The readers' shapes may also hold zeros, as that of
007 does. A *mark* is the decimal mark.
"""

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
_SIGNED = re.compile(r"\((.+)\)|(.*[09])-|[-+−]?(.+)")  # (9), 9- or -9; a group has the rest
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

    # Amounts vary in length, and stand among nothing but numbers.
    lengths = {len(shape.rstrip("-")) for shape in shapes}
    has_codes = any(_CODE.fullmatch(shape.rstrip("-")) for shape in negatives)
    are_amounts = len(lengths) > 1 and max(lengths) > 2 and not has_codes
    is_all_numbers = all(any(number_shape(shape, mark) for mark in MARKS) for shape in shapes)
    return set() if are_amounts and is_all_numbers else negatives


def digit_groups(shapes: Collection[str]) -> int:
    """The fewest digit groups in a shape, if all are like 600 100 200 or 1.234.567, or else 0."""
    if not all(map(_GROUPED.fullmatch, shapes)):
        return 0
    groups = [len(re.findall("9+", shape)) for shape in shapes]
    return min((count for count in groups if count > 1), default=0)


@lru_cache(maxsize=1 << 14)
def number_shape(shape: str, mark: str) -> NumberShape | None:
    """The kind of number that a shape is with this decimal mark, if any."""
    if _INFINITY.fullmatch(shape):
        return NumberShape(0, needs_float=True)

    # Take off the unit, and then the sign.
    unit = ""
    with_unit = _UNIT_BEFORE.fullmatch(shape) or _UNIT_AFTER.fullmatch(shape)
    if with_unit:
        before, unit, after = with_unit.groups()
        shape = before + after
    signed = _SIGNED.fullmatch(shape)
    if not signed:
        return None
    parts = _unsigned(mark).fullmatch(signed[1] or signed[2] or signed[3])
    if not parts or not (parts["whole"] or parts["fraction"]):
        return None

    whole_digits = sum(map(str.isdigit, parts["whole"]))
    fraction_digits = None if parts["fraction"] is None else len(parts["fraction"])
    return NumberShape(whole_digits, fraction_digits, needs_float=bool(parts["power"]), unit=unit)


def _group_separators(mark: str) -> str:
    """The characters that may stand between the thousands, beside this decimal mark."""
    return _SPACERS + ".,".replace(mark, "")


@lru_cache
def _unsigned(mark: str) -> re.Pattern[str]:
    gap = f"[{_group_separators(mark)}]"
    thousands = rf"9{{1,3}}(?:{gap}999)+|99?(?:{gap}99)+{gap}999"  # the second is India's way
    return re.compile(
        rf"(?P<whole>{thousands}|[09]*)(?:[{mark}](?P<fraction>[09]*))?(?P<power>[eE][+-]?9+)?"
    )


def number_parsers(shapes: Collection[str], mark: str) -> list[Parser]:
    """The types that may hold numbers of these shapes without loss, best first."""
    numbers = [number for shape in shapes if (number := number_shape(shape, mark))]
    unit = max(number.unit for number in numbers)
    replacements = _replacements(shapes, mark, unit)

    def parser(kind: pa.DataType) -> Parser:
        def parse(cells: pa.Array) -> pa.Array:
            for pattern, replacement in replacements:
                cells = pc.replace_substring_regex(cells, pattern, replacement)
            try:
                return cells.cast(kind)
            except pa.ArrowInvalid:  # too large
                return pa.nulls(len(cells), kind)

        return Parser(kind, parse, {"unit": unit} if unit else {})

    return [parser(kind) for kind in _types(numbers)]


def _replacements(shapes: Collection[str], mark: str, unit: str) -> list[tuple[str, str]]:
    """The patterns and replacements, in order, that turn such cells into numbers Arrow can cast."""
    characters = set("".join(shapes))
    separators = characters & set(_group_separators(mark))
    has_trailing_minus = any(shape.replace(unit, "").strip().endswith("-") for shape in shapes)
    has_plus = any(shape.startswith("+") or "+9" in shape[: len(unit) + 2] for shape in shapes)

    replacements = []
    if unit:
        replacements.append((re.escape(unit), ""))
    if separators:
        replacements.append((f"[{''.join(sorted(separators))}]", ""))
    if mark == "," and mark in characters:
        replacements.append((",", "."))
    if "−" in characters:
        replacements.append(("−", "-"))
    if "(" in characters or has_trailing_minus:
        replacements.append((r"^\((.+)\)$|^(.+)-$", r"-\1\2"))
    if has_plus:
        replacements.append((r"^\+", ""))
    return replacements


def _types(numbers: Collection[NumberShape]) -> list[pa.DataType]:
    whole = max(number.whole_digits for number in numbers)
    fractions = [n.fraction_digits for n in numbers if n.fraction_digits is not None]
    needs_float = any(number.needs_float for number in numbers)
    if needs_float or (fractions and whole <= FLOAT_DIGITS):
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
