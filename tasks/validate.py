"""Stage 6: check every row of the files as written, with Great Expectations."""

import json

from lvqfro.expectations.inspection import Inspection
from lvqfro.expectations.suite_files import read_suite
from lvqfro.pipeline.job import Job
from lvqfro.table.parquet import parquet_table
from lvqfro.tasks.denormalize import Written
from lvqfro.versions.manifest import CheckRecord


class Validated:
    def __init__(self, written: Written, checks: list[CheckRecord]) -> None:
        self.written, self.checks = written, checks


def validate(job: Job, written: Written) -> Validated:
    # Imported here because it takes seconds, which an unchanged source need not wait for.
    from lvqfro.expectations.guarantees import check_guarantees
    from lvqfro.expectations.suites import run_suite

    folder, source = job.run.folder, written.learned.profiled.ingested.outcomes
    inspection = Inspection(folder, written.allocation.model.normalized)
    outcomes = [check_guarantees(inspection, written.parts, job.map)]
    outcomes[0].stop_if_failed()
    if suite := read_suite(job.settings.output_suite, job.request.secrets):
        table = parquet_table([folder / "data" / part.name for part in written.parts])
        outcomes.append(run_suite(suite, "output", table))
        outcomes[-1].stop_if_failed()
    outcomes += source
    results = {
        "success": True,
        "results": [result for outcome in outcomes for result in outcome.results],
    }
    (folder / "validation.json").write_bytes(json.dumps(results, indent=1).encode())
    return Validated(written, [check for outcome in outcomes for check in outcome.checks])
