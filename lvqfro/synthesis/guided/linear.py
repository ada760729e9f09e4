"""The teacher's smooth member. Where the signal is weak, trees alone give noisy estimates."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logit

from lvqfro.table.arrays import Flags, Floats

PENALTY = 5.0  # on the squared coefficients
MOST_STEPS = 60
TOLERANCE = 3e-5  # the share by which a step must lower the loss
OUTLIERS = 0.005  # the share at each end that is clipped


class Terms(NamedTuple):
    """Both are (rows, terms)."""

    numbers: Floats  # per number: itself, its rank, a bend at its median, and any null flag
    categories: sparse.csr_array  # a flag per category


def additive_terms(X: Floats, categorical: Flags) -> Terms:
    numbers = [term for column in X.T[~categorical] for term in _terms_of_number(column)]
    codes = np.nan_to_num(X[:, categorical] + 1).astype(np.int64)
    sizes = codes.max(axis=0, initial=0) + 1
    places = codes + (np.cumsum(sizes) - sizes)
    starts = np.arange(len(X) + 1) * codes.shape[1]
    flags = sparse.csr_array((np.ones(codes.size), places.ravel(), starts), (len(X), sizes.sum()))
    return Terms(np.reshape(numbers, (-1, len(X))).T, flags)


def _terms_of_number(column: Floats) -> list[Floats]:
    null = np.isnan(column)
    if null.all():
        return []
    known = column[~null]
    terms = np.zeros((3, len(column)))
    ends = np.quantile(known, [OUTLIERS, 1 - OUTLIERS], method="nearest")
    values = np.clip(known, *ends) / (np.abs(ends).max() or 1)  # or squares could overflow
    _, places, counts = np.unique(known, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[places] / len(known) - 0.5
    standard = (values - values.mean()) / (2 * values.std() or 1)
    terms[:, ~null] = standard, 2 * ranks, 1.5 * np.abs(ranks)
    return [*terms, 1.0 * null] if null.any() else [*terms]


def log_loss(logits: Floats, in_class: Flags, weights: Floats) -> tuple[float, Floats]:
    """The weighted sum, and its slope in each logit."""
    tails = np.exp(-np.abs(logits))
    losses = np.maximum(logits, 0) + np.log(1 + tails) - in_class * logits
    probabilities = np.where(logits > 0, 1, tails) / (1 + tails)
    return float((weights * losses).sum()), weights * (probabilities - in_class)


def fit_logits(terms: Terms, in_class: Flags, weights: Floats) -> Floats:
    """Ridge logistic regressions, one for each row of `weights`, and their logits in that shape."""
    numbers, flags = terms
    typical = weights.mean(axis=0)
    share = np.clip(np.average(in_class, weights=typical), 1e-9, 1 - 1e-9)
    # How sharply each row's loss bends at the start, where every row has the class's share.
    curvature = share * (1 - share) * typical
    # The search needs far fewer steps where the terms are uncorrelated and equally well known.
    centred = numbers - np.average(numbers, axis=0, weights=typical)
    if centred.shape[1] > len(centred):  # the same rows, in no more dimensions than they span
        centred = np.transpose(np.linalg.qr(centred.T, mode="r"))
    # LAPACK's quick SVD would do both steps, but can fail where terms repeat each other.
    spreads, axes = np.linalg.eigh((centred.T * curvature) @ centred)
    dense = np.vstack([np.ones(len(centred)), (centred @ axes).T])
    penalties = np.append(0, np.full(len(axes) + flags.shape[1], PENALTY))  # not the intercept
    # Each slope is searched in units of its standard error. The first `cut` are of dense terms.
    # Only logits are returned, so the slopes are never turned back to the original terms.
    known = np.concatenate([[curvature.sum()], spreads, curvature @ flags])
    units = 1 / np.sqrt(known + penalties)
    cut = len(dense)

    def logits_of(slopes: Floats) -> Floats:
        return np.asarray(slopes[:, :cut] @ dense + (flags @ slopes[:, cut:].T).T + logit(share))

    def loss(scaled: Floats) -> tuple[float, Floats]:
        slopes = scaled.reshape(len(weights), -1) * units
        fit, errors = log_loss(logits_of(slopes), in_class, weights)
        gradient = np.hstack([errors @ dense.T, (flags.T @ errors.T).T]) + penalties * slopes
        return fit + (penalties * slopes**2).sum() / 2, (gradient * units).ravel()

    start = np.zeros(len(weights) * len(units))
    options = {"maxiter": MOST_STEPS, "ftol": TOLERANCE}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    return logits_of(found.reshape(len(weights), -1) * units)
