"""All that deletes: pruning old versions, and clearing what dead runs left."""

import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress

from lvqfro.errors import InputError, LvqfroError
from lvqfro.outputs.catalog import Catalog, manifest_name, manifest_numbers
from lvqfro.outputs.commit import link_latest
from lvqfro.outputs.errors import writing_to
from lvqfro.outputs.leases import Lease, claims, dead_leases, is_stale, lease_folder, leases
from lvqfro.storage import LocalLocation, Location

logger = logging.getLogger(__name__)


def remove_old_versions(store: Catalog, keep: int, dry_run: bool = False) -> list[int]:
    """Remove all but the newest `keep` versions, and give the numbers of the removed ones.

    Versions that a commit under way depends on are left for the next time.
    """
    if keep < 1:
        raise InputError(f"Cannot keep {keep} versions: the latest always stays. Keep at least 1.")
    if not store.numbers():
        store.get()  # a mistyped output is refused, not reported as having nothing to prune
    with writing_to(store.root):
        if not dry_run:
            clear_dead_runs(store)
        numbers = [summary.version for summary in store.summaries()]  # a damaged manifest stops us
        floors = [claim.floor for claim in claims(store)]
        old = [number for number in numbers[:-keep] if all(number < floor for floor in floors)]
        if dry_run:
            return old
        link_latest(store)  # after a crash, it may lead to a folder that is about to go
        # The manifests go first, so no version is ever listed with files missing. They wait in
        # another folder until their files are gone, so an interrupted pruning can be finished.
        for name in map(manifest_name, old):
            with suppress(FileNotFoundError):  # another pruning was quicker
                (store.manifests / name).move_to(pruned_folder(store) / name)
        delete_pruned_files(store)
    return old


def pruned_folder(catalog: Catalog) -> Location:
    return catalog.work / "pruned"


def delete_pruned_files(catalog: Catalog) -> None:
    pruned = manifest_numbers(pruned_folder(catalog))
    if not pruned:
        return
    # A rollback claims its folder, sees that its version still exists, and then commits. So if
    # nothing was committed while we looked, a folder that is neither named nor claimed is free.
    while True:
        named = {summary.version: summary.folder for summary in catalog.summaries()}
        claimed = {claim.folder for claim in claims(catalog)}
        if catalog.highest() == max(named, default=0):
            break
    for number in pruned:
        with suppress(FileNotFoundError):  # another pruning was quicker
            summary = catalog.summarize(pruned_folder(catalog), number)
            if number in named or summary.folder in claimed:
                continue
            if summary.folder not in named.values():
                _delete_listed_files(catalog.root / summary.folder, set(summary.paths))
            (pruned_folder(catalog) / manifest_name(number)).delete()


def _delete_listed_files(folder: Location, paths: set[str]) -> None:
    """Files that others put into the folder stay."""
    for file in folder.files():
        if file.path in paths:
            (folder / file.path).delete()
    if isinstance(folder, LocalLocation):
        # In reverse order, each folder comes before the one that holds it. "" is the run's own.
        subfolders = {os.path.dirname(path) for path in paths} | {""}
        for name in sorted(subfolders, reverse=True):
            with suppress(OSError):  # it is not empty
                (folder.path / name).rmdir()


def clear_dead_runs(catalog: Catalog, warn: Callable[[str], None] = logger.warning) -> None:
    """What cannot be cleared now keeps its lease, and is tried again by the next run."""
    for lease in dead_leases(catalog):
        try:
            clear_run(catalog, lease)
        except (LvqfroError, OSError) as error:
            warn(f"The files of an earlier run, as in {lease.scratch}, cannot be deleted: {error}")
    with suppress(LvqfroError, OSError):
        _delete_orphans(catalog)
        _delete_drafts(catalog)


def clear_run(catalog: Catalog, lease: Lease) -> None:
    """Clear up after a writer that has ended, and whose commit may or may not have happened."""
    lease.permit.delete()
    lease.scratch.delete_tree()
    # In a bucket, nothing proves that a manifest is not still on its way.
    committing = not isinstance(catalog.root, LocalLocation) and lease.claim.is_file()
    if not committing and not lease.done.is_file():
        named = {summary.folder for summary in catalog.summaries()}
        if lease.folder_name not in named:
            lease.folder.delete_tree()
    lease.release()


def _delete_drafts(catalog: Catalog) -> None:
    """Delete half-written files, which may hold rows. A recent one stays while anyone writes."""
    for folder in (catalog.work / "sides", catalog.stopped_rows):
        drafts = [file for file in folder.files() if file.path.endswith(".draft")]
        for file in drafts:
            if is_stale(file.modified) or not leases(catalog):
                (folder / file.path).delete()


def _delete_orphans(catalog: Catalog) -> None:
    """Delete the small files of writers that died while writing a manifest or releasing a lease."""
    stale = [file.path for file in lease_folder(catalog).files() if is_stale(file.modified)]
    owners = {lease.id for lease in leases(catalog)}
    for name in stale:
        if name.partition(".")[0] not in owners:
            (lease_folder(catalog) / name).delete()
    for file in catalog.manifests.files():
        if re.fullmatch(r"\.[0-9a-f]{32}\.draft", file.path) and is_stale(file.modified):
            (catalog.manifests / file.path).delete()
