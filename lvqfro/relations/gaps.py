"""Values that a class or a category clearly never has, such as a child's ages above 16.

A gap is a stretch of a column that holds many real rows, and none with a certain key.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lvqfro.core.arrays import Flags, Floats, Ints, kernel
from lvqfro.table.blocks import Mapper

FALSE_ALARMS = 0.01  # chance findings to expect per table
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
        after = np.searchsorted(_pairs(self.codes, self.lows), _pairs(codes, np.nan_to_num(ticks)))
        known = np.append(self.codes, -2)
        low = np.where(known[after - 1] == codes, self.highs.take(after - 1, mode="clip"), -np.inf)
        return low, np.where(known[after] == codes, self.lows.take(after, mode="clip"), np.inf)


def _pairs(first: Ints, second: Floats) -> NDArray[np.complex128]:
    """Complex numbers sort by their first part, and then by their second."""
    return np.column_stack([first, second]).astype(np.float64).view(np.complex128)[:, 0]


def find_gaps(columns: Sequence[Floats], keys: Sequence[Ints], threads: Mapper) -> list[Gaps]:
    """`columns` hold ticks, and `keys` hold codes from 0, or -1 for rows that are not to count."""
    keys = keys[:MOST_KEYS]
    tests = len(columns) * sum(int(key.max()) + 1 for key in keys)

    def of_column(place: int) -> list[Gaps]:
        ticks, found = columns[place], []
        order = np.argsort(ticks)[: np.count_nonzero(~np.isnan(ticks))]
        ordered = ticks[order]
        for number, key in enumerate(keys):
            if gaps := _scan(ordered, key[order], np.log(FALSE_ALARMS / max(tests, 1))):
                codes, lows, highs = np.array(sorted(gaps)).T
                found.append(Gaps(place, number, codes.astype(np.int64), lows, highs))
        return found

    return [gaps for found in threads(of_column, range(len(columns))) for gaps in found]


def never_in_class(codes: Ints, in_class: Flags, tests: int) -> Flags:
    """The rows whose code is so common that chance would have given it to the class too."""
    rows, members = np.bincount(codes), np.bincount(codes, in_class)
    chance = rows * np.log1p(-in_class.mean())
    return np.asarray(((members == 0) & (chance < np.log(FALSE_ALARMS / tests)))[codes])


@kernel
def _scan(ticks: Floats, codes: Ints, least_chance: float) -> list[tuple[float, float, float]]:
    """For sorted ticks: (code, low, high) of each stretch too long to lack a code by chance."""
    rows, found = len(ticks), []
    sizes = np.bincount(codes + 1)[1:]
    # Per code: the first row after its latest value, and that value.
    since, latest = np.zeros(len(sizes), np.int64), np.full(len(sizes), -np.inf)

    def unlikely(passed: int, size: int) -> bool:
        # Both are upper bounds of the hypergeometric chance. A code has a gap beside each row.
        chance = min(passed * np.log1p(-size / rows), size * np.log1p(-passed / rows))
        return bool(chance + np.log(size + 1) < least_chance)

    # No shorter stretch can be unlikely, which spares most rows the logarithms.
    shortest = -least_chance / np.maximum(-np.log1p(-sizes / (rows + 1)), 1e-300) / 8
    start = 0
    while start < rows:
        stop = start + 1
        while stop < rows and ticks[stop] == ticks[start]:
            stop += 1
        for row in range(start, stop):
            code = codes[row]
            if code >= 0 and since[code] < stop:
                passed = start - since[code]
                if passed > shortest[code] and unlikely(passed, sizes[code]):
                    found.append((float(code), latest[code], ticks[start]))
                since[code], latest[code] = stop, ticks[start]
        start = stop
    for code, size in enumerate(sizes):
        if size and since[code] < rows and unlikely(rows - since[code], size):
            found.append((float(code), latest[code], np.inf))
    return found
