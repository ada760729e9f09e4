"""The teacher's smooth member. Where the signal is weak, trees alone give noisy estimates."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from lvqfro.core.arrays import Flags, Floats

PENALTY = 5.0  # on the squared coefficients
MOST_STEPS = 60
OUTLIERS = 0.005  # the share at each end that is clipped


def additive_terms(X: Floats, categorical: Flags) -> sparse.csr_array:
    """A flag per category. Per number: itself, its rank, a bend at its median, and a null flag."""
    rows, terms = np.arange(len(X)), [sparse.csr_array(np.ones((len(X), 1)))]
    for column, is_category in zip(X.T, categorical, strict=True):
        null = np.isnan(column)
        if is_category:
            codes = np.where(null, 0, column + 1).astype(np.int64)
            terms.append(sparse.csr_array((np.ones(len(X)), (rows, codes))))
        elif not null.all():
            known, own = column[~null], np.zeros((len(X), 4))
            ends = np.quantile(known, [OUTLIERS, 1 - OUTLIERS], method="nearest")
            values = np.clip(known, *ends) / (np.abs(ends).max() or 1)  # or squares could overflow
            ranks = (rankdata(known) - 0.5) / len(known) - 0.5
            own[~null, 0] = (values - values.mean()) / (2 * values.std() or 1)
            own[~null, 1], own[~null, 2], own[null, 3] = 2 * ranks, 1.5 * np.abs(ranks), 1
            terms.append(sparse.csr_array(own))
    return sparse.hstack(terms, "csr")


def fit_logits(terms: sparse.csr_array, in_class: Flags, weights: Floats) -> Floats:
    """Every row's logit by a ridge logistic regression. Rows of weight 0 are not learned from."""
    penalties = np.append(0, np.full(terms.shape[1] - 1, PENALTY))  # the first is the intercept

    def loss(slopes: Floats) -> tuple[float, Floats]:
        z = terms @ slopes
        fit = (weights * (np.logaddexp(0, z) - in_class * z)).sum()
        gradient = terms.T @ (weights * (expit(z) - in_class)) + penalties * slopes
        return fit + (penalties * slopes**2).sum() / 2, gradient

    start, options = np.zeros(len(penalties)), {"maxiter": MOST_STEPS, "ftol": 1e-5}
    return np.asarray(terms @ minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
