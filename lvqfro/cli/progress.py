"""A run's progress on standard error: a bar on a terminal, a line per stage in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lvqfro.cli.terminal import displayable, say
from lvqfro.tasks.state import Progress

if TYPE_CHECKING:
    from rich import progress as bars


class _Lines(Progress):
    def stage(self, name: str) -> None:
        say(f"{name} ...", sys.stderr)

    def warning(self, text: str) -> None:
        say(text, sys.stderr)


class _Bar(_Lines):
    def __init__(self, display: "bars.Progress") -> None:
        self.display = display
        self.name = "starting"
        self.task = display.add_task(self.name, total=None)

    def stage(self, name: str) -> None:
        self.name = name
        self.message("")

    def message(self, text: str) -> None:
        self.display.remove_task(self.task)
        description = displayable(f"{self.name}: {text}" if text else self.name, sys.stderr)
        self.task = self.display.add_task(description, total=None)

    def blocks(self, done: int, total: int) -> None:
        self.display.update(self.task, completed=done, total=total)


@contextmanager
def show_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress as bars
    from rich.console import Console

    # The default spinner needs Unicode, and a message may hold a label that looks like markup.
    description = bars.TextColumn("{task.description}", markup=False)
    columns = bars.SpinnerColumn("line"), description, bars.BarColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        yield _Bar(display)
