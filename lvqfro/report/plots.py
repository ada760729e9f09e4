"""Plots of a whole version, as standalone SVG text. Quick to import."""

from lvqfro.report.summary import extreme_classes
from lvqfro.report.svg import GRID, INK, MUTED, NEW, REAL, Canvas
from lvqfro.report.wording import counted, short, width
from lvqfro.versions.manifest import Manifest

WIDTH, MARGIN, ROW = 880, 16, 30
MOST_BARS = 12
LETTER = 7.5  # a generous mean width


def class_balance(manifest: Manifest) -> str:
    """Each class's real and new rows. Of many classes, the largest and the rarest ones."""
    shown = extreme_classes(manifest.classes, MOST_BARS)
    canvas = Canvas(WIDTH, 50 + ROW * len(shown), "Real and new rows per class")
    labels = [short(count.label, 28) for count in shown]
    totals = [
        f"{c.before:,} + {c.after - c.before:,} new" if c.after > c.before else f"{c.before:,}"
        for c in shown
    ]
    left = MARGIN + 14 + LETTER * max(map(width, labels))
    room = WIDTH - left - MARGIN - 8 - LETTER * max(map(len, totals))
    scale = room / max(count.after for count in shown)
    for place, (count, label, total) in enumerate(zip(shown, labels, totals, strict=True)):
        y = 42 + ROW * place
        canvas.text(MARGIN, y + 15, label)
        canvas.rect(left, y, count.after * scale, 20, NEW if count.after > count.before else REAL)
        canvas.rect(left, y, max(count.before * scale, 1), 20, REAL)
        canvas.text(left + count.after * scale + 8, y + 15, total, fill=MUTED)
    for x, colour, name in ((left, REAL, "real rows"), (left + 100, NEW, "new rows")):
        canvas.rect(x, 15, 11, 11, colour, rx=2)
        canvas.text(x + 17, 25, name, fill=MUTED)
    if hidden := len(manifest.classes) - len(shown):
        others = counted(hidden, "class", "classes")
        canvas.text(WIDTH - MARGIN, 25, f"{others} of middle size not shown", "end", fill=MUTED)
    return str(canvas)


def evidence(manifest: Manifest) -> str:
    """Each trial's gain over the untouched table, or "" if nothing was measured."""
    found = manifest.evidence
    if not found or not found.trials:
        return ""
    trials, left, right = found.trials, 240, WIDTH - 120
    title = "Gain over the untouched table in points, ± one standard error (lines: ± two)"
    bottom = 40 + ROW * len(trials)
    canvas = Canvas(WIDTH, bottom + 28, title)
    least = min(0, *(trial.gain.mean - 2 * trial.gain.error for trial in trials)) - 0.25
    most = max(0, *(trial.gain.mean + 2 * trial.gain.error for trial in trials)) + 0.25

    def x(gain: float) -> float:
        return left + (gain - least) / (most - least) * (right - left)

    canvas.text(left, 25, title, fill=MUTED)
    step = next((s for s in (0.25, 0.5, 1, 2, 5, 10, 20) if (most - least) / s <= 8), 50)
    for mark in (step * n for n in range(int(least / step), int(most / step) + 1)):
        canvas.line([(x(mark), 38), (x(mark), bottom)], GRID if mark else MUTED)
        canvas.text(x(mark), bottom + 17, f"{mark:+g}" if mark else "0", "middle", fill=MUTED)
    for place, trial in enumerate(trials):
        y, gain, chosen = 40 + ROW * (place + 0.5), trial.gain, trial.name == found.chosen
        colour, weight = NEW if trial.method else REAL, "700" if chosen else "400"
        canvas.text(MARGIN, y + 4, short(trial.name, 24) + " (chosen)" * chosen, font_weight=weight)
        canvas.line([(x(gain.mean + side * gain.error), y) for side in (-2, 2)], colour, 2.5)
        canvas.add(
            "circle", cx=x(gain.mean), cy=y, r=5.5, fill=colour, stroke=INK if chosen else colour
        )
        figure = f"{gain.mean:+.1f} ± {gain.error:.1f}"
        canvas.text(WIDTH - MARGIN, y + 4, figure, "end", font_weight=weight)
    return str(canvas)
