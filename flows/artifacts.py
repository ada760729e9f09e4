"""What the Prefect UI shows of a version, as Markdown."""

from collections.abc import Callable

from lvqfro.report import plots
from lvqfro.report.markdown import paragraphs, picture, table, text
from lvqfro.report.rules import LEAST_SHARED_ROWS, main_rules
from lvqfro.report.summary import drift_lines, method_name, verdict
from lvqfro.report.wording import short
from lvqfro.versions import Version

MOST_RULES, MOST_COLUMNS = 10, 15
METRICS = {"score": "Score", "gmean": "G-mean", "f1": "F1", "auc": "ROC AUC", "ap": "Avg precision"}


def _classes(version: Version) -> str:
    manifest = version.manifest
    rows = [
        (short(count.label), f"{count.before:,}", f"{count.after:,}", f"{count.rules:,}")
        for count in manifest.classes
    ]
    return paragraphs(
        text(f"Version {version.number} of {short(manifest.target)}, by {method_name(manifest)}."),
        picture("Real and new rows per class", plots.class_balance(manifest)),
        table(["Class", "Before", "After", "Rules"], rows),
    )


def _evidence(version: Version) -> str:
    headline, evidence = text(verdict(version.manifest)), version.manifest.evidence
    if not evidence or not evidence.trials:
        return headline
    rows = [
        (
            trial.name + " (chosen)" * (trial.name == evidence.chosen),
            *(f"{trial.metrics[m].mean:.1f}±{trial.metrics[m].error:.1f}" for m in METRICS),
        )
        for trial in evidence.trials
    ]
    return paragraphs(
        headline,
        picture("Gain over the untouched table", plots.evidence(version.manifest)),
        table(["Treatment", *METRICS.values()], rows),
        text(
            f"In percent, with standard errors. {evidence.model} on {evidence.rows:,} rows: "
            f"{evidence.split}."
        ),
    )


def _rules(version: Version) -> str:
    rules = main_rules(version, MOST_RULES, least_rows=LEAST_SHARED_ROWS)
    if not rules:
        return f"No rule stands for {LEAST_SHARED_ROWS} real rows or more."
    rows = [
        (
            " and ".join(map(str, rule.conditions)),
            short(rule.label),
            f"{rule.real_rows:,}",
            f"{rule.new_rows:,}",
        )
        for rule in rules
    ]
    return table(["If", f"Then {short(version.manifest.target)} is", "Real rows", "New rows"], rows)


def _checks(version: Version) -> str:
    rows = [
        (check.name, f"{'passed' if check.passed else 'failed'} {check.detail}")
        for check in version.manifest.checks
    ]
    return table(["Check", "Result"], rows)


def _drift(version: Version) -> str:
    comparison = version.manifest.comparison
    if not comparison:
        return "There is no earlier version to compare with."
    furthest = sorted(comparison.drift, key=lambda column: -column.distance)[:MOST_COLUMNS]
    rows = [(short(c.column), f"{c.distance:.3f}", "yes" if c.drifted else "no") for c in furthest]
    return paragraphs(
        *map(text, drift_lines(comparison)),
        table(["Column, furthest first", "Distance, from 0 to 1", "Drifted"], rows),
    )


# By the end of its key: each artifact's description, and what writes it.
ARTIFACTS: dict[str, tuple[str, Callable[[Version], str]]] = {
    "classes": ("Rows per class, before and after", _classes),
    "evidence": ("Whether rebalancing helps this table", _evidence),
    "rules": ("The main rules behind the new rows", _rules),
    "checks": ("What was checked before publishing", _checks),
    "drift": ("Changes since the last version", _drift),
}
