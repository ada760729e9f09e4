"""Write the balanced table: the real rows, then new ones in the source's units and types.

Each block is drawn and denormalized in one go, so no more than a block is ever in memory.
"""

from collections import defaultdict
from functools import partial

import numpy as np
import pyarrow as pa

from lvqfro.collector import release_freed_memory
from lvqfro.monitoring.splits.identity import row_key
from lvqfro.outputs.errors import unless_damaged
from lvqfro.outputs.integrity import describe_file
from lvqfro.records.manifest import FAVOURS_FILE
from lvqfro.synthesis.lineage import lineage_weights
from lvqfro.synthesis.notes import run_notes, value_notes
from lvqfro.synthesis.novelty import Example, count_copies, measure_new_rows
from lvqfro.synthesis.parts import plan_parts, write_all_real_part, write_new_part, write_real_part
from lvqfro.table.blocks import BlockTable
from lvqfro.table.favours import FAVOURS_SCHEMA
from lvqfro.table.parquet import parquet_table, write_parquet
from lvqfro.table.thinning import thin
from lvqfro.tasks.state import RunState


def synthesize_and_denormalize(state: RunState) -> None:
    _write_real_rows(state)
    examples = _write_new_rows(state)
    state.run.begin_flush()

    model = state.model
    copies = count_copies(model.plan, examples)
    state.examples = {label: example.rows for label, example in examples.items()}
    state.new_rows = measure_new_rows(model, examples, copies)
    state.notes["synthesize"] = run_notes(model, copies) + value_notes(state.new_rows)


def _write_real_rows(state: RunState) -> None:
    """Plan all parts of the balanced table, and write those that hold real rows."""
    plan = state.model.plan
    folder = state.run.folder
    target = plan.survey.target
    real = _kept_rows(state)
    release_freed_memory()
    state.parts = plan_parts(real.blocks, state.model.blocks)

    state.progress.message("copying real rows")
    copy = partial(write_real_part, folder, plan.output_schema, target, lineage_weights(plan))
    real_parts = [part for part in state.parts if part.real]
    list(state.map(copy, real_parts))

    if state.plan.stores_all_rows:
        state.all_real_parts = plan_parts(state.table.blocks, [])
        store = partial(write_all_real_part, folder, plan.output_schema)
        list(state.map(store, state.all_real_parts))


def _kept_rows(state: RunState) -> BlockTable:
    """The real rows of the balanced table."""
    model = state.model
    target = model.plan.survey.target
    rows = model.plan.kept[target.largest]
    if rows >= target.counts[target.largest]:
        return state.table
    earlier_key = state.previous.manifest.thinned_by if state.previous else []
    state.thinned_by = row_key(state.survey, state.roles, state.settings, earlier_key)
    thinned = thin(
        state.table,
        target,
        rows,
        key=state.thinned_by,
        seed=state.settings.seed,
        mapper=state.map,
        favours=model.favours,
        earlier_favours=_earlier_favours(state),
    )
    if thinned.favours:
        write_parquet(state.run.folder / FAVOURS_FILE, FAVOURS_SCHEMA, [thinned.favours])
    return thinned.table


def _earlier_favours(state: RunState) -> pa.Table | None:
    """Those of the last version, if it has them."""
    previous = state.previous
    if not previous:
        return None
    file = previous.folder / FAVOURS_FILE
    written = previous.manifest.files.get(FAVOURS_FILE)
    with unless_damaged():
        if written and describe_file(file) == written:
            return parquet_table([file]).to_arrow()
    return None


def _write_new_rows(state: RunState) -> dict[int, Example]:
    """Returns some of the rows, by class."""
    folder = state.run.folder
    state.progress.message("writing new rows")
    write = partial(write_new_part, folder, state.model)
    new_parts = [part for part in state.parts if part.new]
    by_class = defaultdict(list)
    for examples in state.map(write, new_parts):
        for label, example in examples:
            by_class[label].append(example)

    for file in folder.files():
        if file.path.endswith(".draft"):  # left by a Dask worker that died
            (folder / file.path).delete()
    return {label: _join(examples) for label, examples in by_class.items()}


def _join(examples: list[Example]) -> Example:
    rows = pa.concat_tables(example.rows for example in examples)
    parents = np.concatenate([example.parents for example in examples])
    return Example(rows, parents)
