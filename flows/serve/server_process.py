"""The program behind `local_server`: Prefect's server, which stops when its parent does."""

import fcntl
import os
import signal
import socket
import sys
import threading
import time

from lvqfro.collector import collect_rarely

LONGEST_WAIT_SECONDS = 90  # for a server that hangs
STOP_SECONDS = 10  # once no action is left to wait for


def main(listening: int, ready: int, embedded: bool) -> None:
    collect_rarely()
    migrating, settled = threading.Lock(), threading.Event()
    settled.set()  # until the server has started
    threading.Thread(target=_follow_parent, args=[migrating, settled], daemon=True).start()

    import uvicorn
    from prefect.server.api.server import create_app

    from lvqfro.flows.serve.bus import settle
    from lvqfro.flows.serve.login import private_home
    from lvqfro.flows.serve.pages import add_pages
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

    app = create_app(ephemeral=embedded, final=True)
    if embedded:
        app.get(f"/api{SETTLED}")(settle)
        app.router.routes.insert(0, app.router.routes.pop())  # before Prefect's own API
    add_pages(app)
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=3)
    Server(config).run([socket.socket(fileno=listening)])


def _follow_parent(migrating: threading.Lock, settled: threading.Event) -> None:
    """Standard input ends when the parent closes it or dies, by whatever signal."""
    while os.read(0, 1):
        pass
    with migrating:  # half a migration would leave the database unusable
        os.kill(os.getpid(), signal.SIGTERM)
        settled.wait(LONGEST_WAIT_SECONDS)
        time.sleep(STOP_SECONDS)
        os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "embedded")
