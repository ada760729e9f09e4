"""The program behind `local_server`: Prefect's server, which stops when its parent does."""

import fcntl
import importlib
import json
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

from lvqfro.collector import collect_rarely

LONGEST_WAIT_SECONDS = 90  # for a server that hangs
STOP_SECONDS = 10  # once no action is left to wait for
# Prefect reads its settings when it is imported. These of its libraries can load before they come.
LIBRARIES = (
    "pydantic_settings",
    "httpx",
    "fastapi",
    "sqlalchemy.ext.asyncio",
    "docket",
    "alembic.command",
)


def main(listening: int, ready: int, embedded: bool) -> None:
    collect_rarely()
    migrating = threading.Lock()
    settled = threading.Event()
    settled.set()  # until the server has started
    environments = SimpleQueue[bytes]()  # the parent sends one, as a line of JSON
    shared = [environments, migrating, settled]
    threading.Thread(target=_follow_parent, args=shared, daemon=True).start()
    for library in LIBRARIES:
        with suppress(ImportError):  # a later Prefect may do without it
            importlib.import_module(library)
    os.environ.update(json.loads(environments.get()))

    import uvicorn
    from prefect.server.api.server import create_app

    from lvqfro.flows.serve.bus import settle
    from lvqfro.flows.serve.login import private_home
    from lvqfro.flows.serve.pages import add_pages
    from lvqfro.flows.serve.retrying import RetrySubmissions
    from lvqfro.flows.serve.server import SETTLED

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # Servers that create or migrate one database at the same time break each other.
            with (private_home() / "lvqfro-start.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                with migrating:
                    await super().startup(sockets)
            if self.started:
                settled.clear()
                os.write(ready, b"ready")

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            if embedded:
                await settle()  # while it still listens, since an action may be its client
            settled.set()
            await super().shutdown(sockets)

    app = create_app(ephemeral=embedded)
    if embedded:
        app.get(f"/api{SETTLED}")(settle)
        app.router.routes.insert(0, app.router.routes.pop())  # before Prefect's own API
    add_pages(app)
    app.add_middleware(RetrySubmissions)
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=3)
    Server(config).run([socket.socket(fileno=listening)])


def _follow_parent(
    environments: SimpleQueue[bytes], migrating: threading.Lock, settled: threading.Event
) -> None:
    """Standard input brings the environment, and ends when the parent closes it or dies."""
    # Not sys.stdin, whose lock would still be held when Python exits.
    with open(0, "rb", closefd=False) as parent:
        for line in parent:
            environments.put(line)
    with migrating:  # half a migration would leave the database unusable
        os.kill(os.getpid(), signal.SIGTERM)
        settled.wait(LONGEST_WAIT_SECONDS)
        time.sleep(STOP_SECONDS)
        os._exit(1)


if __name__ == "__main__":
    main(listening=int(sys.argv[1]), ready=int(sys.argv[2]), embedded=sys.argv[3] == "embedded")
