"""Generating a block of new rows, in the source's types."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.model import ClassModel, Model, NewBlock
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Ints
from lvqfro.table.values import Values, take

BLOCK_STREAM = 2  # sets the blocks' random numbers apart from others of the same seed


class Origins(NamedTuple):
    """Where new rows come from. Rows are numbered as in the source."""

    rules: Ints
    parent_rows: Ints
    parent_labels: Ints
    donor_rows: Ints


def origins(model: Model, place: int, parents: Ints) -> Origins:
    """The origins of one class's new rows. `parents` are positions in `ClassRules.parents`."""
    survey = model.plan.survey
    fitted = model.classes[place]
    rules_in_class = fitted.rules.antecedents.of_row[parents]
    sample_rows = fitted.rules.parents[parents]
    return Origins(
        rules=model.first_rules[place] + rules_in_class,
        parent_rows=survey.rows[sample_rows],
        parent_labels=survey.labels[sample_rows],
        donor_rows=survey.rows[fitted.donors[parents]],
    )


def generate(model: Model, block: NewBlock, names: Sequence[str] | None = None) -> pa.Table:
    """Rows of the source's types. They depend on the model and the block alone."""
    fitted = model.classes[block.place]
    rng = np.random.default_rng([model.options.seed, fitted.label, BLOCK_STREAM, block.start])
    parents = fitted.parents_of(block.start, block.stop)
    return generate_from(model.plan, fitted, parents, rng, names)


def generate_from(
    plan: Plan,
    fitted: ClassModel,
    parents: Ints,
    rng: np.random.Generator,
    names: Sequence[str] | None = None,
) -> pa.Table:
    """A new row for each of these parents, which are sorted positions in `ClassRules.parents`.

    With `names`, only those columns are built.
    """
    draft = fitted.draw(parents, rng)
    schema = plan.output_schema
    emptied = plan.emptied
    if names is not None:
        schema = pa.schema(map(schema.field, names))
    target = plan.survey.target.column
    donors = fitted.donors[parents]
    # A numeric target's values come first, as they may take rows back to their parents' values.
    target_values = fitted.values(draft, donors) if fitted.values else None

    def cells(field: pa.Field) -> Values:
        if field.name in emptied:
            return pa.nulls(len(parents), field.type)
        if field.name != target:
            return draft.cells(field.name)
        if target_values is None:
            return take(plan.survey.sample[target], donors)
        return target_values

    return pa.Table.from_arrays([cells(field) for field in schema], schema=schema)
