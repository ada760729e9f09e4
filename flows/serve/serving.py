"""Running a jobs file's tables on their schedules, each run in a process of its own."""

import asyncio
import fcntl
import hashlib
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect.runner import Runner
from prefect.settings import get_current_settings

from lvqfro.errors import InputError, LvqfroError, TransientError
from lvqfro.flows.serve.deployments import deploy
from lvqfro.flows.serve.jobs import Table
from lvqfro.flows.serve.login import login_file, private_home
from lvqfro.flows.serve.server import configured_server, local_server
from lvqfro.sources.address import without_password

RESTART_SECONDS = 10


def serve_tables(
    tables: dict[str, Table],
    jobs_file: Path,
    port: int,
    on_ready: Callable[[str, str, Path | None], None],
    warn: Callable[[str], None],
) -> None:
    """Serve until SIGTERM or Ctrl-C.

    `on_ready` gets the addresses of the UI and the API, and the file of a generated login.
    """
    started = False

    async def run(login: Path | None) -> None:
        nonlocal started
        # Not paused when we stop: a missed run shows as late, and is made up for at the restart.
        runner = Runner(name="lvqfro", pause_on_shutdown=False)
        await deploy(runner, tables, jobs_file, warn)
        signal.signal(signal.SIGINT, runner.handle_sigterm)
        settings = get_current_settings()
        started = True
        ui = without_password(settings.ui_url or "")
        api = without_password(settings.api.url or "")
        on_ready(ui, api, login)
        await runner.start()

    with _only_one_process(jobs_file):
        while True:
            try:
                if configured_server():
                    return asyncio.run(run(login=None))
                with local_server(embedded=False, port=port):
                    return asyncio.run(run(login_file()))
            except Exception as error:
                # Prefect's runner gives up when its server is away for a few minutes.
                if not started:
                    raise _explained(error) from None
                warn(f"{_explained(error)} Trying again in {RESTART_SECONDS} s.")
            time.sleep(RESTART_SECONDS)


def _explained(error: BaseException) -> LvqfroError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, LvqfroError):
        return error
    return TransientError(
        f"Prefect failed ({type(error).__name__}: {without_password(str(error))})."
    )


@contextmanager
def _only_one_process(jobs_file: Path) -> Iterator[None]:
    """A second process would mark the first one's runs as crashed."""
    name = hashlib.sha256(bytes(jobs_file.resolve())).hexdigest()[:16]
    with (private_home() / f"lvqfro-serve-{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another process serves {jobs_file}. Stop it first.") from None
        yield
