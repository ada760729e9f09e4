"""The command line. Commands import their heavy parts when called, so that it starts quickly."""

import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from cyclopts import App, CycloptsError, Parameter

from lvqfro import __version__
from lvqfro.cli.terminal import say_lines
from lvqfro.collector import collect_rarely
from lvqfro.errors import InputError, LvqfroError
from lvqfro.sources.address import without_password
from lvqfro.telemetry import TELEMETRY_OFF

# For each command, the module that defines it and its line in --help.
COMMANDS = {
    "run": ("run", "Rebalance a table, and publish it as a new version."),
    "inspect": ("inspect", "Show how a table is read: classes, column roles and relations."),
    "path": ("versions", "Print a version's folder."),
    "versions": ("versions", "List an output's versions with their scores, and its stopped runs."),
    "history": ("versions", "Rebuild the page that lists the versions, and print its path."),
    "rules": ("versions", "Print a version's main If-Then rules."),
    "verify": ("versions", "Check that a version's files are as they were published."),
    "diff": ("versions", "Compare two versions."),
    "rollback": ("versions", "Make an earlier version the latest again."),
    "prune": ("versions", "Delete all but the newest versions."),
    "serve": ("serve", "Run the tables of a jobs file on their schedules, with the Prefect UI."),
    "benchmark": ("benchmark", "Run the paper's comparison of samplers."),
}


def build_app() -> App:
    app = App(
        name="lvqfro",
        help="Rebalance imbalanced training tables. "
        "Exit status: 0 done, 1 a check failed, 2 bad input or settings.",
        help_format="plaintext",
        version=__version__,
        default_parameter=Parameter(negative_iterable=()),
    )
    for place, (name, (module, summary)) in enumerate(COMMANDS.items()):
        # With no version flag of their own, commands can take --version N.
        path = f"lvqfro.cli.{module}:{name}"
        app.command(path, name=name, help=summary, sort_key=place, version_flags=[])
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.update(TELEMETRY_OFF)
    signal.signal(signal.SIGTERM, _exit_cleanly)
    if arguments is None:  # this process is the command's own
        collect_rarely()
        arguments = sys.argv[1:]
    try:
        _run_command(arguments)
    except LvqfroError as error:
        # Further lines are indented, so a newline in a user's text cannot forge a message.
        first, *rest = str(error).split("\n")
        say_lines([first, *(f"  {line}" for line in rest)], sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _run_command(arguments: Sequence[str]) -> None:
    try:
        command, bound, _ = build_app().parse_args(
            arguments, exit_on_error=False, print_error=False
        )
    except CycloptsError as error:
        raise InputError(f"{_usage_error(error, arguments)} See lvqfro --help.") from None
    command(*bound.args, **bound.kwargs)


def _usage_error(error: CycloptsError, arguments: Sequence[str]) -> str:
    """The parser's message, without the password of any argument that it repeats."""
    from pydantic import ValidationError

    from lvqfro.settings import describe_errors

    if isinstance(error.__cause__, ValidationError):
        return describe_errors(error.__cause__)
    error.verbose = False
    text = str(error)
    for argument in arguments:
        if "://" in argument or "password" in argument.lower():
            text = text.replace(argument, without_password(argument))
    return text


def _exit_cleanly(number: int, _: FrameType | None) -> None:
    """Unwind, so that a run removes its unfinished files."""
    raise SystemExit(128 + number)
