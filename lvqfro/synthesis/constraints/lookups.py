"""Numbers that several keys determine together, as product, city and day do a price."""

from collections.abc import Iterator, Sequence

import numpy as np

from lvqfro.synthesis.constraints.kinds import Tie
from lvqfro.synthesis.constraints.scans import equal_pairs
from lvqfro.synthesis.constraints.ties import EXACT
from lvqfro.table.arrays import Flags, Ints, number_distinct_rows

MOST_PAIRS = 500
LEAST_PAIRS = 30
COMMON = 0.1  # rows with a value this common, such as zero, have little else in common
SURPRISE = 5  # standard deviations
AGREEMENT = 0.98  # of the rows with equal keys, which leaves room for a few typos


def find_lookups(
    names: Sequence[str], codes: Ints, results: Ints, measured: Flags
) -> Iterator[Tie]:
    """`codes` are (columns, rows in random order), and `results` the columns to explain.

    Rows with an equal result agree in its keys far more often than any two rows do. Where most
    of those are `measured` columns, they are no keys: a join, as of each hour's weather, has made
    them repeat together. Holding all of them fixed would leave no row new.
    """
    by_chance = (codes[:, 1:] == codes[:, :-1]).mean(axis=1)
    for result in results:
        values = codes[result]
        common = np.bincount(values + 1) > COMMON * len(values)
        usable = (values >= 0) & ~common[values + 1]
        first, second = (side[:MOST_PAIRS] for side in equal_pairs(np.where(usable, values, -1)))
        if len(first) < LEAST_PAIRS:
            continue
        agreeing = (codes[:, first] == codes[:, second]).mean(axis=1)
        error = np.sqrt((by_chance * (1 - by_chance) + 0.01) / len(first))
        keys = [
            int(n) for n in np.flatnonzero(agreeing > by_chance + SURPRISE * error) if n != result
        ]
        if len(keys) < 2 or measured[keys].mean() > 0.5:
            continue
        joined = number_distinct_rows(codes[keys].T).astype(codes.dtype)
        first, second = equal_pairs(np.where(usable, joined, -1))
        enough = len(first) >= max(LEAST_PAIRS, usable.sum() / 10)
        if enough and (values[first] == values[second]).mean() >= AGREEMENT:
            yield Tie(names[result], tuple(names[key] for key in keys), EXACT)
