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
from lvqfro.sources.files import BLOCK_BYTES
from lvqfro.sources.last_rows import check_last_rows
from lvqfro.sources.layout import fit_header
from lvqfro.sources.raw import Origin, RawBatch, check_width, too_large


class Chunk(NamedTuple):
    first_line: int
    text: str  # whole rows, each with its newline
    lacks_newline: bool = False  # whether the file ends here, and the last newline is ours


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str = ""
    comment: str = ""  # starts a line that is not a row

    def _quoted(self, never: str = "") -> str:
        """The pattern of a quoted cell, up to its closing quote."""
        quote = self.quote
        escape = re.escape(self.escape)
        escaped = rf"|{escape}[\s\S]" if escape else ""
        return f"{quote}(?:[^{quote}{escape}{never}]++|{quote}{quote}{escaped})*+"

    def _cells(self, stop: str = "") -> str:
        """The pattern of cells. A stray quote does not match, where Arrow would swallow rows."""
        quote = self.quote
        edge = re.escape(self.separator) + "\n"
        on_one_line = self._quoted(never="\n")
        closed = f"{self._quoted()}{quote}(?= *[{edge}])|{on_one_line}{quote}"
        return f"(?:[^{quote}{stop}]++|(?<![^{edge}])(?:{closed})|(?<=[^{edge}]){quote})*+"

    @property
    def row(self) -> str:
        return self._cells(stop="\n") + "\n"

    def end_of_rows(self, text: str) -> int:
        """Where the last whole row ends."""
        end = text.rfind("\n") + 1
        if re.compile(self._cells()).fullmatch(text, 0, end):  # quicker than row by row
            return end
        rows = re.match(f"(?:{self.row})*+", text)
        return rows.end() if rows else 0

    def clean(self, text: str) -> str:
        """Without comments, and without the spaces before a cell that would hide its quote."""
        if self.comment:
            text = re.sub(rf"(?m)^[ \t]*{self.comment}.*$(?=\n)", "", text)
        edge = re.escape(self.separator) + "\n"
        padded = f" {self.quote}" in text and re.search(f"(?<![^{edge}]) +{self.quote}", text)
        if padded or self.separator == " ":
            return re.sub(f"(?<![^{edge}]) *({self._quoted()}{self.quote}?)?", r"\1", text)
        return text


def whole_rows(
    name: str, blocks: Iterable[str], dialect: Dialect, limits: Limits, line: int = 1
) -> Iterator[Chunk]:
    """Blocks of text, cut again so that none ends inside a row."""
    first = line
    rest = ""
    for block in chain(blocks, [None]):
        text = dialect.clean(rest + ("\n" if block is None else block))
        end = dialect.end_of_rows(text)
        # Even a file with no rows gives one chunk, which holds a blank line.
        if end and (block is not None or rest or line == first):
            yield Chunk(line, text[:end], block is None and bool(rest.strip()))
        line = line + text.count("\n", 0, end)
        rest = text[end:]
        if len(rest) > 4 * limits.max_cell_bytes + BLOCK_BYTES:
            raise too_large(f"A cell, or an open quote, in {name}, row {line}", limits)
    if rest:
        raise InputError(
            f"{name}, row {line} opens a quote that does not close at the end of a cell. "
            "Close it or remove it."
        )


def split_rows(
    name: str, chunk: Chunk, width: int, dialect: Dialect, limits: Limits
) -> list[tuple[pa.Table, np.ndarray]]:
    """A table of strings for each length of row, the usual `width` first, with line numbers.

    With a `width` of 1, the header is not known yet.
    """
    others: dict[int, dict[int, str]] = defaultdict(dict)
    widest = width if width > 1 else limits.max_columns + 1

    def set_aside(row: Any) -> str:
        # A spreadsheet may pad each row with thousands of separators, and each column costs time.
        padding = len(row.text) - len(row.text.rstrip(dialect.separator))
        spare = min(padding, max(row.actual_columns - widest, 0))
        others[row.actual_columns - spare][row.number - 1] = row.text[: -spare or None] + "\n"
        return "skip"

    usual = _parse(chunk.text, width, dialect, set_aside)
    odd = [position for rows in others.values() for position in rows]
    lines = np.ones(len(usual) + len(odd), np.int64)
    if len(lines) != chunk.text.count("\n"):
        lines = np.array([row.count("\n") for row in re.findall(dialect.row, chunk.text)])
    numbers = chunk.first_line + np.cumsum(lines) - lines
    if (cells := max(others, default=0)) > limits.max_columns + 1:
        check_width(f"{name}, row {numbers[min(others[cells])]}", cells, limits)
    return [(usual, np.delete(numbers, odd))] + [
        (_parse("".join(rows.values()), cells, dialect), numbers[list(rows)])
        for cells, rows in others.items()
    ]


def read_rows(
    origin: Origin, chunks: Iterable[Chunk], dialect: Dialect, settings: Settings
) -> Iterator[RawBatch]:
    """The rows below a header, as trimmed strings."""
    names = list(origin.undecided)
    lacks_newline = False

    def batch(chunk: Chunk) -> RawBatch:
        nonlocal lacks_newline
        lacks_newline = chunk.lacks_newline
        parts = split_rows(origin.name, chunk, len(names), dialect, settings)
        fitted = [fit_header(RawBatch(origin, *part), names, settings) for part in parts]
        table = pa.concat_tables(part.table for part in fitted)
        numbers = np.concatenate([part.numbers for part in fitted])
        if len(table) > len(fitted[0].table):
            table = table.take(np.argsort(numbers))
            numbers = np.sort(numbers)
        return RawBatch(origin, table, numbers)

    return check_last_rows(map(batch, chunks), settings, lambda: lacks_newline)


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
