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

    # These runs overlap [start, stop). Their bounds are ranks, and -(-a // b) rounds a / b up.
    first_run = start * wanted // total
    last_run = (stop - 1) * wanted // total
    runs = np.arange(first_run, last_run + 1)
    run_starts = -(-runs * total // wanted)
    run_stops = -(-(runs + 1) * total // wanted)

    offsets = scramble(runs, seed) % (run_stops - run_starts).astype(np.uint64)
    picked = run_starts + offsets.astype(np.int64)
    is_inside = (picked >= start) & (picked < stop)
    return np.asarray(picked[is_inside] - start)


def pick_per_class(labels: Ints, sizes: Ints, seed: int) -> Ints:
    """The places of `sizes` rows per class, in order: those that `pick_ranks` picks in blocks."""
    picked = []
    for label, size in enumerate(sizes.tolist()):
        members = np.flatnonzero(labels == label)
        ranks = pick_ranks(len(members), size, seed, 0, len(members))
        picked.append(members[ranks])
    return np.sort(np.concatenate(picked))


def scramble(numbers: Ints, seed: int) -> Ints:
    """A well-mixed 64-bit hash of each number: the SplitMix64 finalizer."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    mixed = numbers.astype(np.uint64) + salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def positions(keys: Ints | Floats, weights: Ints | Floats) -> Floats:
    """Each row's place from 0 to 1 when rows are ordered by key. Equal keys share their middle."""
    key_of_row = np.unique(keys, return_inverse=True)[1]
    sizes = np.bincount(key_of_row, weights)
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return np.asarray(middles[key_of_row])


def subsample(labels: Ints, sizes: Ints, seed: int) -> tuple[Ints, Floats]:
    """The places of `sizes` rows per class, in order, and how many rows each then stands for."""
    places = pick_per_class(labels, sizes, seed)
    counts = np.bincount(labels, minlength=len(sizes))[: len(sizes)]
    weight_by_class = np.maximum(counts / sizes.clip(1), 1)
    return places, weight_by_class[labels[places]]
