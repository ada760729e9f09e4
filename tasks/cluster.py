"""The map over blocks, on threads or on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from lvqfro.errors import TransientError, import_extra
from lvqfro.settings import RunSettings
from lvqfro.table.mappers import Item, Mapper, Result, thread_map

WORKER_WAIT_SECONDS = 120


@contextmanager
def block_mapper(settings: RunSettings) -> Iterator[Mapper]:
    if not settings.dask_scheduler:
        yield thread_map(settings.n_jobs)
        return
    connect = import_extra("prefect_dask.client", "dask").PrefectDaskClient
    try:
        client = connect(settings.dask_scheduler, set_as_default=False, timeout=20)
    except (OSError, ValueError) as error:
        raise TransientError(f"Cannot reach the Dask scheduler: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise TransientError("The Dask cluster has no workers. Start some.") from None
        yield partial(_dask_map, client)


def _dask_map(
    client: Any, function: Callable[[Item], Result], items: Iterable[Item], /
) -> Iterator[Result]:
    """Plain futures, as a Prefect task per block would cost thirty times as much."""
    from distributed import KilledWorker

    with warnings.catch_warnings():
        # The function holds the rules. As a task's result it is sent once and, unlike scattered
        # data, it survives the death of a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    futures = [client.submit(_apply, shared, pickle.dumps(item), pure=False) for item in items]
    try:
        for future in futures:
            yield future.result()
    except KilledWorker as error:
        raise TransientError(f"Dask workers kept dying on one block: {error}") from None
    finally:
        client.cancel(futures)


def _apply(function: Callable[[Any], Result], item: bytes) -> Result:
    # Items travel pickled, as Dask would take a tuple apart and look for tasks in it.
    return function(pickle.loads(item))
