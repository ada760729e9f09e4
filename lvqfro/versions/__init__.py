"""Published versions: their manifests, the commit, reading and retention.

Importing this loads no pandas, pyarrow or NumPy, so that `lvqfro path` is quick.
"""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily
from lvqfro.records.manifest import Manifest
from lvqfro.versions.catalog import Version
from lvqfro.versions.frames import read
from lvqfro.versions.integrity import describe_files, verify
from lvqfro.versions.store import Run, Store

if TYPE_CHECKING:
    from lvqfro.monitoring.comparison import compare
    from lvqfro.upkeep import prune, rollback

__all__ = [
    "Manifest",
    "Run",
    "Store",
    "Version",
    "compare",
    "describe_files",
    "prune",
    "read",
    "rollback",
    "verify",
]

# Users find these here too. They build on this package, and none of its modules uses them.
export_lazily(__name__, compare="monitoring.comparison", prune="upkeep", rollback="upkeep")
