"""The support function machine, the paper's classifier."""

from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import linprog
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted
from sklearn_compat.utils.validation import validate_data

from lvqfro.table.arrays import Flags, Floats


class SupportFunctionMachine(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies rows by their support functions.

    This is our reading of the abstracts of Chen, Hu, Xue, Ha and Ma (2017), not of the full text.
    A row x is a set of one point, so its support function in the direction u is σ(u) = u·x, and
    the classifier is linear. The directions are both ways along each axis. The fit minimizes
    ‖w‖₁ + C·Σξ subject to y(w·σ + b) ≥ 1 − ξ and ξ ≥ 0. Several classes are fitted one against
    the rest. Bring the columns to one scale first.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation.

    Attributes
    ----------
    coef_ : ndarray of shape (1, directions), or (classes, directions) for more than two classes
    intercept_ : ndarray of shape (1,) or (classes,)
    classes_ : ndarray of shape (classes,)

    Examples
    --------
    >>> from lvqfro.study import SupportFunctionMachine
    >>> machine = SupportFunctionMachine().fit([[-4], [-3], [3], [4]], ["low"] * 2 + ["high"] * 2)
    >>> machine.predict([[5]]).tolist()
    ['high']
    """

    def __init__(self, *, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y holds only one class, and the classifier needs two.")
        positives = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        support = _support(X)
        planes = [_separate(support, y == label, self.C) for label in positives]
        self.coef_ = np.array([plane.weights for plane in planes])
        self.intercept_ = np.array([plane.offset for plane in planes])
        return self

    def decision_function(self, X: Any) -> Floats:
        """w·σ + b, of shape (rows,) for two classes and (rows, classes) for more."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        margins = _support(X) @ self.coef_.T + self.intercept_
        return np.asarray(margins[:, 0] if len(self.classes_) == 2 else margins)

    def predict(self, X: Any) -> Any:
        margins = self.decision_function(X)
        if margins.ndim == 1:
            return self.classes_[(margins > 0).astype(int)]
        return self.classes_[margins.argmax(axis=1)]


class _Plane(NamedTuple):
    weights: Floats  # w, with an entry per direction
    offset: float  # b


def _support(rows: Floats) -> Floats:
    """Each row's σ in each direction: (rows, 2 × columns)."""
    return np.hstack([rows, -rows])


def _separate(support: Floats, positive: Flags, cost: float) -> _Plane:
    """The best w and b, as the multipliers of the dual programme.

    The dual has two constraints per direction instead of one per row, so it solves much sooner:
    maximize Σα subject to |Σ α·y·σ| ≤ 1 in each direction, Σ α·y = 0 and 0 ≤ α ≤ C.
    """
    signs = np.where(positive, 1.0, -1.0)
    signed = support.T * signs  # (directions, rows)
    dual = linprog(
        -np.ones(len(signs)),
        A_ub=np.vstack([signed, -signed]),
        b_ub=np.ones(2 * len(signed)),
        A_eq=[signs],
        b_eq=[0],
        bounds=(0, cost),
        method="highs",
    )
    if not dual.success:
        raise ValueError(f"The linear programme failed. Scale the columns. {dual.message}")
    upper, lower = np.split(dual.ineqlin.marginals, 2)
    return _Plane(lower - upper, -float(dual.eqlin.marginals[0]))
