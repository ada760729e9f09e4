"""Which side each row of the source is on: training, validation, holdout, or the gap between."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.core.picking import positions, scramble
from lvqfro.splits.folds import NULL_KEY, stratified_positions
from lvqfro.splits.row_keys import RowKeys

UNKNOWN = -1
LOOKED_UP_AT_ONCE = 500_000
STRATIFIED_ROWS = 500_000  # in a larger class, chance alone gets the shares right


class Side(IntEnum):
    TRAINING = 0
    VALIDATION = 1
    HOLDOUT = 2
    GAP = 3


class Shares(NamedTuple):
    holdout: float
    validation: float

    def sides(self, places: Floats) -> Ints:
        """By each row's place from 0 to 1. The holdout is first, so validation never moves it."""
        return (places < self.holdout).astype(np.int8) + (places < self.holdout + self.validation)


class Earlier(NamedTuple):
    """The labelled real rows of the last version."""

    keys: RowKeys
    sides: Ints
    same_validation: bool  # if its share has changed, only the holdout stays as it was


def at_random(
    keys: RowKeys, coarse: Flags, classes: int, shares: Shares, seed: int, earlier: Earlier | None
) -> tuple[Ints, Flags]:
    """Each row's side, and whether the last version decided it.

    `coarse` marks the rows that are no duplicates of those that they equal.
    """
    labelled = keys.labels < classes
    units = _units(keys, coarse, seed)
    places, known = units / 2.0**64, _unknown(len(units))
    if earlier:
        known = _earlier_sides(keys, coarse, earlier, seed)
    else:
        small = labelled & (np.bincount(keys.labels) <= STRATIFIED_ROWS)[keys.labels]
        exact = stratified_positions(units[small], keys.labels[small], np.ones(small.sum()))
        places = _look_up(units, units[small], exact, places)
    sides = shares.sides(places)
    if earlier and not earlier.same_validation:
        drawn = np.where(sides == Side.VALIDATION, sides, Side.TRAINING)
        known = np.where((known == UNKNOWN) | (known == Side.HOLDOUT), known, drawn)
    sides = np.where(known == UNKNOWN, sides, known).astype(np.int8)
    if not len(keys.groups):
        sides[~labelled] = Side.TRAINING
    return sides, known != UNKNOWN


def in_time(
    keys: RowKeys,
    shares: Shares,
    cutoff: float | None,
    gap: float,
    seed: int,
    earlier: Earlier | None,
) -> Ints:
    """The latest rows are the holdout, and those before them are for validation.

    With groups, whole groups are, by when they began. As the table grows, rows move on towards
    training, but never back.
    """
    times, grouped = keys.times, bool(len(keys.groups))
    starts = order = times
    if grouped:
        units = _units(keys, np.zeros(len(times), bool), seed)
        first = pd.Series(times).groupby(units).transform("min").to_numpy()
        # Groups that began together are ordered by their random keys.
        rank = pd.DataFrame({"first": first, "unit": units}).groupby(["first", "unit"]).ngroup()
        starts, order = first, rank.to_numpy(float)
    sides, free = np.zeros(len(times), np.int8), ~np.isnan(starts)
    rows = free.sum()
    for side, share in ((Side.HOLDOUT, shares.holdout), (Side.VALIDATION, shares.validation)):
        if side is Side.HOLDOUT and cutoff is not None:
            taken, start = free & (starts >= cutoff), cutoff
        elif share and free.any():
            latest = positions(-order[free], np.ones(free.sum())) * free.sum() < share * rows
            taken = free & (order >= order[free][latest].min(initial=np.inf))
            if earlier and (side is Side.HOLDOUT or earlier.same_validation):
                taken = _not_moved_back(taken, side, keys, earlier)
            start = np.inf if grouped else times[taken].min(initial=np.inf)
        else:
            continue
        late = free & ~taken & (times >= start - gap)
        sides[taken], sides[late] = side, Side.GAP
        free &= ~taken & ~late
    return sides


def _not_moved_back(taken: Flags, side: Side, keys: RowKeys, earlier: Earlier) -> Flags:
    if len(keys.groups):
        before = _group_sides(keys, np.zeros(len(taken), bool), earlier, 0)
        allowed = (before == UNKNOWN) | (before >= side)
    else:
        used = earlier.keys.times[earlier.sides < side] if len(earlier.keys.times) else np.empty(0)
        allowed = keys.times > np.fmax.reduce(used, initial=-np.inf)
    # If none is left, the source has been replaced or cut short, and the split starts again.
    return taken & allowed if (taken & allowed).any() else taken


def _units(keys: RowKeys, coarse: Flags, seed: int) -> Ints:
    """A random key per row, shared by the rows that must stay together."""
    units = keys.contents.copy()
    twins = _twins(keys)[coarse]
    units[coarse] = scramble(twins + _occurrences(twins).astype(np.uint64), 0)
    for own, wanted in ((keys.ids, coarse), (keys.groups, True)):
        if len(own):
            np.copyto(units, own, where=wanted & (own != NULL_KEY))
    return scramble(units, seed)


def _earlier_sides(keys: RowKeys, coarse: Flags, earlier: Earlier, seed: int) -> Ints:
    find = _group_sides if len(keys.groups) else _row_sides
    return find(keys, coarse, earlier, seed)


def _group_sides(keys: RowKeys, coarse: Flags, earlier: Earlier, seed: int) -> Ints:
    known = _row_sides(keys, coarse, earlier, seed)
    groups, sides = earlier.keys.groups, earlier.sides
    if not len(groups):  # the column was dropped from the output, so its rows must tell
        groups, sides = keys.groups[known != UNKNOWN], known[known != UNKNOWN]
    of_group = _look_up(keys.groups, groups, sides, _unknown(len(known)))
    return np.where(keys.groups == NULL_KEY, known, of_group)


def _row_sides(keys: RowKeys, coarse: Flags, earlier: Earlier, seed: int) -> Ints:
    """By a row's values, which outlast a renumbering, or else by its ID, which outlasts an edit."""
    before, known = earlier.keys, _unknown(len(coarse))
    if len(keys.ids) and len(before.ids):
        known = _look_up(keys.ids, before.ids, earlier.sides, known)
        known[keys.ids == NULL_KEY] = UNKNOWN
    elif coarse.any():
        known[coarse] = _twin_sides(_twins(keys)[coarse], _twins(before), earlier.sides, seed)
    return np.where(coarse, known, _look_up(keys.contents, before.contents, earlier.sides, known))


def _twin_sides(twins: Ints, before: Ints, sides: Ints, seed: int) -> Ints:
    """Rows that nothing tells apart: as many of them go to each side as did before."""
    order = np.lexsort((-sides, before))
    before, sides = before[order], sides[order]
    first = np.searchsorted(before, twins)
    count, occurrence = np.searchsorted(before, twins, "right") - first, _occurrences(twins)
    old = occurrence < count
    # Ranked by the keys that drew their sides at first, so the very same rows get them again.
    drawn = scramble(scramble(twins + occurrence.astype(np.uint64), 0), seed)
    by_twin = pd.Series(drawn[old]).groupby(twins[old])
    place = (by_twin.rank().to_numpy() - 0.5) / by_twin.transform("size").to_numpy()
    known = _unknown(len(twins))
    known[old] = sides[first[old] + (place * count[old]).astype(np.int64)]
    return known


def _unknown(rows: int) -> Ints:
    return np.full(rows, UNKNOWN, np.int8)


def _twins(keys: RowKeys) -> Ints:
    return scramble(keys.contents + keys.labels.astype(np.uint64), 1)


def _occurrences(keys: Ints) -> Ints:
    """How many equal keys come before each."""
    return np.asarray(pd.Series(keys).groupby(keys).cumcount().to_numpy())


def _look_up(wanted: Ints, keys: Ints, values: Any, default: Any) -> Any:
    """The value of each wanted key. Of a key's several values, the least: training, for sides."""
    if not len(keys):
        return default
    order = np.argsort(keys)
    keys, values = keys[order], values[order]
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    if len(firsts) < len(keys):
        keys, values = keys[firsts], np.minimum.reduceat(values, firsts)
    found = np.array(default, np.result_type(values, default))
    for start in range(0, len(wanted), LOOKED_UP_AT_ONCE):
        # Searching in order is several times as fast, since it stays in the cache.
        rows = start + np.argsort(wanted[start : start + LOOKED_UP_AT_ONCE])
        at = np.searchsorted(keys, wanted[rows]).clip(max=len(keys) - 1)
        found[rows] = np.where(keys[at] == wanted[rows], values[at], found[rows])
    return found
