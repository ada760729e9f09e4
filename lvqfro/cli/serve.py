"""`lvqfro serve`."""

import os
import sys
from pathlib import Path

from lvqfro.cli.terminal import AsJson, say, say_json, say_table
from lvqfro.telemetry import TELEMETRY_OFF


def serve(jobs_file: Path, /, *, port: int = 4200, as_json: AsJson = False) -> None:
    """Run the tables of a jobs file on their schedules, with the Prefect UI.

    Parameters
    ----------
    jobs_file
        A YAML file of tables, each with its source, target, output, settings, cron and timezone.
    port
        Of the server that starts on 127.0.0.1 if PREFECT_API_URL names none. 0 takes a free one.
    """
    # Runs inherit these. The second keeps files in the working folder from hiding our imports.
    os.environ.update(TELEMETRY_OFF, PYTHONSAFEPATH="1")
    from lvqfro.flows.serve.jobs import read_jobs
    from lvqfro.flows.serve.serving import serve_tables

    tables = read_jobs(jobs_file)

    def warn(text: str) -> None:
        say(text, sys.stderr)

    def show(ui: str, api: str, login: Path | None) -> None:
        if as_json:
            shown = {name: table.model_dump(mode="json") for name, table in tables.items()}
            say_json({"ui": ui, "api": api, "login_file": login and str(login), "tables": shown})
            return
        rows = []
        for name, table in tables.items():
            schedule = f"{table.cron} ({table.timezone})" if table.cron else "on demand"
            rows.append((name, schedule, table.output))
        say_table(["Table", "Schedule", "Output"], rows)
        say(f"Prefect UI: {ui}")
        if login:
            say(f"Log in with the line in {login}")
        say("Stop with Ctrl-C.")

    for name, table in tables.items():
        for problem in table.missing():
            warn(f"Warning: tables.{name}.{problem}.")
    serve_tables(tables, jobs_file, port, show, warn)
