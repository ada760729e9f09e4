"""The Prefect server that a run works with. Importing this does not import Prefect."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from uuid import UUID

from lvqfro.errors import InputError, TransientError
from lvqfro.sources.address import without_password
from lvqfro.telemetry import TELEMETRY_OFF

HOST = "127.0.0.1"
SENDING_SECONDS = 30  # for the logs and events that a run leaves in this process's queues
SETTLED = "/lvqfro/settled"  # in an embedded server's API; it answers once no action is left
EMBEDDED_SETTINGS = {
    "PREFECT_SERVER_EVENTS_MESSAGING_BROKER": "lvqfro.flows.serve.bus",
    # Only the UI needs every kind of block, and listing them imports each installed integration.
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}

_embedded_servers: set[str] = set()  # the API addresses of those that this process runs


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


class ServerProcess:
    """A server's process. It loads its libraries at once, and Prefect when `serving` is called."""

    def __init__(self, *, embedded: bool, port: int = 0) -> None:
        self.embedded = embedded
        with _listen(port) as listening:
            self.ui = f"http://{HOST}:{listening.getsockname()[1]}"
            self.log = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
            # The server writes to this pipe when it is ready. If it dies first, the pipe just ends.
            self.ready_pipe, ready = os.pipe()
            arguments = [str(listening.fileno()), str(ready), "embedded" if embedded else "full"]
            with open(ready, "wb"):
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "lvqfro.flows.serve.server_process", *arguments],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=self.log,
                    stderr=self.log,
                    pass_fds=[listening.fileno(), ready],
                    start_new_session=True,  # Ctrl-C must spare it until the runs are recorded
                )

    @contextmanager
    def serving(self, meanwhile: Callable[[], object] = lambda: None) -> Iterator[str]:
        """Start it and log in to it, and give its API address. `meanwhile` fills the wait."""
        from prefect.settings import temporary_settings

        from lvqfro.flows.serve.login import read_login

        api = f"{self.ui}/api"
        login = read_login()
        with _without_proxy():
            environment = os.environ | _server_settings(api, login, self.embedded)
            assert self.process.stdin
            with suppress(BrokenPipeError):  # it has died, and its log says why
                self.process.stdin.write(f"{json.dumps(environment)}\n".encode())
            meanwhile()
            if not os.read(self.ready_pipe, 1):
                self.log.seek(0)
                raise InputError(
                    f"Prefect's local server did not start ({_cause(self.log.read())}). "
                    "Check Prefect's settings, or set PREFECT_HOME to a new folder."
                )
            with temporary_settings({"api.url": api, "api.auth_string": login, "ui_url": self.ui}):
                if self.embedded:
                    _embedded_servers.add(api)
                try:
                    yield api
                finally:
                    _embedded_servers.discard(api)
                    send_records()

    def close(self) -> None:
        """Closing its input stops it."""
        self.process.communicate()
        self.log.close()
        os.close(self.ready_pipe)


@contextmanager
def local_server(*, embedded: bool, port: int = 0) -> Iterator[str]:
    """Start a server on Prefect's local database, log in to it, and give its API address.

    An embedded one has no UI and no scheduler, and finishes its automations' actions before it
    stops. Prefect's own has no login, outlives SIGTERM, and fails when two start at once.
    """
    with closing(ServerProcess(embedded=embedded, port=port)) as server, server.serving() as api:
        yield api


def await_actions(event: UUID) -> None:
    """An embedded server is about to stop, so wait for what the event started there."""
    import httpx
    from prefect.settings import get_current_settings

    if (url := get_current_settings().api.url) in _embedded_servers:
        answer = httpx.get(f"{url}{SETTLED}?event={event}", timeout=None, trust_env=False)
        if not answer.raise_for_status().json():
            raise TransientError("An automation's action has not finished.")


def send_records() -> None:
    """Prefect sends logs and events from threads, which must not find the server gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    # In a thread, as Prefect gives the caller of a running event loop only a coroutine.
    with ThreadPoolExecutor(1) as pool:
        for worker in (APILogWorker, EventsWorker):
            pool.submit(worker.drain_all, timeout=SENDING_SECONDS).result()


@contextmanager
def _without_proxy() -> Iterator[None]:
    """A company's proxy cannot reach this machine's own address."""
    before = os.environ.get("no_proxy")
    exempt = before or os.environ.get("NO_PROXY")
    if exempt != "*":
        os.environ["no_proxy"] = f"{exempt},{HOST}" if exempt else HOST
    try:
        yield
    finally:
        if before is None:
            os.environ.pop("no_proxy", None)
        else:
            os.environ["no_proxy"] = before


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot start a Prefect server on port {port} ({error}). Choose another with --port "
            "or, if a Prefect server runs there, set PREFECT_API_URL to use it."
        ) from None


def _server_settings(url: str, login: str, embedded: bool) -> dict[str, str]:
    from prefect.settings import get_current_settings

    current = get_current_settings()
    # By default the UI is unpacked inside Prefect's package, where a service may not write.
    unpacked = current.server.ui.static_directory or str(current.home / "ui")
    return {
        **current.to_environment_variables(exclude_unset=True),  # a caller's temporary ones too
        **TELEMETRY_OFF,
        **(EMBEDDED_SETTINGS if embedded else {}),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": unpacked,
        "PREFECT_API_URL": url,  # the server is its own client when an automation starts a run
        "PREFECT_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_BASE_PATH": "/api",  # an inherited one would move the API from `url`
        "PREFECT_SERVER_UI_API_URL": "/api",
    }


def _cause(log: bytes) -> str:
    """The log's last line that names an error, or else its very last."""
    lines = log.decode(errors="replace").strip().splitlines() or ["it gave no reason"]
    errors = [line for line in lines if "Error" in line]
    return without_password((errors or lines)[-1])
