"""The values that a column can hold, and the way from Arrow to floats and back.

A grid counts in ticks: floats small enough to be exact, whatever the column's type.
An *unscaled* value is a whole number of the column's last digit, as 1250 is for 12.50.
"""

import math
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.values import as_integers, as_numbers

EXACT = 2**50  # whole numbers below this survive float arithmetic
MOST_DECIMALS = 9
FLOAT_NOISE = 1e-13  # what a few sums and products add to a double, relative to the largest
EXACT_FLOAT32 = 2**24  # a 32-bit float holds every whole number below this
MOST_NOISE = 1e-4  # of the last digit. With more, values would pass for rounded ones by chance
PROBED_VALUES = 32  # the first of a column, which rule out most numbers of decimals


@dataclass(frozen=True)
class Continuous:
    """Floats with no visible rounding. A tick is the value itself."""

    type: pa.DataType
    low: float
    high: float
    discrete = False
    noise = 0.0

    def to_ticks(self, column: pa.Array) -> Floats:
        return as_numbers(column)

    def ticks_of(self, numbers: Floats) -> Floats:
        return numbers

    def to_arrow(self, ticks: Floats) -> pa.Array:
        return pa.array(ticks.astype(self.type.to_pandas_dtype(), copy=False))

    def bounds(self, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """Intervals of ticks in the source's units, true of the values as they are written."""
        return as_numbers(self.to_arrow(lows)), as_numbers(self.to_arrow(highs))


@dataclass(frozen=True)
class Lattice:
    """Evenly spaced values: tick k stands for (origin + k × step) / 10^decimals."""

    type: pa.DataType
    origin: int
    step: int
    decimals: int
    high: float
    slack: int  # how far real values may lie above their tick, where ticks had to be coarser
    # Where real values carry float noise, as 518.2900000000001 does: its size, and their extremes.
    noise: float = 0.0
    ends: tuple[float, float] = (-np.inf, np.inf)
    low = 0.0
    discrete = True

    def to_ticks(self, column: pa.Array) -> Floats:
        unscaled, is_null = _unscaled(column, self.decimals)
        # Unsigned arithmetic wraps around, which is exact for every integer type.
        above_origin = unscaled.astype(np.uint64) - np.uint64(self.origin % 2**64)
        return np.where(is_null, np.nan, above_origin // np.uint64(self.step))

    def ticks_of(self, numbers: Floats) -> Floats:
        return np.rint((numbers * 10.0**self.decimals - self.origin) / self.step)

    def to_arrow(self, ticks: Floats) -> pa.Array:
        if pa.types.is_floating(self.type):
            floats = _as_floats(ticks * self.step + self.origin, self.decimals, self.type)
            return pa.array(np.clip(floats, *self.ends) if self.noise else floats)
        above_origin = ticks.astype(np.int64).view(np.uint64) * np.uint64(self.step)
        unscaled = above_origin + np.uint64(self.origin % 2**64)
        if pa.types.is_decimal(self.type):
            whole = pa.array(unscaled.view(np.int64)).cast(pa.decimal128(38, 0))
            return whole.view(pa.decimal128(38, self.decimals)).cast(self.type)
        unsigned_type = f"u{self.type.bit_width // 8}"
        return pa.array(unscaled.astype(unsigned_type, copy=False)).view(self.type)

    def bounds(self, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """Intervals of ticks in the source's units, true of the values as they are written."""
        low = as_numbers(self.to_arrow(lows))
        high = as_numbers(self.to_arrow(highs))
        low = low - self.noise
        high = high + self.noise + self.slack / 10.0**self.decimals
        # Past 2^53 floats skip whole numbers, so round outwards.
        low = np.where(abs(low) >= 2**53, np.nextafter(low, -np.inf), low)
        high = np.where(abs(high) >= 2**53, np.nextafter(high, np.inf), high)
        return low, high


Grid = Continuous | Lattice


def infer_grid(sample: pa.Array, low: Any, high: Any) -> Grid | None:
    """The grid of a column with these exact extremes, or None if its numbers are too long.

    A sample is enough: a grid that fits it lies on the whole column's grid.
    """
    kind = sample.type
    noise = 0.0

    # Find the decimals, and the unscaled extremes `first` and `last`.
    if pa.types.is_floating(kind):
        decimals, noise = _count_decimals(sample, max(abs(low), abs(high)))
        if decimals is None:
            return Continuous(kind, low, high)
        first = round(low * 10**decimals)
        last = round(high * 10**decimals)
        # An extreme outside the sample may have more decimals, and must not be rounded outwards.
        ends = np.array([first, last], float)
        rounded_low, rounded_high = _as_floats(ends, decimals, kind).tolist()
        if rounded_low < low - noise:
            first += 1
        if rounded_high > high + noise:
            last -= 1
    elif pa.types.is_decimal(kind):
        decimals = kind.scale
        exactly = Context(prec=80)
        first = int(Decimal(low).scaleb(decimals, exactly))
        last = int(Decimal(high).scaleb(decimals, exactly))
        if max(abs(first), abs(last)) >= 2**63 or not 0 <= decimals <= 38:
            return None
    else:
        decimals = 0
        first = low
        last = high

    # The step is the largest that all sampled values keep to.
    unscaled, is_null = _unscaled(sample, decimals)
    unscaled = unscaled[~is_null]
    least = int(unscaled.min())
    above_least = unscaled.astype(np.uint64) - np.uint64(least % 2**64)
    step = int(np.gcd.reduce(above_least)) or 1
    origin = least - (least - first) // step * step

    # Where there would be too many ticks to be exact, each covers several steps.
    tick_size = step * math.ceil((last - origin + 1) / step / EXACT)
    return Lattice(
        kind,
        origin,
        step=tick_size,
        decimals=decimals,
        high=float((last - origin) // tick_size),
        slack=tick_size - step,
        noise=noise,
        ends=(low, high),
    )


def _as_floats(unscaled: Floats, decimals: int | Ints, kind: pa.DataType) -> Floats:
    return (unscaled / 10.0**decimals).astype(kind.to_pandas_dtype(), copy=False)


def _unscaled(array: pa.Array, decimals: int) -> tuple[Ints, Flags]:
    """The values as whole numbers of their last digit, and which cells are null."""
    if pa.types.is_floating(array.type):
        numbers = as_numbers(array)
        is_null = np.isnan(numbers)
        unscaled = np.rint(np.where(is_null, 0, numbers) * 10.0**decimals)
        return unscaled.astype(np.int64), is_null
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.decimal128(38, decimals))
        array = array.view(pa.decimal128(38, 0)).cast(pa.int64())
    array = as_integers(array)
    return array.fill_null(0).to_numpy(), array.is_null().to_numpy(zero_copy_only=False)


def _count_decimals(sample: pa.Array, largest: float) -> tuple[int | None, float]:
    """The decimals that the values were rounded to, and the noise that they have gathered since."""
    numbers = as_numbers(sample)
    numbers = numbers[~np.isnan(numbers)]
    is_double = sample.type == pa.float64()
    noise = FLOAT_NOISE * largest if is_double else 0.0

    # Past a type's own precision, every value would pass for a rounded one.
    # These arrays are indexed by the number of decimals.
    scales = 10.0 ** np.arange(MOST_DECIMALS + 1)
    exact_below = EXACT if is_double else EXACT_FLOAT32
    possible = np.flatnonzero(largest < exact_below / scales)
    allowed_errors = np.where(noise < MOST_NOISE / scales[possible], noise, 0.0)

    def rounding_error(values: Floats, decimals: Ints) -> Floats:
        rounded = _as_floats(np.rint(values * 10.0**decimals), decimals, sample.type)
        return np.asarray(np.abs(rounded - values).max(axis=-1))

    probed_errors = rounding_error(numbers[:PROBED_VALUES], possible[:, np.newaxis])
    for decimals in possible[probed_errors <= allowed_errors]:
        error = rounding_error(numbers, decimals)
        if error <= allowed_errors[decimals]:
            return int(decimals), noise if error else 0.0
    return None, 0.0
