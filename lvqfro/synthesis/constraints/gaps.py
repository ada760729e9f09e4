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
    """The gaps of one drawn column for one key. The arrays have an entry per gap.

    No real row with a gap's code lies strictly between its low and its high tick.
    """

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
        lowest, _ = self.room(codes, ticks)
        return np.asarray(ticks < lowest)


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
    least_log_p = np.log(FALSE_ALARMS / max(tests, 1))

    def of_column(place: int) -> list[Gaps]:
        ticks = columns[place]
        order = sorting_order(ticks)
        ordered = ticks[order]
        by_key = []
        for number, key in enumerate(keys):
            if stretches := _scan(ordered, order, key, least_log_p):
                codes, lows, highs = np.array(sorted(stretches)).T
                by_key.append(Gaps(place, number, codes.astype(np.int64), lows, highs))
        return by_key

    by_column = threads(of_column, range(len(columns)))
    return [gaps for by_key in by_column for gaps in by_key]


def never_in_class(codes: Ints, in_class: Flags, tests: int) -> Flags:
    """The rows whose code the class lacks, though it is too common to be missed by chance."""
    rows_by_code = np.bincount(codes)
    class_rows_by_code = np.bincount(codes, in_class)
    log_p = rows_by_code * np.log1p(-in_class.mean())
    is_foreign = (class_rows_by_code == 0) & (log_p < np.log(FALSE_ALARMS / tests))
    return np.asarray(is_foreign[codes])


def _scan(
    ticks: Floats, order: Ints, key: Ints, least_log_p: float
) -> list[tuple[float, float, float]]:
    """(code, low, high) of each stretch too long to lack a code by chance.

    `ticks` are sorted, and `order` holds their rows.
    """
    rows = len(ticks)
    codes = key.take(order).astype(np.int64) + 1  # 0 takes the rows that are not to count
    sizes = np.bincount(codes, minlength=1)

    # By code, `longest` is how many rows in a run may lack it by chance. Each of a code's
    # sizes + 1 stretches is a test. The two lengths invert two upper bounds of the hypergeometric
    # probability that a run lacks the code.
    log_p = least_log_p - np.log(sizes + 1)
    with np.errstate(all="ignore"):
        by_share_of_code = log_p / np.log1p(-sizes / rows)
        by_share_of_run = -rows * np.expm1(log_p / sizes)
        longest = np.minimum(by_share_of_code, by_share_of_run)
    longest[sizes == 0] = np.inf
    longest[0] = np.inf

    gaps = []
    for code, before, after in _long_stretches(codes, longest, np.full(len(sizes), -1)):
        low = ticks[before] if before >= 0 else -np.inf
        high = ticks[after] if after < rows else np.inf
        # Rows that tie with either end are not inside.
        rows_inside = ticks.searchsorted(high) - ticks.searchsorted(low, "right")
        if rows_inside > longest[code]:
            gaps.append((float(code) - 1, low, high))
    return gaps


@kernel
def _long_stretches(codes: Ints, longest: Floats, latest: Ints) -> list[tuple[int, int, int]]:
    """(code, row before, row after) of each run that lacks a code for more than its `longest`.

    `latest` starts at -1, and tracks each code's last row.
    """
    stretches = []
    for row in range(len(codes)):
        code = codes[row]
        if row - latest[code] - 1 > longest[code]:
            stretches.append((code, latest[code], row))
        latest[code] = row
    # Each code's last stretch runs to the end.
    for code in range(len(latest)):
        if len(codes) - latest[code] - 1 > longest[code]:
            stretches.append((code, latest[code], len(codes)))
    return stretches
