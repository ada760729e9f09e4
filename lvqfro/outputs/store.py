"""Adding versions to an output: by a run, or by a rollback."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from errno import EACCES
from pathlib import Path

from lvqfro.errors import CheckFailed, InputError, LvqfroError
from lvqfro.outputs.catalog import Catalog, Version
from lvqfro.outputs.commit import Commit, Finish, link_latest
from lvqfro.outputs.errors import writing_to
from lvqfro.outputs.integrity import differences, verify
from lvqfro.outputs.leases import Lease
from lvqfro.outputs.numbering import mark_used
from lvqfro.outputs.retention import clear_dead_runs, clear_run, delete_pruned_files, pruned_folder
from lvqfro.records.manifest import Manifest
from lvqfro.storage import LocalLocation, flush
from lvqfro.wording import some

logger = logging.getLogger(__name__)

README = b"""\
# Versions of a balanced table, written by lvqfro

Read one version, never this whole folder:

    lvqfro.read("THIS_FOLDER")            # the latest version, in Python
    lvqfro path THIS_FOLDER               # prints its folder; the table is in data/ there

index.html lists the versions and their reports.
The highest number in versions/ is the latest version, and its manifest names its folder in runs/.
Keep this file: it makes Parquet readers fail on this folder rather than mix versions.
"""


class Run:
    """A version being written. A plain class, because Prefect would walk a dataclass's fields."""

    def __init__(self, commit: Commit) -> None:
        self._commit = commit
        self.id = commit.lease.id
        # No reader looks at the folder before the commit, which flushes it.
        self.folder = commit.lease.folder.unflushed()
        # This is for staged files, and is removed when the run ends.
        self.scratch = commit.lease.scratch.unflushed()
        self._early_flush: Future[None] | None = None

    def begin_flush(self) -> None:
        """Let the disk take the files so far while the run goes on. The commit waits for it."""
        if isinstance(self.folder, LocalLocation):
            paths = list(self.folder.path.rglob("*"))
            pool = ThreadPoolExecutor(1)
            self._early_flush = pool.submit(_flush_all, paths)
            pool.shutdown(wait=False)

    def commit(self, manifest: Manifest, finish: Finish | None = None) -> Version:
        """Publish the folder, which must hold just `manifest.files`. Safe to call again."""
        commit = self._commit
        lease = self._commit.lease
        if commit.version:
            return commit.version
        with writing_to(commit.catalog.root):
            if self._early_flush:
                self._early_flush.result()  # the system reports a failed write only once
            if isinstance(self.folder, LocalLocation):
                _flush_tree(self.folder)
            commit.claim(lease.folder_name)
            lease.confirm_permit()
            if problems := differences(self.folder, manifest.files, hashes=False):
                raise CheckFailed(
                    f"Nothing was published, because the files in {self.folder} "
                    f"were altered during the run: {some(problems, 3)}. Run it again."
                )
            return commit.publish(
                lambda _: manifest.model_copy(update={"folder": lease.folder_name}), finish
            )


class Store(Catalog):
    """The versions of one output, on local disk or in a bucket."""

    @contextmanager
    def start_run(self, warn: Callable[[str], None] = logger.warning) -> Iterator[Run]:
        """A place to write a version. Leaving the block without a commit removes what is there."""
        with _start_writing(self, warn) as commit:
            yield Run(commit)


def publish_again(store: Store, number: int | None = None) -> Version:
    """Make an earlier version the latest, as a new manifest that names the old folder.

    By default it is the version before the one being served, so repeating goes further back.
    """
    latest = store.get()
    target = _version_before(store, latest) if number is None else store.get(number)
    if target.folder == latest.folder:
        raise InputError(f"The latest version holds the table of version {target.number} already.")

    def manifest_after(previous: int) -> Manifest:
        replaced = store.get(previous).manifest
        return target.manifest.model_copy(
            update={
                "created": datetime.now(UTC),
                "rollback_of": _origin(target),
                "last_run_key": replaced.last_run_key or replaced.run_key,
            }
        )

    with _start_writing(store) as commit, writing_to(store.root):
        commit.claim(target.manifest.folder)
        store.get(target.number)  # if it has not been pruned by now, the claim keeps its files
        if problems := verify(target):
            raise CheckFailed(
                f"Version {target.number} is damaged: {some(problems, 3)}. "
                "Repair it, or roll back to another version."
            )
        return commit.publish(manifest_after)


def _origin(version: Version) -> int:
    """The number under which a version's folder was first published."""
    return version.manifest.rollback_of or version.number


def _version_before(store: Store, latest: Version) -> Version:
    earlier = [number for number in store.numbers() if number < _origin(latest)]
    if not earlier:
        raise InputError(f"{store.root} has no version before {_origin(latest)} to roll back to.")
    return store.get(earlier[-1])


@contextmanager
def _start_writing(store: Store, warn: Callable[[str], None] = logger.warning) -> Iterator[Commit]:
    try:
        store.latest()  # an output in a newer format is refused before anything in it is touched
    except CheckFailed:
        mark_used(store, store.highest())  # the user may now delete the damaged manifest
        raise
    commit = Commit(store, Lease(store))
    with ExitStack() as stack:
        with writing_to(store.root):
            _make_folders(store)
            # Clearing comes before any writing: the remains may be what fills the disk.
            clear_dead_runs(store, warn)
            with suppress(LvqfroError, OSError):
                delete_pruned_files(store)
            stack.callback(_finish, commit, warn)
            stack.enter_context(commit.lease.held())
            commit.lease.take_permit()
            if not (store.root / "README.md").is_file():
                (store.root / "README.md").write_if_absent(README)
        mark_used(store, store.highest())
        link_latest(store)
        yield commit


def _finish(commit: Commit, warn: Callable[[str], None]) -> None:
    # An error here must not hide the run's outcome. The lease stays, so a later run clears up.
    try:
        if commit.sent and not commit.version:  # the manifest may have been written after all
            clear_run(commit.catalog, commit.lease)
            return
        commit.lease.scratch.delete_tree()
        if not commit.version:
            commit.lease.folder.delete_tree()
        commit.lease.release()
    except (LvqfroError, OSError) as error:
        warn(
            f"The run could not delete its files, which may include a copy of the source "
            f"in {commit.lease.scratch}: {error}"
        )


def _make_folders(store: Store) -> None:
    if not isinstance(store.root, LocalLocation):
        return
    store.root.path.mkdir(parents=True, exist_ok=True)
    for folder in map(str, (store.manifests, store.root / "runs", pruned_folder(store))):
        os.makedirs(folder, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(EACCES, f"{folder} is read-only")


def _flush_tree(folder: LocalLocation) -> None:
    """Flush the files, their folders, and each folder on the way to them, which may all be new."""
    _flush_all(folder.path.rglob("*"))
    for path in (folder.path, *folder.path.parents):
        with suppress(OSError):  # not every folder above the output can be opened
            flush(path)


def _flush_all(paths: Iterable[Path]) -> None:
    for path in paths:
        flush(path)
