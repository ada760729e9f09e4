"""Keeps the numeric libraries on one thread each, as our own threads already fill the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401 (it has its own BLAS, which must be loaded to be found)
from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")  # which takes a while


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On our small matrices, more threads only spin, and would change the order of sums."""
    with _blas().limit(limits=1):
        yield
