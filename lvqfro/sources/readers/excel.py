"""Excel and OpenDocument workbooks. Their cells are read like a text file's."""

import datetime
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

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
from lvqfro.sources.layout import HEAD_ROWS, Header, find_header, fit_header, is_target
from lvqfro.sources.raw import Origin, RawBatch
from lvqfro.sources.readers.xlsx import SheetXml
from lvqfro.table.blocks import batch_rows
from lvqfro.table.text import trim

CONVERTED_ROWS = 4096  # at once; few, as their strings may be long
# The reader holds every cell up to the last row and column, however few of them are filled.
MOST_EMPTY_CELLS = 1_000_000
LEAST_FILLED_SHARE = 0.01

Head = dict[int, list[str]]  # a sheet's first rows, by number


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
    batches = _batches(origin, chain(rows, [(0, [""] * sheet.width)]), settings)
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
    while some := dict(islice(rows, min(batch_rows(len(names)), CONVERTED_ROWS))):
        columns = {
            str(n): pa.array(cells, pa.string())
            for n, cells in enumerate(zip(*some.values(), strict=True))
        }
        yield fit_header(RawBatch(origin, pa.table(columns), np.array(list(some))), names, settings)


def _find_sheet(
    file: SourceFile, workbook: bytes, target: str, settings: Settings
) -> tuple[CalamineSheet, Header]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(workbook))
    if settings.sheet and settings.sheet not in book.sheet_names:
        raise InputError(
            f"{file} has no sheet {settings.sheet!r}. Its sheets are {quoted(book.sheet_names)}."
        )
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    heads: dict[str, tuple[CalamineSheet, Head]] = {}
    for name in [settings.sheet] if settings.sheet else shown:
        place = f"{file}, sheet {name!r}"
        _refuse_stray_cell(place, *SheetXml(workbook, name).extent())
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        # Other formats show their extent only now. Few cells fit in a byte, even compressed.
        _refuse_stray_cell(place, sheet.height, sheet.width, len(workbook))
        head = dict(islice(_rows(sheet, settings), HEAD_ROWS)) if sheet.height else {}
        if any(map(trim, chain.from_iterable(head.values()))):
            heads[place] = sheet, head
    if not heads:
        raise InputError(f"{file} is empty. Check the workbook and the sheet setting.")
    sizes = {place: sheet.height * sheet.width for place, (sheet, _) in heads.items()}
    largest = max(sizes, key=sizes.__getitem__)
    # Only the sheets that may hold the table are asked for a header, as any other may have none.
    places = [
        place for place, (_, head) in heads.items() if _mentions(chain(*head.values()), target)
    ]
    places = [
        place
        for place in places
        if not any(_describes(heads[place][1], heads[p][1], target) for p in places if p != place)
    ]
    tables = [
        (heads[p][0], find_header(p, heads[p][1], target, settings)) for p in places or [largest]
    ]
    if not target:
        return tables[0]
    naming = [table for table in tables if any(is_target(name, target) for name in table[1].cells)]
    if len(naming) > 1:
        raise InputError(
            f"{file} has the column {target!r} in several sheets: "
            f"{quoted(sheet.name for sheet, _ in naming)}. Set sheet to one of them."
        )
    if not naming:
        find_column(target, dict.fromkeys(n for _, header in tables for n in header.cells))
    return naming[0]


def _mentions(cells: Iterable[str], target: str) -> bool:
    return any(is_target(cell, target) for cell in cells)


def _describes(head: Head, other: Head, target: str) -> bool:
    """Whether a column of one sheet lists the other's column names, as a data dictionary does."""

    def names(cells: Iterable[str]) -> set[str]:
        return {trim(cell).casefold() for cell in cells if any(map(str.isalpha, cell))}

    lists = [names(column) for column in zip(*head.values(), strict=True)]
    rows = [names(cells) for cells in other.values() if _mentions(cells, target)]
    return any(2 * len(row & listed) > max(len(row), 2) for row in rows for listed in lists)


def _rows(sheet: CalamineSheet, settings: Settings) -> Iterator[tuple[int, list[str]]]:
    mark = "," if settings.decimal == "," else "."
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows, start=1):
        yield number, [_as_text(cell, mark) for cell in cells]


def _as_text(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float):
        # A workbook stores every number as a float.
        if cell.is_integer() and abs(cell) < 1e19:
            return str(int(cell))
        return repr(cell).replace(".", decimal_mark)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.timedelta):
        return _as_text(cell.total_seconds(), decimal_mark)
    return str(cell)
