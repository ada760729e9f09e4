"""Plots of a whole version or of a history, as standalone SVG text. Quick to import."""

from collections.abc import Sequence

from lvqfro.records.evidence import OTHER_MODELS, UNTOUCHED, WEIGHTS
from lvqfro.records.manifest import Manifest, VersionSummary
from lvqfro.report.scores import advised_trial, find_trial, marked_title, metric_name, shown_gain
from lvqfro.report.summary import extreme_classes
from lvqfro.report.svg import GRID, MUTED, NEW, REAL, THIRD, Canvas, round_marks, text_width
from lvqfro.wording import counted, short_names

WIDTH = 380  # in pixels, to fit a phone
MARGIN = 6
ROW = 38  # the height of a bar with its label
RIGHT = WIDTH - MARGIN
MOST_BARS = 12


def class_balance(manifest: Manifest) -> str:
    """Each class's real and new rows. Of many classes, the largest and the rarest ones."""
    shown = extreme_classes(manifest.classes, MOST_BARS)
    hidden = len(manifest.classes) - len(shown)
    canvas = Canvas(WIDTH, 28 + ROW * len(shown) + 18 * bool(hidden), "Real and new rows per class")
    canvas.key(canvas.key(MARGIN, 16, REAL, "real rows"), 16, NEW, "new rows")
    totals = [f"{c.real_rows:,}" + f" + {c.new_rows:,} new" * bool(c.new_rows) for c in shown]
    room = RIGHT - MARGIN - 8 - max(map(text_width, totals))
    scale = room / max(count.after for count in shown)
    names = short_names((count.label for count in manifest.classes), 48)
    for place, (count, total) in enumerate(zip(shown, totals, strict=True)):
        y = 44 + ROW * place
        canvas.text(MARGIN, y - 4, names[count.label])
        canvas.rect(MARGIN, y, count.after * scale, 14, NEW if count.new_rows else REAL)
        canvas.rect(MARGIN, y, max(count.real_rows * scale, 1), 14, REAL)
        canvas.text(MARGIN + count.after * scale + 8, y + 11, total, fill=MUTED)
    if hidden:
        text = f"{counted(hidden, 'class', 'classes')} of middle size not shown"
        canvas.text(MARGIN, 40 + ROW * len(shown), text, fill=MUTED)
    return str(canvas)


def evidence(manifest: Manifest) -> str:
    """Each trial's gain over the untouched table, or "" if nothing was measured."""
    found = manifest.evidence
    if not found or not found.trials:
        return ""
    trials = found.trials
    right = WIDTH - 96
    bottom = 24 + ROW * len(found.trials)
    canvas = Canvas(WIDTH, bottom + 22, f"Gain in {metric_name(found.metric)}")
    keys_end = canvas.key(canvas.key(MARGIN, 14, REAL, "real rows only"), 14, NEW, "with new rows")
    if any(trial.name in OTHER_MODELS for trial in trials):
        canvas.key(keys_end, 14, MUTED, "other models")
    least = min(0, *(trial.gain.mean - 2 * trial.gain.error for trial in trials)) - 0.25
    most = max(0, *(trial.gain.mean + 2 * trial.gain.error for trial in trials)) + 0.25

    def x(gain: float) -> float:
        return 12 + (gain - least) / (most - least) * (right - 12)

    canvas.line([(x(least), bottom), (x(most), bottom)], MUTED)
    marks = sorted(round_marks(least, most), key=abs)
    canvas.ticks(bottom, [(x(mark), f"{mark:+g}" if mark else "0") for mark in marks])
    for place, trial in enumerate(trials):
        y = 50 + ROW * place
        gain = trial.gain
        colour = NEW if trial.method else MUTED if trial.name in OTHER_MODELS else REAL
        weight = "700" if trial.name == advised_trial(found) else "400"
        canvas.text(MARGIN, y - 12, marked_title(found, trial), font_weight=weight)
        canvas.line([(x(least), y), (x(most), y)], GRID)
        canvas.line([(x(0), y - 8), (x(0), y + 8)], MUTED)
        canvas.line([(x(gain.mean + side * gain.error), y) for side in (-2, 2)], colour, 2.5)
        canvas.add("circle", cx=x(gain.mean), cy=y, r=5, fill=colour)
        canvas.text(RIGHT, y + 4, shown_gain(found, trial), "end", font_weight=weight)
    return str(canvas)


def precision_recall(manifest: Manifest) -> str:
    """This version's curve beside those of the real rows, or "" if none were recorded."""
    found = manifest.evidence
    colours = {WEIGHTS: THIRD, UNTOUCHED: REAL, found.chosen if found else "": NEW}
    curves = [t for name in colours if (t := find_trial(found, name)) and t.precisions[1:]]
    if not curves:
        return ""
    top = 30 + 17 * len(curves)
    height = 190
    canvas = Canvas(WIDTH, top + height + 38, "Precision against recall")
    most = min(
        100, 1.1 * max(precision for trial in curves for precision in trial.precisions) + 0.1
    )

    def point(recall: float, precision: float) -> tuple[float, float]:
        return 40 + recall * (RIGHT - 58), top + height * (1 - precision / most)

    for mark in round_marks(0, most):
        canvas.line([point(0, mark), point(1, mark)], GRID)
        canvas.text(35, point(0, mark)[1] + 4, f"{mark:g}%", "end", fill=MUTED)
    canvas.ticks(top + height, [(point(n / 4, 0)[0], f"{25 * n}%") for n in range(5)])
    canvas.text(MARGIN, top - 12, "Precision: flagged rows that are right", fill=MUTED)
    canvas.text(RIGHT, top + height + 33, "Recall: rare rows that are found", "end", fill=MUTED)
    for place, trial in enumerate(curves):
        last = len(trial.precisions) - 1
        colour = colours[trial.name]
        canvas.line([point(n / last, p) for n, p in enumerate(trial.precisions)], colour, 2)
        canvas.key(MARGIN, 14 + 17 * (len(curves) - 1 - place), colour, trial.name)
    return str(canvas)


def score_history(versions: Sequence[VersionSummary], metric: str) -> str:
    """Each version's score beside that of the best option without new rows, or "" for none."""
    series: dict[str, list[tuple[int, float]]] = {REAL: [], NEW: []}
    for place, version in enumerate(versions):
        if found := version.evidence:
            for colour, name in ((REAL, found.baseline), (NEW, found.chosen)):
                if (trial := find_trial(found, name)) and metric in trial.metrics:
                    series[colour].append((place, trial.metrics[metric].mean))
    scores = [score for points in series.values() for _, score in points]
    if not scores:
        return ""
    least = min(scores) - 1
    most = max(scores) + 1
    last = len(versions) - 1
    canvas = Canvas(WIDTH, 218, f"{metric_name(metric)} by version")
    canvas.key(canvas.key(MARGIN, 14, NEW, "balanced table"), 14, REAL, "real rows only")

    def point(place: int, score: float) -> tuple[float, float]:
        across = place / last if last else 0.5
        return 50 + across * (RIGHT - 62), 180 - 150 * (score - least) / (most - least)

    for mark in round_marks(least, most):
        canvas.line([(40, y := point(0, mark)[1]), (RIGHT, y)], GRID)
        canvas.text(35, y + 4, f"{mark:g}", "end", fill=MUTED)
    places = [last, *range(0, last, max(last // 6, 1))]
    canvas.ticks(180, [(point(place, 0)[0], f"v{versions[place].version}") for place in places])
    canvas.text(40, 213, f"{versions[0].created:%Y-%m-%d}", fill=MUTED)
    canvas.text(RIGHT, 213, f"{versions[-1].created:%Y-%m-%d}", "end", fill=MUTED)
    for colour, found_scores in series.items():
        points = [point(*each) for each in found_scores]
        canvas.line(points, colour, 2)
        for x, y in points if len(points) <= 40 else points[-1:]:
            canvas.add("circle", cx=x, cy=y, r=3, fill=colour)
    return str(canvas)
