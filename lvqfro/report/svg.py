"""A small drawing surface. Text goes through an XML serializer, so it stays text."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from lvqfro.report.wording import printable

INK, MUTED, GRID, PAPER = "#1b2430", "#5d6878", "#dde2e9", "#ffffff"
# Blue and orange stay apart for colour-blind readers, and in grey print.
REAL, NEW, SOURCE = "#24599c", "#f0963c", "#c3cad5"
FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"


class Canvas:
    """It has its own white ground, so it reads on a dark page too."""

    def __init__(self, width: float, height: float, title: str, font_size: int = 13) -> None:
        self.root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        box = f"0 0 {width:g} {height:g}"
        _set(self.root, viewBox=box, width=width, height=height, fill=INK)
        _set(self.root, font_family=FONTS, font_size=font_size)
        SubElement(self.root, "title").text = printable(title)
        self.rect(0, 0, width, height, PAPER, rx=6)

    def add(self, tag: str, **attributes: str | float) -> Element:
        return _set(SubElement(self.root, tag), **attributes)

    def rect(self, x: float, y: float, width: float, height: float, fill: str, rx: int = 0) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, rx=rx)

    def line(
        self,
        points: Iterable[tuple[float, float]],
        stroke: str,
        width: float = 1,
        fill: str = "none",
    ) -> None:
        path = " ".join(f"{round(x, 1):g},{round(y, 1):g}" for x, y in points)
        self.add("polyline", points=path, stroke=stroke, stroke_width=width, fill=fill)

    def text(self, x: float, y: float, text: str, anchor: str = "start", **style: str) -> None:
        self.add("text", x=x, y=y, text_anchor=anchor, **style).text = printable(text)

    def __str__(self) -> str:
        return tostring(self.root, encoding="unicode")


def _set(element: Element, **attributes: str | float) -> Element:
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.4g}")
    return element
