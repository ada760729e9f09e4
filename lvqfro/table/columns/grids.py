"""The values that a column can hold, and the way from Arrow to floats and back.

A grid counts in ticks: floats small enough to be exact, whatever the column's type.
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
        counts, null = _counts(column, self.decimals)
        # Unsigned arithmetic wraps around, which is exact for every integer type.
        above = counts.astype(np.uint64) - np.uint64(self.origin % 2**64)
        return np.where(null, np.nan, above // np.uint64(self.step))

    def ticks_of(self, numbers: Floats) -> Floats:
        return np.rint((numbers * 10.0**self.decimals - self.origin) / self.step)

    def to_arrow(self, ticks: Floats) -> pa.Array:
        if pa.types.is_floating(self.type):
            floats = _as_floats(ticks * self.step + self.origin, self.decimals, self.type)
            return pa.array(np.clip(floats, *self.ends) if self.noise else floats)
        steps = ticks.astype(np.int64).view(np.uint64) * np.uint64(self.step)
        counts = steps + np.uint64(self.origin % 2**64)
        if pa.types.is_decimal(self.type):
            unscaled = pa.array(counts.view(np.int64)).cast(pa.decimal128(38, 0))
            return unscaled.view(pa.decimal128(38, self.decimals)).cast(self.type)
        return pa.array(counts.astype(f"u{self.type.bit_width // 8}", copy=False)).view(self.type)

    def bounds(self, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """Intervals of ticks in the source's units, true of the values as they are written."""
        low = as_numbers(self.to_arrow(lows))
        high = as_numbers(self.to_arrow(highs))
        low = low - self.noise
        high = high + self.noise + self.slack / 10.0**self.decimals
        # Past 2^53 floats skip whole numbers, so round outwards.
        low = np.where(abs(low) >= 2**53, np.nextafter(low, -np.inf), low)
        return low, np.where(abs(high) >= 2**53, np.nextafter(high, np.inf), high)


Grid = Continuous | Lattice


def infer_grid(sample: pa.Array, low: Any, high: Any) -> Grid | None:
    """The grid of a column with these exact extremes, or None if its numbers are too long.

    A sample is enough: a grid that fits it lies on the whole column's grid.
    """
    kind = sample.type
    noise = 0.0
    extremes = (low, high)
    if pa.types.is_floating(kind):
        decimals, noise = _count_decimals(sample, max(abs(low), abs(high)))
        if decimals is None:
            return Continuous(kind, low, high)
        first = round(low * 10**decimals)
        last = round(high * 10**decimals)
        ends = _as_floats(np.array([first, last], float), decimals, kind).tolist()
        low = first + (ends[0] < low - noise)
        high = last - (ends[1] > high + noise)
    elif pa.types.is_decimal(kind):
        decimals = kind.scale
        low, high = (int(Decimal(end).scaleb(decimals, Context(prec=80))) for end in (low, high))
        if max(abs(low), abs(high)) >= 2**63 or not 0 <= decimals <= 38:
            return None
    else:
        decimals = 0
    counts, null = _counts(sample, decimals)
    counts = counts[~null]
    least = int(counts.min())
    step = int(np.gcd.reduce(counts.astype(np.uint64) - np.uint64(least % 2**64))) or 1
    origin = least - (least - low) // step * step
    coarse = step * math.ceil((high - origin + 1) / step / EXACT)
    last_tick = float((high - origin) // coarse)
    return Lattice(kind, origin, coarse, decimals, last_tick, coarse - step, noise, extremes)


def _as_floats(counts: Floats, decimals: int | Ints, kind: pa.DataType) -> Floats:
    return (counts / 10.0**decimals).astype(kind.to_pandas_dtype(), copy=False)


def _counts(array: pa.Array, decimals: int) -> tuple[Ints, Flags]:
    """The values as whole numbers of their last digit, and which cells are null."""
    if pa.types.is_floating(array.type):
        numbers = as_numbers(array)
        null = np.isnan(numbers)
        return np.rint(np.where(null, 0, numbers) * 10.0**decimals).astype(np.int64), null
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.decimal128(38, decimals)).view(pa.decimal128(38, 0)).cast(pa.int64())
    array = as_integers(array)
    return array.fill_null(0).to_numpy(), array.is_null().to_numpy(zero_copy_only=False)


def _count_decimals(sample: pa.Array, largest: float) -> tuple[int | None, float]:
    """The decimals that the values were rounded to, and the noise that they have gathered since."""
    numbers = as_numbers(sample)
    double = sample.type == pa.float64()
    numbers = numbers[~np.isnan(numbers)]
    scales = 10.0 ** np.arange(MOST_DECIMALS + 1)
    # Past a type's own precision, every value would pass for a rounded one.
    tried = np.flatnonzero(largest < (EXACT if double else 2**24) / scales)
    noise = FLOAT_NOISE * largest if double else 0.0
    # Noise must lie far below the last digit, or chance would pass.
    allowed = np.where(noise < 1e-4 / scales[tried], noise, 0.0)

    def error(part: Floats, decimals: Ints) -> Floats:
        rounded = _as_floats(np.rint(part * 10.0**decimals), decimals, sample.type)
        return np.asarray(np.abs(rounded - part).max(axis=-1))

    for decimals in tried[error(numbers[:32], tried[:, np.newaxis]) <= allowed]:
        if (found := error(numbers, decimals)) <= allowed[decimals]:
            return int(decimals), noise if found else 0.0
    return None, 0.0
