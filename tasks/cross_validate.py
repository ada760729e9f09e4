"""Measure whether rebalancing helps, and choose the method."""

from lvqfro.errors import CheckFailed
from lvqfro.monitoring import leaks
from lvqfro.monitoring.exemptions import is_ignored
from lvqfro.synthesis.methods import first_choice
from lvqfro.synthesis.planning import method_options
from lvqfro.table.parquet import parquet_table
from lvqfro.tasks.state import RunState


def cross_validate(state: RunState) -> None:
    settings = state.settings
    target = state.survey.target
    previous = state.previous.manifest if state.previous else None
    state.method = first_choice(settings.method, state.survey)
    state.options = method_options(settings)

    if not settings.evaluate:
        return

    # These load scikit-learn, which a run without evidence need not wait for.
    from lvqfro.evaluation.evidence import weigh_evidence
    from lvqfro.evaluation.trials import chosen_candidate

    held = state.run.folder / "holdout"
    files = sorted(name for name in held.names() if name.endswith(".parquet"))
    evidence = state.evidence = weigh_evidence(
        state.table,
        state.plan,
        settings,
        state.map,
        previous=previous.evidence if previous else None,
        holdout=parquet_table([held / name for name in files]) if files else None,
        progress=state.progress.blocks,
    )
    # If the strongest column may give the label away, so may the model.
    may_leak = is_ignored(settings.ignore_checks, next(iter(state.column_aucs), ""), "leak")
    if previous and not settings.accept_source_change and not may_leak:
        leaks.refuse_model_leak(evidence, state.split, state.column_aucs, previous, target)
    if evidence.outcome == "worse" and not settings.allow_worse:
        raise CheckFailed(
            f"Nothing was published. {evidence.verdict} To publish it all the same, "
            "leave the setting allow_worse on."
        )
    if chosen := chosen_candidate(evidence):
        state.method = chosen.method
        state.options = chosen.adjust(state.options)
        state.plan = chosen.plan_from(state.plan)
