"""When unused memory is collected and given back."""

import atexit
import ctypes
import gc
import sys

# The libraries leave about a million objects that live until the end, and each full collection
# walks them all. Python's own figure is 10.
YOUNG_COLLECTIONS_PER_FULL_ONE = 1000


def collect_rarely() -> None:
    """Young garbage is collected as often as before, and none at the exit.

    This is for the processes that are our own, and never for a host program's.
    """
    youngest, middle, _ = gc.get_threshold()
    gc.set_threshold(youngest, middle, YOUNG_COLLECTIONS_PER_FULL_ONE)
    atexit.register(gc.freeze)


def release_freed_memory() -> None:
    """Arrow and the C library each keep what was freed, and neither can use the other's."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it
        trim(0)
