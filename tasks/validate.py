"""Check every row of the files as written, with Great Expectations."""

import json
from collections.abc import Callable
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
    guarantees = check_guarantees(inspection, state.parts, state.map, _set_aside_check(state))
    guarantees.stop_if_failed()
    table = parquet_table([folder / "data" / part.name for part in state.parts])
    refuse_unopenable(table, state.map)
    _record_foreign_values(state, inspection)

    outcomes = [guarantees]
    if suite := read_suite(state.settings.output_suite, state.request.secrets):
        output_suite = run_suite(suite, "output", table)
        output_suite.stop_if_failed()
        outcomes.append(output_suite)
    if state.source_suite:
        outcomes.append(state.source_suite)

    results = [result for outcome in outcomes for result in outcome.results]
    validation = {"success": True, "results": results}
    (folder / "validation.json").write_bytes(json.dumps(validation, indent=1).encode())
    state.checks = [check for outcome in outcomes for check in outcome.checks]


def _set_aside_check(state: RunState) -> Callable[[], list[str]] | None:
    """None if no rows were set aside."""
    if state.sides is None:
        return None
    return partial(
        set_aside_violations,
        folder=state.run.folder,
        schema=state.plan.output_schema,
        source=state.source.table,
        training=state.table,
        sides=state.sides,
        split=state.split,
        date_format=state.settings.date_format,
        mapper=state.map,
    )


def _record_foreign_values(state: RunState, inspection: Inspection) -> None:
    """Record, by column, the share of new rows with a category that their class never has."""
    if not state.new_rows:
        return
    added = state.model.plan.missing.sum()
    shares = {name: rows / added for name, rows in inspection.foreign.most_common() if rows}
    state.new_rows = state.new_rows.model_copy(update={"foreign_values": shares})
