"""Write the balanced table: the real rows, then new ones in the source's units and types.

Each block is drawn and denormalized in one go, so no more than a block is ever in memory.
"""

from collections import defaultdict
from functools import partial

import pyarrow as pa

from lvqfro.engine import realism
from lvqfro.engine.lineage import lineage_weights
from lvqfro.engine.model import Model
from lvqfro.engine.notes import run_notes
from lvqfro.engine.parts import plan_parts, write_new_part, write_real_part
from lvqfro.records.new_rows import NewRowsRecord
from lvqfro.table.blocks import thread_map
from lvqfro.table.thinning import thin
from lvqfro.tasks.state import RunState


def synthesize_and_denormalize(state: RunState) -> None:
    model, plan, folder = state.model, state.model.plan, state.run.folder
    real = thin(state.table, plan.survey.classes, plan.kept, state.settings.seed)
    state.parts = plan_parts(real.blocks, model.blocks)
    state.progress.message("copying real rows")
    copy = partial(
        write_real_part, folder, plan.output_schema, plan.survey.classes, lineage_weights(plan)
    )
    list(state.map(copy, [part for part in state.parts if part.real]))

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
    state.examples = {label: pa.concat_tables(tables) for label, tables in examples.items()}
    state.new_rows = _measure(model, state.examples)
    state.notes["synthesize"] = run_notes(model, state.new_rows.copied_share)


def _measure(model: Model, examples: realism.Examples) -> NewRowsRecord:
    plan = model.plan
    implausible = realism.implausible_shares(plan, examples, thread_map(model.options.n_jobs))
    return NewRowsRecord(
        other_class_share=realism.other_class_share(model),
        copied_share=realism.copied_share(plan, examples),
        implausible_share=implausible[0] if implausible else None,
        real_implausible_share=implausible[1] if implausible else None,
        mean_shifts=realism.mean_shifts(plan, examples),
        inherited_columns=[name for name in plan.drawn if name in plan.repair.inherited],
    )
