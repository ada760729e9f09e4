"""Running a function on many items, such as a table's blocks. Quick to import."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Mapper(Protocol):
    """Applies a function to each item, and gives the results in the items' order."""

    def __call__(
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterator[Result]: ...


Watcher = Callable[[int, int], None]  # hears how many items are done, and of how many

# A pool waits for its running items. After Ctrl-C or an error, the maps inside those see the events
# in `stops` set, and end at their next item.
_worker = threading.local()


def thread_map(n_jobs: int | None) -> Mapper:
    """A map over threads. `n_jobs` counts as in scikit-learn: -1 is every core."""

    @cache
    def threads() -> int:
        import joblib  # which loads NumPy

        if n_jobs and n_jobs < 0:
            # joblib's own effective_n_jobs would give 1 inside a multiprocessing.Pool.
            return int(joblib.cpu_count() + 1 + n_jobs)
        return n_jobs or 1

    def mapper(function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        items = list(items)
        outer_stops = getattr(_worker, "stops", ())

        def run(item: Item) -> Result:
            if any(stop.is_set() for stop in outer_stops):
                raise CancelledError
            return function(item)

        if len(items) <= 1 or threads() <= 1:
            yield from map(run, items)
            return
        stop = threading.Event()

        def start_worker() -> None:
            _worker.stops = (*outer_stops, stop)

        with ThreadPoolExecutor(threads(), initializer=start_worker) as pool:
            try:
                yield from pool.map(run, items)
            finally:
                stop.set()

    return mapper


def watched(mapper: Mapper, watcher: Watcher | None) -> Mapper:
    """The same map, which tells the watcher of each result."""

    def counting(function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        items = list(items)
        for done, result in enumerate(mapper(function, items), start=1):
            if watcher:
                watcher(done, len(items))
            yield result

    return counting
