"""Stage 7: describe the files in a manifest, write the report, and commit the version."""

from datetime import UTC, datetime

from lvqfro.errors import LvqfroError
from lvqfro.pipeline.identity import package_versions
from lvqfro.pipeline.job import Job
from lvqfro.pipeline.profile import add_new_rows
from lvqfro.report.page import render_report
from lvqfro.synthesis.notes import class_notes, shortcuts
from lvqfro.tasks.validate import Validated
from lvqfro.versions import Manifest, Version, describe_files, prune
from lvqfro.versions.integrity import describe_file


def publish(job: Job, validated: Validated) -> Version:
    folder, report = job.run.folder, job.run.folder / "report.html"
    manifest = _manifest(job, validated)
    if not report.is_file():  # on a retry, the version may be committed already
        report.write_bytes(render_report(Version(manifest, folder)).encode())
    files = manifest.files | {"report.html": describe_file(report)}
    version = job.run.commit(manifest.model_copy(update={"files": files}))
    if job.settings.keep_versions:
        try:
            prune(job.store, job.settings.keep_versions)
        except (LvqfroError, OSError) as error:
            job.progress.warning(
                f"Version {version.number} is published, but pruning failed: {error}"
            )
    return version


def _manifest(job: Job, validated: Validated) -> Manifest:
    written = validated.written
    model, profiled = written.allocation.model, written.learned.profiled
    profile = add_new_rows(profiled.source.profile, model, written.examples)
    rules = {learned.label: len(learned.rules) for learned in model.classes}
    return Manifest(
        created=datetime.now(UTC),
        folder="",
        prefect_run_id=job.request.prefect_run_id,
        run_key=profiled.ingested.key,
        target=profiled.ingested.classes.target,
        settings=job.settings.model_dump(mode="json"),
        method=model.method,
        spread=written.allocation.spread,
        redraw=written.allocation.redraw,
        seed=job.settings.seed,
        packages=package_versions(),
        source=profiled.source.model_copy(update={"profile": profile}),
        classes=[
            count.model_copy(update={"rules": rules.get(label, 0)})
            for label, count in enumerate(profiled.classes)
        ],
        relations=[str(relation) for relation in model.normalized.relations],
        shortcuts=shortcuts(model),
        notes=class_notes(model) + profiled.ingested.notes,
        evidence=written.learned.evidence,
        checks=validated.checks,
        comparison=profiled.comparison,
        files=describe_files(job.run.folder, job.map),
    )
