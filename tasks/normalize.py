"""Give each drawn column of the training rows its grid and its min-max scale."""

from lvqfro.synthesis.planning import normalize_columns
from lvqfro.tasks.state import RunState


def normalize(state: RunState) -> None:
    state.columns = normalize_columns(state.survey, state.roles, state.settings)
