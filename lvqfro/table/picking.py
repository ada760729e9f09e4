"""Random choices of rows that each block can make alone, and rows' places in an order."""

import numpy as np

from lvqfro.table.arrays import Floats, Ints


def pick_ranks(total: int, wanted: int, seed: int, start: int, stop: int) -> Ints:
    """Of `wanted` ranks chosen from `total`, those in [start, stop), counted from `start`.

    The ranks are cut into `wanted` equal runs, and a hash picks one from each. So the choice
    covers the whole table evenly, and does not depend on where blocks begin.
    """
    if wanted >= total:
        return np.arange(stop - start)
    if not wanted or start == stop:
        return np.arange(0)
    runs = np.arange(start * wanted // total, (stop - 1) * wanted // total + 1)
    first = -(-runs * total // wanted)
    end = -(-(runs + 1) * total // wanted)
    picked = first + (scramble(runs, seed) % (end - first).astype(np.uint64)).astype(np.int64)
    return np.asarray(picked[(picked >= start) & (picked < stop)] - start)


def pick_per_class(labels: Ints, sizes: Ints, seed: int) -> Ints:
    """The places of `sizes` rows per class, in order: those that `pick_ranks` picks in blocks."""
    members = [np.flatnonzero(labels == label) for label in range(len(sizes))]
    picked = [
        rows[pick_ranks(len(rows), size, seed, 0, len(rows))]
        for rows, size in zip(members, sizes.tolist(), strict=True)
    ]
    return np.sort(np.concatenate(picked))


def scramble(numbers: Ints, seed: int) -> Ints:
    """A well-mixed 64-bit hash of each number: the SplitMix64 finalizer."""
    mixed = numbers.astype(np.uint64) + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def positions(keys: Ints | Floats, weights: Ints | Floats) -> Floats:
    """Each row's place from 0 to 1 when rows are ordered by key. Equal keys share their middle."""
    of_row = np.unique(keys, return_inverse=True)[1]
    sizes = np.bincount(of_row, weights)
    return np.asarray(((np.cumsum(sizes) - sizes / 2) / sizes.sum())[of_row])


def subsample(labels: Ints, sizes: Ints, seed: int) -> tuple[Ints, Floats]:
    """The places of `sizes` rows per class, in order, and how many rows each then stands for."""
    places = pick_per_class(labels, sizes, seed)
    counts = np.bincount(labels, minlength=len(sizes))
    return places, np.maximum(counts[: len(sizes)] / sizes.clip(1), 1)[labels[places]]
