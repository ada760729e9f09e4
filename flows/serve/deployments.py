"""Bringing a server's deployments in line with a jobs file, however the last process ended."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import FlowRun, State, StateType
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Cancelled, Completed, Crashed
from prefect.types.entrypoint import EntrypointType

from lvqfro.errors import InputError, LvqfroError
from lvqfro.flows.announce import PUBLISHED, UNCHANGED
from lvqfro.flows.artifacts import links
from lvqfro.flows.parameters import Parameters
from lvqfro.flows.rebalance import rebalance
from lvqfro.flows.secret_blocks import read_secrets
from lvqfro.flows.serve.jobs import Table
from lvqfro.flows.serve.pages import deployment_pages
from lvqfro.outputs.store import Store
from lvqfro.report.markdown import text
from lvqfro.settings import Settings, parse
from lvqfro.sources.address import without_password

FILE_WINS = (
    "**The jobs file wins.** The next start of `lvqfro serve` resets whatever you edit here, "
    "except a pause. Make lasting changes in that file."
)
# A runner polls every 10 seconds or so.
STILL_SERVED = timedelta(seconds=30)
UNDER_WAY = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
INTERRUPTED = [*UNDER_WAY, StateType.CANCELLED, StateType.CRASHED]


async def deploy(
    runner: Runner, tables: dict[str, Table], jobs_file: Path, warn: Callable[[str], None]
) -> None:
    # The description also tells this file's deployments from others on a shared server.
    origin = f"Served by lvqfro from {jobs_file.resolve()} on {socket.gethostname()}."
    async with get_client() as client:
        known = await _read_deployments(client)
        ours = {name for name in known if (known[name].description or "").startswith(origin)}
        foreign = known.keys() - ours
        for name in tables.keys() & foreign:
            _refuse_if_in_use(known[name], tables[name])
        for name in ours - tables.keys():
            await _end_abandoned_runs(client, known[name])
            await client.delete_deployment(known[name].id)  # its past runs stay
        for name, table in tables.items():
            await _deploy_table(client, runner, name, table, known.get(name), origin, warn)


async def _deploy_table(
    client: PrefectClient,
    runner: Runner,
    name: str,
    table: Table,
    earlier: DeploymentResponse | None,
    origin: str,
    warn: Callable[[str], None],
) -> None:
    """Create or replace one deployment. A pause is kept, and one run makes up for missed ones."""
    paused = False
    has_missed_runs = False
    if earlier:
        await _end_abandoned_runs(client, earlier)
        paused = earlier.paused
        has_missed_runs = await _drop_missed_runs(client, earlier.id)
        for change in _changes(earlier, table):
            warn(f"tables.{name}.{change}, as the jobs file says.")

    deployment = await rebalance.ato_deployment(
        name,
        description=f"{origin}\n\n{_history(name, table)}\n\n{FILE_WINS}",
        parameters=table.model_dump(mode="json", exclude={"cron", "timezone"}, exclude_unset=True),
        schedules=[Cron(table.cron, table.timezone)] if table.cron else [],
        paused=paused,
        concurrency_limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment_id = await runner.aadd_deployment(deployment)
    if has_missed_runs and table.cron and not paused:
        await client.create_flow_run_from_deployment(deployment_id, name=name)


def _history(name: str, table: Table) -> str:
    pages = deployment_pages(name, table.settings.pages_url)
    where = links(pages, History="index.html") or text(f"{table.output}/index.html")
    return f"Its versions, scores and reports: {where}"


def _changes(earlier: DeploymentResponse, table: Table) -> Iterator[str]:
    """What was edited since the last start, in the UI or in the file."""

    schedules = [entry.schedule.model_dump() for entry in earlier.schedules]
    before = _flat(earlier.parameters)
    before["cron"] = ", ".join(schedule.get("cron", "an interval") for schedule in schedules)
    # A time zone can only have changed if there was a schedule, and still is one.
    before["timezone"] = table.timezone
    if schedules and table.cron:
        before["timezone"] = schedules[0].get("timezone")

    after = _flat(table.model_dump(mode="json")) | {"cron": table.cron, "timezone": table.timezone}
    for name, value in after.items():
        if (old := before[name]) != value:
            shown = without_password(old) if isinstance(old, str) else old
            yield f"{name}: reset from {shown!r} to {value!r}"


def _flat(parameters: dict[str, Any]) -> dict[str, Any]:
    """A run's parameters by their dotted names, with the default of each setting they lack."""
    flat = {name: parameters.get(name) for name in ("source", "target", "output")}
    settings = Settings().model_dump(mode="json") | (parameters.get("settings") or {})
    return flat | {f"settings.{name}": value for name, value in settings.items()}


async def _read_deployments(client: PrefectClient) -> dict[str, DeploymentResponse]:
    flow = FlowFilter.model_validate({"name": {"any_": [rebalance.name]}})
    deployments: list[DeploymentResponse] = []
    while page := await client.read_deployments(flow_filter=flow, offset=len(deployments)):
        deployments += page
    return {deployment.name: deployment for deployment in deployments}


def _refuse_if_in_use(earlier: DeploymentResponse, table: Table) -> None:
    is_served = earlier.last_polled and datetime.now(UTC) - earlier.last_polled < STILL_SERVED
    # With the same output it is our own table, served from a container that was replaced.
    has_other_output = earlier.parameters.get("output") != table.output
    if earlier.work_pool_name or (is_served and has_other_output):
        raise InputError(
            f"tables.{earlier.name}: the server has a deployment {rebalance.name}/{earlier.name} "
            "that something else runs. Give this table another name."
        )


async def _end_abandoned_runs(client: PrefectClient, deployment: DeploymentResponse) -> None:
    """Give a final state to the runs that were interrupted.

    A killed run would hold its table's only slot: for ever, if the server died with it.
    A run that did its work is Completed, though a kill or a late Cancel may have said otherwise.
    """
    runs = await _read_runs(client, deployment.id, INTERRUPTED)
    publisher = await asyncio.to_thread(_latest_publisher, deployment) if runs else None
    for run in runs:
        state: State[Any]
        if str(run.id) == publisher or {PUBLISHED, UNCHANGED} & set(run.tags):
            state = Completed(message="The run had done its work when it was interrupted.")
        elif run.state_type == StateType.CANCELLING:
            state = Cancelled()
        elif run.state_type in UNDER_WAY:
            state = Crashed(message="The process that served this run was stopped.")
        else:
            continue
        await client.set_flow_run_state(run.id, state, force=True)


def _latest_publisher(deployment: DeploymentResponse) -> str | None:
    """The run of the latest version, which has no tag if it was killed right after its commit."""
    try:
        given = parse(Parameters, deployment.parameters)
        latest = Store(given.output, read_secrets(given.settings.secret_block)).latest()
    except (LvqfroError, OSError):
        return None
    return latest.manifest.prefect_run_id if latest else None


async def _drop_missed_runs(client: PrefectClient, deployment: UUID) -> bool:
    """Delete the overdue runs, which have old parameters, and say whether there were any."""
    missed = [
        run
        for run in await _read_runs(client, deployment, [StateType.SCHEDULED])
        if run.auto_scheduled
        and run.expected_start_time
        and run.expected_start_time <= datetime.now(UTC)
    ]
    for run in missed:
        await client.delete_flow_run(run.id)
    return bool(missed)


async def _read_runs(
    client: PrefectClient, deployment: UUID, states: list[StateType]
) -> list[FlowRun]:
    wanted = FlowRunFilter.model_validate(
        {"deployment_id": {"any_": [deployment]}, "state": {"type": {"any_": states}}}
    )
    runs: list[FlowRun] = []
    while page := await client.read_flow_runs(flow_run_filter=wanted, offset=len(runs)):
        runs += page
    return runs
