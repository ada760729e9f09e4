"""Values that a class or a category clearly never has, such as a child's ages above 16.

A gap is a stretch of a column that holds many real rows, and none with a certain key.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lvqfro.synthesis.constraints.kinds import FALSE_ALARMS
from lvqfro.table.arrays import Flags, Floats, Ints, kernel, sorting_order
from lvqfro.table.mappers import Mapper

LEAST_CLASS_ROWS = 30  # fewer show little of where a class ends
MOST_KEYS = 64


@dataclass(frozen=True)
class Gaps:
    """Of one drawn column and one key. Rows with a code never lie between its low and high tick."""

    place: int  # among the drawn columns
    key: int  # among the keys, of which the first is the class
    codes: Ints  # sorted, and then by low
    lows: Floats
    highs: Floats

    def room(self, codes: Ints, ticks: Floats) -> tuple[Floats, Floats]:
        """How far down and up each row may move. One that is inside a gap is outside its room."""
        starts = np.searchsorted(self.codes, np.arange(self.codes[-1] + 2))
        down = np.full(len(codes), -np.inf)
        up = np.full(len(codes), np.inf)
        # Copies have one layout, so that the kernel is compiled only once.
        gaps = np.array([self.lows, self.highs])
        _narrow(down, up, starts, gaps, np.array(codes, np.int64), np.array(ticks))
        return down, up

    def hold(self, codes: Ints, ticks: Floats) -> Flags:
        """Whether each row lies inside a gap."""
        return np.asarray(ticks < self.room(codes, ticks)[0])


@kernel
def _narrow(
    down: Floats, up: Floats, starts: Ints, gaps: Floats, codes: Ints, ticks: Floats
) -> None:
    """`gaps` holds the lows and the highs. Those of code n run from starts[n] to starts[n + 1]."""
    for row in range(len(codes)):
        code = codes[row]
        if 0 <= code < len(starts) - 1:
            for gap in range(starts[code], starts[code + 1]):
                if gaps[0, gap] < ticks[row]:
                    down[row] = gaps[1, gap]
                elif gaps[0, gap] < up[row]:
                    up[row] = gaps[0, gap]


def find_gaps(columns: Sequence[Floats], keys: Sequence[Ints], threads: Mapper) -> list[Gaps]:
    """`columns` hold ticks, and `keys` hold codes from 0, or -1 for rows that are not to count."""
    keys = keys[:MOST_KEYS]
    tests = len(columns) * sum(int(key.max()) + 1 for key in keys)

    def of_column(place: int) -> list[Gaps]:
        ticks = columns[place]
        found = []
        order = sorting_order(ticks)
        ordered = ticks[order]
        for number, key in enumerate(keys):
            if gaps := _scan(ordered, order, key, np.log(FALSE_ALARMS / max(tests, 1))):
                codes, lows, highs = np.array(sorted(gaps)).T
                found.append(Gaps(place, number, codes.astype(np.int64), lows, highs))
        return found

    return [gaps for found in threads(of_column, range(len(columns))) for gaps in found]


def never_in_class(codes: Ints, in_class: Flags, tests: int) -> Flags:
    """The rows whose code is so common that chance would have given it to the class too."""
    rows = np.bincount(codes)
    members = np.bincount(codes, in_class)
    log_p = rows * np.log1p(-in_class.mean())
    return np.asarray(((members == 0) & (log_p < np.log(FALSE_ALARMS / tests)))[codes])


def _scan(
    ticks: Floats, order: Ints, key: Ints, least_log_p: float
) -> list[tuple[float, float, float]]:
    """(code, low, high) of each stretch too long to lack a code by chance.

    `ticks` are sorted, and `order` holds their rows.
    """
    rows = len(ticks)
    codes = key.take(order).astype(np.int64) + 1  # 0 takes the rows that are not to count
    sizes = np.bincount(codes, minlength=1)
    # A code has a stretch beside each of its rows. These invert two upper bounds of the
    # hypergeometric probability that so many rows in a run lack it.
    log_p = least_log_p - np.log(sizes + 1)
    with np.errstate(all="ignore"):
        longest = np.minimum(log_p / np.log1p(-sizes / rows), -rows * np.expm1(log_p / sizes))
    longest[sizes == 0] = np.inf
    longest[0] = np.inf

    found = []
    for code, before, after in _long_stretches(codes, longest, np.full(len(sizes), -1)):
        low = ticks[before] if before >= 0 else -np.inf
        high = ticks[after] if after < rows else np.inf
        # Rows that tie with either end are not inside.
        if ticks.searchsorted(high) - ticks.searchsorted(low, "right") > longest[code]:
            found.append((float(code) - 1, low, high))
    return found


@kernel
def _long_stretches(codes: Ints, longest: Floats, latest: Ints) -> list[tuple[int, int, int]]:
    """Each is a code, and the rows before and after it. `latest` tracks each code's last row."""
    found = []
    for row in range(len(codes)):
        code = codes[row]
        if row - latest[code] - 1 > longest[code]:
            found.append((code, latest[code], row))
        latest[code] = row
    for code in range(len(latest)):
        if len(codes) - latest[code] - 1 > longest[code]:
            found.append((code, latest[code], len(codes)))
    return found
