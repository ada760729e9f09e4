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
    axis_y = 98
    canvas = Canvas(WIDTH, axis_y + 20, "Shares of the real and the new rows")
    bin_width = WIDTH / len(bins.source)
    pixels_per_share = (axis_y - 4) / (max(*real, *new, *source) or 1)

    def outline(shares: Sequence[float]) -> list[tuple[float, float]]:
        corners: list[tuple[float, float]] = []
        for place, share in enumerate(shares):
            y = axis_y - share * pixels_per_share
            corners += [(place * bin_width, y), ((place + 1) * bin_width, y)]
        return [(0, axis_y), *corners, (WIDTH, axis_y)]

    canvas.line(outline(source), "none", fill=SOURCE)
    canvas.line(outline(new), "none", fill=NEW, opacity=0.75)
    canvas.line([(0, axis_y), (WIDTH, axis_y)], GRID)
    canvas.line(outline(real), REAL, 1.6)
    for bound in bounds:
        x = bin_width * float(np.interp(bound, bins.edges, range(len(bins.edges))))
        canvas.line([(x, 0), (x, axis_y)], MUTED, 1.2)
    canvas.ticks(axis_y, _histogram_ticks(bins, units, bin_width))
    return str(canvas)


def _histogram_ticks(bins: Histogram, units: Units, bin_width: float) -> list[tuple[float, str]]:
    """Each tick's x and label."""
    # The outer edge of a bin of outliers is one row's value, and gets no label.
    has_low_outliers, has_high_outliers = bins.outliers
    first = 1 if has_low_outliers else 0
    last = len(bins.source)
    if has_high_outliers:
        last -= 1
    if bins.integers:  # each bin is labelled with its lower edge
        last -= 1
    span = bins.edges[last] - bins.edges[first]
    labels = {edge: units.tick(bins.edges[edge], span) for edge in range(first, last + 1)}

    # Ticks stand so many bins apart that their labels have room.
    widest = max(map(text_width, labels.values()))
    stride = math.ceil((widest + 7) / bin_width)
    if not bins.integers:  # a tick at every edge, or at every third, reads less well
        stride = next((n for n in (2, 4, 5, 10) if n >= stride), stride)

    # Of the evenly spaced sets of ticks, we take the one with the roundest numbers.
    def mean_digits(edges: range) -> float:
        return float(np.mean([len(labels[edge].strip("-0.kMBT")) for edge in edges]))

    starts = range(first, last + 1)[:stride]
    roundest = min((range(start, last + 1, stride) for start in starts), key=mean_digits)
    shift = 0.5 if bins.integers else 0  # an integer stands under the middle of its bin
    return [((edge + shift) * bin_width, labels[edge]) for edge in roundest]


def terms(learned: Sequence[Term], units: Units) -> str:
    """Each term's membership curve, shaded over its safety interval."""
    axis_y = 70
    peak_y = 5
    canvas = Canvas(WIDTH, axis_y + 22, "Fuzzy terms")
    centres = np.array([term.position for term in learned])
    sigmas = np.array([term.sigma for term in learned])
    edges = Partition(centres, sigmas).edges * WIDTH
    for place, term in enumerate(learned):
        colour = term_colour(place, len(learned))
        start = edges[place]
        stop = edges[place + 1]
        canvas.rect(start, 0, stop - start, axis_y, colour, opacity=0.14)
        canvas.rect(start, axis_y, stop - start, 2, colour)

        # The curve is a Gaussian, cut off at the ends of the column's scale from 0 to 1.
        positions = term.position + term.sigma * np.linspace(-3.5, 3.5, 29)
        positions = np.unique(np.clip(positions, 0, 1))
        memberships = np.exp(-0.5 * ((positions - term.position) / term.sigma) ** 2)
        ys = axis_y - memberships * (axis_y - peak_y)
        canvas.line(zip(positions * WIDTH, ys, strict=True), colour, 1.6)
    span = learned[-1].centre - learned[0].centre
    ticks = [(term.position * WIDTH, units.tick(term.centre, span)) for term in learned]
    canvas.ticks(axis_y + 2, ticks)
    return str(canvas)


def term_colour(place: int, count: int) -> str:
    """Up to six terms run from cool to warm. More take all the colours in turn."""
    if count > 6:
        return TERM_COLOURS[place % len(TERM_COLOURS)]
    return TERM_COLOURS[round(place * 5 / max(count - 1, 1))]
