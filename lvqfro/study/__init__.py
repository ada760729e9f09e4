"""The paper's study: its baselines, classifier, protocol and statistics."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lvqfro.study.fid import FID
    from lvqfro.study.running import run_study
    from lvqfro.study.settings import StudySettings
    from lvqfro.study.sfm import SupportFunctionMachine

__all__ = ["FID", "StudySettings", "SupportFunctionMachine", "run_study"]

# Loaded on first use: the command line needs only the settings to show its help.
_HOMES = {
    "FID": "fid",
    "StudySettings": "settings",
    "SupportFunctionMachine": "sfm",
    "run_study": "running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
