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
    from httpx import HTTPStatusError
    from prefect.client.orchestration import get_client

    try:
        with get_client(sync_client=True) as client:
            client.hello().raise_for_status()
            client.raise_for_api_version_mismatch()
    except Exception as error:
        if isinstance(error, HTTPStatusError) and error.response.status_code == 401:
            raise InputError(
                f"The Prefect server at {without_password(url)} needs a login. Set "
                "PREFECT_API_AUTH_STRING to it. `lvqfro serve` prints where it keeps its own."
            ) from None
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
    """Start a server on Prefect's local database, log in to it, and give its API address.

    An embedded one has no UI and no scheduler. Prefect's own way to start one leaves it running
    after SIGTERM, and fails when two start at once. `meanwhile` is called while it starts.
    """
    from prefect.settings import temporary_settings

    from lvqfro.flows.serve.login import read_login

    login = read_login()
    # A company's proxy cannot reach this machine's own address.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if exempt != "*":
        os.environ["no_proxy"] = f"{exempt},{HOST}" if exempt else HOST
    is_ready, ready = os.pipe()
    with open(is_ready, "rb", buffering=0) as readiness, tempfile.TemporaryFile() as log:
        with open(ready, "wb"), _listen(port) as listening:
            ui = f"http://{HOST}:{listening.getsockname()[1]}"
            arguments = [str(listening.fileno()), str(ready), "embedded" if embedded else "full"]
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", "lvqfro.flows.serve.server_process", *arguments],
                env=os.environ | TELEMETRY_OFF | _server_settings(f"{ui}/api", login),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listening.fileno(), ready],
                start_new_session=True,  # Ctrl-C must spare it until the runs have been recorded
            )
        try:
            meanwhile()
            if not readiness.read(1):
                log.seek(0)
                raise InputError(
                    f"Prefect's local server did not start ({_cause(log.read())}). "
                    "Check Prefect's settings, or set PREFECT_HOME to a new folder."
                )
            with temporary_settings(
                {"api.url": f"{ui}/api", "api.auth_string": login, "ui_url": ui}
            ):
                yield f"{ui}/api"
        finally:
            server.communicate()  # closes its input, which stops it, and waits for that


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot start a Prefect server on port {port} ({error}). Choose another with --port "
            "or, if a Prefect server runs there, set PREFECT_API_URL to use it."
        ) from None


def _server_settings(url: str, login: str) -> dict[str, str]:
    from prefect.settings import get_current_settings

    current = get_current_settings()
    # By default the UI is unpacked inside Prefect's package, where a service may not write.
    unpacked = current.server.ui.static_directory or str(current.home / "ui")
    return {
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": unpacked,
        "PREFECT_API_URL": url,  # the server is its own client when an automation starts a run
        "PREFECT_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_UI_API_URL": "/api",
    }


def _cause(log: bytes) -> str:
    lines = log.decode(errors="replace").strip().splitlines() or ["it gave no reason"]
    errors = [line for line in lines if "Error" in line]
    return without_password((errors or lines)[-1])
