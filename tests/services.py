"""A Prefect server on 127.0.0.1, and a headless browser."""

import atexit
import contextvars
import os
import shutil
import tempfile
from contextlib import ExitStack

import pytest

from lvqfro.flows.serve.server import local_server
from lvqfro.telemetry import TELEMETRY_OFF

NO_BACKGROUND_TRAFFIC = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
]

# Before anything imports Prefect, part it from the developer's own profile and server.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ.update(
    TELEMETRY_OFF,
    PREFECT_HOME=tempfile.mkdtemp(prefix="lvqfro-prefect-"),
    PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL="0.5",  # tests wait for stored events
)
atexit.register(shutil.rmtree, os.environ["PREFECT_HOME"], ignore_errors=True)


@pytest.fixture(scope="session")
def prefect_server():
    """The API address of a server with its UI and scheduler. Most tests want `prefect_api`."""
    # In a context of its own, so that only the tests that ask for the server use it.
    context, stack = contextvars.copy_context(), ExitStack()
    yield context.run(stack.enter_context, local_server(embedded=False))
    context.run(stack.close)


@pytest.fixture
def prefect_api(prefect_server, monkeypatch):
    """A client of the server, which this process and its children are set to use."""
    from prefect import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import temporary_settings

    from lvqfro.flows.serve.login import read_login

    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", login := read_login())
    logged_in = temporary_settings({"api.url": prefect_server, "api.auth_string": login})
    with logged_in, get_client(sync_client=True) as client:
        yield client
        APILogWorker.drain_all()
        EventsWorker.drain_all()


@pytest.fixture
def browser():
    """Chromium. One per test, as Playwright keeps an event loop running in this thread."""
    if not (chromium := shutil.which("chromium")):
        reason = "the browser tests need Chromium on PATH: apt-get install chromium"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=NO_BACKGROUND_TRAFFIC)
