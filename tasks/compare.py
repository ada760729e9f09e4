"""Compare the source with the last version's, and stop if it is broken or leaks the label."""

from functools import partial

from lvqfro.monitoring import leaks
from lvqfro.monitoring.exemptions import Exemption
from lvqfro.monitoring.judging import judge
from lvqfro.monitoring.memory import StoppedRows, versions_before_faults
from lvqfro.monitoring.stored import Observed, observe, read_observed, with_bounds_of
from lvqfro.table.numeric import NumericTarget
from lvqfro.tasks.identity import INCIDENTAL_SETTINGS
from lvqfro.tasks.state import RunState


def compare(state: RunState) -> None:
    settings = state.settings
    source = state.source
    store = state.store
    survey = state.source_survey
    roles = state.source_roles
    # A rollback may have come since the run began.
    previous, latest = store.with_latest(lambda v: (v, read_observed(v) if v else None))
    state.previous = previous
    stopped_rows = StoppedRows(store)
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
        judgement = judge(tonight, latest, stopped_rows.read(), earlier, settings.ignore_checks)
        if judgement.comparison.breaks and not settings.accept_source_change:
            if judgement.suspects and not state.is_dry:
                stopped_rows.add(judgement.suspects, state.run.id)
            raise judgement.stop()
        tonight = judgement.tonight
        state.comparison = judgement.comparison
        if (restored := state.comparison.previous) != previous.number:
            state.notes["compare"] = [
                f"The source is again as in version {restored}, and was compared with that one."
            ]
    tonight.write(state.run.folder)
    state.exempt_checks = _exempt_checks(state, tonight)

    manifest = previous.manifest if previous else None
    state.column_aucs = leaks.column_aucs(survey, roles, settings, manifest)
    if manifest and not settings.accept_source_change:
        leaks.refuse_column_leak(state.column_aucs, manifest, survey.target, settings.ignore_checks)


def _exempt_checks(state: RunState, tonight: Observed) -> list[str]:
    """For the summary. An entry that names no column may be a typo, or its column may have gone."""
    names = state.source.table.schema.names
    exempt = []
    for ignored in map(Exemption.parse, state.settings.ignore_checks):
        is_known = ignored.check == "lost" or any(map(ignored.names, names))
        exempt.append(str(ignored) if is_known else f"{ignored} (matches no column or check)")
    accepted = (Exemption(each.column, each.check) for each in tonight.statistics.acceptances)
    return [*exempt, *(f"{each} (accepted)" for each in accepted)]
