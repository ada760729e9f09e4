"""How far tonight's IDs can be trusted. A new ID proves a new row only if IDs never change."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.lookalikes import oldest_rows
from lvqfro.monitoring.splits.matching import match_rows
from lvqfro.monitoring.splits.order import are_in_step, keeps_its_order, rows_aged_out
from lvqfro.monitoring.splits.pairs import ENOUGH_PAIRS, Match
from lvqfro.monitoring.splits.sides import Side, lowest_of_key
from lvqfro.settings import Settings
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.clocks import holds_dates
from lvqfro.table.columns.names import ColumnName
from lvqfro.table.hashing import NULL
from lvqfro.table.values import is_text, plain

# Of tonight's rows. Chance pairs up to 1/e², or 14%, of two unrelated tables of one size.
RENUMBERED_SHARE = 0.25
KEPT_SHARE = 0.1  # so many rows with their old ID show that IDs last


class Recognition(NamedTuple):
    match: Match
    identities: Identities  # tonight's rows, with only the IDs that can be trusted
    suspects: Ledger  # the earlier rows, with a side only where a new row could be them
    trusts_id: bool  # whether rows are recognized by their ID
    is_renumbered: bool = False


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
    if _were_renumbered(earlier, new, match):
        new = new.without_ids()
        return Recognition(match_rows(old, new), new, earlier, trusts_id=False, is_renumbered=True)

    # On the first night with IDs, an edited row's ID is as new as a new row's.
    had_ids = (old.ids[: earlier.source_rows] != NULL).any()
    if not (id_lasts and had_ids):
        new = new.without_ids(_has_other_id(old, new, match))
        return Recognition(match, new, earlier, trusts_id=False)
    if is_named:
        return Recognition(match, new, earlier, trusts_id=True)

    # Whatever its name, a found ID may be a hash of the cells. Then an edited row seems to leave
    # before its time, and comes back among the new ones.
    has_lost_id = ~pd.Series(old.ids).isin(new.ids).to_numpy()
    is_gone = (match.unclaimed(len(old)) & has_lost_id)[: earlier.source_rows]
    aged_out = _aged_out(earlier, new, match, is_gone)
    # A few deletions are ordinary, and too few to show in which columns edits are made.
    if is_gone.sum() - len(aged_out) < ENOUGH_PAIRS:
        return Recognition(match, new, earlier, trusts_id=True)
    sides = earlier.sides.copy()
    sides[aged_out] = Side.UNUSED
    new = new.without_ids(~pd.Series(new.ids).isin(old.ids).to_numpy())
    return Recognition(match, new, replace(earlier, sides=sides), trusts_id=True)


def _aged_out(earlier: Ledger, new: Identities, match: Match, is_gone: Flags) -> Ints:
    """The last source's rows that left as a window moved on, by their time or their place."""
    gone = np.flatnonzero(is_gone)
    if is_gone.all() or not is_gone.any():
        return gone
    aged_out = oldest_rows(earlier, gone, np.flatnonzero(~is_gone))
    # Rows that were matched by chance would hide the order.
    has_kept_id = ~_has_other_id(earlier.identities, new, match)
    rows = np.flatnonzero(has_kept_id & (match.earlier < earlier.source_rows))
    earlier_rows = match.earlier[rows]
    if keeps_its_order(earlier_rows):
        at_an_end = rows_aged_out(rows, earlier_rows, len(match.earlier), earlier.source_rows)
        aged_out = np.union1d(aged_out, at_an_end[is_gone[at_an_end]])
    return aged_out


def limits_by_id(earlier: Ledger, recognition: Recognition) -> Ints:
    """Cells may have overruled a row's ID by chance, so the side that this ID had still counts."""
    old = earlier.identities
    new = recognition.identities
    match = recognition.match
    has_other_id = _has_other_id(old, new, match)
    is_free = np.ones(len(old), bool)  # for each earlier row: whether no row has it by its ID
    is_free[match.earlier[~has_other_id]] = False

    # An ID that several rows share, as a customer's does in a panel, stands for none of them.
    is_shared = pd.Series(new.ids).duplicated(keep=False).to_numpy()
    rows = np.flatnonzero(has_other_id & ~is_shared & (new.ids != NULL))
    limits = np.full(len(new), Side.UNUSED, np.int8)
    limits[rows] = lowest_of_key(earlier.sides[is_free], old.ids[is_free], new.ids[rows])
    return limits


def _has_other_id(old: Identities, new: Identities, match: Match) -> Flags:
    """For each of tonight's rows: whether it has no match, or one whose ID was another."""
    return np.asarray(~match.found | (old.ids[match.earlier] != new.ids))


def _were_renumbered(earlier: Ledger, new: Identities, match: Match) -> bool:
    """Whether more rows have another ID than can have been matched by chance."""
    old = earlier.identities
    # Departed rows do not count, as they grow so many that chance would pair most new rows.
    had_id = (match.earlier < earlier.source_rows) & (old.ids[match.earlier] != NULL)
    has_other_id = _has_other_id(old, new, match)
    rows = np.flatnonzero(match.certain & had_id & has_other_id)
    if len(rows) < ENOUGH_PAIRS:
        return False
    # A customer's new record has a new ID too, but then the other records keep theirs.
    kept_ids = np.count_nonzero(~has_other_id & (new.ids != NULL))
    if len(rows) >= RENUMBERED_SHARE * len(new) and kept_ids < KEPT_SHARE * len(new):
        return True
    earlier_rows = match.earlier[rows]
    is_passed_on = np.isin(old.ids[earlier_rows], new.ids)
    if is_passed_on.sum() >= RENUMBERED_SHARE * len(new):
        return True
    # A deletion passes on the numbers of all later rows. Chance would not keep these in order.
    is_shifted = is_passed_on & are_in_step(rows, earlier_rows)
    return bool(is_shifted.sum() >= max(ENOUGH_PAIRS, len(rows) / 2))
