"""What a user should know about a run, in plain sentences."""

from lvqfro.errors import quoted
from lvqfro.records.new_rows import NewRowsRecord
from lvqfro.synthesis.constraints.kinds import Formula
from lvqfro.synthesis.model import Model
from lvqfro.synthesis.novelty import Copies, real_near_copy_share
from lvqfro.synthesis.plan import Plan
from lvqfro.table.columns.targets import FEW_VALUES
from lvqfro.table.values import is_number

THIN_ROWS = 5
BUNCHED_SHARE = 0.05  # of the real rare values' spread
MANY_COPIES = 0.25
MANY_NEAR_COPIES = 0.6  # more than among real rows


def run_notes(model: Model, copies: Copies) -> list[str]:
    target = model.plan.survey.target
    notes = [
        f"Class {target.names[learned.label]!r} has only {count} real "
        f"{'row' if count == 1 else 'rows'}, so its new rows rest on thin evidence."
        for learned in model.classes
        if (count := target.counts[learned.label]) <= THIN_ROWS
    ]
    if not model.plan.value and is_number(target.labels.type) and len(target.labels) > FEW_VALUES:
        notes.append(
            f"The target's {len(target.labels)} numbers are taken as classes. If it is a count or "
            "an amount, set rare to 'auto' (--rare auto), to oversample only its extremes."
        )
    if not model.classes and not model.plan.stores_all_rows:
        notes.append("Every class already has the rows asked for, so none were added.")
    if target.unlabelled:
        notes.append(
            f"Rows with no label: {target.unlabelled:,}. They are kept as they are, in no class."
        )
    if copies.exact >= MANY_COPIES:
        why = _why_copies(model.plan)
        notes.append(f"New rows are copies of real rows in {copies.exact:.0%} of cases, {why}")
    elif copies.near >= MANY_NEAR_COPIES and (
        copies.near - real_near_copy_share(model.plan) >= MANY_NEAR_COPIES
    ):
        notes.append(
            f"New rows are copies of real rows but for one column in {copies.near:.0%} of cases, "
            f"{_why_copies(model.plan)}"
        )
    return notes


def value_notes(new_rows: NewRowsRecord) -> list[str]:
    return [
        f"The new {name} values are all but equal, since the columns do not say how {name} a rare "
        "value is. They teach a model where such values occur, and nothing about their size."
        for name, ranges in new_rows.value_ranges.items()
        if ranges.spread_share < BUNCHED_SHARE
    ]


def _why_copies(plan: Plan) -> str:
    inherited = plan.repair.inherited
    if not plan.drawn:
        return "because no column can be drawn. Class weights would do much the same."
    if 2 * len(inherited) < len(plan.drawn):
        return (
            "because the drawn columns have few values to choose from, or are mostly null or zero."
        )
    causes = [
        r for r in plan.relations if inherited & set(r.columns) and not isinstance(r, Formula)
    ]
    return (
        f"because relations such as {quoted(map(str, (causes or plan.relations)[:3]))} leave "
        f"{len(inherited)} of the {len(plan.drawn)} number columns to be copied. To draw them, "
        "drop the keys that a join brought in, or name the relations in ignore_relations."
    )


def shortcuts(model: Model) -> list[str]:
    names = model.plan.survey.target.names
    return [
        f"{names[c.label]}: {shortcut}" for c in model.classes for shortcut in c.rules.shortcuts
    ]
