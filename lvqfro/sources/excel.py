"""Excel and OpenDocument workbooks. Their cells go the way of a text file's."""

import datetime
import io
from collections.abc import Iterator, Sequence
from itertools import islice

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from lvqfro.errors import InputError, find_column, quoted
from lvqfro.settings import Settings
from lvqfro.sources.layout import HEAD_ROWS, Header, find_header, name_columns, refuse_totals
from lvqfro.sources.listing import SourceFile
from lvqfro.sources.raw import Holds, RawTable, Rows, from_records, is_target, text_schema, tidy
from lvqfro.table.blocks import batch_rows


def read_excel(file: SourceFile, target: str, settings: Settings) -> RawTable:
    with file.open() as content:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content.read()))
    sheet, header = _find_sheet(file, book, target, settings)
    name = f"{file}, sheet {sheet.name!r}"
    names, reading = name_columns(header, target)
    schema = text_schema(names)

    def batches() -> Iterator[Rows]:
        rows = islice(_rows(sheet, settings), header.row, None)
        while records := dict(islice(rows, batch_rows(len(names)))):
            yield tidy(name, from_records(name, schema, records), settings)

    reading = {"format": "excel", "sheet": sheet.name, **reading}
    undecided = dict.fromkeys(names, Holds.ANYTHING)
    return RawTable(name, schema, refuse_totals(name, batches()), reading, undecided)


def _find_sheet(
    file: SourceFile, book: CalamineWorkbook, target: str, settings: Settings
) -> tuple[CalamineSheet, Header]:
    if settings.sheet and settings.sheet not in book.sheet_names:
        raise InputError(
            f"{file} has no sheet {settings.sheet!r}. Its sheets are {quoted(book.sheet_names)}."
        )
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    tables = []
    for name in [settings.sheet] if settings.sheet else shown:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height:
            head = dict(islice(_rows(sheet, settings), HEAD_ROWS))
            tables.append((sheet, find_header(f"{file}, {sheet.name!r}", head, target, settings)))
    if not tables:
        raise InputError(f"{file} is empty. Check the workbook and the sheet setting.")
    if not target:
        return max(tables, key=lambda table: table[0].height * table[0].width)
    naming = [table for table in tables if any(is_target(name, target) for name in table[1].names)]
    if len(naming) > 1:
        raise InputError(
            f"{file} has the column {target!r} in several sheets: "
            f"{quoted(sheet.name for sheet, _ in naming)}. Set sheet to one of them."
        )
    if not naming:
        find_column(target, dict.fromkeys(n for _, header in tables for n in header.names))
    return naming[0]


def _rows(sheet: CalamineSheet, settings: Settings) -> Iterator[tuple[int, list[str]]]:
    mark = "," if settings.decimal == "," else "."
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows, start=1):
        yield number, [_spell(cell, mark) for cell in cells]


def _spell(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float):
        # A workbook stores every number as a float.
        if cell.is_integer() and abs(cell) < 1e19:
            return str(int(cell))
        return repr(cell).replace(".", decimal_mark)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.timedelta):
        return _spell(cell.total_seconds(), decimal_mark)
    return str(cell)
