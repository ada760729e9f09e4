"""Measure whether rebalancing helps this table, and choose the method."""

from lvqfro.errors import CheckFailed
from lvqfro.methods import first_choice
from lvqfro.planning import method_options
from lvqfro.settings import Settings
from lvqfro.tasks.state import RunState


# scikit-learn is imported late, since a run without evidence need not wait for it.
def check_evidence_settings(settings: Settings) -> None:
    """Refuse an unknown model before any work is done."""
    if settings.evaluate:
        from lvqfro.evaluation.models import find_classifier

        find_classifier(settings.model)


def cross_validate(state: RunState) -> None:
    settings = state.settings
    state.method, state.options = first_choice(settings.method), method_options(settings)
    if not settings.evaluate:
        return
    from lvqfro.evaluation.evidence import chosen_candidate, weigh_evidence

    previous = state.previous.manifest.evidence if state.previous else None
    state.evidence = weigh_evidence(state.table, state.plan, settings, previous, state.map)
    if state.evidence.outcome == "worse" and not settings.allow_worse:
        raise CheckFailed(
            f"Nothing was published. {state.evidence.verdict} To publish it all the same, "
            "run with --allow-worse (the setting allow_worse)."
        )
    if chosen := chosen_candidate(state.evidence):
        state.method, state.options = chosen.method, chosen.adjust(state.options)
