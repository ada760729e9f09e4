"""The end of ingest: check the source, survey its rows, and decide each column's role."""

from lvqfro.monitoring.judging import refuse_other_target
from lvqfro.sources.raw import dropped_columns
from lvqfro.synthesis.planning import count_target, survey_source
from lvqfro.table.numeric import rare_values
from lvqfro.tasks.openable import refuse_unopenable
from lvqfro.tasks.state import RunState


def survey(state: RunState, target: str, source_suite: str) -> None:
    settings = state.settings
    table = state.source.table
    previous = state.previous_manifest
    if previous and not settings.accept_source_change:
        refuse_other_target(previous, target)
    refuse_unopenable(table, state.map, dropped_columns(table.schema, settings))
    if source_suite:
        from lvqfro.expectations.suites import run_suite  # which loads Great Expectations

        state.source_suite = run_suite(source_suite, "source", table)
        state.source_suite.stop_if_failed()
    counted = count_target(table, target, settings, state.map, previous)
    rare = rare_values(counted)
    state.notes["ingest"] = [rare.description, *state.source.notes] if rare else state.source.notes
    state.source_survey, state.source_roles, _ = survey_source(table, counted, settings, state.map)
