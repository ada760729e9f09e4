"""The support function machine, the paper's classifier."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.optimize import linprog
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d
from sklearn_compat.utils.validation import validate_data

from lvqfro.core.arrays import Flags, Floats, Ints


class SupportFunctionMachine(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies rows, or sets of points, by their support functions.

    This is our reading of the abstracts of Chen, Hu, Xue, Ha and Ma (2017), not of the full text.
    A set A becomes σ(u) = max over a in A of u·a, on finitely many unit directions u. The fit
    minimizes ‖w‖₁ + C·Σξ subject to y(w·σ + b) ≥ 1 − ξ and ξ ≥ 0. A row is a set of one point,
    for which the classifier is linear. Several classes are fitted one against the rest.

    X is a matrix (rows, columns), an array (sets, points, columns), or a list of matrices
    (points, columns) of any lengths. Bring the columns to one scale first.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation.
    n_directions : int, default=32
        Random directions, beside both directions of each axis. With 0, a set is seen as its
        bounding box.
    random_state : int, RandomState or None, default=0
        Chooses the random directions.

    Attributes
    ----------
    directions_ : ndarray of shape (directions, columns)
    coef_ : ndarray of shape (1, directions), or (classes, directions) for more than two classes
    intercept_ : ndarray of shape (1,) or (classes,)
    classes_ : ndarray of shape (classes,)

    Examples
    --------
    >>> from lvqfro.study import SupportFunctionMachine
    >>> narrow, wide = [[-1, 0], [1, 0]], [[-4, 0], [0, 1], [4, 0]]
    >>> machine = SupportFunctionMachine().fit([narrow, wide], ["narrow", "wide"])
    >>> machine.predict([[[-5, 0], [5, 0]]]).tolist()
    ['wide']
    """

    def __init__(self, *, C: float = 1.0, n_directions: int = 32, random_state: Any = 0) -> None:
        self.C = C
        self.n_directions = n_directions
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.n_directions, "n_directions", Integral, min_val=0)
        points, starts = self._points(X, reset=True)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        check_consistent_length(starts, y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y holds only one class, and the classifier needs two.")

        axes = np.eye(points.shape[1])
        drawn = check_random_state(self.random_state).normal(size=(self.n_directions, len(axes)))
        self.directions_ = np.vstack([axes, -axes, drawn / np.linalg.norm(drawn, axis=1)[:, None]])
        support = self._support(points, starts)
        positives = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        weights, offsets = zip(
            *(_separate(support, y == c, self.C) for c in positives), strict=True
        )
        self.coef_, self.intercept_ = np.array(weights), np.array(offsets)
        return self

    def decision_function(self, X: Any) -> Floats:
        """w·σ + b, of shape (sets,) for two classes and (sets, classes) for more."""
        check_is_fitted(self)
        margins = self._support(*self._points(X, reset=False)) @ self.coef_.T + self.intercept_
        return np.asarray(margins[:, 0] if len(self.classes_) == 2 else margins)

    def predict(self, X: Any) -> Any:
        margins = self.decision_function(X)
        return self.classes_[(margins > 0).astype(int) if margins.ndim == 1 else margins.argmax(1)]

    def _points(self, X: Any, reset: bool) -> tuple[Floats, Ints]:
        """The points of all sets in one matrix, and the row at which each set starts."""
        if isinstance(X, list | tuple | np.ndarray) and len(X) and np.ndim(X[0]) == 2:
            sets = [check_array(points) for points in X]
            starts = np.cumsum([0, *map(len, sets[:-1])])
            return validate_data(self, np.vstack(sets), dtype=float, reset=reset), starts
        rows = validate_data(self, X, dtype=float, reset=reset)
        return rows, np.arange(len(rows))

    def _support(self, points: Floats, starts: Ints) -> Floats:
        return np.asarray(np.maximum.reduceat(points @ self.directions_.T, starts))


def _separate(support: Floats, positive: Flags, cost: float) -> tuple[Floats, float]:
    """The best w and b, as the multipliers of the dual programme.

    The dual has two constraints per direction instead of one per set, so it solves much sooner:
    maximize Σα subject to |Σ α·y·σ| ≤ 1 in each direction, Σ α·y = 0 and 0 ≤ α ≤ C.
    """
    signs = np.where(positive, 1.0, -1.0)
    signed = support.T * signs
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
    return lower - upper, -float(dual.eqlin.marginals[0])
