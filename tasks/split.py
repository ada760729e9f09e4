"""Set real rows aside for testing, before anything is learned."""

from itertools import compress

from lvqfro.errors import quoted
from lvqfro.evaluation.holdout import split_holdout
from lvqfro.evaluation.units import split_columns
from lvqfro.tasks.state import RunState
from lvqfro.versions.evidence import Split


def split(state: RunState) -> None:
    settings, table, survey = state.settings, state.source.table, state.source_survey
    group, time = split_columns(settings, table.schema)
    state.split, state.roles = Split(group_column=group, time_column=time), state.source_roles
    if settings.holdout:
        before, rest, held = (
            survey.classes,
            state.run.scratch / "rest",
            state.run.folder / "holdout",
        )
        table, survey = split_holdout(table, survey, state.roles, settings, rest, held, state.map)
        if untested := list(compress(before.names, survey.classes.counts == before.counts)):
            note = f"The holdout has no rows of {quoted(untested)}, so it cannot test them."
            state.notes["split"] = [note]
    state.table, state.survey = table, survey
