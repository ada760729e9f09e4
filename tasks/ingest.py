"""Open the source, and go on to survey it unless nothing has changed.

Each step imports its libraries only once the step before has found a change.
"""

from lvqfro.errors import find_column
from lvqfro.expectations.suite_files import read_suite
from lvqfro.outputs.integrity import differences
from lvqfro.sources.finding import FoundSource
from lvqfro.tasks.identity import files_key, remembered_run_key, run_key
from lvqfro.tasks.state import RunState


def ingest(state: RunState) -> None:
    request = state.request
    settings = state.settings
    source_suite = read_suite(settings.source_suite, request.secrets)
    output_suite = read_suite(settings.output_suite, request.secrets)
    suites = [source_suite, output_suite]

    # If the files and the settings are those of the last good run, nothing needs to be parsed.
    found = FoundSource(request.source, request.target, settings, request.secrets, state.map)
    state.files_key = files_key(found, suites)
    state.run_key = remembered_run_key(state.store, state.files_key)
    if _is_unchanged(state):
        state.version = state.previous
        return

    from lvqfro.sources.opening import read_source

    settings.check_models()
    state.source = read_source(found, state.run.scratch / "source")
    target = find_column(request.target, state.source.table.schema.names)
    state.run_key = run_key(state.source.fingerprint, target, settings, suites)
    if _is_unchanged(state):
        state.version = state.previous
        return

    from lvqfro.tasks.survey import survey

    survey(state, target, source_suite)


def _is_unchanged(state: RunState) -> bool:
    if not state.previous or state.settings.force:
        return False
    manifest = state.previous.manifest
    if state.run_key not in manifest.settled_keys:
        return False
    # A version whose files are damaged is made again.
    return not differences(state.previous.folder, manifest.files, hashes=False)
