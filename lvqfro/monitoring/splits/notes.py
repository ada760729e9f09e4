"""What the user is told when rows cannot be recognized for sure."""

import numpy as np

from lvqfro.monitoring.splits.ledger import Ledger
from lvqfro.monitoring.splits.pairs import ENOUGH_PAIRS, Match, are_borne_out
from lvqfro.monitoring.splits.recognition import Recognition
from lvqfro.settings import Settings
from lvqfro.table.hashing import NULL

LEAST_RECOGNIZED = 0.5  # of the last source's rows; under this, the user is told
ANEW = "Rows were set aside anew, so models of earlier versions may have seen some: {}."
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
        f"others were treated as new. If values change between runs, {id_advice(settings)}."
    ]


def note_renumbering(
    earlier: Ledger, recognition: Recognition, id_column: str, settings: Settings
) -> list[str]:
    """Where every cell has changed, we can only suspect it, and only of an ID that we found."""
    if recognition.is_renumbered:
        return [
            f"Many rows have another {id_column!r} than before, so it was not used as an ID. "
            f"To avoid that, {id_advice(settings)}."
        ]
    if settings.id_column:
        return []
    old = earlier.identities
    new = recognition.identities
    rows = np.flatnonzero(recognition.is_edited & (new.ids != NULL))
    earlier_rows = recognition.match.earlier[rows]
    relabelled = np.count_nonzero(old.labels[earlier_rows] != new.labels[rows])
    if relabelled < ENOUGH_PAIRS or are_borne_out(old, new, earlier_rows, rows):
        return []
    return [
        f"{len(rows):,} rows differ from the earlier ones with the same {id_column!r} as much as "
        "unrelated rows would, also in their labels. If that column was renumbered, earlier "
        f"training rows are now in the holdout. To be sure, {id_advice(settings)}."
    ]


def describe_taken_for_new(rows: int, settings: Settings) -> str:
    """It holds for every run on a rolling table, so it describes the split and is not a note."""
    return (
        f"Of the rows set aside, {rows:,} could be edited training rows. If your rows are ever "
        f"edited, {id_advice(settings)}."
    )


def describe_found_id(name: str, doubted_rows: int) -> str:
    text = f"Rows are recognized by {name!r}. If it never changes for a row, name it as id_column."
    if doubted_rows:
        text += f" If it can change, {doubted_rows:,} of the rows set aside could be training rows."
    return text


def describe_distrusted_id(name: str) -> str:
    return f"An edit may change {name!r}, so it is not trusted as an ID unless you name it."


def id_advice(settings: Settings) -> str:
    if settings.id_column:
        return (
            f"keep {settings.id_column!r} filled, unique and unchanged from now on, "
            "or, if it must repeat, start the splits over with it as the group_column instead"
        )
    return "set id_column to a column that never changes"
