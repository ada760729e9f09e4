"""Fuzzy information decomposition, one of the paper's baselines."""

from typing import Any

import numpy as np
from imblearn.over_sampling.base import BaseOverSampler
from scipy import sparse

from lvqfro.table.arrays import Floats


class FID(BaseOverSampler):  # type: ignore[misc]
    """The oversampler of Liu, Zhang, Xiang and Zhou (2017), for complete, numeric tables.

    The rows that a class lacks are treated as gaps in each of its columns, and filled by
    `decompose`. Nothing is random.

    Parameters
    ----------
    sampling_strategy : float, str, dict or callable, default="auto"
        As in imbalanced-learn.

    Examples
    --------
    >>> from lvqfro.study import FID
    >>> X, y = FID().fit_resample([[0.0], [1], [4], [10]] + [[20]] * 6, [1] * 4 + [0] * 6)
    >>> [round(value, 4) for (value,) in X[10:]]
    [1.8421, 7.75]
    """

    def __init__(self, *, sampling_strategy: Any = "auto") -> None:
        super().__init__(sampling_strategy=sampling_strategy)

    def _fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        rows = [X]
        labels = [y]
        for label, gaps in self.sampling_strategy_.items():
            if not gaps:
                continue
            real = X[y == label]
            if sparse.issparse(X):
                real = real.toarray()
            new = np.column_stack([decompose(column, gaps) for column in real.T.astype(float)])
            rows.append(new.astype(np.result_type(X.dtype, np.float32)))
            labels.append(np.full(gaps, label, y.dtype))
        if sparse.issparse(X):
            return sparse.vstack([type(X)(part) for part in rows], X.format), np.hstack(labels)
        return np.vstack(rows), np.hstack(labels)


def decompose(values: Floats, gaps: int) -> Floats:
    """One value per gap: the mean under a triangular window on each equal step of the range."""
    low = values.min()
    high = values.max()
    if low == high:
        return np.full(gaps, low)
    # A value weighs only in the two windows around it, which spares a values × gaps matrix.
    # Rounding keeps a value on a window's edge from getting a weight of 1e-16 there.
    position = np.round((values - low) / (high - low) * gaps + 0.5, 9)
    below = position.astype(int)
    windows = np.concatenate([below, below + 1])  # numbered from 1
    fraction = position - below
    weights = np.concatenate([1 - fraction, fraction])
    totals = np.bincount(windows, weights)[1 : gaps + 1]
    weighted_sums = np.bincount(windows, weights * np.tile(values, 2))[1 : gaps + 1]

    # A window that holds no value gets the mean of all.
    means = np.full(gaps, values.mean())
    np.divide(weighted_sums, totals, out=means, where=totals > 0)
    return means
