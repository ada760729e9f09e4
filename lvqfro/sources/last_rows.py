"""How a sheet or text file ends: in rows, in a footer of notes and totals, or cut off."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.errors import InputError
from lvqfro.settings import ReadSettings
from lvqfro.sources.raw import Cell, RawBatch
from lvqfro.table.values import as_numbers, as_text, is_number

NOTE_ROWS = 30  # a footer is looked for in this many rows
TOTAL_ROWS = 5  # and totals in this many above the notes
HELD_BATCHES = 3  # the last one or two may hold a single line
COMPARED_ROWS = 1000  # a sum must be far beyond the values in this many
FEWEST_ROWS = 10  # fewer do not show what a column's cells are like
SUM_TOLERANCE = 1e-3  # an export rounds the cells and their sum apart
OR_KEEP = "If the row is right as it is, set keep_last_rows."

_TOTAL = (
    r"^((grand |sub-? ?)?total[aeist]*|totaux|sum|summe|gesamt\w*|somme|suma|totaal|average|mean"
    r"|итого|合计|合計)( \(.*\))? ?:?$"
)

Row = dict[str, str | None]  # by column; None where the line ended before it


def check_last_rows(
    batches: Iterable[RawBatch],
    settings: ReadSettings,
    lacks_newline: Callable[[], bool] = lambda: False,
) -> Iterator[RawBatch]:
    """Passes on one file's rows of strings, but refuses or drops a footer.

    `lacks_newline` says whether the file ends without one. It is asked after the last batch.
    """
    held: list[RawBatch] = []
    for batch in _hold_back(batches, held):
        _refuse_short_rows(batch)
        yield batch
    if not held:
        return

    end = _joined(held)
    kept = len(end.table) if settings.keep_last_rows else _rows_above_footer(end, settings)
    for batch in _first_rows(held, kept):
        _refuse_short_rows(batch)
        yield batch
    has_footer = kept < len(end.table)
    if lacks_newline() and not has_footer and not settings.keep_last_rows:
        _refuse_cut_cell(end)


def check_sums(batches: Iterable[RawBatch], settings: ReadSettings) -> Iterator[RawBatch]:
    """Passes on typed rows, but refuses or drops a file's last row if it holds the file's sums.

    No word such as Total need mark that row.
    """
    for _, file_batches in groupby(batches, lambda batch: batch.origin.name):
        held: list[RawBatch] = []
        totals = np.zeros((2, 1))  # this broadcasts to the shape of `_sums_and_counts`
        for batch in _hold_back(file_batches, held):
            totals = totals + _sums_and_counts(batch.table)
            yield batch
        if held:
            kept = _rows_above_sums(_joined(held), totals, settings)
            yield from _first_rows(held, kept)


def _rows_above_sums(end: RawBatch, earlier: np.ndarray, settings: ReadSettings) -> int:
    """How many rows of `end` to keep. `earlier` has the sums and counts of the rows before it."""
    rows = len(end.table)
    names = [field.name for field in end.table.schema if is_number(field.type)]
    if not names:
        return rows

    # Only the last rows are compared one by one. `numbers` is (rows from `start`, numeric columns).
    start = max(rows - COMPARED_ROWS, 0)
    earlier = earlier + _sums_and_counts(end.table[:start])
    numbers = np.array([as_numbers(end.table[name][start:]) for name in names]).T
    for row in range(max(rows - TOTAL_ROWS, FEWEST_ROWS), rows):
        column = _summed_column(numbers[: row - start + 1], earlier)
        if column is None:
            continue
        # Any rows that follow could be real ones, below a subtotal.
        is_last = row == rows - 1
        if settings.skip_footer and is_last:
            return row
        raise InputError(
            f"{_cell(end, row, names[column])}, the sum of the rows above, so this looks like "
            f"a row of totals. {_remedy(is_last)}"
        )
    return rows


def _hold_back(batches: Iterable[RawBatch], held: list[RawBatch]) -> Iterator[RawBatch]:
    """Passes on the batches, except the last few with rows, which it leaves in `held`."""
    for batch in batches:
        if not len(batch.table):
            yield batch
            continue
        held.append(batch)
        if len(held) > HELD_BATCHES:
            yield held.pop(0)


def _joined(batches: Sequence[RawBatch]) -> RawBatch:
    table = pa.concat_tables(batch.table for batch in batches)
    numbers = np.concatenate([batch.numbers for batch in batches])
    return RawBatch(batches[0].origin, table, numbers)


def _first_rows(batches: Iterable[RawBatch], rows: int) -> Iterator[RawBatch]:
    for origin, table, numbers in batches:
        yield RawBatch(origin, table[:rows], numbers[:rows])
        rows = max(rows - len(table), 0)


def _cell(batch: RawBatch, row: int, name: str) -> Cell:
    value = as_text(batch.table[name][row].as_py())
    return Cell(batch.origin.name, batch.numbers[row], name, value)


def _remedy(is_last: bool) -> str:
    if is_last:
        return f"Remove it, or set skip_footer. {OR_KEEP}"
    return f"Remove it. {OR_KEEP}"


def _refuse_short_rows(batch: RawBatch) -> None:
    table = batch.table
    if table.columns[-1].null_count:
        row = pc.index(table.columns[-1].is_null(), True).as_py()
        present = sum(column[row].is_valid for column in table.columns)
        raise InputError(
            f"{batch.origin.name}, row {batch.numbers[row]} ends before column "
            f"{table.column_names[present]!r}: it has {present} of the header's "
            f"{table.num_columns} cells. Complete the row or remove it."
        )


def _rows_above_footer(end: RawBatch, settings: ReadSettings) -> int:
    """How many rows of `end` lie above its notes and totals. Positions here index `end`."""
    table = end.table
    start = max(len(table) - NOTE_ROWS - TOTAL_ROWS, 0)
    rows: dict[int, Row] = dict(enumerate(table[start:].to_pylist(), start))

    # What the columns are like shows in the rows up to the last one that is well filled.
    well_filled = [position for position, row in rows.items() if not _is_sparse(row)]
    body_end = well_filled[-1] + 1 if well_filled else start
    body = table[:body_end]

    # The footer is followed upwards, so the message names its first row.
    kept = len(table)
    reason = ""
    for position, row in reversed(rows.items()):
        if name := _total_column(row, table):
            reason = f"{_cell(end, position, name)}, so this looks like a row of totals."
        elif name := _note_column(row, body):
            reason = (
                f"{_cell(end, position, name)} and little else follows, "
                "so this looks like a footer of notes."
            )
        else:
            break
        kept = position
    if reason and not settings.skip_footer:
        raise InputError(f"{reason} {_remedy(is_last=True)}")

    # Totals with other rows below them are no footer, so skip_footer does not remove them.
    for position in range(max(kept - TOTAL_ROWS, start), kept):
        if name := _total_column(rows[position], table):
            cell = _cell(end, position, name)
            remedy = _remedy(is_last=False)
            raise InputError(f"{cell}, so this looks like a row of totals. {remedy}")
    return kept


def _has_letters(cell: str | None) -> bool:
    return any(map(str.isalpha, cell or ""))


def _total_column(row: Row, table: pa.Table) -> str | None:
    """The column in which the row has a word such as Total, if that is its only word."""
    names = [name for name, cell in row.items() if _has_letters(cell)]
    if len(names) != 1:
        return None
    name = names[0]
    word = row[name] or ""
    if not re.match(_TOTAL, word, re.IGNORECASE):
        return None
    # A word that recurs in its column is a category.
    occurrences = pc.sum(pc.equal(table[name], word)).as_py()
    return name if occurrences == 1 else None


def _is_sparse(row: Row) -> bool:
    """Whether the row fills only one cell, or at most a third of them."""
    filled = sum(map(bool, row.values()))
    return filled <= max(1, len(row) // 3)


def _note_column(row: Row, body: pa.Table) -> str | None:
    """The column in which a nearly empty row starts with words unlike those of the rows above."""
    name, cell = next((name, cell) for name, cell in row.items() if cell)
    if not (len(body) and _is_sparse(row) and _has_letters(cell)):
        return None
    above = [value for value in pc.unique(body[name]).to_pylist() if value]
    is_longer = len(cell) > max(map(len, above), default=0)
    is_short_line = None in row.values() and cell not in above
    if is_longer or is_short_line or not any(map(_has_letters, above)):
        return name
    return None


def _sums_and_counts(table: pa.Table) -> np.ndarray:
    """An array of (2, numeric columns): each one's sum, and how many values it has."""
    columns = (column for column in table.columns if is_number(column.type))
    floats = [column.cast(pa.float64(), safe=False) for column in columns]
    sums = [pc.sum(column, min_count=0).as_py() for column in floats]
    counts = [len(column) - column.null_count for column in floats]
    return np.array([sums, counts], float)


@np.errstate(over="ignore", invalid="ignore")
def _summed_column(numbers: np.ndarray, earlier: np.ndarray) -> int | None:
    """If the last row holds totals of those above, a column whose sum cannot be a coincidence.

    `numbers` is (rows, numeric columns). `earlier` has the sums and counts of the rows before it.
    """
    above = np.nan_to_num(numbers[:-1])
    last_row = numbers[-1]
    earlier_sums, earlier_counts = earlier
    sums = earlier_sums + above.sum(axis=0)
    counts = earlier_counts + np.isfinite(numbers[:-1]).sum(axis=0)
    means = sums / np.maximum(counts, 1)
    is_sum = np.isfinite(last_row) & np.isclose(last_row, sums, rtol=SUM_TOLERANCE, atol=0)
    is_mean = np.isclose(last_row, means, rtol=SUM_TOLERANCE, atol=0)

    # A sum is no coincidence if it has many terms, and is over twice the largest of them.
    has_many_terms = np.count_nonzero(above, axis=0) >= FEWEST_ROWS
    is_far_beyond = np.abs(sums) / 2 > np.abs(above).max(axis=0)
    is_sure_sum = is_sum & has_many_terms & is_far_beyond

    # At least half of the row's numbers must be sums or means.
    total_cells = (is_sum | is_mean).sum()
    filled_cells = (~np.isnan(last_row)).sum()
    if is_sure_sum.any() and 2 * total_cells >= filled_cells:
        return int(is_sure_sum.argmax())
    return None


def _refuse_cut_cell(end: RawBatch) -> None:
    cells = end.table.columns[-1].to_pylist()
    if _looks_cut(cells[-1], cells[:-1]):
        raise InputError(
            f"{_cell(end, -1, end.table.column_names[-1])}, and the file ends there without a "
            f"newline, so it looks cut off. Export or copy it again. {OR_KEEP}"
        )


def _looks_cut(last: str, others: Sequence[str]) -> bool:
    """Whether a column's last cell is only the start of one like the others."""
    seen = set(others)
    if last in seen or len(others) < FEWEST_ROWS:
        return False
    are_categories = len(seen) <= len(others) / 3
    if not last or are_categories:
        return any(value.startswith(last) for value in seen)
    # Otherwise only a fixed format shows it: as many decimals, or as many characters, in each.
    endings = set(map(_ending, seen))
    return len(endings) == 1 and _ending(last) < min(endings)


class _Ending(NamedTuple):
    """How a cell ends. Cutting a cell short makes its ending compare as smaller."""

    has_decimals: bool
    length: int  # of the decimals with their mark, or else of the whole cell


def _ending(cell: str) -> _Ending:
    if decimals := re.search(r"[.,]\d*$", cell):
        return _Ending(True, len(decimals[0]))
    return _Ending(False, len(cell))
