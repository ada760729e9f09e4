"""Quick scans of a few rows for candidate relations. Each pair leaves at its first exception.

Inputs are (columns, rows), with the rows in random order, so pairing a row with the one before it
shows how often a relation would hold by chance.
"""

import numpy as np

from lvqfro.synthesis.bisection import count_below
from lvqfro.table.arrays import Floats, Ints, kernel

FIRST_PAIRS = 32
TRIED_ROWS = 3  # rows in which to look up a pair's sum or product


@kernel
def scan_orders(numbers: Floats, families: Ints) -> list[tuple[float, int, int, int, int]]:
    """Pairs where a never exceeds b: (log of the p-value, a, b, tied rows, compared rows)."""
    found = []
    columns, rows = numbers.shape
    for a in range(columns):
        for b in range(columns):
            if a == b or families[a] != families[b]:
                continue
            compared = ties = shuffled = exceeding = 0
            for row in range(rows):
                if numbers[a, row] > numbers[b, row]:
                    break
                compared += numbers[a, row] <= numbers[b, row]
                ties += numbers[a, row] == numbers[b, row]
                shuffled += not np.isnan(numbers[a, row] - numbers[b, row - 1])
                exceeding += numbers[a, row] > numbers[b, row - 1]
            else:
                if exceeding:
                    log_p = compared * np.log1p(-exceeding / (shuffled + 1))
                    found.append((log_p, a, b, ties, compared))
    return found


@kernel
def _fits(x: float, y: float, z: float, product: bool, rounding: float, error: float) -> bool:
    result, size = (x * y, abs(x * y)) if product else (x + y, abs(x) + abs(y))
    return not abs(result - z) > rounding + error * (size + abs(z))


def scan_arithmetic(
    numbers: Floats, rounding: Floats, errors: Floats, product: bool, most: int
) -> list[tuple[int, int, int]]:
    """Triples where c is a + b, or a × b. A sorted row finds c, so the work is not cubic."""
    by_row = np.ascontiguousarray(numbers.T)
    order = np.argsort(by_row, axis=1, kind="stable")
    ordered = np.take_along_axis(by_row, order, axis=1)
    tolerances = rounding.max(), errors.max()
    return _scan_arithmetic(numbers, order, ordered, rounding, errors, tolerances, product, most)


@kernel
def _scan_arithmetic(
    numbers: Floats,
    order: Ints,
    ordered: Floats,
    rounding: Floats,
    errors: Floats,
    tolerances: tuple[float, float],
    product: bool,
    most: int,
) -> list[tuple[int, int, int]]:
    """`order` and `ordered` are (rows, columns): each row's columns and values, lowest first."""
    found = []
    columns, rows = numbers.shape
    widest, loosest = tolerances
    tried = [-1] * columns  # by column, the last pair that it was tried with
    for a in range(columns):
        for b in range(a + 1, columns):
            attempts = 0
            for row in range(rows):
                x = numbers[a, row]
                y = numbers[b, row]
                if not abs(x * y) > 0:  # zeros and nulls fit too many columns
                    continue
                result = x * y if product else x + y
                reach = widest + 2 * loosest * (abs(result) + abs(x) + abs(y))
                for place in range(count_below(ordered[row], result - reach), columns):
                    c = order[row, place]
                    if not ordered[row, place] <= result + reach:
                        break
                    if c in (a, b) or tried[c] == a * columns + b:
                        continue
                    tried[c] = a * columns + b
                    error = max(errors[a], errors[b], errors[c])
                    for r in range(rows):
                        x = numbers[a, r]
                        y = numbers[b, r]
                        z = numbers[c, r]
                        if not _fits(x, y, z, product, rounding[c], error):
                            break
                    else:
                        found.append((a, b, c))
                        if len(found) == most:
                            return found
                attempts += 1
                # A later row can only help if c might be empty in this one.
                if attempts == TRIED_ROWS or not np.isnan(ordered[row, -1]):
                    break
    return found


def equal_pairs(keys: Ints) -> tuple[Ints, Ints]:
    """The rows that repeat a key, second, and first the last row that had it. -1 is no key."""
    order = np.argsort(keys, kind="stable")
    repeats = (keys[order[1:]] == keys[order[:-1]]) & (keys[order[1:]] >= 0)
    earlier = np.full(len(keys), -1)
    earlier[order[1:][repeats]] = order[:-1][repeats]
    rows = np.flatnonzero(earlier >= 0)
    return earlier[rows], rows


def scan_dependencies(keys: Ints, values: Ints, least_repeats: int) -> list[tuple[float, int, int]]:
    """Pairs where key a determines value b: (log of the p-value, a, b). Nulls are -1."""
    found = []
    for a, key in enumerate(keys):
        earlier_rows, rows = equal_pairs(key)
        if len(rows) < least_repeats:
            continue
        # Most columns differ within the first few pairs of rows.
        columns = np.arange(len(values))
        for pairs in (slice(FIRST_PAIRS), slice(None)):
            first = values[np.ix_(columns, earlier_rows[pairs])]
            second = values[np.ix_(columns, rows[pairs])]
            are_filled = np.minimum(first, second) >= 0
            columns = columns[~((first != second) & are_filled).any(axis=1)]
        for b in columns.tolist():
            # Among the rows that have a key: "measured" is no surprise where there is a value.
            counts = np.bincount(values[b][key >= 0] + 1)
            compared = rows[np.minimum(values[b, earlier_rows], values[b, rows]) >= 0]
            chances = (counts[values[b, compared] + 1] - 1) / (counts[1:].sum() - 1)
            if (log_p := float(np.log(chances).sum())) < 0:
                found.append((log_p, a, b))
    return found
