"""Which columns may have stayed the same in the rows that were edited."""

from collections import Counter
from itertools import compress

import numpy as np

from lvqfro.monitoring.splits.identity import MOST_COLUMNS, Identities
from lvqfro.table.arrays import Flags, Floats

RANDOM_SUBSETS = 24  # one of them nearly always avoids three changed columns
# Probes are compared with all rows of the other side, in as many cells as this allows.
COMPARED_CELLS = 200_000_000
LEAST_PROBES = 32
COMPARED_AT_ONCE = 1_000_000  # pairs of rows
LEARNED_SUBSETS = 16


def column_sets(old: Identities, new: Identities, names: list[str]) -> list[list[str]]:
    """Sets of columns to pair these rows by, in the order in which to try them."""
    names = names[:MOST_COLUMNS]
    all_but_one = [[name for name in names if name != changed] for changed in names]
    subsets = [*all_but_one, *learned_sets(old, new, names), *_blind_sets(names)]
    distinct = dict.fromkeys(tuple(subset) for subset in subsets if subset)
    return [list(subset) for subset in distinct]


def _blind_sets(names: list[str]) -> list[list[str]]:
    """For a rare edit that no probe has: random sets, the largest first, and single columns."""
    rng = np.random.default_rng(0)
    subsets = []
    for share in np.linspace(0.8, 0.3, RANDOM_SUBSETS):
        subsets.append([name for name in names if rng.random() < share])
    return sorted(subsets, key=len, reverse=True) + [[name] for name in names]


def learned_sets(old: Identities, new: Identities, names: list[str]) -> list[list[str]]:
    """The columns in which some rows, the probes, equal the likest row of the other side."""
    if not names:
        return []
    # The smaller side has the larger share of edited rows.
    probes, others = sorted([old, new], key=len)
    count = max(COMPARED_CELLS // (len(others) * len(names)), LEAST_PROBES)
    rows = np.random.default_rng(0).permutation(len(probes))[:count]

    # Among so many others, a stranger agrees by about log2 of their number in bits. A set counts
    # by what its probes have beyond that.
    surplus = Counter[tuple[bool, ...]]()
    sharing = Counter[tuple[bool, ...]]()
    step = COMPARED_AT_ONCE // len(others) + 1
    for start in range(0, len(rows), step):
        patterns, bits = _likest(probes.take(rows[start : start + step]), others, names)
        for pattern, probe_bits in zip(patterns.tolist(), bits, strict=True):
            surplus[tuple(pattern)] += max(int(probe_bits - np.log2(len(others))), 0) ** 2
            sharing[tuple(pattern)] += 1

    # In a wide table every probe agrees with some stranger, each in columns of its own.
    best = [pattern for pattern, _ in (+surplus).most_common() if sharing[pattern] > 1]
    return [list(compress(names, pattern)) for pattern in best[:LEARNED_SUBSETS]]


def _likest(probes: Identities, others: Identities, names: list[str]) -> tuple[Flags, Floats]:
    """Where each probe equals its likest other row, as (probes, columns), and by how many bits.

    An equal cell counts the more, the fewer of the others have it.
    """
    bits = np.zeros((len(probes), len(others)), np.float32)
    for name in names:
        is_equal = probes.cells[name][:, None] == others.cells[name]
        equal_rows = np.count_nonzero(is_equal, axis=1, keepdims=True)
        cell_bits = np.log2(len(others) / equal_rows.clip(1)).astype(np.float32)
        bits += is_equal * cell_bits
    likest = bits.argmax(axis=1)
    patterns = [probes.cells[name] == others.cells[name][likest] for name in names]
    return np.transpose(patterns), bits.max(axis=1)
