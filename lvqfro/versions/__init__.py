"""Published versions: their manifests, the commit, reading and retention.

Importing this loads no pandas, pyarrow or NumPy, so that `lvqfro path` is quick.
"""

from lvqfro.versions.catalog import Version
from lvqfro.versions.comparison import compare
from lvqfro.versions.frames import read
from lvqfro.versions.integrity import describe_files, verify
from lvqfro.versions.manifest import Manifest
from lvqfro.versions.retention import prune
from lvqfro.versions.store import Run, Store, rollback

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
