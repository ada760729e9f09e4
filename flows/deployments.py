"""Bringing a server's deployments in line with a jobs file, however the last process ended."""

import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import FlowRun, StateType
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from lvqfro.errors import InputError
from lvqfro.flows.jobs import Table
from lvqfro.flows.rebalance import rebalance

# A runner polls every 10 seconds or so.
STILL_SERVED = timedelta(seconds=30)
UNDER_WAY = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]


async def deploy(runner: Runner, tables: dict[str, Table], jobs_file: Path) -> None:
    # The description also tells this file's deployments from others on a shared server.
    ours = f"Served by lvqfro from {jobs_file.resolve()} on {socket.gethostname()}."
    async with get_client() as client:
        known = await _read_deployments(client)
        for name, earlier in known.items():
            if name in tables and earlier.description != ours:
                _refuse_if_in_use(earlier, tables[name])
        for name, earlier in known.items():
            if name not in tables and earlier.description == ours:
                await _end_abandoned_runs(client, earlier.id)
                await client.delete_deployment(earlier.id)  # its past runs stay
        for name, table in tables.items():
            paused, missed = name in known and known[name].paused, False
            if name in known:
                await _end_abandoned_runs(client, known[name].id)
                missed = await _drop_missed_runs(client, known[name].id)
            deployment = await rebalance.ato_deployment(
                name,
                description=ours,
                parameters=table.model_dump(
                    mode="json", exclude={"cron", "timezone"}, exclude_unset=True
                ),
                schedules=[Cron(table.cron, table.timezone)] if table.cron else [],
                paused=paused,
                concurrency_limit=1,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            deployment_id = await runner.aadd_deployment(deployment)
            if missed and table.cron and not paused:
                await client.create_flow_run_from_deployment(deployment_id, name=name)


async def _read_deployments(client: PrefectClient) -> dict[str, DeploymentResponse]:
    flow = FlowFilter.model_validate({"name": {"any_": [rebalance.name]}})
    found: list[DeploymentResponse] = []
    while page := await client.read_deployments(flow_filter=flow, offset=len(found)):
        found += page
    return {deployment.name: deployment for deployment in found}


def _refuse_if_in_use(earlier: DeploymentResponse, table: Table) -> None:
    polled = earlier.last_polled and datetime.now(UTC) - earlier.last_polled < STILL_SERVED
    # With the same output, it is this table, as served before its container was replaced.
    if earlier.work_pool_name or (polled and earlier.parameters.get("output") != table.output):
        raise InputError(
            f"tables.{earlier.name}: the server has a deployment {rebalance.name}/{earlier.name} "
            "that something else runs. Give this table another name."
        )


async def _end_abandoned_runs(client: PrefectClient, deployment: UUID) -> None:
    """A killed run would hold its table's only slot: for ever, if the server died with it."""
    message = "The process that served this run was stopped."
    for run in await _read_runs(client, deployment, UNDER_WAY):
        await client.set_flow_run_state(run.id, Crashed(message=message), force=True)


async def _drop_missed_runs(client: PrefectClient, deployment: UUID) -> bool:
    """They have the old parameters, and one new run makes up for them all."""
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
    found: list[FlowRun] = []
    while page := await client.read_flow_runs(flow_run_filter=wanted, offset=len(found)):
        found += page
    return found
