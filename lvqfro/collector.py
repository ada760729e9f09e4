"""Less garbage collection in the processes that are our own. Never for a host program's."""

import atexit
import gc

# The libraries leave about a million objects that live until the end, and each full collection
# walks them all. Python's own figure is 10.
YOUNG_COLLECTIONS_PER_FULL_ONE = 1000


def collect_rarely() -> None:
    """Young garbage is collected as often as before, and none at the exit."""
    gc.set_threshold(*gc.get_threshold()[:2], YOUNG_COLLECTIONS_PER_FULL_ONE)
    atexit.register(gc.freeze)
