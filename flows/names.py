"""What a run, its table and its artifacts are called in the UI."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, cast

from coolname.data import config as word_lists
from prefect import get_client, runtime
from prefect.context import FlowRunContext

from lvqfro.flows.parameters import redact
from lvqfro.sources.address import is_database

# What the run form suggests: one of these adjectives, and an animal of up to six letters.
_FORM_NAME = re.compile(
    "(Awesome|Ergonomic|Fantastic|Generic|Gorgeous|Handcrafted|Handmade|Incredible|Intelligent"
    "|Licensed|Practical|Refined|Rustic|Sleek|Small|Tasty|Unbranded)-[A-Z][A-Za-z -]{1,5}"
)


def source_name(parameters: Mapping[str, Any]) -> str:
    """The name of the database table or the source file or, failing those, of the output."""
    record = redact(parameters)
    source, settings = record["source"], record["settings"]
    if isinstance(settings, dict) and settings["table"]:
        return str(settings["table"])
    is_path = not (re.search("[:*]|^<.*>$", source.removeprefix("s3://")) or is_database(source))
    path = PurePath(source if is_path else record["output"])
    return path.name.partition(".")[0] or "rebalance"


def table_name() -> str:
    """The deployment's name, unless the run was sent to another output, and so another table."""
    context = FlowRunContext.get()
    if context and (run := context.flow_run) and run.deployment_id:
        with get_client(sync_client=True) as client:
            deployment = client.read_deployment(run.deployment_id)
        if deployment.parameters.get("output") == run.parameters.get("output"):
            return deployment.name
    return source_name(runtime.flow_run.parameters)


def run_name() -> str:
    """The name that the run's starter chose, or else the table's."""
    given = runtime.flow_run.name
    return table_name() if not given or is_generated(given) else given


def is_generated(name: str) -> bool:
    """Prefect does not record who named a run, so its own names are known by their words."""
    lists = cast(dict[str, dict[str, Any]], word_lists)
    words = {word for found in lists.values() for word in found.get("words", ())}
    from_server = name.count("-") == 1 and set(name.split("-")) <= words
    return from_server or bool(_FORM_NAME.fullmatch(name))


def artifact_key(table: str, kind: str) -> str:
    """Keys hold only a-z, 0-9 and dashes. A digest keeps names in other scripts apart."""
    digest = "" if table.isascii() else hashlib.sha256(table.encode()).hexdigest()[:6]
    return re.sub("[^a-z0-9]+", "-", f"{table.lower()}-{digest}-{kind}").strip("-")
