"""Rebalance imbalanced training tables with fuzzy rules."""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily
from lvqfro.moved import serve_moved_modules

if TYPE_CHECKING:
    from lvqfro.errors import CheckFailed, FeatureWarning, InputError, LvqfroError
    from lvqfro.estimators.evaluate import evaluate
    from lvqfro.estimators.priors import PriorCorrected
    from lvqfro.estimators.probabilities import correct_probabilities
    from lvqfro.estimators.regression import RegressionLVQFRO, correct_predictions
    from lvqfro.estimators.samplers import FRO, LVQFRO, GuidedLVQFRO, JointLVQFRO
    from lvqfro.estimators.training.train import train
    from lvqfro.outputs.frames import read
    from lvqfro.outputs.training import load, to_features
    from lvqfro.synthesis.guided.teacher_classifier import TeacherClassifier
    from lvqfro.tasks.direct import run

__all__ = [
    "FRO",
    "LVQFRO",
    "CheckFailed",
    "FeatureWarning",
    "GuidedLVQFRO",
    "InputError",
    "JointLVQFRO",
    "LvqfroError",
    "PriorCorrected",
    "RegressionLVQFRO",
    "TeacherClassifier",
    "correct_predictions",
    "correct_probabilities",
    "evaluate",
    "load",
    "read",
    "run",
    "to_features",
    "train",
]

__version__ = "0.5.5"

serve_moved_modules()
export_lazily(
    __name__,
    CheckFailed="errors",
    FRO="estimators.samplers",
    FeatureWarning="errors",
    GuidedLVQFRO="estimators.samplers",
    InputError="errors",
    JointLVQFRO="estimators.samplers",
    LVQFRO="estimators.samplers",
    LvqfroError="errors",
    PriorCorrected="estimators.priors",
    RegressionLVQFRO="estimators.regression",
    TeacherClassifier="synthesis.guided.teacher_classifier",
    correct_predictions="estimators.regression",
    correct_probabilities="estimators.probabilities",
    evaluate="estimators.evaluate",
    load="outputs.training",
    read="outputs.frames",
    run="tasks.direct",
    to_features="outputs.training",
    train="estimators.training.train",
)
