"""Excel and OpenDocument workbooks. Their cells are read like a text file's."""

import datetime
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from lvqfro.errors import InputError, find_column, quoted
from lvqfro.settings import Settings
from lvqfro.sources.files import SourceFile
from lvqfro.sources.hive import each_file
from lvqfro.sources.last_rows import check_last_rows
from lvqfro.sources.layout import HEAD_ROWS, Header, find_header, fit_header, mentions_target
from lvqfro.sources.raw import Origin, RawBatch
from lvqfro.sources.readers.xlsx import SheetXml
from lvqfro.table.blocks import batch_rows
from lvqfro.table.text import trim

CONVERTED_ROWS = 4096  # at once; few, as their strings may be long
# The reader holds every cell up to the last row and column, however few of them are filled.
MOST_EMPTY_CELLS = 1_000_000
LEAST_FILLED_SHARE = 0.01
INTEGER_LIMIT = 1e19  # a whole number below this is written out in digits

Head = dict[int, list[str]]  # a sheet's first rows, by number


class _Sheet(NamedTuple):
    """A sheet that is not empty, and so may hold the table."""

    place: str  # its file and name, for messages
    content: CalamineSheet
    head: Head


@each_file
def read_excel(file: SourceFile, target: str, settings: Settings) -> Iterator[RawBatch]:
    with file.open() as content:
        workbook = content.read()
    sheet, header = _find_sheet(file, workbook, target, settings)
    name = f"{file}, sheet {sheet.name!r}"
    if cell := SheetXml(workbook, sheet.name).formula_without_value(header.row):
        raise InputError(
            f"{name}, cell {cell} holds a formula whose value was never computed. "
            "Open the workbook in a spreadsheet program, and save it."
        )
    origin = header.origin(name, target, format="excel", sheet=sheet.name)
    rows = islice(_rows(sheet, settings), header.row, None)
    # The blank row gives a header without rows its one batch.
    blank_row = (0, [""] * sheet.width)
    batches = _batches(origin, chain(rows, [blank_row]), settings)
    yield from check_last_rows(batches, settings)


def _refuse_stray_cell(name: str, rows: int, columns: int, filled: int) -> None:
    if rows * columns > max(MOST_EMPTY_CELLS, filled / LEAST_FILLED_SHARE):
        raise InputError(
            f"{name} reaches to row {rows:,} and column {columns:,}, but is almost empty. "
            "Delete the stray cells outside the table (Ctrl+End finds them), or set sheet."
        )


def _batches(
    origin: Origin, rows: Iterator[tuple[int, list[str]]], settings: Settings
) -> Iterator[RawBatch]:
    names = list(origin.undecided)
    rows_per_batch = min(batch_rows(len(names)), CONVERTED_ROWS)
    while by_number := dict(islice(rows, rows_per_batch)):
        columns = {}
        for position, cells in enumerate(zip(*by_number.values(), strict=True)):
            columns[str(position)] = pa.array(cells, pa.string())
        numbers = np.array(list(by_number))
        yield fit_header(RawBatch(origin, pa.table(columns), numbers), names, settings)


def _find_sheet(
    file: SourceFile, workbook: bytes, target: str, settings: Settings
) -> tuple[CalamineSheet, Header]:
    """The one sheet whose header names the target or, without a target, the largest."""
    sheets = _filled_sheets(file, workbook, settings)
    if not sheets:
        raise InputError(f"{file} is empty. Check the workbook and the sheet setting.")

    # Only the sheets that may hold the table are asked for a header, as any other may have none.
    tables = []
    for sheet in _likely_sheets(sheets, target):
        header = find_header(sheet.place, sheet.head, target, settings)
        tables.append((sheet.content, header))
    if not target:
        return tables[0]

    with_target = [
        (sheet, header) for sheet, header in tables if mentions_target(header.cells, target)
    ]
    if len(with_target) > 1:
        raise InputError(
            f"{file} has the column {target!r} in several sheets: "
            f"{quoted(sheet.name for sheet, _ in with_target)}. Set sheet to one of them."
        )
    if not with_target:
        names = dict.fromkeys(name for _, header in tables for name in header.cells)
        find_column(target, names)  # this raises, and suggests the nearest names
    return with_target[0]


def _filled_sheets(file: SourceFile, workbook: bytes, settings: Settings) -> list[_Sheet]:
    """The sheet that the user has set, or else the visible ones. Empty ones are left out."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(workbook))
    if settings.sheet and settings.sheet not in book.sheet_names:
        raise InputError(
            f"{file} has no sheet {settings.sheet!r}. Its sheets are {quoted(book.sheet_names)}."
        )
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    names = [settings.sheet] if settings.sheet else visible

    sheets = {}
    for name in names:
        place = f"{file}, sheet {name!r}"
        extent = SheetXml(workbook, name).extent()
        _refuse_stray_cell(place, extent.rows, extent.columns, extent.filled_cells)
        content = book.get_sheet_by_name(name, load_merged_cells=False)
        # Other formats show their extent only now. Few cells fit in a byte, even compressed.
        _refuse_stray_cell(place, content.height, content.width, len(workbook))
        head = dict(islice(_rows(content, settings), HEAD_ROWS)) if content.height else {}
        if any(map(trim, _all_cells(head))):
            sheets[name] = _Sheet(place, content, head)
    return list(sheets.values())


def _likely_sheets(sheets: list[_Sheet], target: str) -> list[_Sheet]:
    """The sheets that mention the target and are no data dictionary, or else the largest."""
    mentioning = [sheet for sheet in sheets if mentions_target(_all_cells(sheet.head), target)]
    likely = []
    for sheet in mentioning:
        others = (other for other in mentioning if other is not sheet)
        if not any(_describes(sheet.head, other.head, target) for other in others):
            likely.append(sheet)
    if likely:
        return likely
    return [max(sheets, key=lambda sheet: sheet.content.height * sheet.content.width)]


def _all_cells(head: Head) -> Iterator[str]:
    return chain.from_iterable(head.values())


def _describes(head: Head, other: Head, target: str) -> bool:
    """Whether a column of one sheet lists the other's column names, as a data dictionary does."""

    def words(cells: Iterable[str]) -> set[str]:
        return {trim(cell).casefold() for cell in cells if any(map(str.isalpha, cell))}

    columns = [words(column) for column in zip(*head.values(), strict=True)]
    headers = [words(cells) for cells in other.values() if mentions_target(cells, target)]
    for header in headers:
        for column in columns:
            listed = len(header & column)
            if listed > 1 and listed > len(header) / 2:
                return True
    return False


def _rows(sheet: CalamineSheet, settings: Settings) -> Iterator[tuple[int, list[str]]]:
    mark = "," if settings.decimal == "," else "."
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows, start=1):
        yield number, [_as_text(cell, mark) for cell in cells]


def _as_text(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float):
        # A workbook stores every number as a float.
        if cell.is_integer() and abs(cell) < INTEGER_LIMIT:
            return str(int(cell))
        return repr(cell).replace(".", decimal_mark)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.timedelta):
        return _as_text(cell.total_seconds(), decimal_mark)
    return str(cell)
