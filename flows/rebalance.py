"""The `rebalance` flow."""

from dataclasses import replace
from typing import Any, cast

from prefect import runtime

from lvqfro.errors import LvqfroError
from lvqfro.flows.announce import announce
from lvqfro.flows.discreet import DiscreetFlow, failed
from lvqfro.flows.guards import check_deployed
from lvqfro.flows.parameters import for_the_record, read_request, read_secrets, table_name
from lvqfro.flows.watching import run_progress
from lvqfro.settings import Settings
from lvqfro.tasks.as_prefect import as_task
from lvqfro.tasks.chain import run_chain
from lvqfro.tasks.state import RebalanceResult


class _RebalanceFlow(DiscreetFlow[RebalanceResult]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return for_the_record(parameters)


def _run_name() -> str:
    return table_name(runtime.flow_run.parameters)


@_RebalanceFlow.define(flow_run_name=_run_name)
def rebalance(
    source: str,
    target: str,
    output: str,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
) -> RebalanceResult:
    """Add rows to a table's rare classes, check every row, and publish a new version.

    Args:
        source: The table to read: the absolute path of a file or folder, an s3:// address, or a
            database's address. Never type a password here. Write env:NAME to take the whole
            address from that environment variable.
        target: The column that holds each row's class.
        output: The folder that keeps this table's versions: an absolute path or an s3:// address.
        settings: How to rebalance the table. The defaults suit most tables.
    """
    progress = run_progress()
    try:
        request = read_request(source, target, output, settings)
        check_deployed(request)
        secrets = read_secrets(request.settings.secret_block)
        request = replace(request, secrets=secrets, prefect_run_id=runtime.flow_run.id)
        result = run_chain(request, as_task, progress)
    except LvqfroError as error:
        return cast(RebalanceResult, failed(error))
    announce(result, request, _run_name(), progress)
    return result
