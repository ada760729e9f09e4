"""Telling Prefect what a run has done: a log line, an event and artifacts."""

from prefect import get_run_logger
from prefect.events import emit_event

from lvqfro.pipeline.job import Progress, RebalanceResult

PUBLISHED = "lvqfro.version.published"


def announce(result: RebalanceResult, table: str, progress: Progress) -> None:
    if result.status == "unchanged":
        get_run_logger().info(
            f"Nothing has changed, so version {result.version} still stands: {result.data}"
        )
        return
    get_run_logger().info(f"Published version {result.version}: {result.data}")
    _emit_published(result, table)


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
