"""Choose the group and time columns, and set real rows aside before anything is learned."""

from lvqfro.monitoring.leaks import with_findings
from lvqfro.monitoring.splits.splitting import split_source
from lvqfro.tasks.state import RunState


def split(state: RunState) -> None:
    source = state.source.table, state.source_survey, state.source_roles
    folders = state.run.scratch / "rest", state.run.folder
    state.split_after = state.store.highest()
    found = split_source(*source, state.settings, state.store, *folders, state.map)
    state.table = found.table
    state.survey = found.survey
    state.roles = found.roles
    state.sides = found.sides
    state.ledgers = found.ledgers
    state.notes["split"] = found.notes
    state.split = with_findings(found.record, state.column_aucs)
    if state.split.leak_warning:
        state.progress.warning(state.split.leak_warning)
