"""Generating a block of new rows, in the source's types."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Ints
from lvqfro.engine.model import ClassModel, Model, NewBlock
from lvqfro.engine.plan import Plan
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
    draft, schema, emptied = fitted.draw(parents, rng), plan.output_schema, plan.emptied
    target, donors = plan.survey.target.column, fitted.donors[parents]
    values = (
        fitted.values(draft, donors) if fitted.values else take(plan.survey.sample[target], donors)
    )

    def cells(field: pa.Field) -> Values:
        if field.name in emptied:
            return pa.nulls(len(parents), field.type)
        return values if field.name == target else draft.cells(field.name)

    return pa.Table.from_arrays([cells(field) for field in schema], schema=schema)
