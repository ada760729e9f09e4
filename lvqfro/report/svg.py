"""A small drawing surface. Text goes through an XML serializer, so it stays text."""

import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from lvqfro.wording import printable, width

# A page's theme sets these variables. Elsewhere, as in an artifact, the light colours apply.
INK = "var(--ink, #1b2430)"
MUTED = "var(--muted, #5d6878)"
GRID = "var(--line, #dde2e9)"
PAPER = "var(--paper, #fff)"
# Blue and orange stay apart for colour-blind readers, and in grey print.
REAL = "var(--real, #24599c)"
NEW = "var(--new, #e8892b)"
SOURCE = "var(--source, #d5dae2)"
THIRD = "var(--good, #1d7348)"  # for a third curve
FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
FONT_SIZE = 12
LABEL_GAP = 6  # the least room between two labels of an axis, in pixels


class Canvas:
    """Narrow enough for a phone. It has its own background, so it reads on any page."""

    def __init__(self, width: float, height: float, title: str) -> None:
        self.width = width
        self.root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        box = f"0 0 {width:g} {height:g}"
        _set(self.root, viewBox=box, width=width, height=height, fill=INK)
        _set(self.root, font_family=FONTS, font_size=FONT_SIZE)
        SubElement(self.root, "title").text = printable(title)
        self.rect(0, 0, width, height, PAPER)

    def add(self, tag: str, **attributes: str | float) -> Element:
        return _set(SubElement(self.root, tag), **attributes)

    def rect(
        self, x: float, y: float, width: float, height: float, fill: str, **style: float
    ) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, **style)

    def line(
        self,
        points: Iterable[tuple[float, float]],
        stroke: str,
        width: float = 1,
        **style: str | float,
    ) -> None:
        path = " ".join(f"{round(x, 1):g},{round(y, 1):g}" for x, y in points)
        style = {"fill": "none", **style}
        self.add("polyline", points=path, stroke=stroke, stroke_width=width, **style)

    def text(self, x: float, y: float, text: str, anchor: str = "start", **style: str) -> None:
        self.add("text", x=x, y=y, text_anchor=anchor, **style).text = printable(text)

    def ticks(self, y: float, marks: Iterable[tuple[float, str]]) -> None:
        """Labels under an axis. Of those that would collide or repeat, the earlier one stays."""
        placed: dict[str, tuple[float, float]] = {}  # each label's centre and half its width
        for x, text in marks:
            half = text_width(text) / 2
            centre = min(max(x, half), self.width - half)
            has_room = all(
                abs(centre - other_centre) > half + other_half + LABEL_GAP
                for other_centre, other_half in placed.values()
            )
            if has_room and text not in placed:
                placed[text] = centre, half
                self.line([(x, y), (x, y + 4)], MUTED)
                self.text(centre, y + 16, text, "middle", fill=MUTED)

    def key(self, x: float, y: float, colour: str, name: str) -> float:
        """One entry of a legend. Returns where the next can start."""
        self.rect(x, y - 9, 10, 10, colour, rx=2)
        self.text(x + 15, y, name, fill=MUTED)
        return x + 28 + text_width(name)

    def __str__(self) -> str:
        return tostring(self.root, encoding="unicode")


def text_width(text: str) -> float:
    """A generous estimate, as the reader's font is unknown."""
    return 0.62 * FONT_SIZE * width(text)


def round_marks(least: float, most: float) -> list[float]:
    """Up to seven round numbers between the two."""
    span = most - least
    power = 10.0 ** math.floor(math.log10(span / 6))
    steps = (digit * power for digit in (1, 2, 5, 10))
    step = next(step for step in steps if span / step <= 6.001)
    first = math.ceil(least / step)
    last = math.floor(most / step)
    return [round(step * n, 9) for n in range(first, last + 1)]


def _set(element: Element, **attributes: str | float) -> Element:
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.4g}")
    return element
