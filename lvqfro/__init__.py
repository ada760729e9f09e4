"""Rebalance imbalanced training tables with fuzzy rules."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lvqfro.errors import CheckFailed, InputError, LvqfroError
    from lvqfro.evaluation.priors import PriorCorrected, correct_probabilities
    from lvqfro.samplers import FRO, LVQFRO, JointLVQFRO
    from lvqfro.versions import read

__all__ = [
    "FRO",
    "LVQFRO",
    "CheckFailed",
    "InputError",
    "JointLVQFRO",
    "LvqfroError",
    "PriorCorrected",
    "correct_probabilities",
    "read",
]

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "CheckFailed": "errors",
    "FRO": "samplers",
    "InputError": "errors",
    "JointLVQFRO": "samplers",
    "LVQFRO": "samplers",
    "LvqfroError": "errors",
    "PriorCorrected": "evaluation.priors",
    "correct_probabilities": "evaluation.priors",
    "read": "versions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lvqfro' has no attribute {name!r}")
    return getattr(importlib.import_module(f"lvqfro.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
