"""The `rebalance` flow."""

from dataclasses import replace
from typing import Any, cast

from prefect import runtime
from prefect.states import Completed

from lvqfro.errors import LvqfroError
from lvqfro.flows.announce import announce, announce_stop
from lvqfro.flows.form import FormAddress, FormSettings, FormSource
from lvqfro.flows.guards import check_deployed
from lvqfro.flows.names import run_name
from lvqfro.flows.parameters import read_request, redact
from lvqfro.flows.redacted import RedactedFlow, failed
from lvqfro.flows.secret_blocks import read_secrets
from lvqfro.flows.watching import run_progress
from lvqfro.settings import Settings
from lvqfro.tasks.as_prefect import as_task
from lvqfro.tasks.chain import run_chain
from lvqfro.tasks.state import RebalanceResult


class _RebalanceFlow(RedactedFlow[RebalanceResult]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return redact(parameters)


@_RebalanceFlow.define(flow_run_name=run_name)
def rebalance(
    source: FormSource,
    target: str,
    output: FormAddress,
    settings: FormSettings = Settings(),  # noqa: B008 (it is frozen)
) -> RebalanceResult:
    """Add rows to a table's rare classes, check every row, and publish a new version.

    Args:
        source: The table to read: an absolute path such as /data/churn.csv, an s3:// address,
            or a database's address. For an address with a password, write env:NAME, and put the
            address in that environment variable.
        target: The column that is predicted: a class such as churned, or a number.
        output: The folder that keeps this table's versions: an absolute path or an s3:// address.
            What this run publishes becomes the latest version there, which training jobs read.
            To try settings out, give another folder.
        settings: The defaults suit most tables. The common settings come first, then the others
            by group.
    """
    progress = run_progress()
    request = None
    try:
        given = read_request(source, target, output, settings)
        check_deployed(given.source, given.output)
        secrets = read_secrets(given.settings.secret_block)
        request = replace(given, secrets=secrets, prefect_run_id=runtime.flow_run.id)
        result = run_chain(request, as_task, progress)
    except Exception as error:
        announce_stop(error, request, progress)
        if isinstance(error, LvqfroError):
            return cast(RebalanceResult, failed(error))
        raise
    message = announce(result, request, progress)
    return cast(RebalanceResult, Completed(message=message, data=result))
