"""How far tonight's IDs can be trusted. A new ID proves a new row only if IDs never change."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.monitoring.splits.identity import Identities
from lvqfro.monitoring.splits.matching import match_rows
from lvqfro.monitoring.splits.pairs import ENOUGH_PAIRS, Match
from lvqfro.settings import Settings
from lvqfro.table.arrays import Flags
from lvqfro.table.clocks import Clock
from lvqfro.table.columns.names import ColumnName
from lvqfro.table.hashing import NULL
from lvqfro.table.values import is_text, plain


class Recognition(NamedTuple):
    match: Match
    identities: Identities  # tonight's rows, with only the IDs that can be trusted


def is_lasting_id(name: str | None, sample: pa.Table, settings: Settings) -> bool:
    """A comment or an updated_at differs in every row too, but an edit changes it."""
    if not name:
        return False
    if settings.id_column:
        return True
    named = ColumnName(name)
    if named.is_revision:
        return False
    if named.is_id or named.is_someone or named.ends_in_number:
        return True
    cells = plain(sample[name])
    is_prose = is_text(cells.type) and pc.any(pc.match_substring(cells, " ")).as_py()
    return not (is_prose or Clock.of(cells, settings.date_format).seconds)


def recognize(old: Identities, new: Identities, has_lasting_id: bool) -> Recognition:
    match = match_rows(old, new)
    kept_id = match.found & (old.ids[match.earlier] == new.ids)
    if _were_renumbered(old, new, match, kept_id):
        new = new.without_ids()
        return Recognition(match_rows(old, new), new)
    if not has_lasting_id:
        new = new.without_ids(~kept_id)
    return Recognition(match, new)


def _were_renumbered(old: Identities, new: Identities, match: Match, kept_id: Flags) -> bool:
    """Whether most rows have another ID than before, or many IDs have passed to other rows.

    A few other IDs prove nothing, as a new row may equal a departed one by chance.
    """
    former_ids = old.ids[match.earlier[match.certain & ~kept_id]]
    former_ids = former_ids[former_ids != NULL]
    passed_on = np.count_nonzero(np.isin(former_ids, new.ids))
    is_most = len(former_ids) > np.count_nonzero(kept_id)
    return bool(passed_on >= ENOUGH_PAIRS or (is_most and len(former_ids) >= ENOUGH_PAIRS))
