"""The events that start users' automations."""

from contextlib import nullcontext
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from prefect import get_client
from prefect.client.base import ServerType
from prefect.events import Event, RelatedResource, Resource
from prefect.events.clients import get_events_client
from prefect.events.related import related_resources_from_run_context
from prefect.utilities.asyncutils import run_coro_as_sync

from lvqfro.flows.serve.server import await_actions, local_server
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
    _emit(PUBLISHED, event_id, result.output, table, payload)


def emit_stopped(output: str, table: str, error: str, reason: str) -> None:
    payload = {"output": output, "error": error, "reason": reason}
    _emit(STOPPED, uuid4(), output, table, payload)


def _emit(name: str, id: UUID, output: str, table: str, payload: dict[str, Any]) -> None:
    """Unlike `emit_event`, this returns only once the event's actions are sure to run."""
    labels = {
        "prefect.resource.id": f"lvqfro.output.{output}",
        "prefect.resource.name": table,
        "lvqfro.output": output,
    }
    related = run_coro_as_sync(_related_resources()) or []
    event = Event(event=name, id=id, resource=Resource(labels), related=related, payload=payload)
    with get_client(sync_client=True) as client:
        # A caller's flow may have started Prefect's temporary server, which waits for no action.
        # Ours has the same database, and so the same automations.
        would_drop = client.server_type is ServerType.EPHEMERAL and client.read_automations()
    with local_server(embedded=True) if would_drop else nullcontext():
        run_coro_as_sync(_send(event))
        await_actions(id)


async def _related_resources() -> list[RelatedResource]:
    async with get_client() as client:
        return await related_resources_from_run_context(client)


async def _send(event: Event) -> None:
    async with get_events_client(checkpoint_every=1) as events:
        await events.emit(event)
