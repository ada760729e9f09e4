"""Rows that were matched by a value which they have only swapped, such as a rank or a row number.

Such pairs are unrelated, but the rows still pair off in their other columns.
"""

import numpy as np

from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.pairing import Pairing
from lvqfro.monitoring.splits.pairs import are_borne_out, has_other_id, resemble
from lvqfro.monitoring.splits.recognition import Recognition
from lvqfro.monitoring.splits.sides import Side
from lvqfro.monitoring.splits.signs import clear_signs, lower_limits, signs_of_a_full_swap
from lvqfro.table.arrays import Ints
from lvqfro.table.hashing import NULL


def limits_after_swaps(earlier: Ledger, recognition: Recognition) -> Ints:
    """For each of tonight's rows: the most seen side among the rows that it may truly have been."""
    old = earlier.identities
    new = recognition.identities
    match = recognition.match
    names = new.shared_columns(old)
    limits = np.full(len(new), Side.UNUSED, np.int8)

    def pairing_of(rows: Ints) -> Pairing:
        rows = rows[match.earlier[rows] < earlier.source_rows]
        return Pairing(earlier, new, rows, match.earlier[rows])

    for columns, rows, _ in recognition.loose_sets:
        pairing = pairing_of(rows)
        others = [name for name in names if name not in columns]
        lower_limits(limits, signs_of_a_full_swap(pairing, others))
        # Labels may follow a rank and not its row, so they cannot vouch for a single column.
        are_alike = are_borne_out(old, new, pairing.gone, pairing.unknown, columns)
        if not are_alike or len(columns) == 1:
            lower_limits(limits, clear_signs(pairing, others))

    has_same_id = (new.ids != NULL) & ~has_other_id(old, new, match)
    by_id = pairing_of(np.flatnonzero(has_same_id & recognition.is_edited))
    if not resemble(old, new, by_id.gone, by_id.unknown):
        lower_limits(limits, signs_of_a_full_swap(by_id, names))
    return limits
