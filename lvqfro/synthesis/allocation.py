"""How many new rows each rule, and each of its real rows, gives rise to."""

import numpy as np

from lvqfro.table.arrays import Floats, Ints


def apportion(shares: Floats, total: int, rng: np.random.Generator) -> Ints:
    """Whole numbers in proportion to `shares` that add up to `total`, by largest remainder."""
    quotas = shares / shares.sum() * total
    counts: Ints = quotas.astype(np.int64)
    # Ties are broken at random, or the first rows of a sorted table would get them all.
    shuffled = rng.permutation(len(shares))
    neediest = shuffled[np.argsort((counts - quotas)[shuffled], kind="stable")]
    counts[neediest[: total - counts.sum()]] += 1
    return counts


def allocate_by_weight(weights: Floats, total: int, rng: np.random.Generator) -> Ints:
    """Eq. 4: a rule's share of the new rows goes with the inverse of its weight."""
    return apportion(weights.min() / weights, total, rng)


def share_among_rows(per_rule: Ints, rule_of_row: Ints, rng: np.random.Generator) -> Ints:
    """Spread each rule's new rows evenly over its real rows, which become their parents."""
    members = np.bincount(rule_of_row)
    order = np.lexsort((rng.random(len(rule_of_row)), rule_of_row))
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.repeat(np.cumsum(members) - members, members)
    each, left_over = np.divmod(per_rule, members)
    return np.asarray(each[rule_of_row] + (place < left_over[rule_of_row]))


def sample_systematically(shares: Floats, total: int, rng: np.random.Generator) -> Ints:
    """Whole numbers that add up to `total`, and are in proportion to `shares` on average.

    Unlike the largest remainder, this gives many small shares their due between them.
    """
    order = np.argsort(shares, kind="stable")
    running = np.cumsum(shares[order])
    reached = np.minimum(running / running[-1] * total + rng.random(), total).astype(np.int64)
    counts: Ints = np.empty_like(reached)
    counts[order] = np.diff(reached, prepend=0)
    return counts
