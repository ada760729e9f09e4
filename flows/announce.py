"""Telling Prefect what a run has done: a log line, an event and artifacts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from lvqfro.flows.artifacts import ARTIFACTS
from lvqfro.report.summary import verdict
from lvqfro.storage import locate
from lvqfro.tasks.state import Progress, RebalanceResult, Request
from lvqfro.versions import Version

PUBLISHED = "lvqfro.version.published"


def announce(result: RebalanceResult, request: Request, table: str, progress: Progress) -> None:
    log = get_run_logger()
    if result.status == "unchanged":
        log.info(f"Nothing has changed, so version {result.version} still stands: {result.data}")
        return
    log.info(f"Published version {result.version}: {result.data}")
    log.info(verdict(result.manifest))

    @contextmanager
    def never_failing(what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            progress.warning(f"Version {result.version} is published, but {what} failed: {error}")

    with never_failing("its event"):
        _emit_published(result, table)
    version = Version(result.manifest, locate(result.folder, request.secrets))
    prefix = re.sub("[^a-z0-9]+", "-", table.lower()).strip("-") or "table"
    for name, (description, write) in ARTIFACTS.items():
        with never_failing(f"its {name} artifact"):
            create_markdown_artifact(write(version), f"{prefix}-{name}", description)


def _emit_published(result: RebalanceResult, table: str) -> None:
    emit_event(
        PUBLISHED,
        resource={
            "prefect.resource.id": f"lvqfro.output.{result.output}",
            "prefect.resource.name": table,
            "lvqfro.output": result.output,
        },
        payload=result.model_dump(exclude={"manifest", "status"})
        | {"target": result.manifest.target},
    )
