"""Rows without an ID that could be earlier ones, edited beyond recognition."""

from itertools import combinations

import numpy as np
import pandas as pd

from lvqfro.core.arrays import Flags, Ints
from lvqfro.splits.identity import NULL, SPARE_COLUMNS, Identities
from lvqfro.splits.ledger import Ledger
from lvqfro.splits.matching import Match
from lvqfro.splits.sides import Side

# An edit in less telling columns than these leaves a row recognizable anyway.
TELLING_COLUMNS = 8
STRAY_SHARE = 0.02  # of the rows at a window's end, that chance may have matched with others


def limits_of_lookalikes(earlier: Ledger, rows: Identities, match: Match) -> Ints:
    """For each of tonight's rows: the most seen side among the earlier rows that it could be.

    That is any row which has just gone, and which differs from it in three cells at most.
    """
    limits = np.full(len(rows), Side.UNUSED, np.int8)
    is_sure = match.found & ~match.doubtful
    unknown = np.flatnonzero(~is_sure & (rows.ids == NULL))
    is_gone = np.arange(len(earlier.sides)) < earlier.source_rows
    is_gone[match.earlier[is_sure]] = False
    if not len(unknown) or _window_moved_on(is_gone[: earlier.source_rows], ~is_sure):
        return limits

    names = [name for name in rows.cells if name in earlier.identities.cells]
    for side in (Side.VALIDATION, Side.TRAINING):
        gone = np.flatnonzero(is_gone & (earlier.sides == side))
        edits = combinations(names[:TELLING_COLUMNS], min(SPARE_COLUMNS, len(names)))
        for edited in edits if len(gone) else ():
            kept = [name for name in names if name not in edited]
            alike = pd.Series(rows.keys(kept, unknown)).isin(earlier.identities.keys(kept, gone))
            limits[unknown[alike.to_numpy()]] = side
    return limits


def _window_moved_on(is_gone: Flags, is_new: Flags) -> bool:
    """Whether some rows left at one end of the table, and others came at the other end."""
    if is_gone.all():
        return False
    forwards = _come_first(is_gone) and _come_first(is_new[::-1])
    backwards = _come_first(is_gone[::-1]) and _come_first(is_new)
    return forwards or backwards


def _come_first(chosen: Flags) -> bool:
    count = int(chosen.sum())
    strays = int(chosen[count:].sum())
    return strays <= STRAY_SHARE * min(count, len(chosen) - count)
