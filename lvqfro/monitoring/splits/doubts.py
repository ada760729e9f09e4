"""What the user is told when rows cannot be recognized for sure."""

import numpy as np

from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.pairs import Match
from lvqfro.monitoring.splits.recognition import Recognition
from lvqfro.monitoring.splits.sides import Side
from lvqfro.settings import Settings
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.hashing import NULL

LEAST_RECOGNIZED = 0.5  # of the last source's rows; under this, the user is told
STARVED = "too few rows were left that cannot be edited training rows"
THINLY_FILLED = (
    "Under three quarters as many rows are set aside as in a fresh split, because rows that may "
    "be edited training rows are kept out."
)


def note_unrecognized(earlier: Ledger, match: Match, settings: Settings) -> list[str]:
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
        f"others were set aside anew. If values change between runs, {id_advice(settings)}."
    ]


def mark_taken_for_new(
    earlier: Ledger, recognition: Recognition, groups: Ints, settings: Settings
) -> Flags:
    """The rows that could be missing training rows, edited. A row keeps its mark in later runs."""
    match = recognition.match
    is_missing = match.unclaimed(len(earlier.sides)) & (earlier.sides == Side.TRAINING)
    is_marked = np.where(match.found, earlier.taken_for_new[match.earlier], is_missing.any())

    # Only the user can say that a column never changes, so one that we found proves nothing.
    if settings.id_column:
        is_marked &= recognition.identities.ids == NULL
    if settings.group_column:
        is_marked &= groups == NULL
    return is_marked


def describe_taken_for_new(rows: int, settings: Settings) -> str:
    """It holds for every run on a rolling table, so it describes the split and is not a note."""
    return (
        f"Of the rows set aside, {rows:,} first came when earlier training rows had left the "
        "source. Only an ID can prove that none of them is such a row, edited. If your rows "
        f"are ever edited, {id_advice(settings)}."
    )


def id_advice(settings: Settings) -> str:
    if settings.id_column:
        return f"give every row a value in {settings.id_column!r} that never changes"
    return "set id_column to a column that never changes"
