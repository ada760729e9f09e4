"""A run that leaves its output as it is."""

from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel

from lvqfro.outputs.store import Store
from lvqfro.records.manifest import Manifest
from lvqfro.tasks import chain
from lvqfro.tasks.state import Progress, Request, RunState


class DryRunResult(BaseModel):
    status: Literal["would publish", "unchanged"]
    manifest: Manifest  # of the version that would be published, or of the one that stands


def run_dry(request: Request, progress: Progress) -> DryRunResult:
    """Run all stages but publishing in a temporary folder, against the output's latest version."""
    # Dask's workers could not reach that folder.
    settings = request.settings.model_copy(update={"dask_scheduler": ""})
    request = replace(request, settings=settings)
    with TemporaryDirectory(prefix="lvqfro-") as folder, Store(folder).start_run() as run:
        state = RunState(request, Store(request.output, request.secrets), run, progress)
        state.is_dry = True
        stages = [stage for stage in chain.STAGES if chain.stage_name(stage) != "publish"]
        chain.run_stages(state, stages, chain.with_retries)
        if state.version:
            return DryRunResult(status="unchanged", manifest=state.version.manifest)
        from lvqfro.tasks.publish import describe_version  # like a stage, only when it is reached

        return DryRunResult(status="would publish", manifest=describe_version(state))
