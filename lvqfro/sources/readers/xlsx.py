"""Looks into an .xlsx file's XML for two things that the workbook reader does not tell."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from lvqfro.sources.files import BLOCK_BYTES

_CELL = rb'<(?:\w+:)?c\s(?=[^>]*?\br="([A-Z]+)(\d+)")'
_FILLED = re.compile(_CELL + rb"[^>]*+(?<!/)>(?!\s*</)")
_FORMULA = re.compile(
    _CELL
    + rb"([^>]*+)>\s*<(?:\w+:)?f\b[^>]*+(?:(?<=/)>|>[^<]*+<[^>]*+>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)


class SheetXml:
    """Of a workbook in another format, it finds no cells."""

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
        (entry,) = (e for e in book.iterfind("{*}sheets/{*}sheet") if e.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        self.path = target[1:] if target.startswith("/") else f"xl/{target}"
        self.is_recalculated_on_opening = any(
            options.get("fullCalcOnLoad") in ("1", "true") for options in book.iterfind("{*}calcPr")
        )

    def extent(self) -> tuple[int, int, int]:
        """The last row and the last column that hold anything, and the number of such cells."""
        rows = 0
        letters = set[bytes]()
        count = 0
        for block in self._blocks():
            if cells := _FILLED.findall(block):
                letters.update(column for column, _ in cells)
                rows = max(rows, int(cells[-1][1]))
                count = count + len(cells)
        last = max(letters, key=lambda column: (len(column), column), default=b"")
        return rows, sum((c - 64) * 26**place for place, c in enumerate(reversed(last))), count

    def formula_without_value(self, first_row: int) -> str | None:
        """The first such cell from this row on, as in C2."""
        zero = None
        all_zero = self.is_recalculated_on_opening
        for block in self._blocks():
            for column, row, attributes, value in _FORMULA.findall(block) if b"f>" in block else ():
                if int(row) < first_row:
                    continue
                # A formula whose result is the empty string has the type str.
                if not value and b't="str"' not in attributes:
                    return str((column + row).decode())
                zero = zero or (column + row).decode()
                all_zero = all_zero and value == b"0"
        # Some writers store 0 for every formula, and ask the spreadsheet to compute them.
        return zero if all_zero else None

    def _blocks(self) -> Iterator[bytes]:
        """The XML, cut after the tags of rows."""
        if not self.path or self.path not in self.archive.namelist():
            return
        with self.archive.open(self.path) as xml:
            rest = b""
            while block := xml.read(BLOCK_BYTES):
                rows, end, rest = (rest + block).rpartition(b"row>")
                yield rows + end
