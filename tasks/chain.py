"""The order of the stages. The flow and `--direct` differ only in how they call each one."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from pkgutil import resolve_name

from lvqfro.collector import release_freed_memory
from lvqfro.errors import InfiniteValue, LvqfroError, Overtaken, TransientError
from lvqfro.outputs.errors import writing_to
from lvqfro.outputs.store import Store
from lvqfro.records.stopped import StoppedRun
from lvqfro.storage import FileChanged
from lvqfro.tasks.cluster import block_mapper
from lvqfro.tasks.identity import remember_run_key
from lvqfro.tasks.state import Progress, RebalanceResult, Request, RunState
from lvqfro.versions.upkeep import refresh_history

RETRY_SECONDS = (1.0, 4.0, 15.0)
# If a source file is replaced during the run, or another run sets rows aside first.
MOST_RESTARTS: dict[type, int] = {FileChanged: 2, Overtaken: 8}

Stage = Callable[[RunState], None]


def _loaded_when_reached(path: str) -> Stage:
    """The stages' libraries take seconds to import, and an unchanged source needs none of them."""

    def stage(state: RunState) -> None:
        resolve_name(f"lvqfro.tasks.{path}")(state)

    stage.__name__ = stage.__qualname__ = path.partition(":")[2]
    return stage


STAGES = tuple(
    _loaded_when_reached(path)
    for path in (
        "ingest:ingest",
        "compare:compare",
        "split:split",
        "normalize:normalize",
        "plan:plan",
        "cross_validate:cross_validate",
        "learn_rules:learn_rules",
        "synthesize:synthesize_and_denormalize",
        "validate:validate",
        "describe:describe",
        "publish:publish",
    )
)


def stage_name(stage: Stage) -> str:
    return stage.__name__.replace("_", " ")


def with_retries(stage: Stage) -> Stage:
    def call(state: RunState) -> None:
        for seconds in RETRY_SECONDS:
            try:
                return stage(state)
            except TransientError as error:
                state.progress.warning(f"{error} Trying again in {seconds:g} s.")
                time.sleep(seconds)
        return stage(state)

    return call


def run_chain(
    request: Request,
    wrap: Callable[[Stage], Stage] = with_retries,
    progress: Progress | None = None,
) -> RebalanceResult:
    """`wrap` makes a stage try again after a TransientError, by itself or as a Prefect task."""
    store = Store(request.output, request.secrets)
    progress = progress or Progress()
    restarts = Counter[type]()
    state = None
    try:
        while not (state and state.version):
            try:
                with store.start_run(progress.warning) as run:
                    state = RunState(request, store, run, progress)
                    run_stages(state, STAGES, wrap)
            except (FileChanged, Overtaken) as error:
                restarts[type(error)] += 1
                if restarts[type(error)] > MOST_RESTARTS[type(error)]:
                    raise
                progress.warning(f"{error} Starting again from the source.")
    except Exception as error:
        # Only now are the run's files gone, which may have filled the disk.
        if state and not state.version:
            _record_stop(state, error)
        raise
    unchanged = state.version is state.previous
    with suppress(LvqfroError, OSError):  # the version stands, and the next run tidies up
        if unchanged:
            store.stopped_runs.mark_passed()
        else:
            state.ledgers.delete_replaced()
        store.stopped_rows.delete_tree()
        remember_run_key(store, state.files_key, state.run_key)
    refresh_history(store)
    return RebalanceResult.of("unchanged" if unchanged else "published", store, state.version)


def run_stages(state: RunState, stages: Iterable[Stage], wrap: Callable[[Stage], Stage]) -> None:
    with block_mapper(state.settings) as state.mapper:
        for stage in stages:
            wrap(_with_progress(stage))(state)
            if state.version:  # ingest sets it if nothing has changed
                return
            release_freed_memory()


def _with_progress(stage: Stage) -> Stage:
    @wraps(stage)
    def call(state: RunState) -> None:
        state.stage = stage_name(stage)
        state.progress.stage(state.stage)
        try:
            with writing_to(state.store.root):
                stage(state)
        except InfiniteValue as error:
            raise state.source.with_row(error) from None

    return call


def _record_stop(state: RunState, error: Exception) -> None:
    kind = type(error).__name__
    record = StoppedRun(
        created=datetime.now(UTC),
        stage=state.stage,
        error=kind,
        # Only our own messages are known to hold no secret.
        reason=str(error) if isinstance(error, LvqfroError) else f"Unexpected {kind}. See the log.",
        source=state.request.shown_source,
        target=state.request.target,
        latest_version=state.previous.number if state.previous else None,
        prefect_run_id=state.request.prefect_run_id,
    )
    with suppress(LvqfroError, OSError):  # the run's own error matters more
        state.store.stopped_runs.add(record)
        refresh_history(state.store)
