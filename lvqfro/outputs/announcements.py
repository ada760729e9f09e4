"""Which versions still owe their event.

A run leaves a marker before its commit and removes it after its event, so a later run finds the
marker of one that was killed in between.
"""

from lvqfro.outputs.catalog import Catalog, Version
from lvqfro.outputs.leases import leases
from lvqfro.storage import Location


def expect_announcement(catalog: Catalog, run_id: str) -> None:
    (_markers(catalog) / run_id).write_bytes(b"")


def mark_announced(catalog: Catalog, version: Version) -> None:
    (_markers(catalog) / version.manifest.folder.removeprefix("runs/")).delete()


def unannounced(catalog: Catalog) -> list[Version]:
    """Oldest first. A version that was pruned or rolled back meanwhile no longer owes an event."""
    # In this order, a run that commits while we look is seen as running or as committed.
    marked = {name for name in _markers(catalog).names() if not name.startswith(".")}
    running = {lease.id for lease in leases(catalog)}
    if not marked:
        return []

    owing: dict[str, int] = {}  # version numbers by run ID
    for summary in catalog.summaries():
        run_id = summary.folder.removeprefix("runs/")
        if summary.rollback_of:
            owing.clear()
        elif run_id in marked:
            owing[run_id] = summary.version
    # A marker is of no more use if its run has ended and owes nothing.
    for run_id in marked - running - owing.keys():
        (_markers(catalog) / run_id).delete()
    return [catalog.get(number) for number in owing.values()]


def _markers(catalog: Catalog) -> Location:
    return catalog.work / "unannounced"
