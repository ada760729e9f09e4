"""Choose the group and time columns, and set real rows aside before anything is learned."""

from lvqfro.monitoring.leaks import with_findings
from lvqfro.monitoring.splits.splitting import split_source
from lvqfro.tasks.state import RunState


def split(state: RunState) -> None:
    state.split_after = state.store.highest()
    training = split_source(
        state.source.table,
        state.source_survey,
        state.source_roles,
        state.settings,
        state.store,
        state.run.scratch / "rest",
        state.run.folder,
        state.map,
    )
    state.table = training.table
    state.survey = training.survey
    state.roles = training.roles
    state.sides = training.sides
    state.ledgers = training.ledgers
    state.notes["split"] = training.notes
    state.split = with_findings(training.record, state.column_aucs)
    if state.split.leak_warning:
        state.progress.warning(state.split.leak_warning)
