"""A version in a few plain lines, from its manifest alone. Quick to import."""

from collections import defaultdict

from lvqfro.report.wording import counted, printable, short, some, width
from lvqfro.versions.manifest import ClassCount, Comparison, Manifest

MOST_CLASSES, MOST_NOTES = 6, 4

ROLE_PHRASES = {
    "drawn": "drawn",
    "category": "categorical",
    "parent": "taken from the parent",
    "empty": "emptied in new rows",
    "drop": "dropped",
}


def verdict(manifest: Manifest) -> str:
    """Whether rebalancing helps this table, in a sentence or two."""
    if not count_new_rows(manifest):
        return "No rows were added: every class already has the rows asked for."
    if manifest.evidence:
        return printable(manifest.evidence.verdict)
    return "Whether rebalancing helps this table was not measured, as evaluation was switched off."


def summary_lines(manifest: Manifest) -> list[str]:
    """What a run did, for its end. Control characters in names are spelt out."""
    source, passed = manifest.source, sum(check.passed for check in manifest.checks)
    entries = {
        "Classes": _class_lines(manifest.classes),
        "Method": [f"{method_name(manifest)}, seed {manifest.seed}"],
        "Verdict": [verdict(manifest)],
        "Checks": [f"{passed} of {len(manifest.checks)} passed"],
        "Columns": _role_lines(manifest),
        "Relations": [f"kept {some(manifest.relations, 3)}"] if manifest.relations else [],
        "Drift": drift_lines(manifest.comparison) if manifest.comparison else [],
        "Holdout": [f"{counted(source.holdout_rows, 'real row')} set aside for testing"]
        if source.holdout_rows
        else [],
        "Notes": _note_lines(manifest.notes),
    }
    return [
        f"{'' if place else heading + ':':<11}{printable(line)}"
        for heading, lines in entries.items()
        for place, line in enumerate(lines)
    ]


def count_new_rows(manifest: Manifest) -> int:
    return sum(count.after - count.before for count in manifest.classes)


def method_name(manifest: Manifest) -> str:
    shares = {"spread": manifest.spread, "redraw": manifest.redraw}
    lowered = [f"{name} {share:g}" for name, share in shares.items() if share < 1]
    return ", ".join([manifest.method, *(lowered if manifest.method == "joint" else [])])


def extreme_classes(classes: list[ClassCount], most: int) -> list[ClassCount]:
    """Largest first. Of too many classes, the largest and the rarest ones."""
    ordered = sorted(classes, key=lambda count: -count.before)
    return ordered[:1] + ordered[1:][-(most - 1) :]


def drift_lines(comparison: Comparison) -> list[str]:
    earlier, later = comparison.rows
    changes = {
        "Drifted": [column.column for column in comparison.drift if column.drifted],
        "New": comparison.added_columns,
        "Lost": comparison.lost_columns,
        "Of another type": list(comparison.changed_types),
    }
    found = [f"{change}: {some(names)}." for change, names in changes.items() if names]
    rows = f"{later:,} source rows, against {earlier:,} in version {comparison.previous}."
    return [f"{rows} {' '.join(found) or 'No column drifted.'}", *comparison.breaks]


def _class_lines(classes: list[ClassCount]) -> list[str]:
    shown = extreme_classes(classes, MOST_CLASSES)
    cells = [(short(c.label, 40), f"{c.before:,}", f"{c.after:,}") for c in shown]
    name, before, after = (max(map(width, column)) for column in zip(*cells, strict=True))
    lines = [f"{a}{' ' * (name - width(a))}  {b:>{before}} -> {c:>{after}}" for a, b, c in cells]
    if rest := [count for count in classes if count not in shown]:
        totals = f"{sum(c.before for c in rest):,} -> {sum(c.after for c in rest):,}"
        lines.append(f"and {counted(len(rest), 'more class', 'more classes')}: {totals}")
    return lines


def _role_lines(manifest: Manifest) -> list[str]:
    names = defaultdict(list)
    for column in manifest.source.profile:
        names[column.role].append(column.name)
    present = {role: phrase for role, phrase in ROLE_PHRASES.items() if names[role]}
    in_rules = [f"{len(names[r])} {present.pop(r)}" for r in ("drawn", "category") if r in present]
    others = [
        f"{len(names[role])} {phrase}: {some(names[role])}" for role, phrase in present.items()
    ]
    return [", ".join(in_rules), *others] if in_rules else others


def _note_lines(notes: list[str]) -> list[str]:
    more = [f"The report has {len(notes) - MOST_NOTES} more."] if notes[MOST_NOTES:] else []
    return [short(note, 300) for note in notes[:MOST_NOTES]] + more
