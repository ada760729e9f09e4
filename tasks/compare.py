"""Compare the source with the last version's, and stop if it is broken or leaks the label."""

from functools import partial

from lvqfro.monitoring import leaks
from lvqfro.monitoring.exemptions import Exemption
from lvqfro.monitoring.judging import judge
from lvqfro.monitoring.memory import StoppedRows, versions_before_faults
from lvqfro.monitoring.restating import restated
from lvqfro.monitoring.stored import Observed, observe, read_observed
from lvqfro.outputs.catalog import Version
from lvqfro.table.numeric import rare_values
from lvqfro.tasks.identity import INCIDENTAL_SETTINGS
from lvqfro.tasks.state import RunState


def compare(state: RunState) -> None:
    settings = state.settings
    source = state.source
    survey = state.source_survey
    roles = state.source_roles
    # A rollback may have come since the run began.
    previous, earlier = state.store.with_latest(_with_observed)
    state.previous = previous

    statistics, sample = observe(source.table, survey, roles, settings, earlier, state.map)
    current = Observed(
        statistics=statistics,
        sample=sample,
        target=survey.target.column,
        address=source.address,
        fingerprint=source.fingerprint,
        settings=settings.model_dump(mode="json", exclude=INCIDENTAL_SETTINGS),
        rare=rare_values(survey.target),
    )
    if previous and earlier:
        current = _judge_source(state, current, previous, earlier)
    current.write(state.run.folder)
    state.exempt_checks = _exempt_checks(state, current)

    manifest = state.previous_manifest
    state.column_aucs = leaks.column_aucs(survey, roles, settings, manifest)
    if manifest and not settings.accept_source_change:
        leaks.refuse_column_leak(state.column_aucs, manifest, survey.target, settings.ignore_checks)


def _with_observed(version: Version | None) -> tuple[Version | None, Observed | None]:
    return version, read_observed(version) if version else None


def _judge_source(
    state: RunState, current: Observed, previous: Version, earlier: Observed
) -> Observed:
    """Stop if the source is broken, or else give what to store of it.

    `earlier` is what was observed of the source of the `previous` version.
    """
    settings = state.settings
    target = state.source_survey.target
    kind = state.source.table.schema.field(target.column).type
    restate = partial(restated, tonight=current, target=target, kind=kind)
    earlier = restate(earlier)
    versions = versions_before_faults(state.store, previous, state.source.fingerprint)
    before_faults = map(restate, versions)

    stopped_rows = StoppedRows(state.store)
    judgement = judge(current, earlier, stopped_rows.read(), before_faults, settings.ignore_checks)
    if judgement.comparison.breaks and not settings.accept_source_change:
        if judgement.suspects and not state.is_dry:
            stopped_rows.add(judgement.suspects, state.run.id)
        raise judgement.stop()

    state.comparison = judgement.comparison
    compared_with = judgement.comparison.previous
    if compared_with != previous.number:
        state.notes["compare"] = [
            f"The source is again as in version {compared_with}, and was compared with that one."
        ]
    return judgement.tonight


def _exempt_checks(state: RunState, current: Observed) -> list[str]:
    """The checks that were ignored or accepted, as the summary lists them."""
    names = state.source.table.schema.names
    exempt = []
    for ignored in map(Exemption.parse, state.settings.ignore_checks):
        # An entry that names no column may be a typo, or its column may have gone.
        is_known = ignored.check == "lost" or any(ignored.names(name) for name in names)
        exempt.append(str(ignored) if is_known else f"{ignored} (matches no column or check)")
    for acceptance in current.statistics.acceptances:
        accepted = Exemption(acceptance.column, acceptance.check)
        exempt.append(f"{accepted} (accepted)")
    return exempt
