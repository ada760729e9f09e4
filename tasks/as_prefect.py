"""Each stage of the chain as a Prefect task."""

from typing import Any, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State, TaskRun

from lvqfro.errors import TransientError
from lvqfro.tasks.chain import RETRY_SECONDS, Inputs, Output, Stage


def as_task(stage: Stage[Inputs, Output], /) -> Stage[Inputs, Output]:
    """The chain calls the task and never submits it: a submitted one would outlive SIGTERM."""
    name = stage.__name__.replace("_", " ")
    task = Task(
        stage,
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=list(RETRY_SECONDS),
        retry_condition_fn=_may_pass,
    )
    return cast(Stage[Inputs, Output], task)


def _may_pass(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)
