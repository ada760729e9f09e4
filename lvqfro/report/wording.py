"""Users' text and counts, made fit to show. Quick to import."""

from collections.abc import Sequence
from unicodedata import east_asian_width

LONGEST_NAME = 60


def printable(text: str) -> str:
    """With control characters spelt out, so that they steer no terminal and break no XML."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def width(text: str) -> int:
    """In the cells of a terminal, where East Asian characters take two."""
    return len(text) + sum(east_asian_width(c) in "WF" for c in text if not c.isascii())


def short(text: str, most: int = LONGEST_NAME) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    text = printable(text)
    if len(text) <= most and width(text) <= most:
        return text
    most = most * len(text[:most]) // width(text[:most])
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(map(short, names[:most])) + more


def percent(share: float) -> str:
    """Never rounds a part to none or to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"
