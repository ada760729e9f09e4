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
    """The pairs of columns where the lower never exceeds the upper.

    Each is (log of the p-value, lower, upper, rows where they are equal, rows without a null).
    """
    orders = []
    columns, rows = numbers.shape
    for lower in range(columns):
        for upper in range(columns):
            if lower == upper or families[lower] != families[upper]:
                continue
            compared = equal = shuffled = exceeding = 0
            for row in range(rows):
                if numbers[lower, row] > numbers[upper, row]:
                    break
                compared += numbers[lower, row] <= numbers[upper, row]
                equal += numbers[lower, row] == numbers[upper, row]
                shuffled += not np.isnan(numbers[lower, row] - numbers[upper, row - 1])
                exceeding += numbers[lower, row] > numbers[upper, row - 1]
            else:
                # An order that holds even between different rows says nothing about a row.
                if exceeding:
                    log_p = compared * np.log1p(-exceeding / (shuffled + 1))
                    orders.append((log_p, lower, upper, equal, compared))
    return orders


@kernel
def _fits(x: float, y: float, z: float, product: bool, rounding: float, error: float) -> bool:
    """Whether z is the product or the sum of x and y. A NaN fits."""
    if product:
        result = x * y
        size = abs(result)
    else:
        result = x + y
        size = abs(x) + abs(y)
    tolerance = rounding + error * (size + abs(z))
    return not abs(result - z) > tolerance


def scan_arithmetic(
    numbers: Floats, rounding: Floats, errors: Floats, product: bool, most: int
) -> list[tuple[int, int, int]]:
    """Triples of columns (left, right, result), where the result is the others' sum or product.

    The result is looked up among one row's sorted values, so the work is not cubic.
    """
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
    triples = []
    columns, rows = numbers.shape
    widest_rounding, largest_error = tolerances
    tried = [-1] * columns  # by column, the last pair that it was tried with
    for left in range(columns):
        for right in range(left + 1, columns):
            pair = left * columns + right
            attempts = 0
            for row in range(rows):
                x = numbers[left, row]
                y = numbers[right, row]
                if not abs(x * y) > 0:  # zeros and nulls fit too many columns
                    continue

                # Each column that has about the wanted value in this row is a candidate.
                wanted = x * y if product else x + y
                size = abs(wanted) + abs(x) + abs(y)
                reach = widest_rounding + 2 * largest_error * size
                for place in range(count_below(ordered[row], wanted - reach), columns):
                    result = order[row, place]
                    if not ordered[row, place] <= wanted + reach:
                        break
                    if result in (left, right) or tried[result] == pair:
                        continue
                    tried[result] = pair

                    # The candidate must fit in every row.
                    error = max(errors[left], errors[right], errors[result])
                    for other_row in range(rows):
                        x = numbers[left, other_row]
                        y = numbers[right, other_row]
                        z = numbers[result, other_row]
                        if not _fits(x, y, z, product, rounding[result], error):
                            break
                    else:
                        triples.append((left, right, result))
                        if len(triples) == most:
                            return triples
                attempts += 1
                # A later row can only help if the result might be empty in this one.
                if attempts == TRIED_ROWS or not np.isnan(ordered[row, -1]):
                    break
    return triples


def equal_pairs(keys: Ints) -> tuple[Ints, Ints]:
    """Pair each row that repeats a key with the last row that had it. -1 is no key.

    Returns the earlier rows, and then the repeating ones.
    """
    order = np.argsort(keys, kind="stable")
    before = order[:-1]
    after = order[1:]
    is_repeat = (keys[after] == keys[before]) & (keys[after] >= 0)
    earlier = np.full(len(keys), -1)
    earlier[after[is_repeat]] = before[is_repeat]
    rows = np.flatnonzero(earlier >= 0)
    return earlier[rows], rows


def scan_dependencies(keys: Ints, values: Ints, least_repeats: int) -> list[tuple[float, int, int]]:
    """Where a key determines a column: (log of the p-value, key, column). Nulls are -1."""
    dependencies = []
    for number, key in enumerate(keys):
        earlier_rows, rows = equal_pairs(key)
        if len(rows) < least_repeats:
            continue

        # Most columns differ within the first few pairs of rows.
        columns = np.arange(len(values))
        for pairs in (slice(FIRST_PAIRS), slice(None)):
            first = values[np.ix_(columns, earlier_rows[pairs])]
            second = values[np.ix_(columns, rows[pairs])]
            are_filled = np.minimum(first, second) >= 0
            differs = ((first != second) & are_filled).any(axis=1)
            columns = columns[~differs]

        for column in columns.tolist():
            # Chance is judged among the rows that have a key. That all of those say "measured",
            # for example, is no surprise.
            codes = values[column]
            counts = np.bincount(codes[key >= 0] + 1)  # by code + 1
            filled_rows = counts[1:].sum()
            compared = rows[np.minimum(codes[earlier_rows], codes[rows]) >= 0]
            chances = (counts[codes[compared] + 1] - 1) / (filled_rows - 1)
            log_p = float(np.log(chances).sum())
            if log_p < 0:
                dependencies.append((log_p, number, column))
    return dependencies
