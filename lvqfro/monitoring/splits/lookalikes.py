"""Rows that seem new but could be earlier ones, edited beyond recognition."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.by_place import Places
from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.order import are_in_order, are_in_step, keeps_its_order
from lvqfro.monitoring.splits.pairing import Pairing
from lvqfro.monitoring.splits.pairs import (
    ENOUGH_PAIRS,
    Match,
    count_differences,
    has_other_id,
)
from lvqfro.monitoring.splits.recognition import Recognition
from lvqfro.monitoring.splits.sides import Side
from lvqfro.monitoring.splits.signs import (
    clear_signs,
    lower_limits,
    most_seen_sides,
    signs_of_a_return,
    weak_signs,
)
from lvqfro.monitoring.splits.strangers import Strangers
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL

OLDEST_SHARE = 0.01  # of the rows that stay, which may be older than those that aged out
SEARCHED_DEPARTURES = 7  # a week of nightly runs. Each one costs time in every later run


class _SureRows(NamedTuple):
    is_sure: Flags  # for each of tonight's rows: whether it is its match beyond doubt
    anchors: Ints  # the sure rows that kept their order. A source that is shuffled has none
    moved: Ints  # the sure rows that did not


def limits_of_lookalikes(
    earlier: Ledger, recognition: Recognition, date_columns: list[str], id_is_named: bool
) -> Ints:
    """For each of tonight's rows: the most seen side among the earlier rows that it could be.

    That is a row which has gone, and which had its place or enough of its cells. A new ID is
    proof against that if the user named it. One that we found may be a hash of the cells, so it
    gives way to signs that chance would not give.
    """
    rows = recognition.identities
    match = recognition.match
    names = rows.shared_columns(earlier.identities)
    is_sure, anchors, moved = _sure_rows(earlier, rows, names, match)
    is_free = np.ones(len(earlier.sides), bool)  # for each of the ledger's rows
    is_free[match.earlier[is_sure]] = False
    limits = _limits_by_stable_sets(earlier, rows, match, is_sure, np.flatnonzero(is_free))

    has_id = rows.ids != NULL
    if id_is_named:
        limits[has_id & ~match.found] = Side.UNUSED
        is_proven = has_id
    else:
        is_proven = has_id & pd.Series(rows.ids).isin(earlier.identities.ids).to_numpy()

    # `unknown` numbers tonight's rows, and the others those of the last source.
    unknown = np.flatnonzero(~is_sure & ~is_proven)
    is_gone = is_free[: earlier.source_rows]
    gone = np.flatnonzero(is_gone)
    staying = np.flatnonzero(~is_gone)

    # Rows that are back with their old cells may be the gone ones, with their edits undone.
    back = np.flatnonzero(recognition.is_back & ~(has_id & id_is_named))
    strangers = Strangers(Pairing(earlier, rows, back, gone), staying, date_columns)
    lower_limits(limits, signs_of_a_return(strangers, names))
    if not len(unknown):
        return limits
    aged_out = _oldest_rows(earlier, gone, staying)

    if len(anchors) and len(gone):
        is_oldest = np.zeros(earlier.source_rows, bool)
        is_oldest[aged_out] = True
        places = Places(earlier, rows, names, is_gone, is_oldest, anchors, match.earlier[anchors])
        # A row that seems to have moved, or has a new ID, may have been edited to equal another.
        moved = np.union1d(moved, np.flatnonzero(is_sure & has_id & ~is_proven))
        for new_rows, sides in places.sides_in_their_place(np.union1d(unknown, moved)):
            limits[new_rows] = np.minimum(limits[new_rows], sides)

        # Rows that were plainly edited in their place can be no other rows.
        edits = places.plain_edits(unknown)
        limits[edits.rows] = np.minimum(limits[edits.rows], earlier.sides[edits.earlier_rows])
        unknown = np.setdiff1d(unknown, edits.rows)
        gone = np.setdiff1d(gone, edits.earlier_rows)
        if len(edits.rows):
            sides = places.sides_of_like_edits(edits, unknown, gone)
            limits[unknown] = np.minimum(limits[unknown], sides)
        aged_out = np.union1d(aged_out, places.aged_out)

    pairing = Pairing(earlier, rows, unknown, gone)
    early = pairing.without_gone(aged_out)
    lower_limits(limits, clear_signs(early, names))

    for left in [np.intersect1d(gone, aged_out), *_departures(earlier, is_free)]:
        strangers = Strangers(replace(pairing, gone=left), staying, date_columns)
        lower_limits(limits, signs_of_a_return(strangers, names))

    weakly_suspected = [replace(pairing, unknown=unknown[~has_id[unknown]])]
    # A few deletions are ordinary. More may be edits under a hash, so then the weak signs count.
    if len(early.gone) >= ENOUGH_PAIRS:
        weakly_suspected.append(replace(early, unknown=unknown[has_id[unknown]]))
    for suspected in weakly_suspected:
        strangers = Strangers(suspected, staying, date_columns)
        lower_limits(limits, weak_signs(strangers, names, aged_out))
    return limits


def _sure_rows(earlier: Ledger, rows: Identities, names: list[str], match: Match) -> _SureRows:
    # Chance may give a row the cells of another, but would not also put it in that row's place.
    found = np.flatnonzero(match.found)
    is_in_step = np.zeros(len(rows), bool)
    is_in_step[found] = are_in_step(found, match.earlier[found])
    is_sure = match.found & (~match.doubtful | is_in_step)

    # Rows that came back after some time have no place in the last source's order.
    has_place = is_sure & (match.earlier < earlier.source_rows)
    # Rows that were matched against their ID would hide that order, as chance matches many.
    is_against_id = (rows.ids != NULL) & has_other_id(earlier.identities, rows, match)
    anchors = np.flatnonzero(has_place & ~is_against_id)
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
    """The gone rows that are older than nearly all that stay, by the time column."""
    if not len(earlier.times) or np.isnan(earlier.times[staying]).all():
        return gone[:0]
    border = np.nanquantile(earlier.times[staying], OLDEST_SHARE)
    return np.asarray(gone[earlier.times[gone] <= border])


def _departures(earlier: Ledger, is_free: Flags) -> Iterator[Ints]:
    """For each of the latest runs that lost many rows: those that have not come back."""
    departed = earlier.source_rows + np.flatnonzero(is_free[earlier.source_rows :])
    last_versions = earlier.last_versions[departed - earlier.source_rows]
    versions, counts = np.unique(last_versions, return_counts=True)
    for version in versions[counts >= ENOUGH_PAIRS][-SEARCHED_DEPARTURES:]:
        yield departed[last_versions == version]


def _limits_by_stable_sets(
    earlier: Ledger, rows: Identities, match: Match, is_sure: Flags, free: Ints
) -> Ints:
    """A row could be any `free` earlier one that it equals in columns which edits leave alone."""
    limits = np.full(len(rows), Side.UNUSED, np.int8)
    unsure = np.flatnonzero(~is_sure)
    every_row = np.arange(len(earlier.sides))
    for stable in match.stable_sets:
        sides = most_seen_sides(earlier, free, rows, unsure, stable.columns)
        limits[unsure] = np.minimum(limits[unsure], sides)
        # A row with a twin may have been taken for it, tonight or before.
        twins = stable.rows[~is_sure[stable.rows] & ~match.certain[stable.rows]]
        if len(twins):
            sides = most_seen_sides(earlier, every_row, rows, twins, stable.columns)
            limits[twins] = np.minimum(limits[twins], sides)
    return limits
