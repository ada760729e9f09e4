"""Plots of one column for one class, as standalone SVG text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lvqfro.core.partitions import Partition
from lvqfro.report.svg import GRID, MUTED, NEW, REAL, SOURCE, Canvas
from lvqfro.report.units import show_tick, time_type
from lvqfro.report.wording import percent, short
from lvqfro.versions.profile import ColumnProfile, Histogram, Term

WIDTH, FONT = 280, 11
TERM_COLOURS = ("#24599c", "#2a8fa8", "#3f9b6d", "#b09a22", "#e0802b", "#c2473f", "#8c4f9e")


class CategoryShares(NamedTuple):
    name: str
    source: float
    real: float
    new: float


def histogram(column: ColumnProfile, bins: Histogram, label: str) -> str:
    """The class's new rows as bars and its real rows as a line, over the whole source."""
    base, count = 98, len(bins.source)
    canvas = Canvas(WIDTH, base + 18, f"Real and new rows of {short(column.name)}", FONT)
    real, new, step = bins.real[label], bins.new[label], WIDTH / count
    scale = (base - 4) / (max(*real, *new, *bins.source) or 1)

    def outline(shares: Sequence[float]) -> list[tuple[float, float]]:
        tops = [
            ((at + side) * step, base - s * scale) for at, s in enumerate(shares) for side in (0, 1)
        ]
        return [(0, base), *tops, (WIDTH, base)]

    canvas.line(outline(bins.source), "none", fill=SOURCE + "90")
    canvas.line(outline(new), "none", fill=NEW + "c0")
    canvas.line([(0, base), (WIDTH, base)], GRID)
    canvas.line(outline(real), REAL, 1.6)
    ticks = {at: show_tick(column, bins.edges[at]) for at in _tick_places(column, count)}
    if sum(map(len, ticks.values())) > 36:
        ticks = {at: ticks[at] for at in (0, count)}
    for at, text in ticks.items():
        canvas.line([(at * step, base), (at * step, base + 4)], MUTED)
        anchor = {0: "start", count: "end"}.get(at, "middle")
        canvas.text(at * step, base + 15, text, anchor, fill=MUTED)
    return str(canvas)


def categories(column: ColumnProfile, shares: Sequence[CategoryShares]) -> str:
    """Per category, a bar each for real and new rows, and a mark for the whole source."""
    row = 31
    canvas = Canvas(WIDTH, row * len(shares), f"Real and new rows of {short(column.name)}", FONT)
    for place, category in enumerate(shares):
        y = row * place + 15
        canvas.text(0, y - 4, short(category.name, 24))
        canvas.text(WIDTH - 46, y - 4, percent(category.real), "end", fill=REAL)
        canvas.text(WIDTH, y - 4, percent(category.new), "end", fill="#a85a0c")
        canvas.rect(0, y, WIDTH * category.source, 12, SOURCE + "90")
        canvas.rect(0, y + 1.5, WIDTH * category.real, 4, REAL)
        canvas.rect(0, y + 6.5, WIDTH * category.new, 4, NEW)
    return str(canvas)


def terms(column: ColumnProfile, learned: Sequence[Term]) -> str:
    """Each term's membership curve, shaded over its safety interval."""
    base, top = 70, 5
    canvas = Canvas(WIDTH, base + 18, f"The terms of {short(column.name)}", FONT)
    centres, sigmas = np.array([(term.position, term.sigma) for term in learned]).T
    edges, free = Partition(centres, sigmas).edges, 0.0

    def curve(term: Term, start: float, stop: float) -> list[tuple[float, float]]:
        units = term.position + term.sigma * np.linspace(-3.5, 3.5, 29)
        units = np.unique(np.clip(units, start, stop))
        heights = np.exp(-0.5 * ((units - term.position) / term.sigma) ** 2)
        return list(
            zip((units * WIDTH).tolist(), (base - heights * (base - top)).tolist(), strict=True)
        )

    for place, term in enumerate(learned):
        colour, start, stop = term_colour(place, len(learned)), edges[place], edges[place + 1]
        canvas.rect(start * WIDTH, 0, (stop - start) * WIDTH, base, colour + "22")
        canvas.rect(start * WIDTH, base, (stop - start) * WIDTH, 3, colour)
        canvas.line(curve(term, 0, 1), colour, 1.6)
        text = show_tick(column, term.centre)
        half = 3.3 * len(text)
        x = min(max(term.position * WIDTH, half), WIDTH - half)
        if x - half >= free:
            canvas.text(x, base + 15, text, "middle", fill=MUTED)
            free = x + half + 4
    return str(canvas)


def term_colour(place: int, count: int) -> str:
    """From cool to warm; many terms repeat the colours."""
    colours = len(TERM_COLOURS)
    return TERM_COLOURS[place % colours if count > 6 else round(place * 5 / max(count - 1, 1))]


def _tick_places(column: ColumnProfile, bins: int) -> list[int]:
    parts = 2 if time_type(column) else 4
    return sorted({round(bins * part / parts) for part in range(parts + 1)})
