"""A version in a few plain lines, from its manifest alone. Quick to import."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from lvqfro.records.evidence import THINNED, Advice, candidate_name, not_covered
from lvqfro.records.manifest import ClassCount, Comparison, Manifest
from lvqfro.records.profile import ColumnProfile
from lvqfro.wording import counted, percent, printable, short, short_names, some, width

# So that the summary fits a screen:
MOST_CLASSES = 6
MOST_NOTES = 4
MOST_DRIFTS = 5
NOTABLE_SHIFT = 0.2  # of a mean, in standard deviations
NO_RULES = "No short rule sets a raised class apart from the other rows."
MOST_FOREIGN = 8
MOST_EXEMPT = 10

ROLE_PHRASES = {
    "drawn": "drawn",
    "category": "categorical",
    "inherited": "copied from a real row to hold a relation",
    "parent": "copied from a real row of the class",
    "empty": "emptied in new rows",
    "drop": "dropped",
}


def summary_lines(manifest: Manifest) -> list[str]:
    """What a run did, for its end. Control characters in names are spelt out."""
    passed, split = sum(check.passed for check in manifest.checks), manifest.split
    entries = {
        "Warning": [split.leak_warning] if split and split.leak_warning else [],
        "Rare": [f"{short(manifest.target)} {manifest.rare}"] if manifest.rare else [],
        "Classes": [*_class_lines(manifest.classes), *filter(None, [thinning_line(manifest)])],
        "Method": [f"{method_name(manifest)}, seed {manifest.seed}"],
        "New rows": new_row_lines(manifest),
        "Checks": [f"{passed} of {len(manifest.checks)} passed"],
        "Exempt": [some(manifest.exempt_checks, MOST_EXEMPT)] if manifest.exempt_checks else [],
        "Columns": _role_lines(manifest),
        "Relations": [f"kept {some(manifest.relations, 3)}"] if manifest.relations else [],
        "Split": [split.description] if split and split.description else [],
        "Drift": drift_lines(manifest.comparison) if manifest.comparison else [],
        "Verdict": list(filter(None, [finding(manifest), left_out(manifest)])),
        "Next": next_steps(manifest),
        "Notes": _note_lines(manifest.notes),
    }
    return [
        f"{'' if place else heading + ':':<11}{printable(line)}"
        for heading, lines in entries.items()
        for place, line in enumerate(lines)
    ]


def verdict(manifest: Manifest) -> str:
    """Whether rebalancing helps and, if that was measured, what to train on."""
    if not is_rebalanced(manifest):
        return "No rows were added: every class already has the rows asked for."
    if manifest.evidence:
        return printable(manifest.evidence.verdict)
    return "Whether rebalancing helps was not measured, as evaluation was switched off."


def finding(manifest: Manifest) -> str:
    """The verdict without its advice, to show beside `next_steps`."""
    advice = manifest.advice
    return verdict(manifest).removesuffix(printable(advice.text) if advice else "").strip()


def left_out(manifest: Manifest) -> str:
    """Names the table's columns that the evidence's model did not see."""
    if manifest.features is None or not (manifest.evidence and manifest.evidence.trials):
        return ""
    used = {*manifest.features, manifest.weight_column}
    kept = (column.name for column in manifest.source.profile if column.role != "drop")
    return not_covered([name for name in kept if name not in used])


def next_steps(manifest: Manifest) -> list[str]:
    """What to train on, and what to test on."""
    advice, has_new_rows = manifest.advice, count_new_rows(manifest)
    steps = [_train_step(manifest)] if manifest.features != {} else []
    steps += [f"For a model of your own: {advice.text}"] if advice else []
    if has_new_rows and not advice:
        steps.append("Compare a model trained on this table with one trained on its real rows.")
    if has_new_rows:
        steps.append(
            "Never test, tune or stop early on the balanced table or a split of it: its new rows "
            "are made from its real ones, so every score would be too high."
        )
    holdout, validation = rows_set_aside(manifest)
    if holdout:
        steps.append(f"Test on the holdout: {counted(holdout, 'real row')} set aside.")
    elif has_new_rows:
        steps.append("No rows were set aside for testing. To get some, run with holdout 0.2.")
    if validation:
        rows = counted(validation, "validation row")
        use = "correct predictions" if manifest.rare else "choose thresholds"
        steps.append(f"Stop early and {use} on the {rows}.")
    if has_new_rows and manifest.rare and not advice:
        steps.append(
            "Predictions from this table lean towards the rare values, so their total is wrong. "
            "For totals, use lvqfro.correct_predictions with real rows that the model has not seen."
        )
    return list(map(printable, steps))


def _train_step(manifest: Manifest) -> str:
    if manifest.rare:
        return "Call lvqfro.train for a model that follows this version's advice, ready to serve."
    step = "Call lvqfro.train for the best model, with calibrated probabilities and a threshold."
    flagged = manifest.advice.flagged if manifest.advice else {}
    if share := sum(each.share for each in flagged.values()):
        step += f" It flags about {percent(share)} of the rows."
    return step


def rows_set_aside(manifest: Manifest) -> tuple[int, int]:
    """For the holdout, and for validation."""
    split = manifest.split
    if split and (split.holdout_rows or split.validation_rows):
        return split.holdout_rows, split.validation_rows
    return manifest.source.holdout_rows, 0


def new_row_lines(manifest: Manifest) -> list[str]:
    """What a reviewer asks about the new rows."""
    found = manifest.new_rows
    if not found or not count_new_rows(manifest):
        return []
    parents = f"{percent(found.other_class_share)} have a parent of another class"
    copies = f"{percent(found.copied_share)} equal a real row"
    lines = [f"Of the new rows, {parents}, and {copies}."]
    if (other := found.beside_other_class) and (any_row := found.beside_any_row):
        lines = [
            f"New rows differ from their parent in {found.changed_cells:.1f} of {found.features:,} "
            f"features on average, and {parents}.",
            f"{percent(other.new)} lie right beside a real row of another class, and "
            f"{percent(any_row.new)} beside any real row. "
            f"Unseen real rows: {percent(other.real)} and {percent(any_row.real)}.",
            f"{copies}, and {percent(found.repeated_share or 0)} repeat another new row.",
        ]
    for stratum, ranges in found.value_ranges.items():
        new, real = (
            " to ".join(f"{end:,.6g}" for end in ends) for ends in (ranges.new, ranges.real)
        )
        lines.append(f"New {stratum} values run from {new}, and the real ones from {real}.")
    names = short_names([*found.foreign_values, *found.mean_shifts], 40)
    if foreign := [f"{names[n]} in {percent(s)}" for n, s in found.foreign_values.items()]:
        more = f", and {len(foreign) - MOST_FOREIGN} more" if foreign[MOST_FOREIGN:] else ""
        lines.append(
            f"Values that their class never has: {', '.join(foreign[:MOST_FOREIGN])}{more}. "
            "If a column names people, give it the role parent."
        )
    shifts = sorted(found.mean_shifts.items(), key=lambda entry: -abs(entry[1]))[:3]
    if moved := [f"{names[name]} by {abs(s):.1f}" for name, s in shifts if abs(s) >= NOTABLE_SHIFT]:
        lines.append(f"Means moved within a class, in standard deviations: {', '.join(moved)}.")
    return lines


def headline(manifest: Manifest) -> str:
    """A published version's first line."""
    if manifest.evidence and manifest.evidence.outcome == "worse":
        return (
            f"Published version {manifest.version}, but its balanced table is worse than the "
            "untouched one"
        )
    return f"Published version {manifest.version}"


def is_rebalanced(manifest: Manifest) -> bool:
    return bool(count_new_rows(manifest)) or manifest.stores_all_rows


def thinning_line(manifest: Manifest) -> str:
    """Empty unless we left real rows out of the balanced table."""
    thinned = [count for count in manifest.classes if count.real_rows < count.before]
    if not (thinned and manifest.stores_all_rows):
        return ""
    return (
        f"The table keeps {thinned[0].real_rows:,} rows of {short(thinned[0].label)!r}. The "
        'version also stores all real rows, for lvqfro.train and rows="real".'
    )


def count_new_rows(manifest: Manifest) -> int:
    return sum(count.new_rows for count in manifest.classes)


def method_name(manifest: Manifest) -> str:
    """The method that made the rows, with the settings that were not left to it."""
    if manifest.evidence and manifest.evidence.chosen == THINNED:
        return THINNED
    evidence, redraw = manifest.evidence, manifest.settings.get("redraw", 0)
    chosen = [t.redraw for t in evidence.trials if t.name == evidence.chosen] if evidence else []
    return candidate_name(manifest.method, manifest.spread, chosen[0] if chosen else redraw)


def actual_role(manifest: Manifest, column: ColumnProfile) -> str:
    """A key of ROLE_PHRASES. A relation can keep a column from being drawn."""
    inherited = manifest.new_rows and column.name in manifest.new_rows.inherited_columns
    return "inherited" if inherited else column.role


def extreme_classes(classes: list[ClassCount], most: int) -> list[ClassCount]:
    """Largest first. Of too many classes, the largest and the rarest ones."""
    ordered = sorted(classes, key=lambda count: -count.before)
    return ordered[:1] + ordered[1:][-(most - 1) :]


def drift_lines(comparison: Comparison) -> list[str]:
    """What changed since the earlier version."""
    (earlier, later), drifts = comparison.rows, comparison.drift_sentences
    changes = {
        "New columns": comparison.added_columns,
        "Lost columns": comparison.lost_columns,
        "Of another type": list(comparison.changed_types),
    }
    rows = f"{later:,} source rows, against {earlier:,} in version {comparison.previous}."
    total = f"In all, {len(comparison.drifted_columns):,} columns drifted."
    settings = setting_changes(comparison.settings)
    return [
        rows if drifts else f"{rows} No column drifted.",
        *(f"Drift in {short(sentence, 400)}" for sentence in drifts[:MOST_DRIFTS]),
        *([total] if drifts[MOST_DRIFTS:] else []),
        *(f"{change}: {some(names)}." for change, names in changes.items() if names),
        *([f"Changed settings: {'; '.join(settings)}."] if settings else []),
        *comparison.breaks,
    ]


def advice_changes(earlier: Manifest, later: Manifest) -> list[str]:
    """What a team that follows the advice would notice between two versions."""
    old, new = _advice_fields(earlier.advice), _advice_fields(later.advice)
    return [
        f"{name}: {old.get(name, 'none')} -> {new.get(name, 'none')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _advice_fields(advice: Advice | None) -> dict[str, str]:
    if not advice:
        return {}
    weights = ", ".join(f"{w:g} for {name}" for name, w in advice.class_weights.items() if w != 1)
    fields = {
        "Train on": f"{advice.train_on} rows",
        "Class weights": weights,
        "Threshold": "" if advice.threshold is None else f"{advice.threshold:.12g}",
        "Best if you tune": advice.best_if_tuned,
    }
    for name, flagged in advice.flagged.items():
        near_best = f"{percent(flagged.low)} to {percent(flagged.high)}"
        fields[f"Flagged as {name}"] = f"{percent(flagged.share)} ({near_best})"
    return {name: value for name, value in fields.items() if value}


def setting_changes(changes: Mapping[str, tuple[Any, Any]]) -> list[str]:
    return [
        f"{name} from {short(repr(old), 80)} to {short(repr(new), 80)}"
        for name, (old, new) in changes.items()
    ]


def _class_lines(classes: list[ClassCount]) -> list[str]:
    shown = extreme_classes(classes, MOST_CLASSES)
    names = short_names((c.label for c in classes), 40)
    cells = [(names[c.label], f"{c.before:,}", f"{c.after:,}") for c in shown]
    name, before, after = (max(map(width, column)) for column in zip(*cells, strict=True))
    lines = [f"{a}{' ' * (name - width(a))}  {b:>{before}} -> {c:>{after}}" for a, b, c in cells]
    if rest := [count for count in classes if count not in shown]:
        totals = f"{sum(c.before for c in rest):,} -> {sum(c.after for c in rest):,}"
        lines.append(f"and {counted(len(rest), 'more class', 'more classes')}: {totals}")
    return lines


def _role_lines(manifest: Manifest) -> list[str]:
    names = defaultdict(list)
    for column in manifest.source.profile:
        names[actual_role(manifest, column)].append(column.name)
    present = {role: phrase for role, phrase in ROLE_PHRASES.items() if names[role]}
    in_rules = [f"{len(names[r])} {present.pop(r)}" for r in ("drawn", "category") if r in present]
    others = [
        f"{len(names[role])} {phrase}: {some(names[role])}" for role, phrase in present.items()
    ]
    return [", ".join(in_rules), *others] if in_rules else others


def _note_lines(notes: list[str]) -> list[str]:
    more = [f"The report has {len(notes) - MOST_NOTES} more."] if notes[MOST_NOTES:] else []
    return [short(note, 300) for note in notes[:MOST_NOTES]] + more
