"""Plots of a whole version or of a history, as standalone SVG text. Quick to import."""

from collections.abc import Sequence

from lvqfro.records.evidence import OTHER_MODELS, UNTOUCHED, WEIGHTS, Trial
from lvqfro.records.manifest import ClassCount, Manifest, VersionSummary
from lvqfro.report.scores import advised_trial, find_trial, marked_title, metric_name, shown_gain
from lvqfro.report.summary import extreme_classes
from lvqfro.report.svg import GRID, MUTED, NEW, REAL, THIRD, Canvas, round_marks, text_width
from lvqfro.wording import counted, short_names

WIDTH = 380  # in pixels, to fit a phone
MARGIN = 6
ROW = 38  # the height of a bar with its label
RIGHT = WIDTH - MARGIN
KEY_ROW = 17  # the height of one line of a legend
MOST_BARS = 12
MOST_DOTS = 40  # a longer history has a dot only for its last score


def class_balance(manifest: Manifest) -> str:
    """Each class's real and new rows. Of many classes, the largest and the rarest ones."""
    shown = extreme_classes(manifest.classes, MOST_BARS)
    hidden = len(manifest.classes) - len(shown)
    height = 28 + ROW * len(shown)
    if hidden:
        height += 18
    canvas = Canvas(WIDTH, height, "Real and new rows per class")
    next_key = canvas.key(MARGIN, 16, REAL, "real rows")
    canvas.key(next_key, 16, NEW, "new rows")

    # The longest bar leaves room for the figures that follow it.
    totals = [_rows_text(count) for count in shown]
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


def _rows_text(count: ClassCount) -> str:
    if count.new_rows:
        return f"{count.real_rows:,} + {count.new_rows:,} new"
    return f"{count.real_rows:,}"


def evidence(manifest: Manifest) -> str:
    """Each trial's gain over the untouched table, or "" if nothing was measured."""
    measured = manifest.evidence
    if not measured or not measured.trials:
        return ""
    trials = measured.trials
    right = WIDTH - 96
    bottom = 24 + ROW * len(trials)
    canvas = Canvas(WIDTH, bottom + 22, f"Gain in {metric_name(measured.metric)}")
    next_key = canvas.key(MARGIN, 14, REAL, "real rows only")
    next_key = canvas.key(next_key, 14, NEW, "with new rows")
    if any(trial.name in OTHER_MODELS for trial in trials):
        canvas.key(next_key, 14, MUTED, "other models")

    # Each trial's line spans two standard errors each way. The axis holds them all, and zero.
    lows = [trial.gain.mean - 2 * trial.gain.error for trial in trials]
    highs = [trial.gain.mean + 2 * trial.gain.error for trial in trials]
    least = min(0, *lows) - 0.25
    most = max(0, *highs) + 0.25

    def x(gain: float) -> float:
        return 12 + (gain - least) / (most - least) * (right - 12)

    canvas.line([(x(least), bottom), (x(most), bottom)], MUTED)
    marks = sorted(round_marks(least, most), key=abs)  # so that zero stays if labels collide
    canvas.ticks(bottom, [(x(mark), f"{mark:+g}" if mark else "0") for mark in marks])
    for place, trial in enumerate(trials):
        y = 50 + ROW * place
        colour = _trial_colour(trial)
        weight = "700" if trial.name == advised_trial(measured) else "400"
        canvas.text(MARGIN, y - 12, marked_title(measured, trial), font_weight=weight)
        canvas.line([(x(least), y), (x(most), y)], GRID)
        canvas.line([(x(0), y - 8), (x(0), y + 8)], MUTED)
        canvas.line([(x(lows[place]), y), (x(highs[place]), y)], colour, 2.5)
        canvas.add("circle", cx=x(trial.gain.mean), cy=y, r=5, fill=colour)
        canvas.text(RIGHT, y + 4, shown_gain(measured, trial), "end", font_weight=weight)
    return str(canvas)


def _trial_colour(trial: Trial) -> str:
    if trial.method:
        return NEW
    return MUTED if trial.name in OTHER_MODELS else REAL


def precision_recall(manifest: Manifest) -> str:
    """This version's curve beside those of the real rows, or "" if none were recorded."""
    measured = manifest.evidence
    if not measured:
        return ""
    colours = {WEIGHTS: THIRD, UNTOUCHED: REAL, measured.chosen: NEW}
    trials = [find_trial(measured, name) for name in colours]
    curves = [trial for trial in trials if trial and len(trial.precisions) > 1]
    if not curves:
        return ""
    top = 30 + KEY_ROW * len(curves)
    height = 190
    canvas = Canvas(WIDTH, top + height + 38, "Precision against recall")
    highest = max(precision for trial in curves for precision in trial.precisions)
    most = min(100, 1.1 * highest + 0.1)

    def x(recall: float) -> float:
        return 40 + recall * (RIGHT - 58)

    def y(precision: float) -> float:
        return top + height * (1 - precision / most)

    for mark in round_marks(0, most):
        canvas.line([(x(0), y(mark)), (x(1), y(mark))], GRID)
        canvas.text(35, y(mark) + 4, f"{mark:g}%", "end", fill=MUTED)
    canvas.ticks(top + height, [(x(recall), f"{recall:.0%}") for recall in (0, 0.25, 0.5, 0.75, 1)])
    canvas.text(MARGIN, top - 12, "Precision: flagged rows that are right", fill=MUTED)
    canvas.text(RIGHT, top + height + 33, "Recall: rare rows that are found", "end", fill=MUTED)
    for place, trial in enumerate(curves):
        last = len(trial.precisions) - 1
        points = [(x(n / last), y(precision)) for n, precision in enumerate(trial.precisions)]
        canvas.line(points, colours[trial.name], 2)
        canvas.key(MARGIN, key_y(place, len(curves)), colours[trial.name], trial.name)
    return str(canvas)


def key_y(place: int, curves: int) -> int:
    """Where a curve stands in the legend. The one that is drawn last comes first."""
    return 14 + KEY_ROW * (curves - 1 - place)


def score_history(versions: Sequence[VersionSummary], metric: str) -> str:
    """Each version's score beside that of the best option without new rows, or "" for none."""
    series = _score_series(versions, metric)
    all_scores = [score for scores in series.values() for score in scores.values()]
    if not all_scores:
        return ""
    least = min(all_scores) - 1
    most = max(all_scores) + 1
    last = len(versions) - 1
    canvas = Canvas(WIDTH, 218, f"{metric_name(metric)} by version")
    next_key = canvas.key(MARGIN, 14, NEW, "balanced table")
    canvas.key(next_key, 14, REAL, "real rows only")

    def x(place: int) -> float:
        across = place / last if last else 0.5
        return 50 + across * (RIGHT - 62)

    def y(score: float) -> float:
        return 180 - 150 * (score - least) / (most - least)

    for mark in round_marks(least, most):
        canvas.line([(40, y(mark)), (RIGHT, y(mark))], GRID)
        canvas.text(35, y(mark) + 4, f"{mark:g}", "end", fill=MUTED)
    # The latest version comes first, so that it stays if labels collide.
    labelled = [last, *range(0, last, max(last // 6, 1))]
    canvas.ticks(180, [(x(place), f"v{versions[place].version}") for place in labelled])
    canvas.text(40, 213, f"{versions[0].created:%Y-%m-%d}", fill=MUTED)
    canvas.text(RIGHT, 213, f"{versions[-1].created:%Y-%m-%d}", "end", fill=MUTED)
    for colour, scores in series.items():
        points = [(x(place), y(score)) for place, score in scores.items()]
        canvas.line(points, colour, 2)
        dots = points if len(points) <= MOST_DOTS else points[-1:]
        for dot_x, dot_y in dots:
            canvas.add("circle", cx=dot_x, cy=dot_y, r=3, fill=colour)
    return str(canvas)


def _score_series(versions: Sequence[VersionSummary], metric: str) -> dict[str, dict[int, float]]:
    """For each line's colour, its scores by place in `versions`. Some versions may have none."""
    series: dict[str, dict[int, float]] = {REAL: {}, NEW: {}}
    for place, version in enumerate(versions):
        measured = version.evidence
        if not measured:
            continue
        for colour, name in ((REAL, measured.baseline), (NEW, measured.chosen)):
            trial = find_trial(measured, name)
            if trial and metric in trial.metrics:
                series[colour][place] = trial.metrics[metric].mean
    return series
