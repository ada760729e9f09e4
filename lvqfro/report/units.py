"""A column's numbers as text, in the source's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

import pyarrow as pa

from lvqfro.table.values import is_time, seconds_per_unit, show_number

DIGITS = 4
MINUTE = 60  # in seconds
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MICROSECOND = 1e-6
_SHORT_SCALES = {12: "T", 9: "B", 6: "M", 3: "k"}  # by power of ten
LEAST_ABBREVIATED = 10_000


class Bound(NamedTuple):
    text: str
    value: float  # exactly what the text says, so that counts hold for a rule as it is printed


@dataclass(frozen=True)
class Units:
    type: pa.DataType
    symbol: str = ""  # what the source wrote beside each number, such as $ or kg

    @property
    def note(self) -> str:
        """What an axis's ticks leave out."""
        if pa.types.is_timestamp(self.type) and self.type.tz:
            return f"{self.type.tz} time"
        return f"in {self.symbol}" if self.symbol else ""

    def bounds(self, low: float, high: float) -> tuple[Bound, Bound]:
        """An interval's ends, rounded outwards."""
        if is_time(self.type):
            return self._time_bounds(low, high)
        # We take the shortest digits that mean the value in the column's own type. For a float32,
        # those are 0.1, and not 0.10000000149.
        number_type = self.type.to_pandas_dtype() if pa.types.is_floating(self.type) else float
        first = Decimal(str(number_type(low)))
        last = Decimal(str(number_type(high)))
        lower = _rounded(first, last - first, ROUND_FLOOR)
        upper = _rounded(last, last - first, ROUND_CEILING)
        return (
            Bound(self._with_symbol(lower), float(number_type(lower))),
            Bound(self._with_symbol(upper), float(number_type(upper))),
        )

    def tick(self, value: float, span: float) -> str:
        """A short mark on an axis that is `span` long."""
        if not is_time(self.type):
            return _number_tick(value, span)
        # A long axis shows whole days, and a short one whole seconds.
        text = show_number(value, self.type)
        is_long = span * seconds_per_unit(self.type) > 5 * DAY
        if pa.types.is_timestamp(self.type):
            return text[:10] if is_long else text[5:19]  # YYYY-MM-DD, or MM-DD hh:mm:ss
        return text.partition("," if is_long else ".")[0]

    def _with_symbol(self, number: str) -> str:
        if self.symbol.endswith(("$", "£", "¥")):
            sign = "-" if number.startswith("-") else ""
            return f"{sign}{self.symbol}{number.removeprefix('-')}"
        if self.symbol in ("", "%"):
            return number + self.symbol
        return f"{number} {self.symbol}"

    def _time_bounds(self, low: float, high: float) -> tuple[Bound, Bound]:
        # We round to the coarsest step of which the interval holds over a hundred.
        unit_seconds = seconds_per_unit(self.type)
        seconds = (high - low) * unit_seconds
        step_seconds = next((s for s in (HOUR, MINUTE, 1) if seconds > 100 * s), MICROSECOND)
        step = max(round(step_seconds / unit_seconds), 1)  # in the column's units

        # Floats blur nanoseconds, and that must not turn midnight into the step before it.
        decimals = 6 if step_seconds >= 1 else 0
        first = math.floor(round(low / step, decimals)) * step
        last = math.ceil(round(high / step, decimals)) * step

        # A time of day has no 24:00, so the bound is the last moment before it.
        midnight = round(DAY / unit_seconds)
        if pa.types.is_time(self.type) and last >= midnight:
            last = midnight - max(round(MICROSECOND / unit_seconds), 1)
        lower = Bound(show_number(first, self.type), float(first))
        upper = Bound(show_number(last, self.type), float(last))
        return lower, upper


def column_units(schema: pa.Schema, reading: Mapping[str, Any]) -> dict[str, Units]:
    """`reading` holds the reader's decisions, among them the units that it took off numbers."""
    decisions = reading.get("columns", {})
    units = {}
    for field in schema:
        symbol = decisions.get(field.name, {}).get("unit", "")
        units[field.name] = Units(field.type, symbol)
    return units


def _number_tick(value: float, span: float) -> str:
    # A tick has three digits, and more where the whole axis lies far from zero.
    number = Decimal(f"{value:.15g}")
    digits = 15
    if span:
        digits = 3 + max(number.adjusted() - Decimal(span).adjusted(), 0)
    text = _as_text(Context(digits).plus(number))

    for power, letter in _SHORT_SCALES.items():
        if abs(value) >= max(10**power, LEAST_ABBREVIATED):
            abbreviated = f"{float(text) / 10**power:.15g}{letter}"
            return min(text, abbreviated, key=len)
    return text


def _rounded(number: Decimal, width: Decimal, rounding: str) -> str:
    """Rounded to a few digits of the number or of its interval's width, whichever is finer."""
    if number and width:
        # These places are powers of ten: that of the first digit, and that of the last one kept.
        first_place = number.adjusted()
        last_place = min(first_place, width.adjusted() + 1) - DIGITS + 1
        if first_place < 9:  # zeros would take as much room as the digits before the point
            last_place = min(last_place, 0)
        number = Context(first_place - last_place + 1, rounding).plus(number)
    return _as_text(number)


def _as_text(number: Decimal) -> str:
    number = number.normalize() + 0  # adding zero drops the sign of -0
    plain = f"{number:f}"
    scientific = f"{number.normalize():e}"
    return scientific if len(plain) > max(len(scientific), 12) else plain
