"""The paper's study: its baselines, classifier, protocol and statistics."""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily

if TYPE_CHECKING:
    from lvqfro.study.fid import FID
    from lvqfro.study.running import run_study
    from lvqfro.study.settings import StudySettings
    from lvqfro.study.sfm import SupportFunctionMachine

__all__ = ["FID", "StudySettings", "SupportFunctionMachine", "run_study"]

export_lazily(
    __name__,
    FID="study.fid",
    StudySettings="study.settings",
    SupportFunctionMachine="study.sfm",
    run_study="study.running",
)
