"""Showing a run's progress to its caller.

The listener travels in a context variable, since a parameter would show up in the run form.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from uuid import UUID

from httpx import HTTPError
from prefect import get_client, get_run_logger, runtime
from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from lvqfro.tasks.state import Progress

RECORDING_SECONDS = 30


class LoggedProgress(Progress):
    """Writes to the run's log, and passes everything on to a listener."""

    def __init__(self, listener: Progress) -> None:
        self.listener = listener
        self.task_runs: set[UUID] = set()

    def stage(self, name: str) -> None:
        self.task_runs.add(UUID(runtime.task_run.id))
        self.listener.stage(name)

    def blocks(self, done: int, total: int) -> None:
        self.listener.blocks(done, total)

    def message(self, text: str) -> None:
        get_run_logger().info(text)
        self.listener.message(text)

    def warning(self, text: str) -> None:
        get_run_logger().warning(text)
        self.listener.warning(text)


_watched: ContextVar[LoggedProgress | None] = ContextVar("watched", default=None)


def run_progress() -> Progress:
    return _watched.get() or LoggedProgress(Progress())


@contextmanager
def watched_by(listener: Progress) -> Iterator[None]:
    """Report the run within to the listener, then wait until the server has recorded it."""
    progress = LoggedProgress(listener)
    token = _watched.set(progress)
    try:
        yield
    finally:
        _watched.reset(token)
        APILogWorker.drain_all(timeout=RECORDING_SECONDS)
        EventsWorker.drain_all(timeout=RECORDING_SECONDS)
        with suppress(HTTPError):
            _await_records(progress.task_runs)


def _await_records(task_runs: set[UUID]) -> None:
    """Task runs reach the server as events, which it loses if it stops too soon."""
    wanted = TaskRunFilter(id=TaskRunFilterId(any_=list(task_runs)))
    deadline = time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while task_runs and time.monotonic() < deadline:
            found = client.read_task_runs(task_run_filter=wanted)
            if task_runs <= {run.id for run in found if run.state and run.state.is_final()}:
                return
            time.sleep(0.1)
