"""Rows that seem new but could be earlier ones, edited beyond recognition."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.order import (
    are_in_order,
    are_in_step,
    keeps_its_order,
    may_be_at_a_seam,
    rows_aged_out,
    rows_in_their_place,
    rows_replaced_one_for_one,
)
from lvqfro.monitoring.splits.pairing import LABELS_BY_LUCK, Pairing
from lvqfro.monitoring.splits.pairs import Match, count_differences, most_edited, resemble
from lvqfro.monitoring.splits.sides import Side
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL

OLDEST_SHARE = 0.01  # of the rows that stay, which may be older than those that aged out
EDITED_SHARE = 0.9  # of the rows that replace others, must resemble them to be taken for them


class _SureRows(NamedTuple):
    is_sure: Flags  # for each of tonight's rows: whether it is its match beyond doubt
    anchors: Ints  # the sure rows that kept their order. A source that is shuffled has none
    moved: Ints  # the sure rows that did not


def limits_of_lookalikes(earlier: Ledger, rows: Identities, match: Match) -> Ints:
    """For each of tonight's rows: the most seen side among the earlier rows that it could be.

    That is a row which has gone, and which had its place or enough of its cells.
    """
    names = [name for name in rows.cells if name in earlier.identities.cells]
    is_sure, anchors, moved = _sure_rows(earlier, rows, names, match)
    is_free = np.ones(len(earlier.sides), bool)  # for each of the ledger's rows
    is_free[match.earlier[is_sure]] = False
    free = np.flatnonzero(is_free)

    # `unknown` numbers tonight's rows, and `gone` those of the last source.
    unknown = np.flatnonzero(~is_sure & (rows.ids == NULL))
    gone = np.flatnonzero(is_free[: earlier.source_rows])
    aged_out = _oldest_rows(earlier, gone, match.earlier[is_sure])

    # A window over time leaves ever more rows behind, and some equal a new one in a few columns.
    likely = np.setdiff1d(gone, aged_out) if len(aged_out) else free
    limits = _limits_by_stable_sets(earlier, rows, match, is_sure, free, likely)
    if not len(unknown) or not len(gone):
        return limits

    if len(anchors):
        earlier_anchors = match.earlier[anchors]
        is_gone = is_free[: earlier.source_rows]
        at_the_end = rows_aged_out(anchors, earlier_anchors, len(rows), earlier.source_rows)
        aged_out = np.union1d(aged_out, at_the_end)

        # A row that seems to have moved may be one that an edit made equal to another.
        placed = np.union1d(unknown, moved)
        pairs = _pairs_by_place(earlier, rows, placed, anchors, earlier_anchors, len(at_the_end))
        for new_rows, old_rows in pairs:
            old_sides = np.where(is_gone[old_rows], earlier.sides[old_rows], Side.UNUSED)
            limits[new_rows] = np.minimum(limits[new_rows], old_sides)

        # Rows that were plainly edited in their place can be no other rows.
        new_rows, old_rows = rows_replaced_one_for_one(unknown, anchors, earlier_anchors)
        is_edit = _are_edits(earlier.identities, rows, names, old_rows, new_rows)
        is_edit &= is_gone[old_rows]
        unknown = np.setdiff1d(unknown, new_rows[is_edit])
        gone = np.setdiff1d(gone, old_rows[is_edit])

    for gone_rows, kept in _suspects(Pairing(earlier, rows, unknown, gone), names, match, aged_out):
        sides = _most_seen_sides(earlier, gone_rows, rows, unknown, kept)
        limits[unknown] = np.minimum(limits[unknown], sides)
    return limits


def _sure_rows(earlier: Ledger, rows: Identities, names: list[str], match: Match) -> _SureRows:
    # Chance may give a row the cells of another, but would not also put it in that row's place.
    found = np.flatnonzero(match.found)
    is_in_step = np.zeros(len(rows), bool)
    is_in_step[found] = are_in_step(found, match.earlier[found])
    is_sure = match.found & (~match.doubtful | is_in_step)

    # Rows that came back after some time have no place in the last source's order.
    anchors = np.flatnonzero(is_sure & (match.earlier < earlier.source_rows))
    if not keeps_its_order(match.earlier[anchors]):
        return _SureRows(is_sure, anchors[:0], anchors[:0])

    # An edited row that is out of order may be a stranger.
    is_in_order = are_in_order(match.earlier[anchors])
    moved = anchors[~is_in_order]
    moved = moved[(rows.ids[moved] == NULL) & ~is_in_step[moved]]
    differences = count_differences(earlier.identities, rows, names, match.earlier[moved], moved)
    is_sure[moved] = differences == 0
    return _SureRows(is_sure, anchors[is_in_order], moved[is_sure[moved] & match.certain[moved]])


def _oldest_rows(earlier: Ledger, gone: Ints, staying: Ints) -> Ints:
    """The gone rows that are as old as the oldest that stay, by the time column."""
    staying_times = earlier.times[staying[staying < len(earlier.times)]]
    staying_times = staying_times[~np.isnan(staying_times)]
    if not len(staying_times):
        return gone[:0]
    return np.asarray(gone[earlier.times[gone] <= np.quantile(staying_times, OLDEST_SHARE)])


def _are_edits(
    old: Identities, new: Identities, names: list[str], old_rows: Ints, new_rows: Ints
) -> Flags:
    """For each pair: whether few cells differ. None is, unless that holds for nearly all."""
    is_near = count_differences(old, new, names, old_rows, new_rows) <= most_edited(names)
    is_usual = is_near.sum() >= EDITED_SHARE * len(is_near)
    return np.asarray(is_near & is_usual & resemble(old, new, old_rows, new_rows))


def _suspects(
    pairing: Pairing, names: list[str], match: Match, aged_out: Ints
) -> Iterator[tuple[Ints, list[str]]]:
    """Some gone rows, and columns in which the unknown rows may be edits of them."""
    if not len(pairing.unknown):
        return
    gone_early = np.setdiff1d(pairing.gone, aged_out)
    if len(gone_early):
        for kept in replace(pairing, gone=gone_early).suspected_columns(names):
            yield gone_early, kept
    # Old rows leave a window as a matter of course, so they are suspected only on clear evidence.
    if len(gone_early) < len(pairing.gone):
        stable_sets = [stable.columns for stable in match.stable_sets]
        for kept in pairing.evident_columns(names, stable_sets):
            yield pairing.gone, kept


def _limits_by_stable_sets(
    earlier: Ledger, rows: Identities, match: Match, is_sure: Flags, free: Ints, likely: Ints
) -> Ints:
    """A row could be any `free` earlier one that it equals in columns which edits leave alone.

    A set of columns that only calls for caution is held against the `likely` ones alone.
    """
    limits = np.full(len(rows), Side.UNUSED, np.int8)
    unsure = np.flatnonzero(~is_sure)
    every_row = np.arange(len(earlier.sides))
    for stable in match.stable_sets:
        old_rows = free if len(stable.rows) else likely
        sides = _most_seen_sides(earlier, old_rows, rows, unsure, stable.columns)
        limits[unsure] = np.minimum(limits[unsure], sides)
        # A row with a twin may have been taken for it, tonight or before.
        twins = stable.rows[~is_sure[stable.rows] & ~match.certain[stable.rows]]
        if len(twins):
            sides = _most_seen_sides(earlier, every_row, rows, twins, stable.columns)
            limits[twins] = np.minimum(limits[twins], sides)
    return limits


def _most_seen_sides(
    earlier: Ledger, old_rows: Ints, rows: Identities, new_rows: Ints, names: list[str]
) -> Ints:
    """For each of the new rows: among the old ones that equal it in these columns."""
    old_keys = earlier.identities.keys(names, old_rows)
    by_key = pd.Series(earlier.sides[old_rows]).groupby(old_keys).min()
    keys = pd.Series(rows.keys(names, new_rows))
    return np.asarray(keys.map(by_key).fillna(int(Side.UNUSED)).to_numpy(np.int8))


def _pairs_by_place(
    earlier: Ledger,
    rows: Identities,
    unknown: Ints,
    anchors: Ints,
    earlier_anchors: Ints,
    aged_out: int,
) -> list[tuple[Ints, Ints]]:
    """As `rows_in_their_place`. At a rolling window's seams, labels must bear the places out."""
    pairs = list(rows_in_their_place(unknown, anchors, earlier_anchors, earlier.source_rows))
    if not pairs:
        return pairs
    at_seams = [may_be_at_a_seam(new, anchors, earlier_anchors, aged_out) for new, _ in pairs]

    new_rows, old_rows = pairs[0]
    labels = rows.labels[new_rows[at_seams[0]]]
    old_labels = earlier.identities.labels[old_rows[at_seams[0]]]
    strangers = np.random.default_rng(0).permutation(old_labels)
    differing = np.count_nonzero(labels != old_labels)
    by_chance = np.count_nonzero(labels != strangers)
    if 2 * differing + LABELS_BY_LUCK < by_chance:
        return pairs
    return [(new[~seam], old[~seam]) for (new, old), seam in zip(pairs, at_seams, strict=True)]
