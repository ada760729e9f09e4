"""How a sheet or text file ends: in rows, in a footer of notes and totals, or cut off."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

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
    """One file's strings, without a footer. `lacks_newline` is asked once all have been read."""
    last: list[RawBatch] = []
    for batch in _hold_back(batches, last):
        yield _with_every_cell(batch)
    if not last:
        return
    end = _joined(last)
    kept = len(end.table) if settings.keep_last_rows else _rows_above_footer(end, settings)
    yield from map(_with_every_cell, _up_to(last, kept))
    cells = end.table.columns[-1].to_pylist() if lacks_newline() and kept == len(end.table) else []
    if cells and not settings.keep_last_rows and _looks_cut(cells[-1], cells[:-1]):
        raise InputError(
            f"{_cell(end, -1, end.table.column_names[-1])}, and the file ends there without a "
            f"newline, so it looks cut off. Export or copy it again. {OR_KEEP}"
        )


def check_sums(batches: Iterable[RawBatch], settings: ReadSettings) -> Iterator[RawBatch]:
    """Typed rows, without any that ends a file with its sums. No word need mark such a row."""
    for _, of_file in groupby(batches, lambda batch: batch.origin.name):
        last: list[RawBatch] = []
        totals = np.zeros((2, 1))
        for batch in _hold_back(of_file, last):
            totals = totals + _sums_and_counts(batch.table)
            yield batch
        if last:
            yield from _up_to(last, _rows_above_sums(_joined(last), totals, settings))


def _rows_above_sums(end: RawBatch, earlier: np.ndarray, settings: ReadSettings) -> int:
    """`earlier` has the sums and counts of the file's rows before these."""
    names = [field.name for field in end.table.schema if is_number(field.type)]
    start = max(len(end.table) - COMPARED_ROWS, 0)
    rows = len(end.table)
    earlier = earlier + _sums_and_counts(end.table[:start])
    numbers = np.array([as_numbers(end.table[name][start:]) for name in names]).T
    for row in range(max(rows - TOTAL_ROWS, FEWEST_ROWS), rows if names else 0):
        if (column := _summed_column(numbers[: row - start + 1], earlier)) is not None:
            # Any rows that follow could be real ones, below a subtotal.
            if settings.skip_footer and row == rows - 1:
                return row
            raise InputError(
                f"{_cell(end, row, names[column])}, the sum of the rows above, so this looks like "
                f"a row of totals. {_remedy(row == rows - 1)}"
            )
    return rows


def _hold_back(batches: Iterable[RawBatch], last: list[RawBatch]) -> Iterator[RawBatch]:
    """All but the last batches with rows, which are left in `last`."""
    for batch in batches:
        if not len(batch.table):
            yield batch
            continue
        last.append(batch)
        if len(last) > HELD_BATCHES:
            yield last.pop(0)


def _joined(batches: Sequence[RawBatch]) -> RawBatch:
    table = pa.concat_tables(batch.table for batch in batches)
    return RawBatch(batches[0].origin, table, np.concatenate([b.numbers for b in batches]))


def _up_to(batches: Iterable[RawBatch], rows: int) -> Iterator[RawBatch]:
    for origin, table, numbers in batches:
        yield RawBatch(origin, table[:rows], numbers[:rows])
        rows = max(rows - len(table), 0)


def _cell(batch: RawBatch, row: int, name: str) -> Cell:
    return Cell(
        batch.origin.name, batch.numbers[row], name, as_text(batch.table[name][row].as_py())
    )


def _remedy(is_last: bool) -> str:
    return f"Remove it{', or set skip_footer' * is_last}. {OR_KEEP}"


def _with_every_cell(batch: RawBatch) -> RawBatch:
    table = batch.table
    if table.columns[-1].null_count:
        row = pc.index(table.columns[-1].is_null(), True).as_py()
        present = sum(column[row].is_valid for column in table.columns)
        raise InputError(
            f"{batch.origin.name}, row {batch.numbers[row]} ends before column "
            f"{table.column_names[present]!r}: it has {present} of the header's "
            f"{table.num_columns} cells. Complete the row or remove it."
        )
    return batch


def _rows_above_footer(end: RawBatch, settings: ReadSettings) -> int:
    table = end.table
    start = max(len(table) - NOTE_ROWS - TOTAL_ROWS, 0)
    rows: dict[int, Row] = dict(enumerate(table[start:].to_pylist(), start))
    # What the columns are like shows in the rows up to the last one that is well filled.
    body = table[
        : 1 + max((n for n, row in rows.items() if not _is_sparse(row)), default=start - 1)
    ]
    kept = len(table)
    reason = ""
    while kept - 1 in rows:
        if name := _total_label(rows[kept - 1], table):
            reason = f"{_cell(end, kept - 1, name)}, so this looks like a row of totals."
        elif name := _note(rows[kept - 1], body):
            reason = (
                f"{_cell(end, kept - 1, name)} and little else follows, "
                "so this looks like a footer of notes."
            )
        else:
            break
        kept -= 1
    if reason and not settings.skip_footer:
        raise InputError(f"{reason} {_remedy(True)}")
    for position in range(max(kept - TOTAL_ROWS, start), kept):
        if name := _total_label(rows[position], table):
            cell = _cell(end, position, name)
            raise InputError(f"{cell}, so this looks like a row of totals. {_remedy(False)}")
    return kept


def _has_letters(cell: str | None) -> bool:
    return any(map(str.isalpha, cell or ""))


def _total_label(row: Row, table: pa.Table) -> str | None:
    """The column of a word such as Total, if the row has no other and it is no category there."""
    names = [name for name, cell in row.items() if _has_letters(cell)]
    if len(names) == 1 and re.match(_TOTAL, word := row[names[0]] or "", re.IGNORECASE):
        return names[0] if pc.sum(pc.equal(table[names[0]], word)).as_py() == 1 else None
    return None


def _is_sparse(row: Row) -> bool:
    return sum(map(bool, row.values())) <= max(1, len(row) // 3)


def _note(row: Row, body: pa.Table) -> str | None:
    """The column in which a nearly empty row starts with words unlike those of the rows above."""
    name, cell = next((name, cell) for name, cell in row.items() if cell)
    if not (len(body) and _is_sparse(row) and _has_letters(cell)):
        return None
    above = [value for value in pc.unique(body[name]).to_pylist() if value]
    is_longer = len(cell) > max(map(len, above), default=0)
    is_short_line = None in row.values() and cell not in above
    return name if is_longer or is_short_line or not any(map(_has_letters, above)) else None


def _sums_and_counts(table: pa.Table) -> np.ndarray:
    columns = (column for column in table.columns if is_number(column.type))
    floats = [column.cast(pa.float64(), safe=False) for column in columns]
    sums = [pc.sum(column, min_count=0).as_py() for column in floats]
    return np.array([sums, [len(column) - column.null_count for column in floats]], float)


@np.errstate(over="ignore", invalid="ignore")
def _summed_column(numbers: np.ndarray, earlier: np.ndarray) -> int | None:
    """If the last row holds totals of those above, a column whose sum cannot be a coincidence."""
    above = np.nan_to_num(numbers[:-1])
    row = numbers[-1]
    sums = earlier[0] + above.sum(axis=0)
    counts = earlier[1] + np.isfinite(numbers[:-1]).sum(axis=0)
    is_sum = np.isfinite(row) & np.isclose(row, sums, SUM_TOLERANCE, 0)
    is_mean = np.isclose(row, sums / np.maximum(counts, 1), SUM_TOLERANCE, 0)
    telling = is_sum & (np.count_nonzero(above, axis=0) >= FEWEST_ROWS)
    telling &= np.abs(sums) / 2 > np.abs(above).max(axis=0)
    if telling.any() and 2 * (is_sum | is_mean).sum() >= (~np.isnan(row)).sum():
        return int(telling.argmax())
    return None


def _looks_cut(last: str, others: Sequence[str]) -> bool:
    """Whether a column's last cell is only the start of one like the others."""
    seen = set(others)
    if last in seen or len(others) < FEWEST_ROWS:
        return False
    if not last or len(seen) <= len(others) / 3:  # categories
        return any(value.startswith(last) for value in seen)
    # Otherwise only a fixed format shows it: as many decimals, or as many characters, in each.
    formats = set(map(_ending, seen))
    return len(formats) == 1 and _ending(last) < min(formats)


def _ending(cell: str) -> tuple[bool, int]:
    decimals = re.search(r"[.,]\d*$", cell)
    return bool(decimals), len(decimals[0] if decimals else cell)
