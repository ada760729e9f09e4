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
    """The text with control characters spelt out, so that they steer no terminal or XML parser."""
    if text.isprintable():
        return text
    return "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    is_space = category(character) == "Zs"
    if character.isprintable() or is_space or character in _KEPT:
        return character
    return repr(character)[1:-1]  # without the quotes


def inline(name: str) -> str:
    """A name to put in a sentence. After a right-to-left one, "<= 5" would be shown reversed."""
    name = printable(name)
    reverses = not name.isascii() and any(bidirectional(c) in ("R", "AL") for c in name)
    return name + LEFT_TO_RIGHT if reverses and not name.endswith(LEFT_TO_RIGHT) else name


def width(text: str) -> int:
    """The text's width in the cells of a terminal, where East Asian characters take two."""
    wide = sum(east_asian_width(c) in "WF" for c in text if not c.isascii())
    return len(text) + wide - text.count(LEFT_TO_RIGHT)


def short(text: str, most: int = LONGEST_NAME) -> str:
    """The text, cut in the middle if it is too long. To keep names apart, use `short_names`."""
    text = printable(text)
    if len(text) > most or width(text) > most:
        # Fewer characters fit if some of them are wide.
        characters = most * len(text[:most]) // width(text[:most])
        tail = characters // 3
        head = characters - tail - 1
        text = f"{text[:head]}…{text[-tail:]}"
    return inline(text)


def short_names(names: Iterable[str], most: int = LONGEST_NAME) -> dict[str, str]:
    """Each name, shortened. Names that would look alike keep the part in which they differ."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[short(name, most)].append(name)
    shortened = {}
    for text, group in alike.items():
        if len(group) == 1:
            shortened[group[0]] = text
        else:
            shortened |= _cut_common_parts(group, kept=most // 5)
    return shortened


def _cut_common_parts(names: list[str], kept: int) -> dict[str, str]:
    """Each name, with the start and the end that all share cut down to `kept` characters a side."""

    def cut(part: str) -> str:
        return f"{part[:kept]}…{part[-kept:]}" if len(part) > 2 * kept + 1 else part

    head_length = _common_start(names)
    tail_length = _common_start([name[head_length:][::-1] for name in names])
    shortened = {}
    for name in names:
        tail_start = len(name) - tail_length
        head = name[:head_length]
        middle = name[head_length:tail_start]
        tail = name[tail_start:]
        shortened[name] = inline(cut(head) + middle + cut(tail))
    return shortened


def _common_start(names: list[str]) -> int:
    """How many characters all the names begin with."""
    for place, characters in enumerate(zip(*names, strict=False)):
        if len(set(characters)) > 1:
            return place
    return min(map(len, names))


def counted(count: int, noun: str, plural: str = "") -> str:
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    shown = short_names(names)
    return ", ".join(shown[name] for name in names[:most]) + more


def percent(share: float) -> str:
    """The share in percent, which is never rounded to 0% or 100%. Small ones keep two digits."""
    if 0 < share < 0.01:
        return f"{100 * share:.2g}%" if share >= 1e-6 else "<0.0001%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def in_turns(groups: list[list[Item]], limit: int) -> list[Item]:
    """Each group's first item, then each one's second, and so on."""
    mixed = chain.from_iterable(zip_longest(*groups))
    return list(islice((item for item in mixed if item is not None), limit))
