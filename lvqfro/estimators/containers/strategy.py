"""imbalanced-learn's `sampling_strategy` forms, as rows wanted per class."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from lvqfro.errors import InputError, quoted
from lvqfro.synthesis.plan import raised_to
from lvqfro.table.arrays import Ints
from lvqfro.table.target import Target

NAMES = ("auto", "not majority", "all", "minority", "not minority")


def counts_by_strategy(strategy: Any, target: Target, counts: Ints, y: Any) -> Ints:
    """Unlike in imbalanced-learn, a ratio suits any number of classes, and may be met already."""
    if callable(strategy):
        strategy = strategy(y)
    if isinstance(strategy, Mapping):
        return _from_mapping(strategy, target, counts)
    if isinstance(strategy, Real) and 0 < float(strategy) <= 1:
        return raised_to(counts, float(strategy))
    if not isinstance(strategy, str) or strategy not in NAMES:
        raise InputError(
            f"sampling_strategy must be a ratio in (0, 1], a dict, a callable or one of "
            f"{quoted(NAMES)}, not {strategy!r}."
        )
    is_rarest = np.arange(len(counts)) == counts.argmin()
    is_raised = {"minority": is_rarest, "not minority": ~is_rarest}.get(strategy, True)
    return np.where(is_raised, counts.max(), counts)


def _from_mapping(strategy: Mapping[Any, Any], target: Target, counts: Ints) -> Ints:
    labels = target.labels.to_pylist()
    wanted = counts.copy()
    for label, rows in strategy.items():
        if label not in labels:
            raise InputError(f"sampling_strategy names {label!r}, but y has {quoted(labels)}.")
        place = labels.index(label)
        if not isinstance(rows, Integral) or rows < wanted[place]:
            raise InputError(
                f"sampling_strategy asks for {rows} rows of class {label!r}. It must be a whole "
                f"number, and at least the {wanted[place]} rows that the class has."
            )
        wanted[place] = rows
    return wanted
