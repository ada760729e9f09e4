"""Splits delimited text into cells with Arrow's CSV parser, and numbers its rows by line."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lvqfro.errors import InputError
from lvqfro.settings import Limits, Settings
from lvqfro.sources.last_rows import check_last_rows
from lvqfro.sources.layout import fit_header
from lvqfro.sources.raw import Origin, RawBatch, check_width, longest_row, too_large


class Chunk(NamedTuple):
    first_line: int
    text: str  # whole rows, each with its newline
    lacks_newline: bool = False  # whether the file ends here, and the last newline is ours


class NumberedRows(NamedTuple):
    table: pa.Table  # of strings
    numbers: np.ndarray  # of the line on which each row starts


@dataclass(frozen=True)
class Dialect:
    """How a file writes its cells, with the regular expressions that follow from that."""

    separator: str
    quote: str = '"'
    escape: str = ""
    comment: str = ""  # starts a line that is not a row

    @property
    def _edge(self) -> str:
        """The characters between which a cell stands, for use in a character class."""
        return re.escape(self.separator) + "\n"

    def _quoted(self, never: str = "") -> str:
        """The pattern of a quoted cell, up to its closing quote. It holds none of `never`."""
        quote = self.quote
        escape = re.escape(self.escape)
        escaped = rf"|{escape}[\s\S]" if escape else ""
        return f"{quote}(?:[^{quote}{escape}{never}]++|{quote}{quote}{escaped})*+"

    def _cells(self, stop: str = "") -> str:
        """The pattern of cells. A stray quote does not match, where Arrow would swallow rows."""
        quote = self.quote
        edge = self._edge
        # A quoted cell may span lines only if its closing quote ends the cell.
        ending_cell = f"{self._quoted()}{quote}(?= *[{edge}])"
        on_one_line = self._quoted(never="\n") + quote

        unquoted_text = f"[^{quote}{stop}]++"
        quoted_cell = f"(?<![^{edge}])(?:{ending_cell}|{on_one_line})"
        quote_inside_cell = f"(?<=[^{edge}]){quote}"
        return f"(?:{unquoted_text}|{quoted_cell}|{quote_inside_cell})*+"

    @property
    def row(self) -> str:
        """The pattern of one row, with its newline."""
        return self._cells(stop="\n") + "\n"

    def end_of_rows(self, text: str) -> int:
        """Where the last whole row ends."""
        end = text.rfind("\n") + 1
        if re.compile(self._cells()).fullmatch(text, 0, end):  # quicker than row by row
            return end
        rows = re.match(f"(?:{self.row})*+", text)
        return rows.end() if rows else 0

    def clean(self, text: str) -> str:
        """Removes comments, and the spaces before a cell that would hide its quote."""
        if self.comment:
            text = re.sub(rf"(?m)^[ \t]*{self.comment}.*$(?=\n)", "", text)
        cell_start = f"(?<![^{self._edge}])"
        is_padded = f" {self.quote}" in text and re.search(f"{cell_start} +{self.quote}", text)
        if is_padded or self.separator == " ":
            # A quoted cell is matched whole and put back, so that the spaces within it stay.
            return re.sub(f"{cell_start} *({self._quoted()}{self.quote}?)?", r"\1", text)
        return text


def whole_rows(
    name: str, blocks: Iterable[str], dialect: Dialect, limits: Limits, line: int = 1
) -> Iterator[Chunk]:
    """Blocks of text, cut again so that none ends inside a row. They start on this `line`."""
    first_line = line
    rest = ""  # the start of a row that the next block goes on with
    for block in chain(blocks, [None]):
        # After the last block we add a newline, which ends a last row that lacks one.
        is_file_end = block is None
        text = dialect.clean(rest + ("\n" if block is None else block))
        end = dialect.end_of_rows(text)
        # Even a file with no rows gives one chunk, which holds a blank line.
        is_spare_newline = is_file_end and not rest and line != first_line
        if end and not is_spare_newline:
            lacks_newline = is_file_end and bool(rest.strip())
            yield Chunk(line, text[:end], lacks_newline)
        line += text.count("\n", 0, end)
        rest = text[end:]
        if len(rest) > longest_row(limits):
            raise too_large(f"A cell, or an open quote, in {name}, row {line}", limits)
    if rest:
        raise InputError(
            f"{name}, row {line} opens a quote that does not close at the end of a cell. "
            "Close it or remove it."
        )


def split_rows(
    name: str, chunk: Chunk, width: int, dialect: Dialect, limits: Limits
) -> list[NumberedRows]:
    """A table of strings for each length of row, the usual `width` first, with line numbers.

    With a `width` of 1, the header is not known yet.
    """
    # Arrow parses one width at a time. The text of any other row is set aside here, by its width
    # and then by its position among the chunk's rows.
    odd_rows: dict[int, dict[int, str]] = defaultdict(dict)
    widest = width if width > 1 else limits.max_columns + 1

    def set_aside(row: Any) -> str:
        # A spreadsheet may pad each row with thousands of separators, and each column costs time.
        text = row.text
        padding = len(text) - len(text.rstrip(dialect.separator))
        excess = max(row.actual_columns - widest, 0)
        spare = min(padding, excess)
        odd_rows[row.actual_columns - spare][row.number - 1] = text[: len(text) - spare] + "\n"
        return "skip"

    usual = _parse(chunk.text, width, dialect, set_aside)
    odd_positions = [position for rows in odd_rows.values() for position in rows]
    numbers = _line_numbers(chunk, len(usual) + len(odd_positions), dialect)

    most_cells = max(odd_rows, default=0)
    if most_cells > limits.max_columns + 1:
        first_position = min(odd_rows[most_cells])
        check_width(f"{name}, row {numbers[first_position]}", most_cells, limits)

    parts = [NumberedRows(usual, np.delete(numbers, odd_positions))]
    for odd_width, rows in odd_rows.items():
        table = _parse("".join(rows.values()), odd_width, dialect)
        parts.append(NumberedRows(table, numbers[list(rows)]))
    return parts


def _line_numbers(chunk: Chunk, rows: int, dialect: Dialect) -> np.ndarray:
    """The line on which each of the chunk's rows starts."""
    lines_per_row = np.ones(rows, np.int64)
    if rows != chunk.text.count("\n"):  # some quoted cell spans lines
        lines_per_row = np.array([row.count("\n") for row in re.findall(dialect.row, chunk.text)])
    return chunk.first_line + np.cumsum(lines_per_row) - lines_per_row


def read_rows(
    origin: Origin, chunks: Iterable[Chunk], dialect: Dialect, settings: Settings
) -> Iterator[RawBatch]:
    """The rows below a header, as trimmed strings."""
    names = list(origin.undecided)
    lacks_newline = False

    def as_batch(chunk: Chunk) -> RawBatch:
        nonlocal lacks_newline
        lacks_newline = chunk.lacks_newline
        parts = split_rows(origin.name, chunk, len(names), dialect, settings)
        batches = [RawBatch(origin, part.table, part.numbers) for part in parts]
        fitted = [fit_header(batch, names, settings) for batch in batches]
        table = pa.concat_tables(part.table for part in fitted)
        numbers = np.concatenate([part.numbers for part in fitted])
        # Rows of another width were set aside, and go back to their places.
        if len(table) > len(fitted[0].table):
            table = table.take(np.argsort(numbers))
            numbers = np.sort(numbers)
        return RawBatch(origin, table, numbers)

    return check_last_rows(map(as_batch, chunks), settings, lambda: lacks_newline)


def _parse(
    text: str, width: int, dialect: Dialect, on_other_width: Callable[[Any], str] | None = None
) -> pa.Table:
    data = text.encode()
    names = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_other_width,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
