"""Printing. Names and labels come from users' tables, so they must not steer the terminal."""

import json
import sys
from collections.abc import Sequence
from typing import Annotated, Any, TextIO

from cyclopts import Parameter

from lvqfro.report.wording import printable

AsJson = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON.")]


def say(text: str, stream: TextIO | None = None) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=stream or sys.stdout, flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())
