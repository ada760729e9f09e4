"""How far tonight's IDs can be trusted. A new ID proves a new row only if IDs never change."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.matching import match_rows
from lvqfro.monitoring.splits.order import are_in_step
from lvqfro.monitoring.splits.pairs import (
    ENOUGH_PAIRS,
    Match,
    StableSet,
    count_differences,
    has_other_id,
)
from lvqfro.monitoring.splits.sides import Side, lowest_of_key
from lvqfro.settings import Settings
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.clocks import holds_dates
from lvqfro.table.columns.names import ColumnName
from lvqfro.table.hashing import NULL
from lvqfro.table.values import is_text, plain

# Of tonight's rows. Chance pairs up to 1/e², or 14%, of two unrelated tables of one size.
RENUMBERED_SHARE = 0.25
KEPT_SHARE = 0.1  # of the rows, that must keep a found ID to show that it lasts


class Recognition(NamedTuple):
    match: Match
    identities: Identities  # tonight's rows, with only the IDs that can be trusted
    is_edited: Flags  # true where a row has a match, and differs from it
    is_back: Flags  # true where it is unchanged, but the last source did not have it
    loose_sets: list[StableSet]  # those that paired rows by half of the columns or fewer
    trusts_id: bool  # whether rows are recognized by their ID
    is_renumbered: bool


def is_lasting_id(name: str | None, sample: pa.Table, settings: Settings) -> bool:
    """A comment or an updated_at differs in every row too, but an edit changes it."""
    if not name:
        return False
    if settings.id_column:
        return True
    named = ColumnName(name)
    if named.changes_with_edits:
        return False
    cells = plain(sample[name])
    if named.is_id or named.ends_in_number or not is_text(cells.type):
        return True
    is_prose = pc.any(pc.match_substring(cells, " ")).as_py()
    return not (is_prose or holds_dates(cells))


def recognize(earlier: Ledger, new: Identities, id_lasts: bool, is_named: bool) -> Recognition:
    old = earlier.identities
    match = match_rows(old, new)
    is_renumbered = _were_renumbered(earlier, new, match)
    trusts_id = id_lasts and not is_renumbered and _ids_go_on(earlier, new, is_named)
    if is_renumbered:
        new = new.without_ids()
        match = match_rows(old, new)
    elif not trusts_id:
        new = new.without_ids(has_other_id(old, new, match))

    names = new.shared_columns(old)
    rows = np.flatnonzero(match.found)
    is_edited = np.zeros(len(new), bool)
    is_edited[rows] = count_differences(old, new, names, match.earlier[rows], rows) > 0
    is_back = (match.earlier >= earlier.source_rows) & ~is_edited
    loose_sets = list(_loose_sets(new, match, names))
    return Recognition(match, new, is_edited, is_back, loose_sets, trusts_id, is_renumbered)


def _loose_sets(new: Identities, match: Match, names: list[str]) -> Iterator[StableSet]:
    """A few columns also pair rows that have only swapped their values, as they do ranks."""
    for stable in match.stable_sets:
        if 2 * len(stable.columns) <= len(names):
            is_paired_by_it = match.found[stable.rows] & (new.ids[stable.rows] == NULL)
            yield stable._replace(rows=stable.rows[is_paired_by_it])


def _ids_go_on(earlier: Ledger, new: Identities, is_named: bool) -> bool:
    """Whether the last source had IDs. Without them, an edited row's ID is as new as a new row's.

    A found ID must also have stayed with some rows, as it may be a hash of cells that all changed.
    """
    last_ids = earlier.identities.ids[: earlier.source_rows]
    last_ids = last_ids[last_ids != NULL]
    if is_named or not len(last_ids):
        return len(last_ids) > 0
    kept_ids = pd.Series(last_ids).isin(new.ids).sum()
    return bool(kept_ids >= KEPT_SHARE * min(len(last_ids), len(new)))


def limits_by_id(earlier: Ledger, recognition: Recognition) -> Ints:
    """Cells may have overruled a row's ID by chance, so every side that this ID had still counts.

    The ledger then has that ID twice, and a later run may match the row to the older entry.
    An ID that several rows share tonight stands for none of them.
    """
    old = earlier.identities
    new = recognition.identities
    match = recognition.match
    was_away = match.earlier >= earlier.source_rows
    has_own_id = ~new.shares_id() & (new.ids != NULL)
    rows = np.flatnonzero((has_other_id(old, new, match) | was_away) & has_own_id)
    limits = np.full(len(new), Side.UNUSED, np.int8)
    limits[rows] = lowest_of_key(earlier.sides, old.ids, new.ids[rows])
    return limits


def displaced_rows(earlier: Ledger, recognition: Recognition, is_named: bool) -> Ints:
    """The earlier rows whose IDs are absent, although rows with other IDs were matched to them."""
    new = recognition.identities
    match = recognition.match
    is_other = recognition.trusts_id & match.found & has_other_id(earlier.identities, new, match)
    if not is_named:
        is_other &= ~recognition.is_edited  # else a hash would leave one behind with every edit
    rows = match.earlier[is_other]
    ids = earlier.identities.ids[rows]
    return np.asarray(rows[(ids != NULL) & ~np.isin(ids, new.ids)])


def _were_renumbered(earlier: Ledger, new: Identities, match: Match) -> bool:
    """Whether more rows have another ID than can have been matched by chance."""
    old = earlier.identities
    # Departed rows do not count, as they grow so many that chance would pair most new rows.
    had_id = (match.earlier < earlier.source_rows) & (old.ids[match.earlier] != NULL)
    rows = np.flatnonzero(match.certain & had_id & has_other_id(old, new, match))
    if len(rows) < ENOUGH_PAIRS:
        return False
    if len(rows) >= RENUMBERED_SHARE * len(new):
        return True
    # A deletion passes on the numbers of all later rows. Chance would not keep these in order.
    earlier_rows = match.earlier[rows]
    is_passed_on = np.isin(old.ids[earlier_rows], new.ids)
    is_shifted = is_passed_on & are_in_step(rows, earlier_rows)
    return bool(is_shifted.sum() >= max(ENOUGH_PAIRS, len(rows) / 2))
