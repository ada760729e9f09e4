"""Plots of one column for one class, as standalone SVG text."""

import math
from collections.abc import Sequence

import numpy as np

from lvqfro.records.profile import Histogram, Term
from lvqfro.report.svg import GRID, MUTED, NEW, REAL, SOURCE, Canvas, text_width
from lvqfro.report.units import Units
from lvqfro.synthesis.rules.partitions import Partition

WIDTH = 300
TERM_COLOURS = ("#4a82cc", "#2a9fb8", "#3f9b6d", "#b09a22", "#e0802b", "#d2574f", "#a566b8")


def histogram(
    bins: Histogram,
    source: list[float],
    real: list[float],
    new: list[float],
    units: Units,
    bounds: Sequence[float] = (),
) -> str:
    """The class's new rows as bars and its real rows as a line, over the whole source."""
    base = 98
    count = len(bins.source)
    canvas = Canvas(WIDTH, base + 20, "Shares of the real and the new rows")
    step = WIDTH / count
    scale = (base - 4) / (max(*real, *new, *source) or 1)

    def outline(shares: Sequence[float]) -> list[tuple[float, float]]:
        tops = [
            ((at + side) * step, base - s * scale) for at, s in enumerate(shares) for side in (0, 1)
        ]
        return [(0, base), *tops, (WIDTH, base)]

    canvas.line(outline(source), "none", fill=SOURCE)
    canvas.line(outline(new), "none", fill=NEW, opacity=0.75)
    canvas.line([(0, base), (WIDTH, base)], GRID)
    canvas.line(outline(real), REAL, 1.6)
    for bound in bounds:
        x = step * float(np.interp(bound, bins.edges, range(len(bins.edges))))
        canvas.line([(x, 0), (x, base)], MUTED, 1.2)

    # The outer edge of a bin of outliers is one row's value, and gets no label.
    first = int(bins.outliers[0])
    last = count - bins.outliers[1] - bins.integers
    span = bins.edges[last] - bins.edges[first]
    texts = {at: units.tick(bins.edges[at], span) for at in range(first, last + 1)}
    stride = math.ceil((max(map(text_width, texts.values())) + 7) / step)
    if not bins.integers:  # a tick at every edge, or at every third, reads less well
        stride = next((n for n in (2, 4, 5, 10) if n >= stride), stride)
    # Of the evenly spaced sets of ticks, the one with the roundest numbers.
    places = min(
        (list(texts)[start::stride] for start in range(min(stride, len(texts)))),
        key=lambda places: np.mean([len(texts[at].strip("-0.kMBT")) for at in places]),
    )
    canvas.ticks(base, [((at + bins.integers / 2) * step, texts[at]) for at in places])
    return str(canvas)


def terms(learned: Sequence[Term], units: Units) -> str:
    """Each term's membership curve, shaded over its safety interval."""
    base = 70
    top = 5
    canvas = Canvas(WIDTH, base + 22, "Fuzzy terms")
    centres, sigmas = np.array([(term.position, term.sigma) for term in learned]).T
    edges = Partition(centres, sigmas).edges * WIDTH
    for place, term in enumerate(learned):
        colour = term_colour(place, len(learned))
        start = edges[place]
        stop = edges[place + 1]
        canvas.rect(start, 0, stop - start, base, colour, opacity=0.14)
        canvas.rect(start, base, stop - start, 2, colour)
        steps = np.unique(np.clip(term.position + term.sigma * np.linspace(-3.5, 3.5, 29), 0, 1))
        heights = np.exp(-0.5 * ((steps - term.position) / term.sigma) ** 2)
        canvas.line(zip(steps * WIDTH, base - heights * (base - top), strict=True), colour, 1.6)
    span = learned[-1].centre - learned[0].centre
    canvas.ticks(base + 2, [(t.position * WIDTH, units.tick(t.centre, span)) for t in learned])
    return str(canvas)


def term_colour(place: int, count: int) -> str:
    """From cool to warm; many terms repeat the colours."""
    colours = len(TERM_COLOURS)
    return TERM_COLOURS[place % colours if count > 6 else round(place * 5 / max(count - 1, 1))]
