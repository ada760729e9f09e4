"""Fuzzy partitions: each column's Gaussian terms (Eq. 1) and their safety intervals (Eq. 6)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lvqfro.synthesis.bisection import count_below
from lvqfro.table.arrays import Floats, Ints, kernel

KMEANS_ROUNDS = 50
LVQ_STEPS = 2_000
LVQ_RATE = 0.05
NARROWEST = 0.1  # a term's least σ, as a share of the gap to its nearest neighbour
LEAST_SIGMA = 1e-100  # keeps 1 / σ² finite
FRO_WIDTH = 0.35  # σ as a share of the gap between two centres


@dataclass(frozen=True)
class Partition:
    """The terms of one normalized column, in rising order."""

    centres: Floats
    sigmas: Floats

    @property
    def edges(self) -> Floats:
        """Term t's safety interval is [edges[t], edges[t + 1]]: where neighbours meet (Eq. 6)."""
        left_mu = self.centres[:-1]
        right_mu = self.centres[1:]
        left_sigma = self.sigmas[:-1]
        right_sigma = self.sigmas[1:]
        crossings = (right_mu * left_sigma + left_mu * right_sigma) / (left_sigma + right_sigma)
        return np.concatenate([[0.0], crossings, [1.0]])


@dataclass(frozen=True)
class Terms:
    """The terms of all columns in flat arrays, which is how kernels read them.

    Column j's term t is at `offsets[j] + t`.
    """

    offsets: Ints
    centres: Floats
    sigmas: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, partitions: Sequence[Partition]) -> "Terms":
        sizes = [len(partition.centres) for partition in partitions]
        edges = [partition.edges for partition in partitions]
        return cls(
            offsets=np.cumsum([0, *sizes])[:-1],
            centres=_join([partition.centres for partition in partitions]),
            sigmas=_join([partition.sigmas for partition in partitions]),
            lows=_join([of_column[:-1] for of_column in edges]),
            highs=_join([of_column[1:] for of_column in edges]),
        )


def _join(arrays: list[Floats]) -> Floats:
    """Concatenate the arrays, of which a table without drawn columns has none."""
    return np.concatenate([np.empty(0), *arrays])


def even_partition(granularity: int) -> Partition:
    """FRO's partition, which ignores the data."""
    width = FRO_WIDTH / (granularity - 1)
    return Partition(np.linspace(0, 1, granularity), np.full(granularity, width))


def learn_partition(
    inside: Floats, outside: Floats, granularity: int, rng: np.random.Generator
) -> Partition:
    """Place terms by k-means, then move them by LVQ1 to part the class from the other rows.

    `inside` and `outside` are the normalized values of the two sides, NaN for nulls.
    A column with few distinct values gets fewer terms.
    """
    inside = inside[~np.isnan(inside)]
    outside = outside[~np.isnan(outside)]
    values = np.sort(np.concatenate([inside, outside]))
    if not len(values):
        return Partition(np.array([0.5]), np.array([0.5]))

    # The centres start at evenly spaced quantiles of the distinct values.
    distinct = values[np.append(True, np.diff(values) > 0)]
    quantiles = (np.arange(granularity) + 0.5) / granularity
    starts = (quantiles * len(distinct)).astype(np.int64)
    centres = _kmeans(values, np.unique(distinct[starts]))
    if len(inside) and len(outside):
        centres = np.unique(_lvq(centres, inside, outside, rng.random(LVQ_STEPS)))
    return Partition(centres, _widths(values, centres))


def assign_terms(values: Floats, edges: Floats) -> Ints:
    """The term whose safety interval holds each value, or -1 for a null.

    The highest membership could disagree with Eq. 6: a wide term wins again far from its centre.
    """
    terms = np.zeros(len(values), np.int8)
    for edge in edges[1:-1]:
        terms += values >= edge
    terms[np.isnan(values)] = -1
    return terms


def _kmeans(ordered: Floats, centres: Floats) -> Floats:
    """Lloyd's algorithm. In one dimension, each cluster is a run of the sorted values."""
    return _lloyd(ordered, np.append(0.0, np.cumsum(ordered)), centres)


@kernel
def _lloyd(ordered: Floats, sums: Floats, centres: Floats) -> Floats:
    """Move the centres in place. `sums[n]` is the sum of the first n values."""
    for _ in range(KMEANS_ROUNDS):
        has_moved = False
        start = 0
        for term in range(len(centres)):
            end = len(ordered)
            if term + 1 < len(centres):
                end = count_below(ordered, (centres[term + 1] + centres[term]) / 2)
            if end > start:
                mean = (sums[end] - sums[start]) / (end - start)
                has_moved |= mean != centres[term]
                centres[term] = mean
            start = end
        if not has_moved:
            break
    return centres


@kernel
def _nearest(centres: Floats, value: float) -> int:
    best = 0
    least = np.inf
    for term in range(len(centres)):
        distance = abs(centres[term] - value)
        best = term if distance < least else best
        least = min(least, distance)
    return best


@kernel
def _lvq(centres: Floats, inside: Floats, outside: Floats, picks: Floats) -> Floats:
    """LVQ1 with a decaying rate. The sides take turns, so they weigh the same.

    `picks` has a random number from 0 to 1 for each step, which picks a value of its side.
    """
    # A term belongs to the class if it holds a larger share of the class than of the other rows.
    votes = np.zeros(len(centres))
    for value in inside:
        votes[_nearest(centres, value)] += 1 / len(inside)
    for value in outside:
        votes[_nearest(centres, value)] -= 1 / len(outside)

    # A value attracts its nearest term if that is of its own side, and repels it otherwise.
    for step, pick in enumerate(picks):
        from_inside = step % 2 == 0
        side = inside if from_inside else outside
        value = side[int(pick * len(side))]
        term = _nearest(centres, value)
        term_is_inside = votes[term] > 0
        direction = 1.0 if term_is_inside == from_inside else -1.0
        decay = 1 - step / len(picks)
        moved = centres[term] + direction * LVQ_RATE * decay * (value - centres[term])
        centres[term] = min(max(moved, 0.0), 1.0)
    return centres


def _widths(values: Floats, centres: Floats) -> Floats:
    """Each term's σ: the spread of its own rows, kept from collapsing."""
    midpoints = (centres[1:] + centres[:-1]) / 2
    nearest = np.searchsorted(midpoints, values)
    rows = np.maximum(np.bincount(nearest, minlength=len(centres)), 1)
    squares = np.bincount(nearest, (values - centres[nearest]) ** 2, minlength=len(centres))
    spreads = np.sqrt(squares / rows)

    gaps = np.concatenate([[1.0], np.diff(centres), [1.0]])
    nearest_gaps = np.minimum(gaps[:-1], gaps[1:])
    least = np.maximum(NARROWEST * nearest_gaps, LEAST_SIGMA)
    return np.asarray(np.maximum(spreads, least))
