"""The registry of methods. It names their modules, so that only the chosen one is loaded."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from lvqfro.synthesis.model import AllRows, Method, Model, Options
    from lvqfro.synthesis.plan import Plan
    from lvqfro.table.arrays import Ints
    from lvqfro.table.survey import Survey

DEFAULT_TERMS = 6
# Below either of these a teacher has too little to learn from, and the joint method stands in.
TEACHER_TABLE_ROWS = 100
TEACHER_CLASS_ROWS = 15


class Registered(NamedTuple):
    path: str  # of a function that follows the Method protocol, as module:name
    terms: int = DEFAULT_TERMS


METHODS = {
    "guided": Registered("lvqfro.synthesis.guided.method:fit"),
    "joint": Registered("lvqfro.synthesis.rules.joint:fit"),
    "lvqfro": Registered("lvqfro.synthesis.rules.lvqfro:fit"),
    "fro": Registered("lvqfro.synthesis.rules.fro:fit", terms=7),
}


def find_method(name: str) -> "Method":
    """The method, followed by learning the values that its rows get in a numeric target."""
    method: Method = resolve_name(METHODS[name].path)

    def fit(plan: "Plan", options: "Options", all_rows: "AllRows | None" = None) -> "Model":
        model = method(plan, options, all_rows)
        if not plan.value:
            return model
        from lvqfro.synthesis.values import with_values  # which loads LightGBM

        return with_values(model)

    return fit


def default_terms(name: str) -> int:
    return DEFAULT_TERMS if name == "auto" else METHODS[name].terms


def suits_a_teacher(counts: "Ints", label: int, survey: "Survey") -> bool:
    """Whether the table and the class have enough rows for a teacher to learn from."""
    # Where rows hold very long texts, only a few of them fit in a teacher's sample.
    rows = min(counts.sum(), survey.affordable_rows)
    return bool(rows >= TEACHER_TABLE_ROWS and counts[label] >= TEACHER_CLASS_ROWS)


def first_choice(name: str, survey: "Survey") -> str:
    """The method that a setting means before any evidence."""
    if name not in ("auto", "guided"):
        return name
    counts = survey.target.counts
    minorities = [label for label, count in enumerate(counts) if count < counts.max()]
    if any(suits_a_teacher(counts, label, survey) for label in minorities):
        return "guided"
    return "joint"
