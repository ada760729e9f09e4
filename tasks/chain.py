"""The order of the stages. The flow and `--direct` differ only in how they call each one."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from lvqfro.errors import TransientError
from lvqfro.pipeline.cluster import block_mapper
from lvqfro.pipeline.job import Job, Progress, RebalanceResult, Request
from lvqfro.tasks.denormalize import denormalize
from lvqfro.tasks.ingest import ingest
from lvqfro.tasks.learn import learn_rules
from lvqfro.tasks.normalize import normalize
from lvqfro.tasks.publish import publish
from lvqfro.tasks.synthesize import synthesize
from lvqfro.tasks.validate import validate
from lvqfro.versions import Store, Version
from lvqfro.versions.faults import writing_to

RETRY_SECONDS = (1.0, 4.0, 15.0)

Inputs = ParamSpec("Inputs")
Output = TypeVar("Output")
Stage = Callable[Concatenate[Job, Inputs], Output]


class Caller(Protocol):
    """Prepares a stage to be called, and tried again after a TransientError."""

    def __call__(self, stage: Stage[Inputs, Output], /) -> Stage[Inputs, Output]: ...


def directly(stage: Stage[Inputs, Output], /) -> Stage[Inputs, Output]:
    def call(job: Job, /, *args: Inputs.args, **kwargs: Inputs.kwargs) -> Output:
        for seconds in RETRY_SECONDS:
            try:
                return stage(job, *args, **kwargs)
            except TransientError as error:
                job.progress.warning(f"{error} Trying again in {seconds:g} s.")
                time.sleep(seconds)
        return stage(job, *args, **kwargs)

    return call


def run_chain(
    request: Request, caller: Caller = directly, progress: Progress | None = None
) -> RebalanceResult:
    def call(stage: Stage[Inputs, Output]) -> Stage[Inputs, Output]:
        return caller(_announced(stage))

    if request.settings.evaluate:
        from lvqfro.evaluation.evidence import check_evidence_settings

        check_evidence_settings(request.settings)
    store = Store(request.output, request.secrets)
    with store.start_run() as run, block_mapper(request.settings) as mapper:
        job = Job(request, store, run, mapper, progress or Progress())
        ingested = call(ingest)(job)
        if isinstance(ingested, Version):
            return RebalanceResult.of("unchanged", store, ingested)
        profiled = call(normalize)(job, ingested)
        learned = call(learn_rules)(job, profiled)
        synthesized = call(synthesize)(job, learned)
        written = call(denormalize)(job, synthesized)
        validated = call(validate)(job, written)
        return RebalanceResult.of("published", store, call(publish)(job, validated))


def _announced(stage: Stage[Inputs, Output]) -> Stage[Inputs, Output]:
    @wraps(stage)
    def call(job: Job, /, *args: Inputs.args, **kwargs: Inputs.kwargs) -> Output:
        job.progress.stage(stage.__name__.replace("_", " "))
        with writing_to(job.store.root):
            return stage(job, *args, **kwargs)

    return call
