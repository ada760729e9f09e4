"""Choose the group and time columns, and set real rows aside before anything is learned."""

from lvqfro.splits.splitting import split_source
from lvqfro.tasks.state import RunState


def split(state: RunState) -> None:
    source = state.source.table, state.source_survey, state.source_roles
    folders = state.run.scratch / "rest", state.run.folder
    found = split_source(*source, state.settings, state.previous, *folders, state.map)
    state.table, state.survey, state.roles = found.table, found.survey, found.roles
    state.split, state.sides, state.notes["split"] = found.record, found.sides, found.notes
