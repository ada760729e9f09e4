"""`lvqfro run`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lvqfro.cli.progress import show_progress
from lvqfro.cli.terminal import AsJson, say, say_json, say_lines
from lvqfro.errors import InputError
from lvqfro.flows.launch import run_flow, with_secrets
from lvqfro.report.code import code_lines
from lvqfro.report.summary import first_steps, headline, summary_lines
from lvqfro.settings import Settings, parse
from lvqfro.sources.address import without_password
from lvqfro.tasks.direct import refuse_secret_block, run_directly
from lvqfro.tasks.dry_run import run_dry
from lvqfro.tasks.state import Request

Flag = Annotated[bool, Parameter(negative=())]


def run(
    source: str,
    name: str = "",
    /,
    *,
    target: str = "",
    output: str = "",
    direct: Flag = False,
    dry_run: Flag = False,
    as_json: AsJson = False,
    settings: Annotated[Settings, Parameter(name="*")] = Settings(),  # noqa: B008 (frozen)
) -> None:
    """Rebalance a table, and publish it as a new version.

    Parameters
    ----------
    source
        A file, glob, folder, s3:// address or database URL, or env:NAME for one in a variable.
        Or the jobs file of `lvqfro serve`, whose values the options then override.
    name
        The table of the jobs file to run.
    target
        The column to predict: classes, or a number. Required without a jobs file.
    output
        The folder or s3:// address that holds the versions. Required without a jobs file.
    direct
        Run the same stages without Prefect, as from cron, Airflow or a notebook.
    dry_run
        Print the verdict and the checks, and write nothing to the output.
    """
    request = _request(source, name, target, output, settings)
    if dry_run:
        _dry_run(request, direct, as_json)
        return
    with show_progress() as progress:
        result = run_directly(request, progress) if direct else run_flow(request, progress)
    if as_json:
        say_json(result.model_dump(mode="json"))
        return
    if result.status == "unchanged":
        _say_unchanged(result.version)
    else:
        say_lines([f"{headline(result.manifest)}.", *summary_lines(result.manifest)])
        say_lines(["", *first_steps(result.manifest)])
        if result.manifest.features != {}:
            say_lines(f"  {line}" for line in code_lines(result.manifest, result.output))
    say_lines(["", f"Table:  {result.data}", f"Report: {result.report}"])


def _request(source: str, name: str, target: str, output: str, settings: Settings) -> Request:
    if source.lower().endswith((".yaml", ".yml")):
        from lvqfro.flows.serve.jobs import read_job

        job = read_job(Path(source).expanduser(), name)
        chosen = _overridden(job.settings, settings)
        return Request(job.source, target or job.target, output or job.output, chosen)
    if name:
        raise InputError(
            f"Give one source, but {without_password(name)} is a second. Put a pattern in quotes."
        )
    if not (target and output):
        raise InputError("Give --target and --output, or a jobs file. See lvqfro run --help.")
    return Request(source, target, output, settings)


def _overridden(of_job: Settings, options: Settings) -> Settings:
    """The jobs file's settings, with those that were given as options in their place."""
    stored = of_job.model_dump(exclude_unset=True)
    given = options.model_dump(exclude_unset=True)
    # A role that a warning told the user to add must not undo those of the jobs file.
    if "roles" in given:
        columns = {role.rpartition("=")[0] for role in given["roles"]}
        kept = [role for role in of_job.roles if role.rpartition("=")[0] not in columns]
        given["roles"] = [*kept, *given["roles"]]
    return parse(Settings, stored | given)


def _dry_run(request: Request, direct: bool, as_json: bool) -> None:
    if direct:
        refuse_secret_block(request)
    with show_progress() as progress:
        result = run_dry(with_secrets(request, progress), progress)
    if as_json:
        say_json(result.model_dump(mode="json"))
    elif result.status == "unchanged":
        _say_unchanged(result.manifest.version)
    else:
        say("Dry run: nothing was written. A run would publish this version.")
        say_lines(summary_lines(result.manifest))
        say_lines(["", "These checks passed:"])
        say_lines(f"  {check.name}" for check in result.manifest.checks if check.passed)


def _say_unchanged(version: int) -> None:
    say(
        f"Unchanged: the data and settings are as before, so version {version} stands. "
        "--force publishes anyway."
    )
