"""Choose the group and time columns, and set real rows aside before anything is learned."""

from lvqfro.evaluation.set_aside import assign_sides, sets_rows_aside, write_sides
from lvqfro.evaluation.split_columns import choose_columns, with_split_roles
from lvqfro.tasks.state import RunState


def split(state: RunState) -> None:
    settings, table, survey = state.settings, state.source.table, state.source_survey
    previous = state.previous
    manifest = previous.manifest if previous else None
    record = choose_columns(survey, state.source_roles, settings, manifest)
    roles = with_split_roles(state.source_roles, record)
    if sets_rows_aside(settings):
        state.sides, record, state.notes["split"] = assign_sides(
            table, survey, roles, record, settings, previous, state.map
        )
        staging, folder = state.run.scratch / "rest", state.run.folder
        table, survey = write_sides(
            table, survey, roles, state.sides, settings, staging, folder, state.map
        )
    state.split, state.roles, state.table, state.survey = record, roles, table, survey
