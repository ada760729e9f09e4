"""Write the balanced table: the real rows, then new ones in the source's units and types.

Each block is drawn and denormalized in one go, so no more than a block is ever in memory.
"""

from collections import defaultdict
from functools import partial

import numpy as np
import pyarrow as pa

from lvqfro.monitoring.splits.identity import row_key
from lvqfro.synthesis.lineage import lineage_weights
from lvqfro.synthesis.notes import run_notes, value_notes
from lvqfro.synthesis.novelty import Example, count_copies, measure_new_rows
from lvqfro.synthesis.parts import plan_parts, write_all_real_part, write_new_part, write_real_part
from lvqfro.table.thinning import thin
from lvqfro.tasks.state import RunState


def synthesize_and_denormalize(state: RunState) -> None:
    model = state.model
    plan = state.model.plan
    folder = state.run.folder
    target = plan.survey.target
    key = row_key(state.survey, state.roles, state.settings)
    real = thin(state.table, target, plan.kept[target.largest], key, state.settings.seed, state.map)
    state.parts = plan_parts(real.blocks, model.blocks)
    state.progress.message("copying real rows")
    copy = partial(
        write_real_part, folder, plan.output_schema, plan.survey.target, lineage_weights(plan)
    )
    list(state.map(copy, [part for part in state.parts if part.real]))

    if state.plan.stores_all_rows:
        state.all_real_parts = plan_parts(state.table.blocks, [])
        store = partial(write_all_real_part, folder, plan.output_schema)
        list(state.map(store, state.all_real_parts))

    state.progress.message("writing new rows")
    examples = defaultdict(list)
    for found in state.map(
        partial(write_new_part, folder, model), [p for p in state.parts if p.new]
    ):
        for label, rows in found:
            examples[label].append(rows)
    for file in folder.files():
        if file.path.endswith(".draft"):  # left by a Dask worker that died
            (folder / file.path).delete()
    joined = {
        label: Example(
            pa.concat_tables(e.rows for e in own), np.concatenate([e.parents for e in own])
        )
        for label, own in examples.items()
    }
    copies = count_copies(plan, joined)
    state.examples = {label: example.rows for label, example in joined.items()}
    state.new_rows = measure_new_rows(model, joined, copies)
    state.notes["synthesize"] = run_notes(model, copies) + value_notes(state.new_rows)
