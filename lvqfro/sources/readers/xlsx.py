"""Looks into an .xlsx file's XML for two things that the workbook reader does not tell."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from lvqfro.sources.files import BLOCK_BYTES

# This matches the start of a cell's tag, and captures the column's letters and the row's number.
_CELL = rb'<(?:\w+:)?c\s(?=[^>]*?\br="([A-Z]+)(\d+)")'
_FILLED = re.compile(_CELL + rb"[^>]*+(?<!/)>(?!\s*</)")
# This also captures the cell's attributes, and the value that is stored for its formula.
_FORMULA = re.compile(
    _CELL
    + rb"([^>]*+)>\s*<(?:\w+:)?f\b[^>]*+(?:(?<=/)>|>[^<]*+<[^>]*+>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)


class Extent(NamedTuple):
    """How far a sheet's filled cells reach, and how many they are."""

    rows: int
    columns: int
    filled_cells: int


class SheetXml:
    """The XML of one sheet. In a workbook of another format, it finds no cells."""

    def __init__(self, workbook: bytes, sheet: str) -> None:
        self.path = ""
        self.is_recalculated_on_opening = False
        if not zipfile.is_zipfile(io.BytesIO(workbook)):
            return
        self.archive = zipfile.ZipFile(io.BytesIO(workbook))
        if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(self.archive.namelist()):
            return
        book = ElementTree.fromstring(self.archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(self.archive.read("xl/_rels/workbook.xml.rels"))
        self.path = _sheet_path(book, links, sheet)
        self.is_recalculated_on_opening = any(
            options.get("fullCalcOnLoad") in ("1", "true") for options in book.iterfind("{*}calcPr")
        )

    def extent(self) -> Extent:
        last_row = 0
        columns = set[bytes]()
        filled_cells = 0
        for block in self._blocks():
            if cells := _FILLED.findall(block):
                columns.update(column for column, _ in cells)
                _, row = cells[-1]
                last_row = max(last_row, int(row))
                filled_cells += len(cells)
        last_column = max(map(_column_number, columns), default=0)
        return Extent(last_row, last_column, filled_cells)

    def formula_without_value(self, first_row: int) -> str | None:
        """The first cell from this row on whose formula was never computed, such as C2."""
        # Some writers store 0 for every formula, and ask the spreadsheet to compute them.
        all_are_placeholders = self.is_recalculated_on_opening
        first_formula = None
        for block in self._blocks():
            if b"f>" not in block:
                continue
            for column, row, attributes, value in _FORMULA.findall(block):
                if int(row) < first_row:
                    continue
                # A formula whose result is the empty string has the type str.
                if not value and b't="str"' not in attributes:
                    return str((column + row).decode())
                if first_formula is None:
                    first_formula = (column + row).decode()
                if value != b"0":
                    all_are_placeholders = False
        return first_formula if all_are_placeholders else None

    def _blocks(self) -> Iterator[bytes]:
        """The XML, cut after the tags of rows."""
        if not self.path or self.path not in self.archive.namelist():
            return
        with self.archive.open(self.path) as xml:
            rest = b""
            while block := xml.read(BLOCK_BYTES):
                rows, end, rest = (rest + block).rpartition(b"row>")
                yield rows + end


def _sheet_path(book: ElementTree.Element, links: ElementTree.Element, sheet: str) -> str:
    """Where the sheet is in the archive. `book` has its id, and `links` has that id's path."""
    entries = book.iterfind("{*}sheets/{*}sheet")
    (entry,) = (entry for entry in entries if entry.get("name") == sheet)
    link_id = next(value for key, value in entry.items() if key.endswith("}id"))
    path = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
    return path[1:] if path.startswith("/") else f"xl/{path}"


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26 and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
