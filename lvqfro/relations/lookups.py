"""Numbers that several keys determine together, as product, city and day do a price."""

from collections.abc import Iterator, Sequence

import numpy as np

from lvqfro.core.arrays import Ints, number_distinct_rows
from lvqfro.relations.kinds import Tie
from lvqfro.relations.ties import EXACT

MOST_PAIRS = 500
LEAST_PAIRS = 30
COMMON = 0.1  # rows with a value this common, such as zero, have little else in common
SURPRISE = 5  # standard deviations
AGREEMENT = 0.98  # of the rows with equal keys, which leaves room for a few typos


def find_lookups(names: Sequence[str], codes: Ints, results: Ints) -> Iterator[Tie]:
    """`codes` are (columns, rows in random order), and `results` the columns to explain.

    Rows with an equal result agree in its keys far more often than any two rows do.
    """
    by_chance = (codes[:, 1:] == codes[:, :-1]).mean(axis=1)
    for result in results:
        values = codes[result]
        common = np.bincount(values + 1) > COMMON * len(values)
        rows = np.flatnonzero((values >= 0) & ~common[values + 1])
        first, second = (side[:MOST_PAIRS] for side in _equal_pairs(values, rows))
        if len(first) < LEAST_PAIRS:
            continue
        agreeing = (codes[:, first] == codes[:, second]).mean(axis=1)
        error = np.sqrt((by_chance * (1 - by_chance) + 0.01) / len(first))
        keys = [
            int(n) for n in np.flatnonzero(agreeing > by_chance + SURPRISE * error) if n != result
        ]
        if len(keys) < 2:
            continue
        first, second = _equal_pairs(number_distinct_rows(codes[keys].T), rows)
        enough = len(first) >= max(LEAST_PAIRS, len(rows) / 10)
        if enough and (values[first] == values[second]).mean() >= AGREEMENT:
            yield Tie(names[result], tuple(names[key] for key in keys), EXACT)


def _equal_pairs(keys: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Each of these rows that repeats a key, after the last one that had it, in their order."""
    ordered = rows[np.argsort(keys[rows], kind="stable")]
    repeats = np.flatnonzero(keys[ordered[1:]] == keys[ordered[:-1]])
    repeats = repeats[np.argsort(ordered[repeats + 1])]
    return ordered[repeats], ordered[repeats + 1]
