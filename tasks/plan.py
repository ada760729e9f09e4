"""Find the relations that new rows must keep, and count the rows to add."""

from lvqfro.synthesis.planning import make_plan
from lvqfro.tasks.state import RunState


def plan(state: RunState) -> None:
    state.plan = make_plan(
        state.table, state.survey, state.columns, state.split, state.settings, state.map
    )
