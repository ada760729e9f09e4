"""Printing. Names and labels come from users' tables, so they must not steer the terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TextIO

from cyclopts import Parameter

from lvqfro.wording import printable

AsJson = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON.")]
UNLIMITED_WIDTH = 1_000_000


def displayable(text: str, stream: TextIO) -> str:
    """One line, with escapes for control characters and for those that the stream cannot encode."""
    encoding = stream.encoding or "utf-8"
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def say(line: str, stream: TextIO | None = None) -> None:
    """Print one line. A newline in it is escaped, so a label cannot forge another line."""
    stream = stream or sys.stdout
    print(displayable(line, stream), file=stream, flush=True)


def say_lines(lines: Iterable[str], stream: TextIO | None = None) -> None:
    for line in lines:
        say(line, stream)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row, never wrapped or cut, so that the table can be searched with grep."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cells(row: Sequence[object]) -> list[Text]:
        return [Text(displayable(str(cell), sys.stdout)) for cell in row]  # Text is never markup

    table = Table(box=None, pad_edge=False)
    for title in cells(header):
        table.add_column(title)
    for row in rows:
        table.add_row(*cells(row))
    for line in Console(width=UNLIMITED_WIDTH).render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip(), flush=True)
