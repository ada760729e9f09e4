"""What the Prefect UI shows of a version, as Markdown."""

from collections.abc import Callable, Iterable
from urllib.parse import quote

from lvqfro.report import plots, scores
from lvqfro.report import summary as words
from lvqfro.report.code import code_lines
from lvqfro.report.markdown import paragraphs, picture, table, text
from lvqfro.report.rules import LEAST_SHARED_ROWS, main_rules
from lvqfro.versions import Version
from lvqfro.wording import printable, short, short_names

MOST_RULES, MOST_COLUMNS, MOST_NOTES = 10, 15, 10


def summary(headline: str, version: Version, output: str, pages: str) -> str:
    """`pages` is the output's address for a browser, if it has one."""
    manifest, report = version.manifest, f"{version.manifest.folder}/report.html"
    split = manifest.split
    notes = [
        split.description if split else "",
        *words.new_row_lines(manifest),
        *(words.drift_lines(manifest.comparison) if manifest.comparison else []),
        *(short(note, 400) for note in manifest.notes[:MOST_NOTES]),
        "The report has more notes." if manifest.notes[MOST_NOTES:] else "",
    ]
    return paragraphs(
        f"## {headline}",
        f"> ⚠ {text(split.leak_warning)}" if split and split.leak_warning else "",
        text(words.finding(manifest)),
        _links(pages, Report=report, History="index.html"),
        "### What to do",
        _bullets(words.next_steps(manifest)),
        "In Python:",
        _code(code_lines(manifest, output)),
        "The table's Parquet folder, the report and the history:",
        _code([f"{version.folder}/data", f"{output}/{report}", f"{output}/index.html"]),
        "" if pages else "For links to these pages, set `pages_url`.",
        f"### Notes\n\n{_bullets(notes)}" if any(notes) else "",
    )


def stopped(reason: str, pages: str) -> str:
    return paragraphs("## Stopped", text(reason), _links(pages, History="index.html"))


def _links(pages: str, **paths: str) -> str:
    base = quote(pages, safe="/:%@[]")
    return " · ".join(f"[{title}]({base}/{path})" for title, path in paths.items() if pages)


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {text(item)}" for item in items if item)


def _code(code: Iterable[str]) -> str:
    """Indented, since a user's text could close a fence."""
    return "\n".join(f"    {printable(line)}" for line in code)


def _classes(version: Version) -> str:
    manifest = version.manifest
    names = short_names(count.label for count in manifest.classes)
    rows = [(names[c.label], f"{c.before:,}", f"{c.after:,}") for c in manifest.classes]
    method = words.method_name(manifest)
    return paragraphs(
        text(f"Version {version.number} of {short(manifest.target)}, by {method}."),
        picture("Real and new rows per class", plots.class_balance(manifest)),
        table(["Class", "Before", "After"], rows, [False, True, True]),
    )


def _evidence(version: Version) -> str:
    headline, evidence = text(words.verdict(version.manifest)), version.manifest.evidence
    if not evidence or not evidence.trials:
        return headline
    header, rows = scores.score_table(evidence)
    return paragraphs(
        headline,
        "### Gain over the untouched table",
        picture("Gain over the untouched table", plots.evidence(version.manifest)),
        # Without spaces, the UI's narrow column does not break a figure in two.
        table(header, [[cell.replace(" ± ", "±") for cell in row] for row in rows]),
        text(
            f"In percent, with standard errors. {evidence.model} on {evidence.rows:,} rows: "
            f"{evidence.split}."
        ),
        _bullets(scores.legend(evidence)),
        *(["### On the holdout", table(*scores.holdout_table(evidence))] * bool(evidence.holdout)),
    )


def _rules(version: Version) -> str:
    rows = [
        (" and ".join(map(str, rule.conditions)), short(rule.label), rule.finding)
        for rule in main_rules(version, MOST_RULES, least_rows=LEAST_SHARED_ROWS)
    ]
    header = ["If", f"Class of {short(version.manifest.target)}", "In the real rows"]
    return table(header, rows) if rows else words.NO_RULES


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
    names = short_names(column.column for column in furthest)
    rows = [(names[c.column], f"{c.distance:.3f}", "yes" if c.drifted else "no") for c in furthest]
    return paragraphs(
        *map(text, words.drift_lines(comparison)),
        table(["Column, furthest first", "Distance, from 0 to 1", "Drifted"], rows),
    )


# By the end of its key: each artifact's description, and what writes it.
DETAILS: dict[str, tuple[str, Callable[[Version], str]]] = {
    "classes": ("Rows per class, before and after", _classes),
    "evidence": ("Whether rebalancing helps this table", _evidence),
    "rules": ("What sets the rare classes apart", _rules),
    "checks": ("What was checked before publishing", _checks),
    "drift": ("Changes since the last version", _drift),
}
