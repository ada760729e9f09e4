"""Each stage of the chain as a Prefect task."""

from typing import Any, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State, TaskRun

from lvqfro.errors import TransientError
from lvqfro.tasks.chain import RETRY_SECONDS, Stage, stage_name


def as_task(stage: Stage) -> Stage:
    """The chain calls the task and never submits it: a submitted one would outlive SIGTERM."""
    name = stage_name(stage)
    task = Task(
        stage,
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=list(RETRY_SECONDS),
        retry_condition_fn=_is_transient,
    )
    return cast(Stage, task)


def _is_transient(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)
