"""How far apart two columns lie in real rows: an age is 18 or more above the years worked.

A band needs no formula, and a few mistyped rows do not hide it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Flags, Floats
from lvqfro.relations.kinds import comparable_family, time_factor
from lvqfro.table.values import as_numbers, take_rows

EXCEPTIONS = 0.004  # the share of real rows that may lie beyond a bound
LEAST_CROSSINGS = 0.03  # the share that must do so once the two columns are shuffled
LEAST_ROWS = 100
PROBE_ROWS = 4_000
PROBE_PAIRS = 20_000_000  # rows × pairs of columns
COLUMNS_AT_ONCE = 128  # the work is quadratic in this
MOST_BANDS = 40  # each discards a few good rows too


class Band(NamedTuple):
    """In nearly all real rows, `first` exceeds `second` by `least` or more. Times count seconds."""

    first: str
    second: str
    factors: tuple[float, float]
    least: float

    def _difference(self, numbers: Mapping[str, Floats]) -> Floats:
        return numbers[self.first] * self.factors[0] - numbers[self.second] * self.factors[1]

    def strays(self, numbers: Mapping[str, Floats], parents: Mapping[str, Floats]) -> Flags:
        """The rows that lie beyond the bound, and further than their parent."""
        return self._difference(numbers) < np.fmin(self.least, self._difference(parents))


def find_bands(sample: pa.Table, names: Sequence[str]) -> list[Band]:
    """Those that shuffled columns would cross most often. `names` hold numbers or times."""
    width = min(len(names), COLUMNS_AT_ONCE)
    size = int(np.clip(PROBE_PAIRS // max(width * len(names), 1), 500, PROBE_ROWS))
    probe = take_rows(
        sample.select(names), np.random.default_rng(0).permutation(len(sample))[:size]
    )
    factors = [time_factor(column.type, 1) for column in probe.columns]
    families = np.array([comparable_family(column.type) for column in probe.columns])
    numbers = np.array([as_numbers(c) * f for c, f in zip(probe.columns, factors, strict=True)])
    found = []
    for a in range(len(names)):
        near = np.arange(len(names)) // COLUMNS_AT_ONCE == a // COLUMNS_AT_ONCE
        others = np.flatnonzero(near & (families == families[a]) & (np.arange(len(names)) != a))
        with np.errstate(all="ignore"):
            differences = np.sort(numbers[a] - numbers[others])
            shuffled = np.roll(numbers[a], 1) - numbers[others]
        rows = np.count_nonzero(~np.isnan(differences), axis=1)
        bounds = differences[np.arange(len(others)), (EXCEPTIONS * rows).astype(np.int64)]
        crossings = (shuffled < bounds[:, np.newaxis]).sum(axis=1) / np.maximum(rows, 1)
        # Where only some rows hold both values, those rows may be of a kind of their own.
        clear = (rows >= LEAST_ROWS) & (crossings >= LEAST_CROSSINGS + 8 / np.maximum(rows, 1))
        found += [
            (share, Band(names[a], names[b], (factors[a], factors[b]), float(bound)))
            for b, bound, share in zip(others[clear], bounds[clear], crossings[clear], strict=True)
        ]
    return [band for _, band in sorted(found, reverse=True)[:MOST_BANDS]]
