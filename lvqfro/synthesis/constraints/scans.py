"""Compiled scans of a few rows for candidate relations. Each pair leaves at its first exception.

Inputs are (columns, rows), with the rows in random order, so pairing a row with the one before it
shows how often a relation would hold by chance.
"""

import numpy as np

from lvqfro.table.arrays import Floats, Ints, kernel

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


@kernel
def scan_arithmetic(
    numbers: Floats, rounding: Floats, errors: Floats, product: bool, most: int
) -> list[tuple[int, int, int]]:
    """Triples where c is a + b, or a × b. A sorted row finds c, so the work is not cubic."""
    found = []
    columns, rows = numbers.shape
    order = np.empty((rows, columns), np.int64)
    ordered = np.empty((rows, columns))
    ready = np.zeros(rows, np.bool_)
    widest, loosest = rounding.max(), errors.max()
    tried = np.full(columns, -1)
    for a in range(columns):
        for b in range(a + 1, columns):
            attempts = 0
            for row in range(rows):
                x, y = numbers[a, row], numbers[b, row]
                if not abs(x * y) > 0:  # zeros and nulls fit too many columns
                    continue
                if not ready[row]:
                    order[row] = np.argsort(numbers[:, row])
                    ordered[row], ready[row] = numbers[:, row][order[row]], True
                result = x * y if product else x + y
                reach = widest + 2 * loosest * (abs(result) + abs(x) + abs(y))
                for place in range(np.searchsorted(ordered[row], result - reach), columns):
                    c = order[row, place]
                    if not ordered[row, place] <= result + reach:
                        break
                    if c in (a, b) or tried[c] == a * columns + b:
                        continue
                    tried[c], error = a * columns + b, max(errors[a], errors[b], errors[c])
                    for r in range(rows):
                        x, y, z = numbers[a, r], numbers[b, r], numbers[c, r]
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


@kernel
def equal_pairs(keys: Ints) -> tuple[Ints, Ints]:
    """The rows that repeat a key, second, and first the last row that had it. -1 is no key."""
    latest, earlier = np.full(keys.max() + 1, -1), np.full(len(keys), -1)
    for row, key in enumerate(keys):
        if key >= 0:
            earlier[row], latest[key] = latest[key], row
    rows = np.flatnonzero(earlier >= 0)
    return earlier[rows], rows


@kernel
def scan_dependencies(keys: Ints, values: Ints, least_repeats: int) -> list[tuple[float, int, int]]:
    """Pairs where key a determines value b: (log of the p-value, a, b). Nulls are -1."""
    found = []
    columns = len(values)
    for a in range(len(keys)):
        earlier_rows, rows = equal_pairs(keys[a])
        for b in range(columns if len(rows) >= least_repeats else 0):
            for n, row in enumerate(rows):
                first, second = values[b, earlier_rows[n]], values[b, row]
                if first != second and min(first, second) >= 0:
                    break
            else:
                # Among the rows that have a key: "measured" is no surprise where there is a value.
                counts, log_p = np.bincount(values[b][keys[a] >= 0] + 1), 0.0
                filled = counts[1:].sum()
                for n, row in enumerate(rows):
                    if min(values[b, earlier_rows[n]], values[b, row]) >= 0:
                        log_p += np.log((counts[values[b, row] + 1] - 1) / (filled - 1))
                if log_p < 0:
                    found.append((log_p, a, b))
    return found
