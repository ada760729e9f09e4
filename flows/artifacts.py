"""What the Prefect UI shows of a version, as Markdown."""

from collections.abc import Callable, Iterable
from urllib.parse import quote

from lvqfro.outputs.catalog import Version
from lvqfro.report import plots, scores
from lvqfro.report import summary as words
from lvqfro.report.code import code_lines
from lvqfro.report.markdown import paragraphs, picture, table, text
from lvqfro.report.new_rows import new_row_lines
from lvqfro.report.rules import LEAST_SHARED_ROWS, main_rules
from lvqfro.wording import printable, short, short_names

# The artifact is a page to skim. The report has the rest.
MOST_RULES = 10
MOST_COLUMNS = 15
MOST_NOTES = 10


def summary(headline: str, version: Version, output: str, pages: str) -> str:
    """`pages` is the output's address for a browser, if it has one."""
    manifest = version.manifest
    report = f"{manifest.folder}/report.html"
    parts = [f"## {text(headline)}", _counts(version)]
    if manifest.split and manifest.split.leak_warning:
        parts.append(f"> ⚠ {text(manifest.split.leak_warning)}")
    parts += [text(words.conclusion(manifest)), _main_scores(version)]
    parts += [text(caveat) for caveat in words.caveats(manifest)]
    parts.append(links(pages, Report=report, History="index.html"))

    parts += [
        "### What to do",
        text(" ".join(words.first_steps(manifest))),
        _code(code_lines(manifest, output)),
    ]
    if steps := words.own_model_steps(manifest):
        parts += ["If you train a model of your own:", _bullets(steps)]

    paths = [f"{version.folder}/data", f"{output}/{report}", f"{output}/index.html"]
    parts += ["The table's Parquet folder, the report and the history:", _code(paths)]
    if not pages:
        parts.append("For links to these pages, set `pages_url`.")
    return paragraphs(*parts, _notes(version))


def _notes(version: Version) -> str:
    manifest = version.manifest
    notes = [manifest.split.description] if manifest.split else []
    notes += new_row_lines(manifest)
    notes += manifest.notes[:MOST_NOTES]
    if len(manifest.notes) > MOST_NOTES:
        notes.append("The report has more notes.")
    return f"### Notes\n\n{_bullets(notes)}" if any(notes) else ""


def stopped(headline: str, reason: str, pages: str, standing: Version | None) -> str:
    parts = [f"## {text(headline)}", text(reason), links(pages, History="index.html")]
    if standing:
        parts += [
            f"### Readers still get version {standing.number}",
            _counts(standing),
            text(words.conclusion(standing.manifest)),
            _main_scores(standing),
        ]
    return paragraphs(*parts)


def _counts(version: Version) -> str:
    manifest = version.manifest
    real = sum(count.real_rows for count in manifest.classes)
    new = words.count_new_rows(manifest)
    sentences = f"The table has {real:,} real rows and {new:,} synthetic ones."
    if manifest.rare:
        sentences += f" The rare values are {short(manifest.target)} {manifest.rare}."
    return text(sentences)


def _main_scores(version: Version) -> str:
    evidence = words.scored_evidence(version.manifest)
    if not evidence:
        return ""
    rows = table(["Option", "Score", ""], scores.main_scores(evidence), [False, True, False])
    caption = text(scores.score_caption(evidence))
    return paragraphs(caption, rows, text(scores.expected_gain(evidence)))


def links(pages: str, **paths: str) -> str:
    """A link for each keyword, which is its title. There are none if `pages` is empty."""
    if not pages:
        return ""
    base = quote(pages, safe="/:%@[]")
    return " · ".join(f"[{title}]({base}/{path})" for title, path in paths.items())


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {text(item)}" for item in items if item)


def _code(code: Iterable[str]) -> str:
    """An indented block, since a user's text could close a fence."""
    return "\n".join(f"    {printable(line)}" for line in code)


def _classes(version: Version) -> str:
    manifest = version.manifest
    names = short_names(count.label for count in manifest.classes)
    rows = [
        (names[count.label], f"{count.before:,}", f"{count.after:,}") for count in manifest.classes
    ]
    method = words.method_name(manifest)
    return paragraphs(
        text(f"The target is {short(manifest.target)}, and the method was {method}."),
        picture("Real and new rows per class", plots.class_balance(manifest)),
        table(["Class", "Before", "After"], rows, [False, True, True]),
    )


def _evidence(version: Version) -> str:
    evidence = version.manifest.evidence
    if not evidence or not evidence.trials:
        return text(words.verdict(version.manifest))
    header, rows = scores.score_table(evidence)
    # Without spaces, the UI's narrow column does not break a figure in two.
    rows = [[cell.replace(" ± ", "±") for cell in row] for row in rows]
    parts = [
        text(words.finding(version.manifest)),
        "### Gain over the untouched table",
        picture("Gain over the untouched table", plots.evidence(version.manifest)),
        table(header, rows),
        text(
            f"In percent, with standard errors. {evidence.model} on {evidence.rows:,} rows: "
            f"{evidence.split}."
        ),
        _bullets(scores.legend(evidence)),
    ]
    if evidence.holdout:
        holdout = scores.holdout_table(evidence)
        parts += ["### On the holdout", table(holdout.header, holdout.rows)]
    return paragraphs(*parts)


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
    furthest = comparison.distances[:MOST_COLUMNS]
    names = short_names(drift.column for _, drift in furthest)
    rows = [
        (names[drift.column], scope, f"{drift.distance:.3f}", "yes" if drift.drifted else "no")
        for scope, drift in furthest
    ]
    return paragraphs(
        *map(text, words.drift_lines(comparison)),
        table(["Column, furthest first", "Rows", "Distance, from 0 to 1", "Drifted"], rows),
    )


# What follows the summary, by title.
SECTIONS: dict[str, Callable[[Version], str]] = {
    "Rows per class": _classes,
    "Scores of all options": _evidence,
    "What sets the rare classes apart": _rules,
    "Checks": _checks,
    "Changes since the last version": _drift,
}
