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
    # A block's parents are a run of the members, so their intervals are looked up once each.
    own_rules, own = learned.rules.of_row[members[0] : members[-1] + 1], members - members[0]
    lows = learned.tick_lows[learned.rules.first[own_rules] + learned.terms.offsets].T
    highs = learned.tick_highs[learned.rules.last[own_rules] + learned.terms.offsets].T
    for column, units, low, high in zip(normalized.drawn.values(), draws, lows, highs, strict=True):
        if column.name not in keeping.held:
            ticks = column.axis.snap(column.axis.scale.denormalize(units))
            draft.ticks[column.name] = _confine(ticks, units, low, high, own)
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
def _confine(ticks: Floats, units: Floats, lows: Floats, highs: Floats, parents: Ints) -> Floats:
    """Clip each tick to its parent's interval. Cells that were not drawn stay NaN."""
    for row in range(len(ticks)):
        parent = np.uint64(parents[row])
        inside = min(max(ticks[row], lows[parent]), highs[parent])
        ticks[row] = np.nan if np.isnan(units[row]) else inside
    return ticks
