"""The rows that could be edited training rows, although nothing showed it. A version counts them.

A row is beyond doubt only if its cells, or an ID or a group that the user named, say which it is.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from lvqfro.monitoring.splits.ledger import Doubt, Ledger
from lvqfro.monitoring.splits.pairs import has_other_id
from lvqfro.monitoring.splits.recognition import Recognition
from lvqfro.monitoring.splits.sides import Side
from lvqfro.settings import Settings
from lvqfro.table.arrays import Ints
from lvqfro.table.hashing import NULL


def settle_doubts(earlier: Ledger, recognition: Recognition, settings: Settings) -> Ledger:
    """Naming a found ID clears the doubts that rest on it. If we stop trusting it, nothing can."""
    if recognition.trusts_id and not settings.id_column:
        return earlier
    doubts = earlier.doubts.copy()
    doubts[doubts == Doubt.FOUND_ID] = Doubt.NONE if recognition.trusts_id else Doubt.NO_ID
    return replace(earlier, doubts=doubts)


def find_doubts(
    earlier: Ledger, recognition: Recognition, groups: Ints, settings: Settings
) -> Ints:
    """For each of tonight's rows. A row keeps its doubt in later runs."""
    match = recognition.match
    kept_doubts = np.where(match.found, earlier.doubts[match.earlier], Doubt.NONE).astype(np.int8)

    has_id = recognition.identities.ids != NULL
    doubts = np.where(has_id | match.certain, Doubt.NONE, Doubt.NO_ID).astype(np.int8)
    for stable in recognition.loose_sets:
        doubts[stable.rows] = Doubt.NO_ID
    if recognition.trusts_id and not settings.id_column:
        has_same_id = ~has_other_id(earlier.identities, recognition.identities, match)
        is_unchanged = has_same_id & ~recognition.is_edited
        doubts[has_id & ~is_unchanged] = Doubt.FOUND_ID

    # Unless a training row is unaccounted for, none can be among these.
    is_missing = earlier.sides == Side.TRAINING
    is_missing[match.earlier[match.found & (doubts == Doubt.NONE)]] = False
    if not is_missing.any():
        return kept_doubts
    # A row that is back may have been there all along, under an edit that is now undone.
    is_back = recognition.is_back
    doubts[is_back & ~has_id] = Doubt.NO_ID
    if not settings.id_column:
        doubts[is_back & has_id] = Doubt.FOUND_ID if recognition.trusts_id else Doubt.NO_ID
    if settings.group_column:
        doubts[groups != NULL] = Doubt.NONE
    return np.asarray(np.maximum(kept_doubts, doubts))


def doubt_trained_ids(ledger: Ledger, settings: Settings) -> Ledger:
    """A row with a training row's ID may be that row, or an update that stands beside it."""
    ids = ledger.identities.ids
    is_trained = ledger.sides == Side.TRAINING
    rows = np.flatnonzero(~is_trained & (ids != NULL))
    rows = rows[rows < ledger.source_rows]
    if settings.group_column:
        rows = rows[ledger.groups[rows] == NULL]
    has_trained_id = pd.Series(ids[rows]).isin(ids[is_trained]).to_numpy()
    doubts = ledger.doubts.copy()
    doubts[rows[has_trained_id]] = Doubt.NO_ID
    return replace(ledger, doubts=doubts)
