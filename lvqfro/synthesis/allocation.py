"""How many new rows each rule, and each of its real rows, gives rise to."""

import numpy as np

from lvqfro.table.arrays import Floats, Ints


def apportion(shares: Floats, total: int, rng: np.random.Generator) -> Ints:
    """Whole numbers in proportion to `shares` that add up to `total`, by largest remainder."""
    quotas = shares / shares.sum() * total
    counts: Ints = quotas.astype(np.int64)
    remainders = quotas - counts
    left_over = total - counts.sum()

    # Ties are broken at random, or the first rows of a sorted table would get them all.
    shuffled = rng.permutation(len(shares))
    largest_first = shuffled[np.argsort(-remainders[shuffled], kind="stable")]
    counts[largest_first[:left_over]] += 1
    return counts


def allocate_by_weight(weights: Floats, total: int, rng: np.random.Generator) -> Ints:
    """Eq. 4: a rule's share of the new rows goes with the inverse of its weight."""
    return apportion(weights.min() / weights, total, rng)


def share_among_rows(per_rule: Ints, rule_of_row: Ints, rng: np.random.Generator) -> Ints:
    """Spread each rule's new rows evenly over its real rows, which become their parents."""
    real_rows = np.bincount(rule_of_row)
    per_row, left_over = np.divmod(per_rule, real_rows)

    # A rule's real rows are ranked at random, and the first of them get one more each.
    by_rule = np.lexsort((rng.random(len(rule_of_row)), rule_of_row))
    rule_starts = np.cumsum(real_rows) - real_rows
    rank_in_rule = np.empty_like(by_rule)
    rank_in_rule[by_rule] = np.arange(len(by_rule)) - np.repeat(rule_starts, real_rows)
    gets_one_more = rank_in_rule < left_over[rule_of_row]
    return np.asarray(per_row[rule_of_row] + gets_one_more)


def sample_systematically(shares: Floats, total: int, rng: np.random.Generator) -> Ints:
    """Whole numbers that add up to `total`, and are in proportion to `shares` on average.

    Unlike the largest remainder, this gives many small shares their due between them.
    """
    # The shares lie end to end on a line of length `total`, which is shifted at random. Each share
    # gets as many rows as it covers whole numbers.
    order = np.argsort(shares, kind="stable")
    running = np.cumsum(shares[order])
    ends = running / running[-1] * total + rng.random()
    reached = np.minimum(ends, total).astype(np.int64)
    counts: Ints = np.empty_like(reached)
    counts[order] = np.diff(reached, prepend=0)
    return counts
