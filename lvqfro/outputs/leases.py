"""How writers that share an output know of each other, without waiting for each other.

A writer keeps these files in `.work/leases/`, each named `<id>.<kind>`:

alive   Locked (on disk) or rewritten every minute (in a bucket) while the writer lives.
permit  Its right to commit. A cleaner that takes the writer for dead deletes this first.
claim   Written before the commit: what pruning and cleaning must leave alone.
done    The claim, renamed once the manifest exists.

Each side writes its own flag before it reads the other's. A committer claims and then looks for its
permit; a cleaner deletes the permit and then looks for a claim. So one always sees the other.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from lvqfro.errors import InputError, LvqfroError, TransientError
from lvqfro.outputs.catalog import RUN_FOLDER, Catalog
from lvqfro.records.record import Record
from lvqfro.storage import LocalLocation, Location

HEARTBEAT_SECONDS = 60.0
# Far above the 15 minutes by which S3 lets a client's clock differ from its own.
DEAD_AFTER_SECONDS = 6 * 3600.0


class Claim(Record):
    folder: str  # the one that the coming manifest will name
    floor: int  # versions from this number up must stay, so that no number is taken twice


class Lease:
    def __init__(self, catalog: Catalog, run_id: str | None = None) -> None:
        self.id = run_id or f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:12]}"
        folder = lease_folder(catalog)
        self.alive = folder / f"{self.id}.alive"
        self.permit = folder / f"{self.id}.permit"
        self.claim = folder / f"{self.id}.claim"
        self.done = folder / f"{self.id}.done"
        self.folder_name = f"runs/{self.id}"
        self.folder = catalog.root / self.folder_name
        self.scratch = catalog.work / "scratch" / self.id

    @contextmanager
    def held(self) -> Iterator[None]:
        """Show others that this writer lives, for the length of the block."""
        alive = self.alive
        with locked(alive.path) if isinstance(alive, LocalLocation) else _heartbeat(alive):
            yield

    def take_permit(self) -> None:
        self.permit.write_if_absent(b"")
        # The file exists now, so a second write succeeds only if the server ignores the condition.
        if self.permit.write_if_absent(b""):
            raise InputError(
                "The output's server ignores conditional writes (If-None-Match), so runs could "
                "overwrite each other's versions. Upgrade the server, or use another output."
            )

    def confirm_permit(self) -> None:
        if not self.permit.is_file():
            raise TransientError(
                "Another run took this one for dead and may have removed its files, "
                "so nothing was published. Run it again."
            )

    def release(self) -> None:
        for file in (self.permit, self.alive, self.claim, self.done):
            file.delete()


def lease_folder(catalog: Catalog) -> Location:
    return catalog.work / "leases"


def leases(catalog: Catalog) -> list[Lease]:
    """The leases of running writers, and of dead ones that nobody has cleared yet."""
    names = lease_folder(catalog).names()
    run_ids = [name.removesuffix(".alive") for name in names if name.endswith(".alive")]
    return [Lease(catalog, run_id) for run_id in run_ids if RUN_FOLDER.fullmatch(f"runs/{run_id}")]


def claims(catalog: Catalog) -> list[Claim]:
    """The claims of the writers that have begun their commit and not finished it."""
    open_claims = []
    for lease in leases(catalog):
        with suppress(FileNotFoundError):
            open_claims.append(Claim.model_validate_json(lease.claim.read_bytes()))
    return open_claims


def dead_leases(catalog: Catalog) -> Iterator[Lease]:
    """On disk, each lease stays locked while the caller clears it, so two never clear the same."""
    folder = lease_folder(catalog)
    if not isinstance(folder, LocalLocation):
        silent = {file.path for file in folder.files() if is_stale(file.modified)}
        yield from (lease for lease in leases(catalog) if f"{lease.id}.alive" in silent)
        return
    for lease in leases(catalog):
        # It may be locked by its owner, gone by now, or another user's.
        with (
            suppress(BlockingIOError, FileNotFoundError, PermissionError),
            open(str(lease.alive), "r+b") as file,
        ):
            _lock(file, wait=False)
            if lease.alive.is_file():
                yield lease


def is_stale(modified: float) -> bool:
    return time.time() - modified > DEAD_AFTER_SECONDS


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for a lock that the system frees when the process ends, however it ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("ab") as file:
            _lock(file, wait=True)
            if path.exists():  # else a cleaner removed it between our opening and locking it
                yield
                return


def _lock(file: BinaryIO, wait: bool) -> None:
    try:
        import fcntl  # here, so that versions can be read on systems without it
    except ImportError:
        raise InputError(
            "Writing to a local output needs POSIX file locks, which this system lacks. "
            "Use Linux, macOS or WSL, or an s3:// output."
        ) from None
    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def _heartbeat(file: Location) -> Iterator[None]:
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(HEARTBEAT_SECONDS):
            with suppress(LvqfroError, OSError):  # the next one may get through
                file.write_bytes(b"")

    file.write_bytes(b"")
    thread = threading.Thread(target=beat, name="lvqfro-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
