"""Measure whether rebalancing helps, and choose the method."""

from lvqfro.errors import CheckFailed
from lvqfro.monitoring import leaks
from lvqfro.monitoring.exemptions import is_ignored
from lvqfro.synthesis.methods import first_choice
from lvqfro.synthesis.planning import method_options
from lvqfro.table.blocks import BlockTable
from lvqfro.table.parquet import parquet_table
from lvqfro.tasks.state import RunState


def cross_validate(state: RunState) -> None:
    settings = state.settings
    target = state.survey.target
    previous = state.previous_manifest
    state.method = first_choice(settings.method, state.survey)
    state.options = method_options(settings)

    if not settings.evaluate:
        return

    # These load scikit-learn, which a run without evidence need not wait for.
    from lvqfro.evaluation.evidence import weigh_evidence
    from lvqfro.evaluation.trials import chosen_candidate

    evidence = weigh_evidence(
        state.table,
        state.plan,
        settings,
        state.map,
        previous=previous.evidence if previous else None,
        holdout=_holdout_rows(state),
        progress=state.progress.blocks,
    )
    state.evidence = evidence

    # If the strongest column may give the label away, so may the model.
    strongest = next(iter(state.column_aucs), "")  # the highest AUC comes first
    may_leak = is_ignored(settings.ignore_checks, strongest, "leak")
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


def _holdout_rows(state: RunState) -> BlockTable | None:
    folder = state.run.folder / "holdout"
    names = sorted(name for name in folder.names() if name.endswith(".parquet"))
    if not names:
        return None
    return parquet_table([folder / name for name in names])
