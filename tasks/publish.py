"""Describe the files in a manifest, write the report, and commit the version."""

from datetime import UTC, datetime
from functools import partial
from importlib import metadata

from lvqfro.errors import LvqfroError, Overtaken
from lvqfro.outputs.announcements import expect_announcement
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.integrity import describe_file, describe_files
from lvqfro.outputs.layout import with_layout_of
from lvqfro.records.manifest import (
    CLASSES_FORMAT,
    NUMERIC_FORMAT,
    THINNED_FORMAT,
    ClassCount,
    Manifest,
    SourceRecord,
)
from lvqfro.report.page import render_report
from lvqfro.storage import LocalLocation, flush
from lvqfro.synthesis.notes import shortcuts
from lvqfro.table.models.frames import feature_kinds, numeric_codes
from lvqfro.table.numeric import rare_values
from lvqfro.tasks.state import RunState
from lvqfro.versions.upkeep import prune

# The manifest records their versions.
PACKAGES = (
    "lvqfro",
    "numpy",
    "numba",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "pyarrow",
    "great-expectations",
)


def publish(state: RunState) -> None:
    manifest = describe_version(state)
    if state.request.prefect_run_id:
        expect_announcement(state.store, state.run.id)
    state.ledgers.write(state.store, state.run.id)
    version = state.run.commit(manifest, partial(_with_report, state))
    if state.settings.keep_versions:
        try:
            prune(state.store, state.settings.keep_versions)
        except (LvqfroError, OSError) as error:
            state.progress.warning(
                f"Version {version.number} is published, but pruning failed: {error}"
            )
    state.version = version


def _with_report(state: RunState, manifest: Manifest) -> Manifest:
    _refuse_if_overtaken(state)
    report = state.run.folder / "report.html"
    # On a retry with the same number, the earlier manifest may yet land, so its report must stay.
    if state.reported != manifest.version:
        report.write_bytes(render_report(Version(manifest, state.run.folder)).encode())
        if isinstance(report, LocalLocation):
            flush(report.path)
            flush(report.path.parent)
        state.reported = manifest.version
    files = manifest.files | {"report.html": describe_file(report)}
    return manifest.model_copy(update={"files": files})


def _refuse_if_overtaken(state: RunState) -> None:
    """A version that came since the split may have trained on rows that this one holds out."""
    if state.sides is None:
        return
    latest = state.store.latest_summary()
    if not latest or latest.version == state.split_after or latest.rollback_of:
        return
    if latest.folder.endswith(state.run.id):  # our own commit, which seemed to fail
        return
    state.ledgers.withdraw(state.store, state.run.id)
    raise Overtaken(f"Another run published version {latest.version} meanwhile.")


def describe_version(state: RunState) -> Manifest:
    model = state.model
    rare = rare_values(state.survey.target)
    manifest = Manifest(
        format_version=_oldest_format(state),
        created=datetime.now(UTC),
        folder="",
        prefect_run_id=state.request.prefect_run_id,
        run_key=state.run_key,
        target=state.survey.target.column,
        rare=rare,
        settings=state.settings.model_dump(mode="json"),
        method=state.method,
        spread=model.options.spread,
        redraw=model.options.redraw or 1.0,
        seed=state.settings.seed,
        packages={name: metadata.version(name) for name in PACKAGES},
        source=_source_record(state),
        classes=_class_counts(state),
        thinned_by=list(state.thinned_by),
        features=feature_kinds(state.plan.survey.sample, state.plan.features),
        numeric_codes=numeric_codes(state.plan.survey.sample, state.plan.features),
        relations=[str(relation) for relation in model.plan.all_relations],
        shortcuts=shortcuts(model),
        notes=[note for notes in state.notes.values() for note in notes],
        new_rows=state.new_rows,
        distribution=state.distribution,
        split=state.split,
        evidence=state.evidence,
        checks=state.checks,
        exempt_checks=state.exempt_checks,
        comparison=state.comparison,
        files=describe_files(state.run.folder, state.map),
    )
    return with_layout_of(state.previous_manifest, manifest)


def _oldest_format(state: RunState) -> int:
    """The oldest format that can describe the version, so that older releases can read it."""
    if state.plan.stores_all_rows or (state.evidence and state.evidence.outcome == "uncertain"):
        return THINNED_FORMAT
    return NUMERIC_FORMAT if state.plan.value else CLASSES_FORMAT


def _source_record(state: RunState) -> SourceRecord:
    source = state.source
    return SourceRecord(
        address=source.address,
        fingerprint=source.fingerprint,
        rows=source.table.rows,
        unlabelled_rows=state.survey.target.unlabelled,
        holdout_rows=state.split.holdout_rows,
        reading=source.reading,
        profile=[column.brief() for column in state.profile],  # profile.json has all
    )


def _class_counts(state: RunState) -> list[ClassCount]:
    plan = state.plan
    target = state.survey.target
    rules = {learned.label: len(learned.rules) for learned in state.model.classes}
    counts = zip(target.names, target.counts, plan.kept, plan.wanted, strict=True)
    return [
        ClassCount(
            label=name,
            before=before,
            after=after,
            kept=kept if kept < before else None,
            rules=rules.get(label, 0),
        )
        for label, (name, before, kept, after) in enumerate(counts)
    ]
