"""Describe the files in a manifest, write the report, and commit the version."""

from datetime import UTC, datetime
from functools import partial

from lvqfro.engine.notes import shortcuts
from lvqfro.errors import LvqfroError
from lvqfro.models.frames import feature_kinds
from lvqfro.report.page import render_report
from lvqfro.storage import LocalLocation, flush
from lvqfro.tasks.identity import package_versions
from lvqfro.tasks.state import RunState
from lvqfro.upkeep import prune
from lvqfro.versions import Manifest, Version, describe_files
from lvqfro.versions.announcements import expect_announcement
from lvqfro.versions.integrity import describe_file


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
    report = state.run.folder / "report.html"
    # On a retry with the same number, the earlier manifest may yet land, so its report must stay.
    if state.reported != manifest.version:
        report.write_bytes(render_report(Version(manifest, state.run.folder)).encode())
        if isinstance(state.run.folder, LocalLocation):
            flush(state.run.folder.path)
        state.reported = manifest.version
    return manifest.model_copy(
        update={"files": manifest.files | {"report.html": describe_file(report)}}
    )


def describe_version(state: RunState) -> Manifest:
    model = state.model
    profile = [column.brief() for column in state.source_record.profile]  # profile.json has all
    rules = {learned.label: len(learned.rules) for learned in model.classes}
    return Manifest(
        created=datetime.now(UTC),
        folder="",
        prefect_run_id=state.request.prefect_run_id,
        run_key=state.run_key,
        target=state.survey.classes.target,
        settings=state.settings.model_dump(mode="json"),
        method=state.method,
        spread=model.options.spread,
        redraw=model.options.redraw or 1.0,
        seed=state.settings.seed,
        packages=package_versions(),
        source=state.source_record.model_copy(update={"profile": profile}),
        classes=[
            count.model_copy(update={"rules": rules.get(label, 0)})
            for label, count in enumerate(state.class_counts)
        ],
        features=feature_kinds(state.plan.survey.sample, state.plan.features),
        relations=[str(relation) for relation in model.plan.relations],
        shortcuts=shortcuts(model),
        notes=[note for notes in state.notes.values() for note in notes],
        new_rows=state.new_rows,
        split=state.split,
        evidence=state.evidence,
        checks=state.checks,
        comparison=state.comparison,
        files=describe_files(state.run.folder, state.map),
    )
