"""The Prefect server that the command line works with. Importing this does not import Prefect."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lvqfro.errors import InputError, TransientError
from lvqfro.sources.address import without_password
from lvqfro.telemetry import TELEMETRY_OFF

HOST = "127.0.0.1"


def configured_server() -> str | None:
    """The API address in Prefect's settings, if there is one. That server must answer."""
    from prefect.settings import get_current_settings

    if not (url := get_current_settings().api.url):
        return None
    from prefect.client.orchestration import get_client

    try:
        with get_client(sync_client=True) as client:
            client.hello().raise_for_status()
            client.raise_for_api_version_mismatch()
    except Exception as error:
        cause = without_password(str(error).partition("\n")[0]) or type(error).__name__
        raise TransientError(
            f"Cannot reach the Prefect server at {without_password(url)} ({cause}). "
            "Start it, or correct or unset PREFECT_API_URL."
        ) from None
    return url


@contextmanager
def local_server(
    *, embedded: bool, port: int = 0, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[str]:
    """Start a server on Prefect's local database, use it within, and give its API address.

    An embedded one has no UI and no scheduler. Prefect's own way to start one leaves it running
    after SIGTERM, and fails when two start at once.
    """
    from prefect.settings import temporary_settings

    try:
        listening = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot start a Prefect server on port {port} ({error}). Choose another with --port "
            "or, if a Prefect server runs there, set PREFECT_API_URL to use it."
        ) from None
    url = f"http://{HOST}:{listening.getsockname()[1]}/api"
    variables = os.environ | TELEMETRY_OFF | _server_settings(url)
    is_ready, ready = os.pipe()
    program = [sys.executable, "-P", "-m", "lvqfro.flows.server_process"]
    with (
        listening,
        open(is_ready, "rb", buffering=0) as readiness,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(  # leaving the block closes its input, and waits for it to stop
            [*program, str(listening.fileno()), str(ready), "embedded" if embedded else "full"],
            env=variables,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listening.fileno(), ready],
            start_new_session=True,  # Ctrl-C must spare it until the runs have been recorded
        ),
    ):
        os.close(ready)
        listening.close()
        meanwhile()
        if not readiness.read(1):
            log.seek(0)
            raise InputError(
                f"Prefect's local server did not start: {_cause(log.read())} "
                "Check Prefect's settings, or set PREFECT_HOME to a new folder."
            )
        with temporary_settings({"api.url": url, "ui_url": url.removesuffix("/api")}):
            yield url


def _server_settings(url: str) -> dict[str, str]:
    from prefect.settings import get_current_settings

    current = get_current_settings()
    # By default the UI is unpacked inside Prefect's package, where a service may not write.
    unpacked = current.server.ui.static_directory or str(current.home / "ui")
    return {
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": unpacked,
        "PREFECT_API_URL": url,  # the server is its own client when an automation starts a run
        "PREFECT_SERVER_UI_API_URL": "/api",
    }


def _cause(log: bytes) -> str:
    lines = log.decode(errors="replace").strip().splitlines() or ["it gave no reason."]
    errors = [line for line in lines if "Error" in line]
    return without_password((errors or lines)[-1])
