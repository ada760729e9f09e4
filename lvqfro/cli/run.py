"""`lvqfro run`."""

from typing import Annotated

from cyclopts import Parameter

from lvqfro.cli.terminal import AsJson, say, say_json, say_lines
from lvqfro.settings import Settings


def run(
    source: str,
    /,
    *,
    target: str,
    output: str,
    direct: Annotated[bool, Parameter(negative=())] = False,
    as_json: AsJson = False,
    settings: Annotated[Settings, Parameter(name="*")] = Settings(),  # noqa: B008 (frozen)
) -> None:
    """Rebalance a table, and publish it as a new version.

    Parameters
    ----------
    source
        A file, glob, folder, s3:// address or database URL, or env:NAME for one in a variable.
    target
        The column that holds the classes.
    output
        The folder or s3:// address that holds the versions.
    direct
        Run the same stages without Prefect, as from cron, Airflow or a notebook.
    """
    from lvqfro.cli.progress import show_progress
    from lvqfro.report.summary import summary_lines
    from lvqfro.tasks.state import Request

    request = Request(source, target, output, settings)
    with show_progress() as progress:
        if direct:
            from lvqfro.tasks.direct import run_directly

            result = run_directly(request, progress)
        else:
            from lvqfro.flows.launch import run_flow

            result = run_flow(request, progress)
    if as_json:
        say_json(result.model_dump(mode="json"))
        return
    if result.status == "unchanged":
        say(
            f"Unchanged: the data and settings are as before, so version {result.version} stands. "
            "--force publishes anyway."
        )
    else:
        say_lines([f"Published version {result.version}.", *summary_lines(result.manifest)])
    say_lines([f"Table:  {result.data}", f"Report: {result.report}"])
