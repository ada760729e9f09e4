"""Array types, and the compiler settings that every kernel shares."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop. It frees the interpreter lock, so callers thread it over blocks."""
    import numba  # slow, and not needed by those who only want the types

    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, AttributeError):  # no folder is writable, or compiling is off
        compiled.enable_caching()
    return cast(Function, compiled)


def number_distinct_rows(matrix: Ints) -> Ints:
    """Equal rows get the same number, counted in the order of their first appearance."""
    if not matrix.size:
        return np.zeros(len(matrix), np.int64)
    keys = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1] * matrix.itemsize}")[:, 0]
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys.tolist()])
