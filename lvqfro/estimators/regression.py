"""The sampler for a target that is a number, and the correction of what its models predict."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lvqfro.errors import InputError
from lvqfro.estimators.containers.base import Container
from lvqfro.estimators.containers.labels import extend_values
from lvqfro.estimators.samplers import GuidedLVQFRO
from lvqfro.settings import Settings
from lvqfro.synthesis.in_memory import GeneratedRows
from lvqfro.synthesis.model import Model
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.models.expected import ExpectedValues
from lvqfro.table.numeric import rare_values

LEAST_REFERENCE_ROWS = 20


@dataclass(kw_only=True, eq=False, repr=False)
class RegressionLVQFRO(GuidedLVQFRO):
    """The sampler for a target that is a number, such as a claim or a delay.

    The rare values form the class "high" or "low", which is raised as by `GuidedLVQFRO`. A new
    row's value is what models expect of a rare row with its columns. Predictions from the
    result lean towards the rare values: see `correct_predictions`.

    Parameters
    ----------
    rare : str, default="auto"
        The values that matter: a bound such as "> 10000" or "< 0 or >= 50", or those past the
        boxplot's fence on the side "high", "low" or "both". "auto" takes the side with more.
    **others : dict
        As for `GuidedLVQFRO`, with the classes "low", "ordinary" and "high".

    Attributes
    ----------
    rare_ : str
        The bounds that were used. The other attributes are those of `GuidedLVQFRO`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> y = np.exp(X.sum(axis=1))
    >>> X_new, y_new = RegressionLVQFRO(rare="> 10", random_state=0).fit_resample(X, y)
    >>> float((y_new > 10).mean())
    0.5
    """

    rare: str = "auto"

    def _settings(self, columns: dict[str, Any]) -> Settings:
        return super()._settings(columns | {"rare": self.rare or "auto"})

    def _extend_target(self, y: Any, added: GeneratedRows) -> Any:
        return extend_values(y, added.values())

    def _describe(self, model: Model, container: Container, real_labels: Ints) -> None:
        super()._describe(model, container, real_labels)
        self.rare_ = str(rare_values(model.plan.survey.target))


def correct_predictions(
    predictions: Any, *, reference: Any, values: Any, sample_weight: Any = None
) -> Floats:
    """Turn the predictions of a model of rebalanced rows into expected values, which add up.

    A rising curve is fitted from the reference's predictions to its true values, and gives their
    total. It keeps the order of rows, and gives up the gain on rare values.

    Parameters
    ----------
    predictions : array of shape (rows,)
        Those to correct. A row's result does not depend on the other rows.
    reference : array
        The model's predictions for real rows that it was not trained on, such as the validation
        part.
    values : array
        Those rows' true values.
    sample_weight : array, optional
        Those rows' weights.

    Examples
    --------
    >>> X_real, y_real = lvqfro.load("out", part="validation")  # doctest: +SKIP
    >>> raw, real = model.predict(X), model.predict(X_real)  # doctest: +SKIP
    >>> correct_predictions(raw, reference=real, values=y_real).sum()  # doctest: +SKIP
    """
    reference = _numbers(reference, "reference")
    values = _numbers(values, "values")
    weights = _numbers(np.ones(len(values)) if sample_weight is None else sample_weight, "weights")
    if not len(reference) == len(values) == len(weights) or (weights < 0).any():
        raise InputError("Each row of the reference needs one value, and any weight must be >= 0.")
    counted = weights > 0
    reference = reference[counted]
    values = values[counted]
    weights = weights[counted]
    if len(values) < LEAST_REFERENCE_ROWS:
        raise InputError(f"The reference needs {LEAST_REFERENCE_ROWS} rows. Set more rows aside.")
    expected = ExpectedValues.fit(reference, values, weights)
    return expected(_numbers(predictions, "predictions"))


def _numbers(given: Any, name: str) -> Floats:
    try:
        numbers = np.asarray(given, float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)  # which is refused below
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise InputError(f"The {name} must be one finite number per row.")
    return numbers
