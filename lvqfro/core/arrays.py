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
