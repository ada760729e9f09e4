"""Compare the source with the last version's, and stop if it looks broken."""

from lvqfro import versions
from lvqfro.errors import CheckFailed
from lvqfro.tasks.state import RunState


def compare(state: RunState) -> None:
    if not state.previous:
        return
    earlier = state.previous.manifest
    state.comparison = versions.compare(earlier, state.source_record, state.class_counts)
    if state.comparison.breaks and not state.settings.accept_source_change:
        same_target = earlier.target == state.survey.classes.target
        why = state.comparison.breaks if same_target else [f"Its target was {earlier.target!r}."]
        raise CheckFailed(
            f"Nothing was published, because the source looks broken beside version "
            f"{earlier.version}. {' '.join(why)} If that is intended, run once "
            "with --accept-source-change (the setting accept_source_change)."
        )
