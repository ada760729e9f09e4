"""Check every row of the files as written, with Great Expectations."""

import json
from functools import partial

from lvqfro.expectations.guarantees import check_guarantees
from lvqfro.expectations.inspection import Inspection
from lvqfro.expectations.set_aside import set_aside_violations
from lvqfro.expectations.suite_files import read_suite
from lvqfro.expectations.suites import run_suite
from lvqfro.table.parquet import parquet_table
from lvqfro.tasks.openable import refuse_unopenable
from lvqfro.tasks.state import RunState


def validate(state: RunState) -> None:
    folder = state.run.folder
    inspection = Inspection(folder, state.model.plan, state.all_real_parts)
    set_aside = None
    if state.sides is not None:
        tables = state.plan.output_schema, state.source.table, state.table
        set_aside = partial(
            set_aside_violations,
            folder,
            *tables,
            state.sides,
            state.split,
            state.settings.date_format,
            state.map,
        )
    outcomes = [check_guarantees(inspection, state.parts, state.map, set_aside)]
    outcomes[0].stop_if_failed()
    table = parquet_table([folder / "data" / part.name for part in state.parts])
    refuse_unopenable(table, state.map)
    added = state.model.plan.missing.sum()
    if state.new_rows:
        foreign = {name: rows / added for name, rows in inspection.foreign.most_common() if rows}
        state.new_rows = state.new_rows.model_copy(update={"foreign_values": foreign})
    if suite := read_suite(state.settings.output_suite, state.request.secrets):
        outcomes.append(run_suite(suite, "output", table))
        outcomes[-1].stop_if_failed()
    outcomes += [state.source_suite] if state.source_suite else []
    results = {
        "success": True,
        "results": [result for outcome in outcomes for result in outcome.results],
    }
    (folder / "validation.json").write_bytes(json.dumps(results, indent=1).encode())
    state.checks = [check for outcome in outcomes for check in outcome.checks]
