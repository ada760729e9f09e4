"""What a deployment's run must refuse."""

import tempfile
from pathlib import Path
from typing import Any

from prefect import get_client, runtime
from prefect.context import FlowRunContext

from lvqfro.errors import InputError
from lvqfro.flows.parameters import STORED_PASSWORD, holds_password

# In the system's temporary folder, where Prefect's workers and runners do their work.
_WORKER_FOLDERS = ("tmp*prefect", "prefect-flow-run-*", "runner_storage")


def check_deployed(source: Any, output: str) -> None:
    """Refuse a stored password, and an output that would be lost. Subflows are checked too."""
    if not runtime.deployment.id:
        return
    context = FlowRunContext.get()
    is_stored = context and context.flow_run and context.flow_run.deployment_id
    if is_stored and holds_password(source):
        raise InputError(f"{STORED_PASSWORD} Then change that password.")
    if "://" not in output and (why := _why_lost(Path(output).expanduser())):
        raise InputError(
            f"The output {output} {why}. "
            "Give an absolute path on a lasting disk, or an s3:// address."
        )


def _why_lost(output: Path) -> str:
    """Why what is written there would not outlast the run, or "" if it would."""
    if not output.is_absolute():
        return "is a relative path, and a deployment's run may work in a temporary folder"
    output = output.resolve()
    temporary = Path(tempfile.gettempdir()).resolve()
    folders = [output, *output.parents]
    for folder in folders:
        if folder.parent == temporary and any(folder.match(name) for name in _WORKER_FOLDERS):
            return "is in the worker's temporary folder, which is deleted after the run"
    existing = next(folder for folder in folders if folder.exists())
    root = folders[-1]
    if existing == root:
        return "is in no folder that exists, as if a variable were unset or a disk not mounted"
    if existing.stat().st_dev == root.stat().st_dev and _in_a_container():
        return "is on the disk of the run's container, which is deleted after the run"
    return ""


def _in_a_container() -> bool:
    """Every kind of work pool but `process` makes a container or machine for each run."""
    with get_client(sync_client=True) as client:
        pool = client.read_deployment(runtime.deployment.id).work_pool_name
        return pool is not None and client.read_work_pool(pool).type != "process"
