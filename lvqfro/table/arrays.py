"""Array types, and the compiler settings that every kernel shares."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop. It frees the interpreter lock, so callers thread it over blocks.

    Keep to plain loops. Each NumPy function in a kernel must be compiled too, which costs a fresh
    installation up to a second.
    """
    import numba  # slow, and not needed by those who only want the types

    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, AttributeError):  # no folder is writable, or compiling is off
        compiled.enable_caching()
    return cast(Function, compiled)


def number_distinct_rows(matrix: Ints) -> Ints:
    """Equal rows get the same number, counted in the order of their first appearance."""
    if not matrix.size:
        return np.zeros(len(matrix), np.int64)
    # Arrow hashes each row's bytes as one value.
    width = matrix.shape[1] * matrix.itemsize
    cells = pa.py_buffer(np.ascontiguousarray(matrix))
    keys = pa.Array.from_buffers(pa.binary(width), len(matrix), [None, cells])
    return np.asarray(keys.dictionary_encode().indices, np.int64)


def sorting_order(values: Floats) -> Ints:
    """The places of the values that are not NaN, in rising order.

    Sorting is thrice as fast as argsort, so each place travels in its value's lowest bits. The few
    values that this misplaces are then put right.
    """
    places = np.flatnonzero(~np.isnan(values))
    place_bits = (1 << len(values).bit_length()) - 1
    tagged = (values[places].view(np.int64) & ~place_bits) | places
    rough_order = np.sort(tagged.view(np.float64)).view(np.int64) & place_bits
    corrections = np.argsort(values[rough_order], kind="stable")
    return np.asarray(rough_order[corrections])
