"""What users do with an output: open, verify, compare, roll back and prune its versions.

`lvqfro.outputs` stores them. Importing this loads no pandas, pyarrow or NumPy.
"""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.frames import read
from lvqfro.outputs.integrity import describe_files, verify
from lvqfro.outputs.store import Run, Store
from lvqfro.records.manifest import Manifest
from lvqfro.versions import profile
from lvqfro.versions.upkeep import prune, rollback

if TYPE_CHECKING:
    from lvqfro.monitoring.comparison import compare

__all__ = [
    "Manifest",
    "Run",
    "Store",
    "Version",
    "compare",
    "describe_files",
    "profile",
    "prune",
    "read",
    "rollback",
    "verify",
]

export_lazily(__name__, compare="monitoring.comparison")  # which loads SciPy
