"""Step 4: turn draws into rows of the source's types, on each grid and inside each interval."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Floats, Ints, kernel
from lvqfro.relations.keeping import keep_relations
from lvqfro.synthesis.drawing import Allocation, NewBlock
from lvqfro.table.draft import Draft
from lvqfro.table.roles import Role


class NewRows(NamedTuple):
    table: pa.Table
    label: int
    rules: Ints
    parent_rows: Ints  # row numbers in the source


def denormalize(allocation: Allocation, block: NewBlock, draws: Floats) -> NewRows:
    normalized, learned = allocation.model.normalized, allocation.model.classes[block.place]
    members, keeping = allocation.members(block), normalized.keeping
    rules = learned.rules.of_row[members]
    draft = Draft(normalized.survey.sample, normalized.drawn, learned.members[members], {}, {})
    related = {name for relation in keeping.checked for name in relation.columns}
    # A block's parents are a run of the members, so what they decide is looked up once each.
    run, own = slice(members[0], members[-1] + 1), members - members[0]
    own_rules = learned.rules.of_row[run]
    lows = learned.tick_lows[learned.rules.first[own_rules] + learned.terms.offsets].T
    highs = learned.tick_highs[learned.rules.last[own_rules] + learned.terms.offsets].T
    for place, column in enumerate(normalized.drawn.values()):
        if column.name not in keeping.held:
            units, low, high = draws[place], lows[place], highs[place]
            ticks = column.axis.snap(column.axis.scale.denormalize(units))
            parents = learned.rows.fuzzy[run, place], column.ticks[learned.members[run]]
            draft.ticks[column.name] = _confine(ticks, units, own, low, high, *parents)
            if column.name in related:
                draft.bounds[column.name] = low[own], high[own]
    keep_relations(keeping, draft)

    schema, emptied = normalized.output_schema, normalized.named(Role.EMPTY)
    cells = [
        pa.nulls(len(members), field.type) if field.name in emptied else draft.cells(field.name)
        for field in schema
    ]
    return NewRows(
        pa.Table.from_arrays(cells, schema=schema),
        learned.label,
        learned.first_rule + rules,
        normalized.survey.rows[draft.parents],
    )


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
