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
        return _room(self.codes, self.lows, self.highs, np.array(codes, np.int64), ticks)

    def hold(self, codes: Ints, ticks: Floats) -> Flags:
        """Whether each row lies inside a gap."""
        return np.asarray(ticks < self.room(codes, ticks)[0])


@kernel
def _room(
    known: Ints, lows: Floats, highs: Floats, codes: Ints, ticks: Floats
) -> tuple[Floats, Floats]:
    starts = np.searchsorted(known, np.arange(known[-1] + 2))
    down, up = np.full(len(codes), -np.inf), np.full(len(codes), np.inf)
    for row, code in enumerate(codes):
        if 0 <= code <= known[-1]:
            for gap in range(starts[code], starts[code + 1]):
                below = lows[gap] < ticks[row]
                down[row] = highs[gap] if below else down[row]
                up[row] = up[row] if below else min(up[row], lows[gap])
    return down, up


def find_gaps(columns: Sequence[Floats], keys: Sequence[Ints], threads: Mapper) -> list[Gaps]:
    """`columns` hold ticks, and `keys` hold codes from 0, or -1 for rows that are not to count."""
    keys = keys[:MOST_KEYS]
    tests = len(columns) * sum(int(key.max()) + 1 for key in keys)

    def of_column(place: int) -> list[Gaps]:
        ticks, found = columns[place], []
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
    rows, members = np.bincount(codes), np.bincount(codes, in_class)
    log_p = rows * np.log1p(-in_class.mean())
    return np.asarray(((members == 0) & (log_p < np.log(FALSE_ALARMS / tests)))[codes])


@kernel
def _scan(
    ticks: Floats, order: Ints, key: Ints, least_log_p: float
) -> list[tuple[float, float, float]]:
    """(code, low, high) of each stretch too long to lack a code by chance.

    `ticks` are sorted, and `order` holds their rows.
    """
    rows, sizes = len(ticks), np.zeros(key.max() + 2, np.int64)
    codes = np.empty(rows, np.uint32)  # from 1, as 0 takes the rows that are not to count
    for row in range(rows):
        codes[row] = key[order[row]] + 1
        sizes[codes[row]] += 1
    # A code has a stretch beside each of its rows. These invert two upper bounds of the
    # hypergeometric probability that so many rows in a run lack it.
    log_p = least_log_p - np.log(sizes + 1)
    longest = np.minimum(log_p / np.log1p(-sizes / rows), -rows * np.expm1(log_p / sizes))
    longest[0] = np.inf
    latest, found = np.full(len(sizes), -1), []  # per code: the row of its latest value

    def check(code: np.uint32, row: int) -> None:
        low = ticks[latest[code]] if latest[code] >= 0 else -np.inf
        high = ticks[row] if row < rows else np.inf
        # Rows that tie with either end are not inside.
        if np.searchsorted(ticks, high) - np.searchsorted(ticks, low, "right") > longest[code]:
            found.append((float(code) - 1, low, high))

    for row, code in enumerate(codes):
        if row - latest[code] - 1 > longest[code]:
            check(code, row)
        latest[code] = row
    for code in np.flatnonzero(sizes).astype(np.uint32):
        check(code, rows)
    return found
