"""What a user should know about a run, in plain sentences."""

from lvqfro.synthesis.learning import Model

THIN_ROWS = 5


def class_notes(model: Model) -> list[str]:
    classes = model.normalized.survey.classes
    notes = [
        f"Class {classes.names[learned.label]!r} has only {count} real "
        f"{'row' if count == 1 else 'rows'}, so its new rows rest on thin evidence."
        for learned in model.classes
        if (count := classes.counts[learned.label]) <= THIN_ROWS
    ]
    if not model.classes:
        notes.append("Every class already has the rows asked for, so none were added.")
    if classes.unlabelled:
        notes.append(
            f"Rows with no label: {classes.unlabelled:,}. They are kept as they are, in no class."
        )
    normalized = model.normalized
    if model.classes and not set(normalized.drawn) - normalized.keeping.held:
        notes.append("New rows are copies of real rows, because no column can be drawn.")
    return notes


def shortcuts(model: Model) -> list[str]:
    names = model.normalized.survey.classes.names
    return [f"{names[c.label]}: {shortcut}" for c in model.classes for shortcut in c.shortcuts]
