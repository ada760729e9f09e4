"""What a run, its table and its artifact are called in the UI."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from prefect import get_client, runtime
from prefect.client.schemas import FlowRun
from prefect.context import FlowRunContext

from lvqfro.flows.parameters import redact
from lvqfro.sources.address import is_database


def source_name(parameters: Mapping[str, Any]) -> str:
    """The name of the database table or the source file or, failing those, of the output."""
    record = redact(parameters)
    source = record["source"]
    settings = record["settings"]
    if isinstance(settings, dict) and settings["table"]:
        return str(settings["table"])
    # A colon marks another kind of address, a star a glob, and <...> a table in memory.
    names_no_file = re.search("[:*]|^<.*>$", source.removeprefix("s3://"))
    is_path = not names_no_file and not is_database(source)
    path = PurePath(source if is_path else record["output"])
    return path.name.partition(".")[0] or "rebalance"


class TableName(NamedTuple):
    """A table is its output: a trial run that writes elsewhere must not pass for the real one."""

    shown: str
    key: str  # of its artifact
    is_trial: bool = False  # whether a deployment's run was sent to another output
    real_pages_url: str = ""  # for a trial, that of its deployment


def table_name() -> TableName:
    """The deployment's name or, for a run that has none or leaves its output, `churn to out`."""
    run = _flow_run()
    is_trial = False
    real_pages_url = ""
    if run and run.deployment_id:
        with get_client(sync_client=True) as client:
            deployment = client.read_deployment(run.deployment_id)
        if _output_of(deployment.parameters) == _output_of(run.parameters):
            return TableName(deployment.name, artifact_key(deployment.name))
        is_trial = True
        real_settings = deployment.parameters.get("settings") or {}
        real_pages_url = real_settings.get("pages_url", "")

    parameters = runtime.flow_run.parameters
    source = source_name(parameters)
    output = redact(parameters)["output"]
    path = PurePath(output if "://" in output else os.path.abspath(os.path.expanduser(output)))
    folder = f"{path.parent.name}/{path.name}" if path.name == source else path.name
    key = artifact_key(source, output=str(path))
    shown = f"{source} to {folder}"
    return TableName(shown, key, is_trial, real_pages_url)


def _output_of(parameters: Mapping[str, Any]) -> str:
    """The output's address, in a form that is the same for every spelling of one place."""
    output = str(parameters.get("output", "")).strip("\r\n")
    return output.rstrip("/") if "://" in output else os.path.realpath(os.path.expanduser(output))


def resource_name() -> str:
    """The table's name in events. A trial has another, so it starts no real table's automation."""
    table = table_name()
    return table.shown if table.is_trial else source_name(runtime.flow_run.parameters)


def run_name() -> str:
    """The table's name. A run that someone started from a deployment keeps the name it got."""
    run = _flow_run()
    if run and run.deployment_id and not run.auto_scheduled:
        return run.name
    return table_name().shown


def artifact_key(table: str, output: str = "") -> str:
    """Keys hold only a-z, 0-9 and dashes. A digest keeps outputs, and other scripts, apart."""
    digest = ""
    if output or not table.isascii():
        digest = hashlib.sha256(f"{table}{output}".encode()).hexdigest()[:6]
    return re.sub("[^a-z0-9]+", "-", f"{table.lower()}-{digest}-summary").strip("-")


def _flow_run() -> FlowRun | None:
    context = FlowRunContext.get()
    return context.flow_run if context else None
