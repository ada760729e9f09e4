"""Plots of a numeric target, as standalone SVG text."""

import math

from lvqfro.records.evidence import SAMPLE_WEIGHTS, UNTOUCHED
from lvqfro.records.manifest import Manifest
from lvqfro.report import column_plots
from lvqfro.report.cards import levelled, pool_bins
from lvqfro.report.plots import KEY_ROW, MARGIN, RIGHT, WIDTH, key_y
from lvqfro.report.scores import find_trial
from lvqfro.report.svg import GRID, MUTED, NEW, REAL, THIRD, Canvas, round_marks
from lvqfro.report.units import Units

LEFT = 52  # room for the errors' labels
HEIGHT = 190


def distribution(manifest: Manifest, units: Units) -> str:
    """The shares of rows before, as a line, and after, as bars. "" for classes."""
    if not manifest.distribution:
        return ""
    bins = manifest.distribution.histogram
    rows = sum(count.before for count in manifest.classes)
    groups = pool_bins(bins.source, rows)
    before = levelled(bins.source, rows, groups)
    after = levelled(manifest.distribution.after, math.inf, groups)
    bounds = [bound.value for bound in manifest.rare.bounds.values()] if manifest.rare else []
    no_background = [0.0] * len(before)
    return column_plots.histogram(bins, no_background, before, after, units, bounds)


def errors_along_range(manifest: Manifest, units: Units) -> str:
    """This version's error beside those of the real rows, or "" if none were recorded."""
    evidence = manifest.evidence
    if not evidence or len(evidence.bands) < 2:
        return ""
    colours = {SAMPLE_WEIGHTS: THIRD, UNTOUCHED: REAL, evidence.chosen: NEW}
    curves = [trial for name in colours if (trial := find_trial(evidence, name))]
    top = 30 + KEY_ROW * len(curves)
    last = len(evidence.bands) - 1
    largest_error = max(error for trial in curves for error in trial.band_errors)
    most = 1.05 * largest_error or 1
    canvas = Canvas(WIDTH, top + HEIGHT + 38, "Error along the target's range")

    def x(band: int) -> float:
        return LEFT + band / last * (RIGHT - LEFT - 14)

    def y(error: float) -> float:
        return top + HEIGHT * (1 - error / most)

    for mark in round_marks(0, most):
        canvas.line([(x(0), y(mark)), (x(last), y(mark))], GRID)
        canvas.text(LEFT - 5, y(mark) + 4, units.tick(mark, most), "end", fill=MUTED)
    means = [float(f"{mean:.3g}") for mean in evidence.bands]
    ticks = [(x(band), units.tick(mean, abs(mean) or 1)) for band, mean in enumerate(means)]
    canvas.ticks(top + HEIGHT, reversed(ticks))  # so that the last band stays if labels collide
    canvas.text(MARGIN, top - 12, "Root mean squared error", fill=MUTED)
    canvas.text(RIGHT, top + HEIGHT + 33, "Mean true value of each band of rows", "end", fill=MUTED)
    for place, trial in enumerate(curves):
        points = [(x(band), y(error)) for band, error in enumerate(trial.band_errors)]
        canvas.line(points, colours[trial.name], 2)
        canvas.key(MARGIN, key_y(place, len(curves)), colours[trial.name], trial.name)
    return str(canvas)
