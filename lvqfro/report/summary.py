"""A version in a few plain lines, from its manifest alone. Quick to import."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lvqfro.records.evidence import THINNED, Advice, Evidence, candidate_name, not_covered
from lvqfro.records.manifest import FAVOURS_FILE, ClassCount, Comparison, Manifest
from lvqfro.records.profile import ColumnProfile
from lvqfro.report import scores
from lvqfro.wording import counted, percent, printable, short, short_names, some, width

# So that the summary fits a screen:
MOST_CLASSES = 6
MOST_NOTES = 4
MOST_DRIFTS = 5
MOST_EXEMPT = 10

NO_RULES = "No short rule sets a minority class apart from the other rows."
LIGHTGBM = ("LGBMClassifier", "LGBMRegressor")
CONCLUSIONS = {
    "helps": "Rebalancing helps {model}.",
    "no gain": "Rebalancing gives {model} no clear gain.",
    "worse": "Rebalancing makes {model} worse.",
    "uncertain": "Rebalancing helps {model} on average, but not in every period of time.",
    "not measured": "There are too few rare rows to tell whether rebalancing helps {model}.",
}
ROLE_PHRASES = {
    "drawn": "drawn anew",
    "category": "categorical",
    "inherited": "copied from a real row to hold a relation",
    "parent": "copied from a real row of the class",
    "empty": "emptied in new rows",
    "drop": "dropped",
}


class RowsSetAside(NamedTuple):
    holdout: int
    validation: int


def summary_lines(manifest: Manifest) -> list[str]:
    """What happened, and whether it helps. The report has the details."""
    paragraphs = [
        _what_happened(manifest),
        [manifest.split.leak_warning] if manifest.split else [],
        [conclusion(manifest), *_score_lines(manifest), *caveats(manifest)],
        [*_drift_summary(manifest), *_note_lines(manifest)],
    ]
    lines: list[str] = []
    for paragraph in paragraphs:
        filled = [printable(line) for line in paragraph if line]
        if lines and filled:
            lines.append("")
        lines += filled
    return lines


def _what_happened(manifest: Manifest) -> list[str]:
    lines = _class_lines(manifest.classes)
    if manifest.rare:
        lines.append(f"Rare values are {short(manifest.target)} {manifest.rare}.")
    lines.append(thinning_line(manifest))
    passed = sum(check.passed for check in manifest.checks)
    lines.append(f"{passed} of {len(manifest.checks)} checks on the written rows passed.")
    if manifest.exempt_checks:
        exempt = some(manifest.exempt_checks, MOST_EXEMPT)
        lines.append(f"Exempt from the checks of the source: {exempt}.")
    lines.append(_split_line(manifest))
    return lines


def _split_line(manifest: Manifest) -> str:
    """A plain random split needs no words, but the user should see what the run has assumed."""
    split = manifest.split
    if not split:
        return ""
    has_id = split.set_aside and split.set_aside.id_column
    found_id = has_id and not manifest.settings.get("id_column")
    is_plain = not (split.group_column or split.time_column or split.taken_for_new or found_id)
    return "" if is_plain else split.description


def scored_evidence(manifest: Manifest) -> Evidence | None:
    """The evidence, if the table was rebalanced and there are scores to show for it."""
    evidence = manifest.evidence
    return evidence if evidence and evidence.trials and is_rebalanced(manifest) else None


def conclusion(manifest: Manifest) -> str:
    """The verdict in one sentence, without figures."""
    evidence = scored_evidence(manifest)
    if not evidence:
        return verdict(manifest)
    is_users_model = manifest.settings.get("model_parameters") or evidence.model not in LIGHTGBM
    model = evidence.model if is_users_model else "an untuned LightGBM"
    return CONCLUSIONS[evidence.outcome].format(model=model)


def caveats(manifest: Manifest) -> list[str]:
    """What the scores do not show."""
    recorded = manifest.evidence.caveats if manifest.evidence else []
    return [text for text in (*recorded, left_out(manifest)) if text]


def _score_lines(manifest: Manifest) -> list[str]:
    evidence = scored_evidence(manifest)
    if not evidence:
        return []
    rows = scores.main_scores(evidence)
    longest = max(len(row.title) for row in rows)
    table = [f"  {row.title:<{longest}}  {row.score:>5}  {row.gain}".rstrip() for row in rows]
    return [scores.score_caption(evidence), *table, scores.expected_gain(evidence)]


def _drift_summary(manifest: Manifest) -> list[str]:
    comparison = manifest.comparison
    if not comparison:
        return []
    drifted = some(comparison.drifted_columns) or "none"
    drift = f"Columns that drifted since version {comparison.previous}: {drifted}."
    accepted = [f"Accepted: {sentence}" for sentence in comparison.breaks]
    return [drift, *_other_changes(comparison), *accepted]


def verdict(manifest: Manifest) -> str:
    """Whether rebalancing helps and, if that was measured, what to train on."""
    if not is_rebalanced(manifest):
        return "No rows were added: every class already has the rows asked for."
    if manifest.evidence:
        return printable(manifest.evidence.verdict)
    return "Whether rebalancing helps was not measured, as evaluation was switched off."


def finding(manifest: Manifest) -> str:
    """The verdict without its advice."""
    advice = manifest.advice
    return verdict(manifest).removesuffix(printable(advice.text) if advice else "").strip()


def left_out(manifest: Manifest) -> str:
    """Names the table's columns that the evidence's model did not see."""
    if manifest.features is None or not (manifest.evidence and manifest.evidence.trials):
        return ""
    used = {*manifest.features, manifest.weight_column}
    kept = (column.name for column in manifest.source.profile if column.role != "drop")
    return not_covered([name for name in kept if name not in used])


def first_steps(manifest: Manifest) -> list[str]:
    """What to test on, and how to get a model. The last step leads into `code_lines`."""
    holdout = rows_set_aside(manifest).holdout
    steps = []
    if manifest.evidence and manifest.evidence.outcome == "worse":
        steps.append("Train on the real rows, not on the balanced table. lvqfro.load gives them.")
    if holdout:
        steps.append(f"Test on the {counted(holdout, 'holdout row')}, never on the balanced table.")
    elif count_new_rows(manifest):
        steps.append(
            "Never test on the balanced table. To set real rows aside for that, add "
            "--holdout 0.2, or holdout: 0.2 in the jobs file."
        )
    if manifest.split and manifest.split.leak_warning:
        steps.append("First drop the leaking column, and run again. Only if it is no leak, train:")
    elif manifest.features != {}:
        steps.append(f"To train {_what_train_gives(manifest)}:")
    return steps


def _what_train_gives(manifest: Manifest) -> str:
    if manifest.rare:
        return "a model that follows the report's advice"
    if manifest.evidence and manifest.evidence.model not in LIGHTGBM:
        return "the best model that we found"
    return "our best model, which usually needs only the real rows"


def own_model_steps(manifest: Manifest) -> list[str]:
    """Advice for users who train a model without `lvqfro.train`."""
    if manifest.split and manifest.split.leak_warning:
        return []  # the advice rests on the leak
    steps = []
    if manifest.advice:
        steps.append(manifest.advice.text)
    elif count_new_rows(manifest):
        steps.append("Compare a model trained on this table with one trained on its real rows.")
        if manifest.rare:
            steps.append(
                "Predictions from this table lean towards the rare values, so their total is "
                "wrong. For totals, use lvqfro.correct_predictions with real rows that the model "
                "has not seen."
            )
    if count_new_rows(manifest):
        steps.append(
            "Never test, tune or stop early on the balanced table or a split of it. Its synthetic "
            "rows are made from its real ones, so every score would be too high."
        )
    if validation := rows_set_aside(manifest).validation:
        use = "correct predictions" if manifest.rare else "choose thresholds"
        steps.append(f"Stop early and {use} on the {counted(validation, 'validation row')}.")
    return list(map(printable, steps))


def rows_set_aside(manifest: Manifest) -> RowsSetAside:
    split = manifest.split
    if split and (split.holdout_rows or split.validation_rows):
        return RowsSetAside(split.holdout_rows, split.validation_rows)
    return RowsSetAside(manifest.source.holdout_rows, validation=0)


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
    how = ", favouring those that look rare" if FAVOURS_FILE in manifest.files else ""
    return (
        f"The table keeps {thinned[0].real_rows:,} rows of {short(thinned[0].label)!r}{how}. The "
        'version also stores all real rows, for lvqfro.train and rows="real".'
    )


def count_new_rows(manifest: Manifest) -> int:
    return sum(count.new_rows for count in manifest.classes)


def method_name(manifest: Manifest) -> str:
    """The method that made the rows, with the settings that were not left to it."""
    evidence = manifest.evidence
    if evidence and evidence.chosen == THINNED:
        return THINNED
    chosen = scores.find_trial(evidence, evidence.chosen) if evidence else None
    redraw = chosen.redraw if chosen else manifest.settings.get("redraw", 0)
    return candidate_name(manifest.method, manifest.spread, redraw)


def actual_role(manifest: Manifest, column: ColumnProfile) -> str:
    """A key of ROLE_PHRASES. A relation can keep a column from being drawn."""
    inherited = manifest.new_rows and column.name in manifest.new_rows.inherited_columns
    return "inherited" if inherited else column.role


def extreme_classes(classes: list[ClassCount], most: int) -> list[ClassCount]:
    """The classes, largest first. If there are too many, only the largest and the rarest ones."""
    ordered = sorted(classes, key=lambda count: -count.before)
    if len(ordered) <= most:
        return ordered
    rarest = ordered[-(most - 1) :]
    return [ordered[0], *rarest]


def drift_lines(comparison: Comparison) -> list[str]:
    """What changed since the earlier version."""
    earlier, later = comparison.rows
    drifts = comparison.drift_sentences
    rows = f"The source has {later:,} rows, against {earlier:,} in version {comparison.previous}."
    lines = [rows if drifts else f"{rows} No column drifted."]
    lines += [f"Drift in {sentence}" for sentence in drifts[:MOST_DRIFTS]]
    if len(drifts) > MOST_DRIFTS:
        lines.append(f"In all, {len(comparison.drifted_columns):,} columns drifted.")
    return [*lines, *_other_changes(comparison), *comparison.breaks]


def _other_changes(comparison: Comparison) -> list[str]:
    columns = {
        "New columns": comparison.added_columns,
        "Lost columns": comparison.lost_columns,
        "Of another type": list(comparison.changed_types),
    }
    lines = [f"{change}: {some(names)}." for change, names in columns.items() if names]
    if settings := setting_changes(comparison.settings):
        lines.append(f"Changed settings: {'; '.join(settings)}.")
    return lines


def advice_changes(earlier: Manifest, later: Manifest) -> list[str]:
    """What a team that follows the advice would notice between two versions."""
    old = _advice_fields(earlier.advice)
    new = _advice_fields(later.advice)
    return [
        f"{name}: {old.get(name, 'none')} -> {new.get(name, 'none')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _advice_fields(advice: Advice | None) -> dict[str, str]:
    if not advice:
        return {}
    weights = ", ".join(
        f"{weight:g} for {label}" for label, weight in advice.class_weights.items() if weight != 1
    )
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
    names = short_names((count.label for count in classes), 40)
    name_width = max(width(names[count.label]) for count in shown)
    before_width = max(len(f"{count.before:,}") for count in shown)
    after_width = max(len(f"{count.after:,}") for count in shown)

    lines = ["Training rows per class, before and after:"]
    for count in shown:
        name = names[count.label]
        padding = " " * (name_width - width(name))  # a format would miscount wide characters
        rows = f"{count.before:>{before_width},} -> {count.after:>{after_width},}"
        lines.append(f"  {name}{padding}  {rows}")
    if hidden := [count for count in classes if count not in shown]:
        before = sum(count.before for count in hidden)
        after = sum(count.after for count in hidden)
        more = counted(len(hidden), "more class", "more classes")
        lines.append(f"  and {more}: {before:,} -> {after:,}")
    return lines


def _note_lines(manifest: Manifest) -> list[str]:
    """The first few notes, each in full. A numeric target's bound has a line of its own."""
    bound = manifest.rare.description if manifest.rare else ""
    notes = [f"Note: {note}" for note in manifest.notes if note != bound]
    lines = notes[:MOST_NOTES]
    if len(notes) > MOST_NOTES:
        lines.append(f"The report has {len(notes) - MOST_NOTES} more notes.")
    return lines
