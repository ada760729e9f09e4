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
FRO_WIDTH = 0.35


@dataclass(frozen=True)
class Partition:
    """The terms of one normalized column, in rising order."""

    centres: Floats
    sigmas: Floats

    @property
    def edges(self) -> Floats:
        """Term t's safety interval is [edges[t], edges[t + 1]]: where neighbours meet (Eq. 6)."""
        mu = self.centres
        sigma = self.sigmas
        crossings = (mu[1:] * sigma[:-1] + mu[:-1] * sigma[1:]) / (sigma[:-1] + sigma[1:])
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
        edges = [partition.edges for partition in partitions]
        return cls(
            np.cumsum([0, *(len(partition.centres) for partition in partitions)])[:-1],
            np.concatenate([[], *(partition.centres for partition in partitions)]),
            np.concatenate([[], *(partition.sigmas for partition in partitions)]),
            np.concatenate([[], *(edge[:-1] for edge in edges)]),
            np.concatenate([[], *(edge[1:] for edge in edges)]),
        )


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
    distinct = values[np.append(True, np.diff(values) > 0)]
    starts = ((np.arange(granularity) + 0.5) / granularity * len(distinct)).astype(np.int64)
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
    """LVQ1 with a decaying rate. The sides take turns, so they weigh the same."""
    votes = np.zeros(len(centres))
    for value in inside:
        votes[_nearest(centres, value)] += 1 / len(inside)
    for value in outside:
        votes[_nearest(centres, value)] -= 1 / len(outside)
    for step, pick in enumerate(picks):
        from_inside = step % 2 == 0
        side = inside if from_inside else outside
        value = side[int(pick * len(side))]
        term = _nearest(centres, value)
        pull = 1.0 if (votes[term] > 0) == from_inside else -1.0
        moved = centres[term] + pull * LVQ_RATE * (1 - step / len(picks)) * (value - centres[term])
        centres[term] = min(max(moved, 0.0), 1.0)
    return centres


def _widths(values: Floats, centres: Floats) -> Floats:
    """Each term's σ: the spread of its own rows, kept from collapsing."""
    nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, values)
    rows = np.maximum(np.bincount(nearest, minlength=len(centres)), 1)
    squares = np.bincount(nearest, (values - centres[nearest]) ** 2, minlength=len(centres))
    gaps = np.concatenate([[1.0], np.diff(centres), [1.0]])
    least = np.maximum(NARROWEST * np.minimum(gaps[:-1], gaps[1:]), 1e-100)
    return np.asarray(np.maximum(np.sqrt(squares / rows), least))
