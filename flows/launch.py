"""Running the flow for `lvqfro run`. Prefect is imported late: it reads its settings at import."""

import importlib
import os
from contextlib import ExitStack

from lvqfro.errors import TransientError
from lvqfro.flows.serve.server import configured_server, local_server
from lvqfro.tasks.state import Progress, RebalanceResult, Request
from lvqfro.telemetry import TELEMETRY_OFF

# Keeps Prefect off the terminal. The run's log still goes to the server.
NO_CONSOLE = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_HANDLERS_DEBUG_LEVEL": "CRITICAL",
}


def run_flow(request: Request, progress: Progress) -> RebalanceResult:
    """Run `rebalance` on the configured server, else on an embedded one, and print nothing.

    This takes over the process's Prefect settings, so other programs call `rebalance` itself.
    The flow takes its secrets from `settings.secret_block`.
    """
    os.environ.update(TELEMETRY_OFF | NO_CONSOLE)
    with ExitStack() as stack:
        if not configured_server():
            progress.stage("start Prefect")
            stack.enter_context(local_server(embedded=True, meanwhile=_load_flow))
        return _run(request, progress)


def _load_flow() -> None:
    importlib.import_module("lvqfro.flows.rebalance")


def _run(request: Request, progress: Progress) -> RebalanceResult:
    from httpx import HTTPError

    from lvqfro.flows.rebalance import rebalance
    from lvqfro.flows.watching import watched_by

    try:
        with watched_by(progress):
            return rebalance(request.source, request.target, request.output, request.settings)
    except HTTPError as error:
        raise TransientError(
            f"The Prefect server failed during the run ({type(error).__name__}). "
            "Run again, or use --direct, which needs no server."
        ) from None
