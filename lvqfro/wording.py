"""Users' text and counts, made fit to show. Quick to import."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest
from typing import TypeVar
from unicodedata import bidirectional, category, east_asian_width

Item = TypeVar("Item")

LONGEST_NAME = 60
LEFT_TO_RIGHT = "\N{LEFT-TO-RIGHT MARK}"
# Invisible, yet harmless: Persian, Indic scripts and emoji are written with the joiners.
_KEPT = {LEFT_TO_RIGHT, "\N{ZERO WIDTH JOINER}", "\N{ZERO WIDTH NON-JOINER}"}


def printable(text: str) -> str:
    """With control characters spelt out, so that they steer no terminal and break no XML."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in _KEPT or category(c) == "Zs" else repr(c)[1:-1] for c in text
    )


def inline(name: str) -> str:
    """A name to put in a sentence. After a right-to-left one, "<= 5" would be shown reversed."""
    name = printable(name)
    reverses = not name.isascii() and any(bidirectional(c) in ("R", "AL") for c in name)
    return name + LEFT_TO_RIGHT if reverses and not name.endswith(LEFT_TO_RIGHT) else name


def width(text: str) -> int:
    """In the cells of a terminal, where East Asian characters take two."""
    wide = sum(east_asian_width(c) in "WF" for c in text if not c.isascii())
    return len(text) + wide - text.count(LEFT_TO_RIGHT)


def short(text: str, most: int = LONGEST_NAME) -> str:
    """Cut in the middle. For names that must be told apart, use `short_names`."""
    text = printable(text)
    if len(text) > most or width(text) > most:
        most = most * len(text[:most]) // width(text[:most])
        tail = most // 3
        text = f"{text[: most - tail - 1]}…{text[-tail:]}"
    return inline(text)


def short_names(names: Iterable[str], most: int = LONGEST_NAME) -> dict[str, str]:
    """Each name, shortened. Names that would look alike keep the part in which they differ."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[short(name, most)].append(name)
    found = {}
    kept = most // 5
    for text, group in alike.items():
        if len(group) == 1:
            found[group[0]] = text
            continue
        start = _common_start(group)
        end = _common_start([name[start:][::-1] for name in group])
        for name in group:
            head = name[:start]
            middle = name[start : len(name) - end]
            tail = name[len(name) - end :]
            head, tail = (
                f"{part[:kept]}…{part[-kept:]}" if len(part) > 2 * kept + 1 else part
                for part in (head, tail)
            )
            found[name] = inline(head + middle + tail)
    return found


def _common_start(names: list[str]) -> int:
    differ = (at for at, letters in enumerate(zip(*names, strict=False)) if len(set(letters)) > 1)
    return next(differ, min(map(len, names)))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    shown = short_names(names)
    return ", ".join(shown[name] for name in names[:most]) + more


def percent(share: float) -> str:
    """Never rounds a part to none or to all. Small shares keep two digits."""
    if 0 < share < 0.01:
        return f"{100 * share:.2g}%" if share >= 1e-6 else "<0.0001%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def in_turns(groups: list[list[Item]], limit: int) -> list[Item]:
    """Each group's first item, then each one's second, and so on."""
    mixed = chain.from_iterable(zip_longest(*groups))
    return list(islice((item for item in mixed if item is not None), limit))
