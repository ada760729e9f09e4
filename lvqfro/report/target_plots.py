"""Plots of a numeric target, as standalone SVG text."""

import math

from lvqfro.records.evidence import SAMPLE_WEIGHTS, UNTOUCHED
from lvqfro.records.manifest import Manifest
from lvqfro.report import column_plots
from lvqfro.report.cards import levelled, pool_bins
from lvqfro.report.plots import MARGIN, RIGHT, WIDTH
from lvqfro.report.scores import find_trial
from lvqfro.report.svg import GRID, MUTED, NEW, REAL, THIRD, Canvas, round_marks
from lvqfro.report.units import Units

LEFT = 52  # room for the errors' labels
HEIGHT = 190


def distribution(manifest: Manifest, units: Units) -> str:
    """The shares of rows before, as a line, and after, as bars. "" for classes."""
    if not (found := manifest.distribution):
        return ""
    bins = found.histogram
    rows = sum(count.before for count in manifest.classes)
    groups = pool_bins(bins.source, rows)
    before = levelled(bins.source, rows, groups)
    after = levelled(found.after, math.inf, groups)
    bounds = [bound.value for bound in manifest.rare.bounds.values()] if manifest.rare else []
    return column_plots.histogram(bins, [0] * len(before), before, after, units, bounds)


def errors_along_range(manifest: Manifest, units: Units) -> str:
    """This version's error beside those of the real rows, or "" if none were recorded."""
    found = manifest.evidence
    if not found or not found.bands[1:]:
        return ""
    colours = {SAMPLE_WEIGHTS: THIRD, UNTOUCHED: REAL, found.chosen: NEW}
    curves = [trial for name in colours if (trial := find_trial(found, name))]
    top = 30 + 17 * len(curves)
    last = len(found.bands) - 1
    most = 1.05 * max(error for trial in curves for error in trial.band_errors) or 1
    canvas = Canvas(WIDTH, top + HEIGHT + 38, "Error along the target's range")

    def point(band: int, error: float) -> tuple[float, float]:
        return LEFT + band / last * (RIGHT - LEFT - 14), top + HEIGHT * (1 - error / most)

    for mark in round_marks(0, most):
        canvas.line([point(0, mark), point(last, mark)], GRID)
        canvas.text(LEFT - 5, point(0, mark)[1] + 4, units.tick(mark, most), "end", fill=MUTED)
    means = [float(f"{mean:.3g}") for mean in found.bands]
    marks = [(point(n, 0)[0], units.tick(mean, abs(mean) or 1)) for n, mean in enumerate(means)]
    canvas.ticks(top + HEIGHT, marks[::-1])
    canvas.text(MARGIN, top - 12, "Root mean squared error", fill=MUTED)
    canvas.text(RIGHT, top + HEIGHT + 33, "Mean true value of each band of rows", "end", fill=MUTED)
    for place, trial in enumerate(curves):
        colour = colours[trial.name]
        canvas.line([point(n, error) for n, error in enumerate(trial.band_errors)], colour, 2)
        canvas.key(MARGIN, 14 + 17 * (len(curves) - 1 - place), colour, trial.name)
    return str(canvas)
