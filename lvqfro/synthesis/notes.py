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
LEAST_REDRAWN_CELLS = 1.5  # per row, on average
SHOWN_RELATIONS = 3


def run_notes(model: Model, copies: Copies) -> list[str]:
    target = model.plan.survey.target
    notes = []
    for fitted in model.classes:
        count = target.counts[fitted.label]
        if count <= THIN_ROWS:
            notes.append(
                f"Class {target.names[fitted.label]!r} has only {count} real "
                f"{'row' if count == 1 else 'rows'}, so its new rows rest on thin evidence."
            )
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
        why = _why_copies(model)
        notes.append(f"New rows are copies of real rows in {copies.exact:.0%} of cases, {why}")
    elif _has_many_near_copies(model.plan, copies):
        notes.append(
            f"New rows are copies of real rows but for one column in {copies.near:.0%} of cases, "
            f"{_why_copies(model)}"
        )
    return notes


def value_notes(new_rows: NewRowsRecord) -> list[str]:
    return [
        f"The new {name} values are all but equal, since the columns do not say how {name} a rare "
        "value is. They teach a model where such values occur, and nothing about their size."
        for name, ranges in new_rows.value_ranges.items()
        if ranges.spread_share < BUNCHED_SHARE
    ]


def _has_many_near_copies(plan: Plan, copies: Copies) -> bool:
    if copies.near < MANY_NEAR_COPIES:  # which spares hashing the real rows
        return False
    return copies.near - real_near_copy_share(plan) >= MANY_NEAR_COPIES


def _why_copies(model: Model) -> str:
    plan = model.plan
    inherited = plan.repair.inherited
    if not plan.drawn:
        return "because no column can be drawn. Class weights would do much the same."
    if 2 * len(inherited) < len(plan.drawn):
        redraw = model.options.redraw or 1
        if redraw < 1 and redraw * len(plan.features) < LEAST_REDRAWN_CELLS:
            return "because each redraws only about one cell. For more, raise redraw."
        return (
            "because the drawn columns have few values to choose from, or are mostly null or zero."
        )
    causes = [
        relation
        for relation in plan.relations
        if inherited & set(relation.columns) and not isinstance(relation, Formula)
    ]
    shown = (causes or plan.relations)[:SHOWN_RELATIONS]
    return (
        f"because relations such as {quoted(map(str, shown))} leave "
        f"{len(inherited)} of the {len(plan.drawn)} number columns to be copied. To draw them, "
        "drop the keys that a join brought in, or name the relations in ignore_relations."
    )


def shortcuts(model: Model) -> list[str]:
    names = model.plan.survey.target.names
    return [
        f"{names[fitted.label]}: {shortcut}"
        for fitted in model.classes
        for shortcut in fitted.rules.shortcuts
    ]
