"""Which earlier row each of tonight's rows is. The splits and the nightly checks both go by this.

A row is known by its ID where it has one. IDs can be renumbered, though, and cells can be edited
or recomputed, so each is checked against the other.
"""

import numpy as np

from lvqfro.monitoring.splits.by_cells import match_cells
from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.pairs import (
    ENOUGH_PAIRS,
    NEW,
    Match,
    count_differences,
    pair_keys,
    resemble,
)
from lvqfro.table.hashing import NULL

CLEARLY_FEWER = 2  # differing cells, for a match by cells to overrule one by ID


def match_rows(old: Identities, new: Identities) -> Match:
    """No earlier row is matched twice, so the second copy of a row is new."""
    names = new.shared_columns(old)
    by_id = _match_ids(old, new)
    rows = np.flatnonzero(by_id.found)
    differences = count_differences(old, new, names, by_id.earlier[rows], rows)
    edited = rows[differences > 0]

    # A second match trusts an ID only where all cells agree, and pairs the other rows by cells.
    by_cells = Match(by_id.earlier.copy(), by_id.certain.copy(), by_id.doubtful.copy())
    by_cells.earlier[edited] = NEW
    by_cells.certain[edited] = False
    by_cells = match_cells(old, new, names, by_cells)
    renumbered = (
        len(edited) >= ENOUGH_PAIRS
        and not resemble(old, new, by_id.earlier[edited], edited)
        and 2 * by_cells.found[edited].sum() >= len(edited)
    )
    if renumbered or not len(rows):
        return by_cells

    # Cells overrule an ID only where they fit clearly better, as after a renumbering.
    disputed = edited[by_cells.certain[edited]]
    id_misfits = count_differences(old, new, names, by_id.earlier[disputed], disputed)
    cell_misfits = count_differences(old, new, names, by_cells.earlier[disputed], disputed)
    # Between two earlier rows with its own ID, any better fit decides.
    keeps_id = old.ids[by_cells.earlier[disputed]] == new.ids[disputed]
    margin = np.where(keeps_id, 1, min(CLEARLY_FEWER, len(names)))
    overruled = disputed[id_misfits - cell_misfits >= margin]
    displaced = np.isin(by_id.earlier, by_cells.earlier[overruled])
    by_id.earlier[displaced] = NEW
    by_id.earlier[overruled] = by_cells.earlier[overruled]

    # Rows that share an ID were paired by their order alone, so they give way to a match by cells.
    claimed_by_cells = by_cells.earlier[~by_id.found & by_cells.certain]
    rivals = edited[np.isin(by_id.earlier[edited], claimed_by_cells)]
    if len(rivals):
        by_id.earlier[rivals[new.shares_id()[rivals]]] = NEW

    # The rows that are left take their match by cells, if that earlier row is still free.
    rest = np.flatnonzero(~by_id.found & by_cells.found)
    is_free = by_id.unclaimed(len(old))
    rest = rest[is_free[by_cells.earlier[rest]]]
    # A row with an ID of its own is not an earlier one merely because they look alike.
    rest = rest[by_cells.certain[rest] | (new.ids[rest] == NULL)]
    by_id.earlier[rest] = by_cells.earlier[rest]
    by_id.certain[rest] = by_cells.certain[rest]
    by_id.doubtful[rest] = by_cells.doubtful[rest]
    return Match(by_id.earlier, by_id.certain & by_id.found, by_id.doubtful, by_cells.stable_sets)


def _match_ids(old: Identities, new: Identities) -> Match:
    old_rows = np.flatnonzero(old.ids != NULL)
    new_rows = np.flatnonzero(new.ids != NULL)
    paired = pair_keys(old.ids[old_rows], new.ids[new_rows])  # its numbers index `old_rows`
    is_paired = paired.found
    rows = new_rows[is_paired]
    match = Match.none(len(new))
    match.earlier[rows] = old_rows[paired.earlier[is_paired]]
    match.certain[rows] = True
    return match
