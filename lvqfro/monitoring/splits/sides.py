"""Which side each row of the source is on: training, validation, holdout, or none.

A row's *limit* is the side that it had before. A row never gets a higher one, so what a model has
seen never tests a later one. A *unit* is a set of rows that must stay together: a group, or
duplicates. Unless said otherwise, each array has an entry for each row of the source.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.evaluation.folds import stratified_positions
from lvqfro.monitoring.splits.pairs import occurrences
from lvqfro.monitoring.splits.row_keys import RowKeys
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.hashing import NULL
from lvqfro.table.picking import positions, scramble

STRATIFIED_ROWS = 500_000  # in a larger class, chance alone gets the shares right


class Side(IntEnum):
    """From the most seen to the least."""

    TRAINING = 0
    VALIDATION = 1
    HOLDOUT = 2
    UNUSED = 3  # tonight: in the gap, and so in no part. As a limit: free to take any side.


class Shares(NamedTuple):
    holdout: float
    validation: float

    def sides(self, places: Floats) -> Ints:
        """By each row's place from 0 to 1. The holdout is first, so validation never moves it."""
        sides = np.full(len(places), Side.TRAINING, np.int8)
        sides[places < self.holdout + self.validation] = Side.VALIDATION
        sides[places < self.holdout] = Side.HOLDOUT
        return sides


class Timing(NamedTuple):
    """In the units of the rows' times."""

    cutoff: float | None
    gap: float
    is_strict: bool  # whether whole groups, too, give way so that each part is later than the last


def unit_keys(keys: RowKeys, coarse: Flags, seed: int) -> Ints:
    """A random key per row, shared by the rows that must stay together.

    `coarse` marks the rows that equal others by chance, and so are split like single rows.
    """
    units = keys.contents.copy()
    # Among coarse rows with the same cells and label, each occurrence gets a key of its own.
    twins = scramble(keys.contents[coarse] + keys.labels[coarse].astype(np.uint64), 1)
    units[coarse] = scramble(twins + occurrences(twins).astype(np.uint64), 0)

    # A row with a group goes by that, and a coarse row with an ID by its ID.
    is_named = coarse & (keys.identities.ids != NULL)
    if len(keys.groups):
        is_named |= keys.groups != NULL
    np.copyto(units, keys.draws, where=is_named)
    return scramble(units, seed)


def lowest_of_unit(limits: Ints, units: Ints) -> Ints:
    by_unit = pd.Series(limits).groupby(units, sort=False)
    return np.asarray(by_unit.transform("min").to_numpy())


def lowest_of_key(sides: Ints, their_keys: Ints, keys: Ints) -> Ints:
    """For each of the `keys`: the lowest of the sides that have it, or no limit."""
    lowest = pd.Series(sides).groupby(their_keys).min()
    return np.asarray(lowest.reindex(keys, fill_value=Side.UNUSED.value).to_numpy(np.int8))


def at_random(keys: RowKeys, labelled: Flags, units: Ints, shares: Shares, exact: bool) -> Ints:
    """The sides that rows get if they are new. With `exact`, each class has just its shares."""
    places = units / 2.0**64
    if exact:
        is_small_class = np.bincount(keys.labels) <= STRATIFIED_ROWS
        small = labelled & is_small_class[keys.labels]
        ranked = np.full(len(units), np.nan)
        ranked[small] = stratified_positions(units[small], keys.labels[small], np.ones(small.sum()))
        # A unit's other rows follow those that were ranked.
        ranked = pd.Series(ranked).groupby(units, sort=False).transform("first").to_numpy()
        places = np.where(np.isnan(ranked), places, ranked)
    return shares.sides(places)


def in_time(
    keys: RowKeys,
    labelled: Flags,
    units: Ints,
    shares: Shares,
    timing: Timing,
    limits: Ints,
) -> Ints:
    """The latest rows are the holdout, and those before them are for validation.

    With groups, the groups that began last are. The shares count labelled rows.
    """
    times = keys.times
    is_grouped = bool(len(keys.groups))
    starts = times  # when each row's group began, or the row's own time
    order = times
    if is_grouped:
        starts = pd.Series(times).groupby(units).transform("min").to_numpy()
        # Groups that began together are ordered by their random keys.
        ranks = pd.DataFrame({"start": starts, "unit": units}).groupby(["start", "unit"]).ngroup()
        order = ranks.to_numpy(float)

    # Each side in turn takes the latest rows that are still free. It claims whole groups, but may
    # take only their late rows. `start` is the time at which the side begins.
    sides = np.zeros(len(times), np.int8)
    free = ~np.isnan(starts)
    rows = (free & labelled).sum()
    for side, share in ((Side.HOLDOUT, shares.holdout), (Side.VALIDATION, shares.validation)):
        allowed = free & (limits >= side)
        if side is Side.HOLDOUT and timing.cutoff is not None:
            start = timing.cutoff
            taken = claimed = allowed & (starts >= start)
        elif not (share and (allowed & labelled).any()):
            continue
        elif not is_grouped:
            start = _border(times[allowed & labelled], share * rows, barred=times[free & ~allowed])
            taken = claimed = allowed & (times >= start)
        elif not timing.is_strict:
            # A whole group that must stay in training is in nobody's way.
            start = np.inf
            border = _border(order[allowed & labelled], share * rows)
            taken = claimed = allowed & (order >= border)
        else:
            start = _border(times[free & labelled & ~np.isnan(times)], share * rows)
            is_late = times >= start
            claimed = _latest_groups(order, allowed, free & labelled, is_late, share)
            taken = claimed & is_late
        # Late rows that are not taken, and early rows of groups that are, can be in no part.
        in_gap_or_later = free & (times >= start - timing.gap)
        unused = (claimed | in_gap_or_later) & ~taken
        sides[taken] = side
        sides[unused] = Side.UNUSED
        free &= ~taken & ~unused
    return sides


def _latest_groups(
    order: Floats, allowed: Flags, counted: Flags, is_late: Flags, share: float
) -> Flags:
    """The rows of as few groups as give that share of the rows that are left, if they can.

    `order` numbers the groups by when they began. A group gives its late rows, and takes its early
    ones out of training.
    """
    groups = np.nan_to_num(order, nan=0).clip(0).astype(np.int64)
    late_rows = np.bincount(groups, allowed & counted & is_late)  # per group
    early_rows = np.bincount(groups, counted & ~is_late)
    latest_first = np.flatnonzero(late_rows)[::-1]

    # These are the sizes of the two parts if we take one group, two groups, and so on.
    held = np.cumsum(late_rows[latest_first])
    trained = early_rows.sum() - np.cumsum(early_rows[latest_first])
    enough = np.searchsorted(held / (held + trained), share) + 1
    return np.asarray(allowed & np.isin(groups, latest_first[:enough]))


def _border(allowed: Floats, wanted: float, barred: Floats | None = None) -> float:
    """The time from which about `wanted` rows are taken, given the times of the allowed rows.

    A barred row after it can be neither tested nor trained on, so it counts against that time.
    """
    ranks = positions(-allowed, np.ones(len(allowed))) * len(allowed)  # the latest is lowest
    borders, counts = np.unique(allowed[ranks < wanted], return_counts=True)

    # A border gains the allowed rows from that time on, and loses the barred ones.
    gains = np.cumsum(counts[::-1])[::-1]
    if barred is not None:
        lost = len(barred) - np.searchsorted(np.sort(barred), borders)
        gains = gains - lost
    if not len(borders) or gains.max() <= 0:
        return np.inf
    return float(borders[gains.argmax()])
