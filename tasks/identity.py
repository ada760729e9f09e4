"""What makes two runs the same."""

import hashlib
import json
from importlib.metadata import version

from lvqfro import __version__
from lvqfro.settings import Limits, RunSettings, Settings

PACKAGES = (
    "lvqfro",
    "numpy",
    "numba",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "pyarrow",
    "great-expectations",
)
# These decide whether and how fast a run publishes, but not what.
INCIDENTAL_SETTINGS = {*RunSettings.model_fields, *Limits.model_fields, "allow_worse"}


def package_versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def run_key(fingerprint: str, target: str, settings: Settings, suites: list[str]) -> str:
    parts = [
        fingerprint,
        target,
        settings.model_dump(exclude=INCIDENTAL_SETTINGS),
        suites,
        __version__,
    ]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
