"""Rows without an ID that could be earlier ones, edited beyond recognition."""

from itertools import combinations

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.identity import SPARE_COLUMNS, Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.matching import Match, count_differences
from lvqfro.monitoring.splits.sides import Side
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL

# An edit in less telling columns than these leaves a row recognizable anyway.
TELLING_COLUMNS = 8
IN_PLACE_SHARE = 0.9  # of the recognized rows keep their place, if the source is edited in place
RANDOM_DRAWS = 19  # which fresh rows beat in one case of twenty


def limits_of_lookalikes(earlier: Ledger, rows: Identities, match: Match) -> Ints:
    """For each of tonight's rows: the most seen side among the earlier rows that it could be.

    That is a row which has just gone, and which had its place or all but three of its cells.
    """
    limits = np.full(len(rows), Side.UNUSED, np.int8)
    names = [name for name in rows.cells if name in earlier.identities.cells]
    is_in_place = _rows_keep_their_place(match)
    is_sure = _sure_matches(earlier.identities, rows, names, match, is_in_place)
    # `unknown` numbers tonight's rows, and `gone` those of the ledger.
    unknown = np.flatnonzero(~is_sure & (rows.ids == NULL))
    is_gone = np.arange(len(earlier.sides)) < earlier.source_rows
    is_gone[match.earlier[is_sure]] = False
    gone = np.flatnonzero(is_gone)
    if not len(unknown) or not len(gone):
        return limits

    if is_in_place:
        replaced = np.intersect1d(unknown, gone)
        limits[replaced] = earlier.sides[replaced]

    # For each set of columns that may have been edited, rows are compared in all the others.
    for edited in combinations(names[:TELLING_COLUMNS], _most_edited(names)):
        kept = [name for name in names if name not in edited]
        keys = pd.Series(rows.keys(kept, unknown))
        gone_keys = earlier.identities.keys(kept, gone)
        if not keys.isin(gone_keys).any():
            continue
        source_keys = earlier.identities.keys(kept, np.arange(earlier.source_rows))
        if _look_like_the_gone_rows(keys.to_numpy(), source_keys, gone):
            most_seen = pd.Series(earlier.sides[gone]).groupby(gone_keys).min()
            sides = keys.map(most_seen).fillna(int(Side.UNUSED)).to_numpy(np.int8)
            limits[unknown] = np.minimum(limits[unknown], sides)
    return limits


def _sure_matches(
    earlier: Identities, rows: Identities, names: list[str], match: Match, is_in_place: bool
) -> Flags:
    """Without an ID, a row that differs from its match may share a cell with it by chance."""
    found = np.flatnonzero(match.found)
    differences = count_differences(earlier, rows, names, match.earlier[found], found)
    has_moved = is_in_place & (match.earlier[found] != found)
    is_loose = (differences > _most_edited(names)) | (has_moved & (differences > 0))

    is_sure = match.found & ~match.doubtful
    is_sure[found] &= ~is_loose | (rows.ids[found] != NULL)
    return is_sure


def _most_edited(names: list[str]) -> int:
    return int(np.clip(len(names) - 1, 0, SPARE_COLUMNS))


def _rows_keep_their_place(match: Match) -> bool:
    rows = np.flatnonzero(match.found & ~match.doubtful)
    return bool(len(rows) and np.mean(match.earlier[rows] == rows) >= IN_PLACE_SHARE)


def _look_like_the_gone_rows(keys: Ints, source_keys: Ints, gone: Ints) -> bool:
    """Whether no random set of earlier rows pairs off with the new ones better than the gone do.

    In a few coarse columns, a fresh row equals some gone row too. But edited rows do so one to one.
    """
    codes, distinct = pd.factorize(np.append(source_keys, keys))
    new_counts = np.bincount(codes[len(source_keys) :], minlength=len(distinct))

    def pairs_with(earlier_rows: Ints) -> int:
        old_counts = np.bincount(codes[earlier_rows], minlength=len(distinct))
        return int(np.minimum(new_counts, old_counts).sum())

    rng = np.random.default_rng(0)
    draws = (rng.choice(len(source_keys), len(gone), replace=False) for _ in range(RANDOM_DRAWS))
    pairs = pairs_with(gone)
    return all(pairs_with(rows) <= pairs for rows in draws)
