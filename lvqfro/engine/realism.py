"""How real the new rows look, measured on some of them."""

from lvqfro.engine.model import Model


def other_class_share(model: Model) -> float:
    """Of all new rows, those whose parent is of another class."""
    labels = model.plan.survey.labels
    rows = sum(c.per_parent[labels[c.rules.parents] != c.label].sum() for c in model.classes)
    return float(rows / max(model.plan.missing.sum(), 1))
