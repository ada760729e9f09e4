"""Markdown in which users' text stays text. Prefect escapes nothing in a Markdown artifact."""

import base64
import re
import string
from collections.abc import Iterable, Sequence

from lvqfro.wording import printable

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
# Escapes do not keep a bare address from becoming a link, but an invisible character in it does.
_INSIDE_ADDRESS = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?=@)", re.IGNORECASE)


def text(value: object) -> str:
    unlinked = _INSIDE_ADDRESS.sub("\N{WORD JOINER}", printable(str(value)).strip())
    return _PUNCTUATION.sub(r"\\\g<0>", unlinked)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[bool] = ()
) -> str:
    """`numeric` marks the columns that hold our own numbers, which go right and need no escapes."""
    numeric = numeric or [False] * len(header)
    titles = [text(name) for name in header]
    alignments = ["---:" if is_number else "---" for is_number in numeric]
    lines = [titles, alignments]
    for row in rows:
        cells = zip(row, numeric, strict=True)
        lines.append([str(cell) if is_number else text(cell) for cell, is_number in cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def picture(title: str, svg: str) -> str:
    encoded = base64.b64encode(svg.encode()).decode()
    return f"![{text(title)}](data:image/svg+xml;base64,{encoded})"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
