"""Compare the source with the last version's, and stop if it is broken or leaks the label."""

from functools import partial

from lvqfro.monitoring import leaks
from lvqfro.monitoring.judging import judge
from lvqfro.monitoring.memory import StoppedRows, versions_before_faults
from lvqfro.monitoring.stored import Observed, observe, read_observed, with_bounds_of
from lvqfro.table.numeric import NumericTarget
from lvqfro.tasks.identity import INCIDENTAL_SETTINGS
from lvqfro.tasks.state import RunState


def compare(state: RunState) -> None:
    settings, source, store = state.settings, state.source, state.store
    survey, roles = state.source_survey, state.source_roles
    # A rollback may have come since the run began.
    previous, latest = store.with_latest(lambda v: (v, read_observed(v) if v else None))
    state.previous, state.stopped_rows = previous, StoppedRows(store)
    tonight = Observed(
        *observe(source.table, survey, roles, settings, latest, state.map),
        survey.target.column,
        source.address,
        source.fingerprint,
        settings.model_dump(mode="json", exclude=INCIDENTAL_SETTINGS),
    )
    if previous and latest:
        if (
            isinstance(survey.target, NumericTarget)
            and survey.target.rare != previous.manifest.rare
        ):
            latest = with_bounds_of(survey.target, latest)
        earlier = partial(versions_before_faults, store, previous, source.fingerprint)
        judgement = judge(tonight, latest, state.stopped_rows.read(), earlier)
        if judgement.comparison.breaks and not settings.accept_source_change:
            if judgement.suspects and not state.is_dry:
                state.stopped_rows.add(judgement.suspects, state.run.id)
            raise judgement.stop()
        tonight, state.comparison = judgement.tonight, judgement.comparison
        if (restored := state.comparison.previous) != previous.number:
            state.notes["compare"] = [
                f"The source is again as in version {restored}, and was compared with that one."
            ]
    tonight.write(state.run.folder)

    manifest = previous.manifest if previous else None
    state.column_aucs = leaks.column_aucs(survey, roles, settings, manifest)
    if manifest and not settings.accept_source_change:
        leaks.refuse_column_leak(state.column_aucs, manifest, survey.target)
