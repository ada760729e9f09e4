"""The events that start users' automations."""

from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from prefect import get_client
from prefect.events import Event, Resource
from prefect.events.clients import get_events_client
from prefect.events.related import related_resources_from_run_context
from prefect.utilities.asyncutils import run_coro_as_sync

from lvqfro.tasks.state import RebalanceResult

PUBLISHED = "lvqfro.version.published"
STOPPED = "lvqfro.run.stopped"


def emit_published(result: RebalanceResult, table: str) -> None:
    manifest = result.manifest
    payload = result.model_dump(mode="json", exclude={"manifest", "status"}) | {
        "target": manifest.target,
        "leak_warning": manifest.split.leak_warning if manifest.split else "",
    }
    # A version's event always has the same id, by which Prefect drops a prompt repeat.
    event_id = uuid5(NAMESPACE_URL, result.folder)
    run_coro_as_sync(_send(PUBLISHED, event_id, result.output, table, payload))


def emit_stopped(output: str, table: str, error: str, reason: str) -> None:
    payload = {"output": output, "error": error, "reason": reason}
    run_coro_as_sync(_send(STOPPED, uuid4(), output, table, payload))


async def _send(name: str, id: UUID, output: str, table: str, payload: dict[str, Any]) -> None:
    """Unlike `emit_event`, this returns only once the server has the event."""
    labels = {
        "prefect.resource.id": f"lvqfro.output.{output}",
        "prefect.resource.name": table,
        "lvqfro.output": output,
    }
    async with get_client() as client, get_events_client(checkpoint_every=1) as events:
        related = await related_resources_from_run_context(client)
        await events.emit(
            Event(event=name, id=id, resource=Resource(labels), related=related, payload=payload)
        )
