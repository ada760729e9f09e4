"""Numbers that several keys determine together, as product, city and day do a price."""

from collections.abc import Iterator, Sequence

import numpy as np

from lvqfro.synthesis.constraints.kinds import Tie
from lvqfro.synthesis.constraints.scans import equal_pairs
from lvqfro.synthesis.constraints.ties import EXACT
from lvqfro.table.arrays import Flags, Floats, Ints, number_distinct_rows

MOST_PAIRS = 500
LEAST_PAIRS = 30
COMMON = 0.1  # rows with a value this common, such as zero, have little else in common
SURPRISE = 5  # standard deviations
LEAST_VARIANCE = 0.01  # keeps the standard deviation above 0 for a column that never repeats
AGREEMENT = 0.98  # of the rows with equal keys, which leaves room for a few typos


def find_lookups(
    names: Sequence[str], codes: Ints, results: Ints, measured: Flags
) -> Iterator[Tie]:
    """`codes` are (columns, rows in random order), and `results` the columns to explain.

    Rows with an equal result agree in its keys far more often than any two rows do. Where most
    of those are `measured` columns, they are no keys: a join, as of each hour's weather, has made
    them repeat together. Holding all of them fixed would leave no row new.
    """
    # The rows are in random order, so neighbours show how often a column agrees by chance.
    by_chance = (codes[:, 1:] == codes[:, :-1]).mean(axis=1)
    for result in results:
        values = codes[result]
        is_common = np.bincount(values + 1) > COMMON * len(values)  # by code + 1, as a null is -1
        usable = (values >= 0) & ~is_common[values + 1]
        keys = _agreeing_columns(codes, result, usable, by_chance)
        if len(keys) < 2 or measured[keys].mean() > 0.5:
            continue
        if _determine(codes[keys], values, usable):
            yield Tie(names[result], tuple(names[key] for key in keys), looseness=EXACT)


def _agreeing_columns(codes: Ints, result: int, usable: Flags, by_chance: Floats) -> list[int]:
    """The other columns in which rows with an equal result agree far more often than by chance."""
    earlier, later = equal_pairs(np.where(usable, codes[result], -1))
    earlier = earlier[:MOST_PAIRS]
    later = later[:MOST_PAIRS]
    if len(earlier) < LEAST_PAIRS:
        return []
    agreement = (codes[:, earlier] == codes[:, later]).mean(axis=1)
    variance = by_chance * (1 - by_chance) + LEAST_VARIANCE
    standard_error = np.sqrt(variance / len(earlier))
    surprising = np.flatnonzero(agreement > by_chance + SURPRISE * standard_error)
    return [int(column) for column in surprising if column != result]


def _determine(keys: Ints, values: Ints, usable: Flags) -> bool:
    """Whether enough rows repeat all the `keys`, and nearly all of those repeat the value too."""
    joined = number_distinct_rows(keys.T).astype(keys.dtype)
    earlier, later = equal_pairs(np.where(usable, joined, -1))
    if len(earlier) < max(LEAST_PAIRS, usable.sum() / 10):
        return False
    return bool((values[earlier] == values[later]).mean() >= AGREEMENT)
