"""Keeps the numeric libraries on one thread each, as our own threads already fill the cores."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (it has its own BLAS, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []  # the one limit, once for each caller that needs it


@cache
def _blas() -> ThreadpoolController:
    """Finding the loaded libraries takes a while, so it is done once."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On our small matrices, more threads only spin, and would change the order of sums.

    The limit is the whole process's, so the first thread to enter sets it, and the last lifts it.
    """
    with _lock:
        limit = _limits[0] if _limits else _blas().limit(limits=1)
        _limits.append(limit)
    try:
        yield
    finally:
        with _lock:
            _limits.pop()
            if not _limits:
                limit.restore_original_limits()
