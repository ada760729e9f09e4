"""The commit: creating the next manifest if it is absent, and moving the `latest` link."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

from lvqfro.errors import LvqfroError
from lvqfro.outputs.catalog import RUN_FOLDER, Catalog, Version, manifest_name, parse_manifest
from lvqfro.outputs.leases import Claim, Lease, locked
from lvqfro.outputs.numbering import highest_used, mark_used
from lvqfro.records.manifest import Manifest
from lvqfro.storage import LocalLocation, Location, flush

logger = logging.getLogger(__name__)

# Writes the files that show the version's number, and lists them. Each try calls it.
Finish = Callable[[Manifest], Manifest]


class Commit:
    """Publishes one version. Its steps can be retried after a transient error."""

    def __init__(self, catalog: Catalog, lease: Lease) -> None:
        self.catalog = catalog
        self.lease = lease
        self.sent: tuple[Location, bytes] | None = None  # the last manifest that we tried to create
        self.version: Version | None = None

    def claim(self, folder: str) -> None:
        """Stop other processes from deleting this folder, or pruning the numbers we may take."""
        claim = Claim(folder=folder, floor=self.catalog.highest())
        self.lease.claim.write_if_absent(claim.model_dump_json().encode())

    def publish(
        self, manifest_after: Callable[[int], Manifest], finish: Finish | None = None
    ) -> Version:
        """Create the next manifest, which `manifest_after` makes from the latest's number."""
        # If another writer takes the number first, we try again with the next one.
        while (manifest := self._landed()) is None:
            # In this order, `used` exceeds `latest` only if a manifest was deleted by hand.
            used = highest_used(self.catalog)
            latest = self.catalog.highest()
            number = max(used, latest) + 1
            manifest = manifest_after(latest).model_copy(update={"version": number})
            if finish:
                manifest = finish(manifest)
            content = manifest.model_dump_json(indent=1).encode()
            manifest = parse_manifest(content, number)  # never publish what cannot be read back
            self.lease.confirm_permit()
            file = self.catalog.manifests / manifest_name(number)
            self.sent = file, content
            if file.write_if_absent(content):
                break
        self.version = Version(manifest, self.catalog.root / manifest.folder)
        with suppress(LvqfroError, OSError):  # the version stands, whatever fails from here on
            self.lease.claim.move_to(self.lease.done)
        mark_used(self.catalog, manifest.version)
        link_latest(self.catalog)
        return self.version

    def _landed(self) -> Manifest | None:
        """Our manifest, if an earlier write of it succeeded although it seemed to fail."""
        if self.sent:
            file, content = self.sent
            with suppress(FileNotFoundError):
                if file.read_bytes() == content:
                    return Manifest.model_validate_json(content)
        return None


def link_latest(catalog: Catalog) -> None:
    """On disk, point `latest` at the highest version. It is a convenience, so errors only warn."""
    if not isinstance(catalog.root, LocalLocation) or not isinstance(catalog.work, LocalLocation):
        return
    link = catalog.root.path / "latest"
    draft = catalog.work.path / "latest.draft"
    try:
        # Looking and swapping under one lock keeps a slow writer from moving the link back.
        with locked(catalog.work.path / "latest.lock"):
            latest = catalog.latest_summary()
            current = os.readlink(link) if link.is_symlink() else ""
            if latest is None or current == latest.folder:
                return
            if os.path.lexists(link) and not RUN_FOLDER.fullmatch(current):
                raise FileExistsError("it is not lvqfro's link; remove it to get the link back")
            draft.unlink(missing_ok=True)
            draft.symlink_to(latest.folder)
            draft.replace(link)
            flush(link.parent)
    except (LvqfroError, OSError) as error:
        logger.warning("%s does not lead to the latest version: %s", link, error)
