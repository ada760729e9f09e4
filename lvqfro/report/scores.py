"""The evidence in plain names and figures, for the pages and the artifacts. Quick to import."""

from typing import NamedTuple

from lvqfro.records.evidence import (
    EARLY_STOPPED,
    KEPT,
    LOWER_IS_BETTER,
    METRIC_NAMES,
    OTHER_MODELS,
    RESCALED,
    SAMPLE_WEIGHTS,
    TEACHER,
    THINNED,
    THRESHOLD,
    UNTOUCHED,
    WEIGHTS,
    Estimate,
    Evidence,
    Trial,
)

# By a trial's method or, if it adds no rows, its name.
MEANINGS = {
    UNTOUCHED: "the real rows and the model as they are",
    THRESHOLD: "the same model, with its threshold moved",
    KEPT: "the real rows that this version keeps (the setting majority_share)",
    WEIGHTS: "the real rows, with the rare classes counting for more",
    SAMPLE_WEIGHTS: "the real rows, with those of rare values counting for more",
    RESCALED: "the untouched table's predictions, put through the straight line that suits best",
    THINNED: "no new rows, and as few rows of the largest class as balance the table",
    "random copies": "rare rows repeated at random",
    "guided": "the balanced table. Its synthetic rows lie near the real rows, of any class, that "
    "most resemble the rare class",
    "joint": "a balanced table whose synthetic rows lie near real rare rows",
    "lvqfro": "the published method, which draws each cell anywhere in its rule's interval",
    "fro": "as lvqfro, with evenly spaced intervals",
    EARLY_STOPPED: "another model, on the real rows: regularized, as one that you tune would be",
    TEACHER: "another model, on the real rows: our own ensemble, which decides where synthetic "
    "rows go",
}
TITLES = {
    THRESHOLD: "Untouched table, tuned threshold",
    RESCALED: "Untouched table, rescaled predictions",
    EARLY_STOPPED: "Early-stopped LightGBM, real rows",
    TEACHER: "Our teacher model, real rows",
}
SHORT_MEANINGS = {
    "ranking": "the mean of ROC AUC and average precision, in percent",
    "score": "the mean of ROC AUC, average precision, F1 and G-mean",
    "cost": "in false alarms per 100 rows",
    "balanced_error": "the mean squared error on rare rows plus that on the others, in percent of "
    "the untouched table's",
}
METRIC_MEANINGS = {
    "ranking": "the mean of ROC AUC and average precision",
    "score": "the mean of ROC AUC, average precision, F1 and G-mean",
    "cost": "in false alarms per 100 rows, so lower is better",
    "balanced_error": "the mean squared error on rare rows plus that on the others. Like the other "
    "errors, it is in percent of the untouched table's, so lower is better",
    "sera": "the squared error, with rows counting more from the median to the bound",
}


class MainScore(NamedTuple):
    title: str
    score: str
    gain: str  # only the balanced table has one


class ScoreTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def advised_trial(evidence: Evidence) -> str:
    """The advised trial's name. It is inferred for older versions, whose advice names none."""
    advice = evidence.advice
    if advice and advice.trial:
        return advice.trial
    return evidence.baseline if advice and advice.train_on == "real" else evidence.chosen


def marked_title(evidence: Evidence, trial: Trial) -> str:
    marks = {
        "advised": advised_trial(evidence),
        "published": evidence.chosen,
        "baseline": evidence.baseline,
    }
    earned = ", ".join(mark for mark, name in marks.items() if name == trial.name)
    return f"{trial.name} ({earned})" if earned else trial.name


def find_trial(evidence: Evidence | None, name: str) -> Trial | None:
    trials = evidence.trials if evidence else []
    return next((trial for trial in trials if trial.name == name), None)


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric).removeprefix("the ")


def shown_gain(evidence: Evidence, trial: Trial) -> str:
    """The gain over the untouched table, taken from the rounded scores so that they add up."""
    untouched = find_trial(evidence, UNTOUCHED)
    metric = evidence.metric
    gain = trial.gain.mean
    if untouched and metric in trial.metrics:
        after = round(trial.metrics[metric].mean, 1)
        before = round(untouched.metrics[metric].mean, 1)
        gain = before - after if metric in LOWER_IS_BETTER else after - before
    return f"{gain:+.1f} ± {trial.gain.error:.1f}"


def score_caption(evidence: Evidence) -> str:
    name = metric_name(evidence.metric)
    meaning = f" ({SHORT_MEANINGS[evidence.metric]})" if evidence.metric in SHORT_MEANINGS else ""
    better = "lower" if evidence.metric in LOWER_IS_BETTER else "higher"
    return f"Cross-validated {name}{meaning}, where {better} is better:"


def main_scores(evidence: Evidence) -> list[MainScore]:
    """The scores of the few options that decide."""
    shown = _shown_scores(evidence)
    baseline = evidence.baseline
    # A tuned threshold changes no ranking, so it would only repeat the untouched table's score.
    if baseline == THRESHOLD and shown.get(THRESHOLD) == shown.get(UNTOUCHED):
        baseline = UNTOUCHED
    rows = []
    for name in dict.fromkeys([UNTOUCHED, baseline, evidence.chosen, *OTHER_MODELS]):
        if name not in shown:
            continue
        if name == evidence.chosen:
            rows.append(MainScore("Balanced table", shown[name], _gain_text(evidence, shown)))
        else:
            rows.append(MainScore(TITLES.get(name, name.capitalize()), shown[name], ""))
    return rows


def _gain_text(evidence: Evidence, shown: dict[str, str]) -> str:
    """The balanced table's gain over the baseline, and how much of it could be luck."""
    if not evidence.gain or evidence.baseline not in shown or evidence.needed_gain is None:
        return ""
    gain, digits = _gain_and_digits(evidence, shown)
    if gain == 0:
        return "no gain"
    if gain < 0:
        return f"a loss of {-gain:.{digits}f}"

    # We leave out the needed gain where it would seem to contradict the outcome. A gain above it
    # may not count for another reason, which the lines around it give.
    seems_enough = round(gain, digits) > round(evidence.needed_gain, digits)
    text = f"a gain of {gain:.{digits}f}"
    if seems_enough == (evidence.outcome == "helps"):
        text += f" (up to {evidence.needed_gain:.{digits}f} could be luck)"
    return text


def expected_gain(evidence: Evidence) -> str:
    """The sentence below the main scores. It is empty unless they overstate a gain that counts."""
    shown = _shown_scores(evidence)
    if evidence.outcome != "helps" or not evidence.gain or evidence.baseline not in shown:
        return ""
    gain, digits = _gain_and_digits(evidence, shown)
    if round(evidence.gain.mean, digits) >= round(gain, digits):
        return ""
    return (
        "Cross-validation trains on only a part of your rows. With all of them, expect rebalancing "
        f"to gain about {evidence.gain.mean:.{digits}f}, not {gain:.{digits}f}."
    )


def _shown_scores(evidence: Evidence) -> dict[str, str]:
    """Each trial's score as it is printed."""
    return {
        trial.name: _figure(trial.metrics[evidence.metric].mean)
        for trial in evidence.trials
        if evidence.metric in trial.metrics
    }


def _gain_and_digits(evidence: Evidence, shown: dict[str, str]) -> tuple[float, int]:
    """The gain is taken from the printed scores, so that they add up, and has their decimals."""
    gain = float(shown[evidence.chosen]) - float(shown[evidence.baseline])
    if evidence.metric in LOWER_IS_BETTER:
        gain = -gain
    return gain, len(shown[evidence.chosen].partition(".")[2])


def _figure(score: float) -> str:
    return f"{score:.1f}" if abs(score) >= 1 else f"{score:.3f}"


def score_table(evidence: Evidence) -> ScoreTable:
    """A row per trial, with the metric that decides first."""
    metrics = _metrics(evidence)
    rows = []
    for trial in evidence.trials:
        cells = [_estimate(trial.metrics.get(metric)) for metric in metrics]
        rows.append([marked_title(evidence, trial), *cells])
    return ScoreTable(_header(metrics), rows)


def holdout_table(evidence: Evidence) -> ScoreTable:
    """A row per trial that was scored on the holdout, with the metrics that they all have."""
    metrics = [
        metric
        for metric in _metrics(evidence)
        if all(metric in scores for scores in evidence.holdout.values())
    ]
    rows = []
    for trial in evidence.trials:
        if scores := evidence.holdout.get(trial.name):
            cells = [f"{scores[metric]:.1f}" for metric in metrics]
            rows.append([marked_title(evidence, trial), *cells])
    return ScoreTable(_header(metrics), rows)


def legend(evidence: Evidence) -> list[str]:
    """A line for each name in the score table that does not explain itself."""
    names = dict.fromkeys(trial.method or trial.name for trial in evidence.trials)
    lines = [f"{name}: {MEANINGS[name]}" for name in names if name in MEANINGS]
    with_new_rows = [trial for trial in evidence.trials if trial.method]
    if any(trial.spread < 1 for trial in with_new_rows):
        lines.append("spread: below 1, new rows stay nearer to their parents")
    if any(trial.redraw for trial in with_new_rows):
        lines.append("redraw: the share of cells that move from the parent's value")
    explained = [metric for metric in _metrics(evidence) if metric in METRIC_MEANINGS]
    lines += [f"{metric_name(metric)}: {METRIC_MEANINGS[metric]}" for metric in explained]
    return lines


def _metrics(evidence: Evidence) -> list[str]:
    """All that any trial has. The one that decides comes first."""
    metrics = dict.fromkeys(metric for trial in evidence.trials for metric in trial.metrics)
    return sorted(metrics, key=lambda metric: metric != evidence.metric)


def _estimate(value: Estimate | None) -> str:
    return f"{value.mean:.1f} ± {value.error:.1f}" if value else "–"


def _header(metrics: list[str]) -> list[str]:
    names = [metric_name(metric) for metric in metrics]
    titles = [name[0].upper() + name[1:] for name in names]  # capitalize() would spoil "ROC AUC"
    return ["Option", *titles]
