"""Generating a block of new rows: draw, denormalize, and repair the relations."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.columns.draft import Draft
from lvqfro.columns.roles import Role
from lvqfro.core.arrays import Floats, Ints, kernel
from lvqfro.engine.model import ClassModel, Model, NewBlock
from lvqfro.engine.plan import Plan
from lvqfro.engine.rules import ClassRules
from lvqfro.relations.repair import repair_rows
from lvqfro.table.values import Values, take


class Origins(NamedTuple):
    """Where new rows come from. Rows are numbered as in the source."""

    rules: Ints
    parent_rows: Ints
    parent_labels: Ints
    donor_rows: Ints


def origins(model: Model, place: int, parents: Ints) -> Origins:
    """For one class's new rows, given their parents as positions in `ClassRules.parents`."""
    survey, fitted = model.plan.survey, model.classes[place]
    return Origins(
        model.first_rules[place] + fitted.rules.antecedents.of_row[parents],
        survey.rows[fitted.rules.parents[parents]],
        survey.labels[fitted.rules.parents[parents]],
        survey.rows[fitted.donors[parents]],
    )


def generate(model: Model, block: NewBlock) -> pa.Table:
    """Rows of the source's types. They depend on the model and the block alone."""
    fitted = model.classes[block.place]
    rng = np.random.default_rng([model.options.seed, fitted.label, 2, block.start])
    return generate_from(model.plan, fitted, fitted.parents_of(block.start, block.stop), rng)


def generate_from(
    plan: Plan, fitted: ClassModel, parents: Ints, rng: np.random.Generator
) -> pa.Table:
    """A new row for each of these parents, which are sorted positions in `ClassRules.parents`."""
    draft = _denormalize(plan, fitted.rules, parents, fitted.draw(parents, rng))
    repair_rows(plan.repair, draft)

    schema, emptied = plan.output_schema, plan.named(Role.EMPTY)
    donors = fitted.donors[parents]
    donated = {plan.survey.classes.target, *(plan.identities if fitted.borrows else [])}

    def cells(field: pa.Field) -> Values:
        if field.name in emptied:
            return pa.nulls(len(parents), field.type)
        if field.name in donated:
            return take(plan.survey.sample[field.name], donors)
        return draft.cells(field.name)

    return pa.Table.from_arrays([cells(field) for field in schema], schema=schema)


def _denormalize(plan: Plan, rules: ClassRules, parents: Ints, draws: Floats) -> Draft:
    """Eq. 10, and then each value onto its column's grid and inside its safety interval."""
    draft = Draft(plan.survey.sample, plan.drawn, rules.parents[parents], {}, {})
    related = plan.repair.related
    # Parents have many new rows each, so their intervals are looked up only once.
    firsts = np.diff(parents, prepend=-1) > 0
    distinct, own = parents[firsts], np.cumsum(firsts) - 1
    rows, (lows, highs) = rules.parents[distinct], rules.intervals(plan, distinct)
    for place, column in enumerate(plan.drawn.values()):
        if column.name not in plan.repair.inherited:
            units, low, high = draws[place], lows[place], highs[place]
            ticks = column.axis.snap(column.axis.scale.denormalize(units))
            unmoved = plan.rows.fuzzy[rows, place], column.ticks[rows]
            ticks = _confine(ticks, units, own, low, high, *unmoved)
            if len(column.axis.placeholders):
                ticks = column.axis.avoid_placeholders(ticks, column.ticks[draft.parents])
            draft.ticks[column.name] = ticks
            if column.name in related:
                draft.bounds[column.name] = low[own], high[own]
    return draft


@kernel
def _confine(
    ticks: Floats,
    units: Floats,
    parents: Ints,
    lows: Floats,
    highs: Floats,
    parent_units: Floats,
    parent_ticks: Floats,
) -> Floats:
    """Clip each tick to its parent's interval. An unmoved cell is exactly the parent's."""
    for row in range(len(ticks)):
        parent = np.uint64(parents[row])
        low, high, unmoved = lows[parent], highs[parent], parent_ticks[parent]
        inside = min(max(ticks[row], low), high)
        ticks[row] = inside if abs(units[row] - parent_units[parent]) > 0 else unmoved
    return ticks
