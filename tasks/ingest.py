"""Open the source, check its target, survey its rows, and decide each column's role."""

from lvqfro.errors import find_column
from lvqfro.expectations.suite_files import read_suite
from lvqfro.monitoring.judging import refuse_other_target
from lvqfro.planning import count_target, survey_source
from lvqfro.sources import open_source
from lvqfro.sources.raw import dropped_columns
from lvqfro.table.numeric import rare_values
from lvqfro.tasks.identity import run_key
from lvqfro.tasks.openable import refuse_unopenable
from lvqfro.tasks.state import RunState
from lvqfro.versions import Version
from lvqfro.versions.integrity import differences


def ingest(state: RunState) -> None:
    request, settings = state.request, state.settings
    suites = [
        read_suite(path, request.secrets) for path in (settings.source_suite, settings.output_suite)
    ]
    staging = state.run.scratch / "source"
    state.source = open_source(
        request.source, request.target, settings, staging, request.secrets, state.map
    )
    state.notes["ingest"] = list(state.source.notes)
    table = state.source.table
    target = find_column(request.target, table.schema.names)
    state.run_key = run_key(state.source.fingerprint, target, settings, suites)
    if state.previous and not settings.force and _is_current(state.previous, state.run_key):
        state.version = state.previous
        return

    if state.previous and not settings.accept_source_change:
        refuse_other_target(state.previous.manifest, target)
    refuse_unopenable(table, state.map, dropped_columns(table.schema, settings))
    if suites[0]:
        from lvqfro.expectations.suites import run_suite

        state.source_suite = run_suite(suites[0], "source", table)
        state.source_suite.stop_if_failed()
    previous = state.previous.manifest if state.previous else None
    counted = count_target(table, target, settings, state.map, previous)
    if rare := rare_values(counted):
        state.notes["ingest"].insert(0, rare.description)
    state.source_survey, state.source_roles, _ = survey_source(table, counted, settings, state.map)


def _is_current(version: Version, key: str) -> bool:
    manifest = version.manifest
    return key in manifest.settled_keys and not differences(version.folder, manifest.files, False)
