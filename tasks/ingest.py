"""Stage 1: open the source, check its target, and set the holdout aside."""

from itertools import compress

from lvqfro.errors import find_column, quoted
from lvqfro.expectations.outcome import Outcome
from lvqfro.expectations.suite_files import read_suite
from lvqfro.pipeline.identity import run_key
from lvqfro.pipeline.job import Job
from lvqfro.sources import Source, open_source
from lvqfro.synthesis.normalizing import refuse_huge_output, refuse_odd_columns
from lvqfro.table.blocks import BlockTable
from lvqfro.table.classes import Classes, count_classes
from lvqfro.versions import Version
from lvqfro.versions.integrity import differences


class Ingested:
    def __init__(
        self,
        source: Source,
        key: str,
        table: BlockTable,
        classes: Classes,
        outcomes: list[Outcome],
        notes: list[str],
    ) -> None:
        self.source, self.key, self.outcomes, self.notes = source, key, outcomes, notes
        self.table, self.classes = table, classes  # without the holdout


def ingest(job: Job) -> Ingested | Version:
    """The rows to learn from or, if nothing has changed, the version that still stands."""
    request, settings = job.request, job.settings
    suites = [
        read_suite(path, request.secrets) for path in (settings.source_suite, settings.output_suite)
    ]
    staging = job.run.scratch / "source"
    source = open_source(
        request.source, request.target, settings, staging, request.secrets, job.map
    )
    table = source.table
    refuse_odd_columns(table.schema, settings)
    target = find_column(request.target, table.schema.names)
    key = run_key(source.fingerprint, target, settings, suites)
    if job.previous and not settings.force and _still_stands(job.previous, key):
        return job.previous

    classes = count_classes(table, target, settings.max_classes, job.map)
    refuse_huge_output(classes, classes.raised_to(settings.ratio), settings)
    outcomes, notes = [], []
    if suites[0]:
        from lvqfro.expectations.suites import run_suite

        outcomes.append(run_suite(suites[0], "source", table))
        outcomes[0].stop_if_failed()
    if settings.holdout:
        from lvqfro.evaluation.holdout import split_holdout

        rest, held = job.run.scratch / "rest", job.run.folder / "holdout"
        table = split_holdout(table, classes, settings, rest, held, job.map)
        before, classes = classes, count_classes(table, target, settings.max_classes, job.map)
        if untested := list(compress(classes.names, classes.counts == before.counts)):
            notes.append(f"The holdout has no rows of {quoted(untested)}, so it cannot test them.")
    return Ingested(source, key, table, classes, outcomes, notes)


def _still_stands(version: Version, key: str) -> bool:
    manifest = version.manifest
    return key in manifest.settled_keys and not differences(version.folder, manifest.files, False)
