"""Rebalance imbalanced training tables with fuzzy rules."""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily

if TYPE_CHECKING:
    from lvqfro.errors import CheckFailed, InputError, LvqfroError
    from lvqfro.evaluation.api import evaluate
    from lvqfro.evaluation.priors import PriorCorrected, correct_probabilities
    from lvqfro.samplers import FRO, LVQFRO, GuidedLVQFRO, JointLVQFRO
    from lvqfro.tasks.direct import run
    from lvqfro.versions import read

__all__ = [
    "FRO",
    "LVQFRO",
    "CheckFailed",
    "GuidedLVQFRO",
    "InputError",
    "JointLVQFRO",
    "LvqfroError",
    "PriorCorrected",
    "correct_probabilities",
    "evaluate",
    "read",
    "run",
]

__version__ = "0.2.0"

export_lazily(
    __name__,
    CheckFailed="errors",
    FRO="samplers",
    GuidedLVQFRO="samplers",
    InputError="errors",
    JointLVQFRO="samplers",
    LVQFRO="samplers",
    LvqfroError="errors",
    PriorCorrected="evaluation.priors",
    correct_probabilities="evaluation.priors",
    evaluate="evaluation.api",
    read="versions",
    run="tasks.direct",
)
