"""Breaks in a table's shape, which no part of its rows can show."""

from collections.abc import Iterator

from lvqfro.monitoring.breaks import ENOUGH_ROWS, Finding
from lvqfro.monitoring.measuring import shared_columns
from lvqfro.monitoring.splits.identity import is_pandas_index
from lvqfro.records.statistics import SourceStatistics


def table_breaks(old: SourceStatistics, new: SourceStatistics, target: str) -> Iterator[Finding]:
    """Each text is a whole sentence."""
    for name in lost_columns(old, new):
        yield Finding("lost", name, f"The source has lost the column {name!r}.")
    for label, rows in old.classes.items():
        # A class of a few rows comes and goes by chance.
        if label not in new.classes and rows >= ENOUGH_ROWS:
            yield Finding("classes", target, f"The source has lost the class {label!r}.")
    for label, rows in new.classes.items():
        if label not in old.classes and (rows >= ENOUGH_ROWS or not _gains_classes(old, label)):
            text = f"The source has the new class {label!r}, in {rows:,} of its {new.rows:,} rows."
            yield Finding("classes", target, text)
    if 2 * new.rows < old.rows:
        text = f"The source has {new.rows:,} rows, under half of the earlier {old.rows:,}."
        yield Finding("rows", "", text)
    for before, now in shared_columns(old, new):
        held_numbers = before.quantiles and not before.categories
        holds_others = now.kind in ("text", "other") and now.null_share < 1
        if held_numbers and holds_others and before.type != now.type:
            text = (
                f"Column {now.name!r} held {before.type} values, and now holds {now.type} values."
            )
            yield Finding("type", now.name, text)


def lost_columns(old: SourceStatistics, new: SourceStatistics) -> list[str]:
    names = {column.name for column in new.columns}
    lost = [column.name for column in old.columns if column.name not in names]
    return [name for name in lost if not is_pandas_index(name)]


def _gains_classes(old: SourceStatistics, label: str) -> bool:
    """Whether a small new class is to be expected: among counts, or beside other small ones."""
    if len(old.classes) < 3:
        return False
    are_counts = all(name.isdigit() for name in (*old.classes, label))
    return are_counts or min(old.classes.values()) < ENOUGH_ROWS
