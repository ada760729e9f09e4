"""Stage 2: profile and normalize the columns, and compare the source with the last version's."""

from lvqfro.errors import CheckFailed
from lvqfro.pipeline.job import Job
from lvqfro.pipeline.profile import profile_source
from lvqfro.synthesis import normalizing
from lvqfro.tasks.ingest import Ingested
from lvqfro.versions import compare
from lvqfro.versions.manifest import ClassCount, Comparison, SourceRecord


class Profiled:
    def __init__(
        self,
        ingested: Ingested,
        normalized: normalizing.Normalized,
        source: SourceRecord,
        classes: list[ClassCount],
        comparison: Comparison | None,
    ) -> None:
        self.ingested, self.normalized = ingested, normalized
        self.source, self.classes, self.comparison = source, classes, comparison


def normalize(job: Job, ingested: Ingested) -> Profiled:
    settings, classes, source = job.settings, ingested.classes, ingested.source
    wanted = classes.raised_to(settings.ratio)
    normalized = normalizing.normalize(ingested.table, classes, wanted, settings, job.map)
    record = SourceRecord(
        address=source.address,
        fingerprint=source.fingerprint,
        rows=source.table.rows,
        unlabelled_rows=classes.unlabelled,
        holdout_rows=source.table.rows - ingested.table.rows,
        reading=source.reading,
        profile=profile_source(normalized, settings.n_jobs),
    )
    counts = [
        ClassCount(label=label, before=before, after=after)
        for label, before, after in zip(classes.names, classes.counts, wanted, strict=True)
    ]
    comparison = compare(job.previous.manifest, record, counts) if job.previous else None
    if comparison and comparison.breaks and not settings.accept_source_change:
        target = job.previous.manifest.target if job.previous else ""
        why = comparison.breaks if target == classes.target else [f"Its target was {target!r}."]
        raise CheckFailed(
            f"Nothing was published, because the source looks broken beside version "
            f"{comparison.previous}. {' '.join(why)} If that is intended, run once "
            "with --accept-source-change (the setting accept_source_change)."
        )
    return Profiled(ingested, normalized, record, counts, comparison)
