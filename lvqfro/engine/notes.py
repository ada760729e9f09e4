"""What a user should know about a run, in plain sentences."""

from lvqfro.engine.model import Model

THIN_ROWS = 5


def class_notes(model: Model) -> list[str]:
    classes = model.plan.survey.classes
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
    plan = model.plan
    if model.classes and not set(plan.drawn) - plan.repair.inherited:
        notes.append("New rows are copies of real rows, because no column can be drawn.")
    return notes


def shortcuts(model: Model) -> list[str]:
    names = model.plan.survey.classes.names
    return [
        f"{names[c.label]}: {shortcut}" for c in model.classes for shortcut in c.rules.shortcuts
    ]
