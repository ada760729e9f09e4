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
_SHORT_SCALES = {12: "T", 9: "B", 6: "M", 3: "k"}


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
        zone = self.type.tz if pa.types.is_timestamp(self.type) else None
        return f"{zone} time" if zone else f"in {self.symbol}" if self.symbol else ""

    def bounds(self, low: float, high: float) -> tuple[Bound, Bound]:
        """An interval's ends, rounded outwards."""
        if is_time(self.type):
            return self._time_bounds(low, high)
        # The shortest digits that mean this value in the column's own type: 0.1, not 0.10000000149.
        own = self.type.to_pandas_dtype() if pa.types.is_floating(self.type) else float
        first = Decimal(str(own(low)))
        last = Decimal(str(own(high)))
        a, b = (
            _rounded(end, last - first, rounding)
            for end, rounding in ((first, ROUND_FLOOR), (last, ROUND_CEILING))
        )
        lower, upper = (Bound(self._with_symbol(end), float(own(end))) for end in (a, b))
        return lower, upper

    def tick(self, value: float, span: float) -> str:
        """A short mark on an axis that is `span` long."""
        if not is_time(self.type):
            number = Decimal(f"{value:.15g}")
            # Three digits, and more where the whole axis lies far from zero.
            digits = 3 + max(number.adjusted() - Decimal(span).adjusted(), 0) if span else 15
            text = _as_text(Context(digits).plus(number))
            scaled = [
                f"{float(text) / 10**power:.15g}{letter}"
                for power, letter in _SHORT_SCALES.items()
                if abs(value) >= max(10**power, 10_000)
            ]
            return min([text, *scaled[:1]], key=len)
        text = self._time(value)
        is_long = span * seconds_per_unit(self.type) > 5 * DAY
        if pa.types.is_timestamp(self.type):
            return text[:10] if is_long else text[5:19]
        return text.partition("," if is_long else ".")[0]

    def _with_symbol(self, number: str) -> str:
        if self.symbol.endswith(("$", "£", "¥")):
            return f"{'-' * number.startswith('-')}{self.symbol}{number.removeprefix('-')}"
        return number + self.symbol if self.symbol in ("", "%") else f"{number} {self.symbol}"

    def _time_bounds(self, low: float, high: float) -> tuple[Bound, Bound]:
        unit = seconds_per_unit(self.type)
        is_clock = pa.types.is_time(self.type)
        seconds = (high - low) * unit
        step = next((s for s in (HOUR, MINUTE, 1) if seconds > 100 * s), 1e-6)
        size = max(round(step / unit), 1)
        # Floats blur nanoseconds, and that must not turn midnight into the step before it.
        first = math.floor(round(low / size, 6 if step >= 1 else 0)) * size
        last = math.ceil(round(high / size, 6 if step >= 1 else 0)) * size
        if is_clock and last >= round(DAY / unit):  # a clock has no 24:00
            last = round(DAY / unit) - max(round(1e-6 / unit), 1)
        return Bound(self._time(first), float(first)), Bound(self._time(last), float(last))

    def _time(self, number: float) -> str:
        try:
            return show_number(number, self.type)
        except (OverflowError, ValueError):  # Arrow's calendar is longer than Python's
            return f"{number:.0f} ({self.type})"


def column_units(schema: pa.Schema, reading: Mapping[str, Any]) -> dict[str, Units]:
    """`reading` holds the reader's decisions, among them the units that it took off numbers."""
    decisions = reading.get("columns", {})
    return {f.name: Units(f.type, decisions.get(f.name, {}).get("unit", "")) for f in schema}


def _rounded(number: Decimal, width: Decimal, rounding: str) -> str:
    """To a few digits of the number or of its interval's width, whichever is finer."""
    if number and width:
        place = min(number.adjusted(), width.adjusted() + 1) - DIGITS + 1
        place = min(place, 0) if number.adjusted() < 9 else place  # whole digits cost no room
        number = Context(number.adjusted() - place + 1, rounding).plus(number)
    return _as_text(number)


def _as_text(number: Decimal) -> str:
    number = number.normalize() + 0  # adding zero drops the sign of -0
    plain = f"{number:f}"
    scientific = f"{number.normalize():e}"
    return scientific if len(plain) > max(len(scientific), 12) else plain
