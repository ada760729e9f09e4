"""Running the flow for `lvqfro run`. Prefect is imported late: it reads its settings at import."""

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from lvqfro.errors import TransientError
from lvqfro.flows.serve.server import ServerProcess, configured_server, send_records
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
    with _any_server(progress, meanwhile=_load_flow):
        return _run(request, progress)


def with_secrets(request: Request, progress: Progress) -> Request:
    """The request with what its secret block holds, for work outside the flow."""
    if not request.settings.secret_block:
        return request
    with _any_server(progress):
        from lvqfro.flows.secret_blocks import read_secrets

        return replace(request, secrets=read_secrets(request.settings.secret_block))


@contextmanager
def _any_server(
    progress: Progress, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """Use the configured server, or else start one and call `meanwhile` while it starts."""
    os.environ.update(TELEMETRY_OFF | NO_CONSOLE)
    with ExitStack() as stack:
        # Only Prefect knows whether a profile names a server. Ours loads while Prefect does.
        ours = None
        if not os.environ.get("PREFECT_API_URL"):
            ours = stack.enter_context(closing(ServerProcess(embedded=True)))
        if configured_server() or not ours:
            stack.close()  # which stops ours, as it is not needed
            stack.callback(send_records)
        else:
            progress.stage("start Prefect")
            stack.enter_context(ours.serving(meanwhile))
        yield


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
