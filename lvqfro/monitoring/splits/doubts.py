"""What the user is told when rows cannot be recognized for sure."""

import numpy as np

from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.pairs import Match
from lvqfro.monitoring.splits.sides import Side
from lvqfro.table.arrays import Flags, Ints
from lvqfro.wording import counted

LEAST_RECOGNIZED = 0.5  # of the last source's rows; under this, the user is told
STARVED = "too few rows were left that cannot be edited training rows. To avoid that, set id_column"
THINLY_FILLED = (
    "Under three quarters as many rows are set aside as in a fresh split, because rows that may "
    "be edited training rows are kept out. To avoid that, set id_column."
)


def note_unrecognized(earlier: Ledger, match: Match) -> list[str]:
    """Rows that went and rows that came may be the same ones, changed beyond recognition."""
    rows = len(match.earlier)
    recognized = int(match.found.sum())
    expected = min(earlier.source_rows, rows)
    is_coarse = 2 * match.certain.sum() < recognized  # then many were matched by chance
    is_gone = match.unclaimed(len(earlier.sides))[: earlier.source_rows]
    may_be_changed = is_coarse and is_gone.any() and recognized < rows
    if recognized >= LEAST_RECOGNIZED * expected and not may_be_changed:
        return []
    return [
        f"Only {recognized:,} of {rows:,} rows were recognized from earlier versions, so the "
        "others were set aside anew. If values change between runs, set id_column."
    ]


def count_taken_for_new(earlier: Ledger, match: Match, sides: Ints, is_unknown: Flags) -> int:
    """The rows set aside that show no sign of an edit, but could still be missing training rows.

    `is_unknown` marks tonight's rows that nothing ties to an earlier one.
    """
    is_missing = match.unclaimed(len(earlier.sides)) & (earlier.sides == Side.TRAINING)
    if not is_missing.any():
        return 0
    is_set_aside = np.isin(sides[is_unknown], [Side.VALIDATION, Side.HOLDOUT])
    return int(np.count_nonzero(is_set_aside))


def describe_taken_for_new(rows: int) -> str:
    """It holds for every run on a rolling table, so it describes the split and is not a note."""
    return (
        f"The run set aside {counted(rows, 'new row')}. Without an ID, it cannot tell a new row "
        "from an earlier training row that was edited beyond recognition. If your rows are "
        "ever edited, set id_column."
    )
