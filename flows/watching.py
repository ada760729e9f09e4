"""Showing a run's progress to its caller.

The listener travels in a context variable, since a parameter would show up in the run form.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from prefect import get_run_logger

from lvqfro.tasks.state import Progress


class LoggedProgress(Progress):
    """Writes to the run's log, and passes everything on to a listener."""

    def __init__(self, listener: Progress) -> None:
        self.listener = listener

    def stage(self, name: str) -> None:
        self.listener.stage(name)

    def blocks(self, done: int, total: int) -> None:
        self.listener.blocks(done, total)

    def message(self, text: str) -> None:
        get_run_logger().info(text)
        self.listener.message(text)

    def warning(self, text: str) -> None:
        get_run_logger().warning(text)
        self.listener.warning(text)


_listener = ContextVar("listener", default=Progress())  # noqa: B039 (it has no state)


def run_progress() -> Progress:
    return LoggedProgress(_listener.get())


@contextmanager
def watched_by(listener: Progress) -> Iterator[None]:
    """Report the run within to the listener."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
