"""Small regressions that tell how closely other columns determine one."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from lvqfro.table.arrays import Flags, Floats, Ints

MOST_INPUTS = 24  # of a line
MOST_TERMS = 35  # of a polynomial
ROWS_PER_TERM = 8  # with fewer, a fit is close by chance
CURVE_ROWS = 600  # enough to tell whether a polynomial fits
TAIL = 0.05  # of the rows on each side: exceptions, which no spread counts
FENCE = 1.5  # spreads from the median, past which a residual is an outlier


class Linear(NamedTuple):
    inputs: list[int]
    slopes: Floats
    looseness: float  # the residuals' spread, as a share of the column's own


def spread(values: Floats) -> float:
    return _spread_of_sorted(np.sort(values))


def _spread_of_sorted(ordered: Floats) -> float:
    cut = int(TAIL * len(ordered))
    return float(ordered[-1 - cut] - ordered[cut])


def _inliers(residuals: Floats) -> Flags:
    ordered = np.sort(residuals)
    median = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
    return np.asarray(np.abs(residuals - median) <= FENCE * _spread_of_sorted(ordered))


def _design(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Centred and scaled columns, and one of ones. Also gives the centres and the scales."""
    centre = X.mean(axis=0)
    scale = np.ptp(X, axis=0)
    scale[scale == 0] = np.inf  # a constant differs from its mean by rounding, which must not count
    return np.column_stack([(X - centre) / scale, np.ones(len(X))]), centre, scale


def _complete_rows(X: Floats, result: int, inputs: list[int]) -> tuple[Floats, Floats]:
    """The inputs and the result, in the rows that have them all."""
    columns = X.T[[result, *inputs]]
    columns = columns.compress(~np.isnan(columns).any(axis=0), axis=1)
    return columns[1:].T, columns[0]


def correlations(X: Floats) -> Floats:
    """With each null at its column's mean. A constant column correlates with nothing."""
    known = ~np.isnan(X)
    centred = np.where(known, X - np.nansum(X, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)  # or the squares could overflow
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return np.asarray(centred.T @ centred)


def select_inputs(gram: Floats, result: int, rows: int) -> tuple[list[int], float]:
    """Forward selection, while a column explains more than chance would. Also gives R²."""
    least_gain = max(2 * np.log(100 * len(gram)) / rows, 0.01)
    shared = gram[result].copy()
    unexplained = np.diag(gram).copy()
    left = 1.0
    unexplained[result] = 0
    inputs: list[int] = []
    basis: list[Floats] = []
    while left > 1e-12 and len(inputs) < min(MOST_INPUTS, rows // ROWS_PER_TERM):
        gains = np.where(unexplained > 1e-10, shared**2 / np.maximum(unexplained, 1e-10), 0)
        if gains[best := int(gains.argmax())] < least_gain * left:
            break
        direction = (gram[best] - sum(b * b[best] for b in basis)) / np.sqrt(unexplained[best])
        shared -= direction * direction[result]
        unexplained -= direction**2
        left -= gains[best]
        inputs.append(best)
        basis.append(direction)
    return inputs, 1 - left


def fit_linear(X: Floats, result: int, inputs: list[int]) -> Linear | None:
    """A fit that a few exceptions do not bend, without the inputs that it hardly needs."""
    given, y = _complete_rows(X, result, inputs)
    enough = inputs and len(y) >= ROWS_PER_TERM * (len(inputs) + 2)
    if not enough or not (own := spread(y)):
        return None
    slopes, residuals = _trimmed_fit(given, y)
    left = spread(residuals)
    needed = np.abs(slopes) * np.ptp(given, axis=0) > max(left / 2, 1e-7 * own)
    if needed.any() and not needed.all():
        return fit_linear(X, result, [n for n, keep in zip(inputs, needed, strict=True) if keep])
    return Linear(inputs, slopes, left / own)


def _trimmed_fit(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Least squares, again without far outliers. Gives the slopes and every row's residual."""
    design, _, scale = _design(X)
    y = y - y.mean()
    kept = np.ones(len(y), bool)
    for _ in range(3):
        solution = _least_squares(design[kept], y[kept])
        residuals = y - design @ solution
        near = _inliers(residuals)
        if (near == kept).all():
            break
        kept = near
    return solution[:-1] / scale, residuals


def _least_squares(design: Floats, y: Floats) -> Floats:
    """The normal equations are far quicker than an SVD. One refinement restores the digits."""
    inverse = np.linalg.pinv(design.T @ design, 1e-13, hermitian=True)
    solution = inverse @ (y @ design)
    return np.asarray(solution + inverse @ ((y - design @ solution) @ design))


def fit_absolute(X: Floats, y: Floats, sizes: Floats, slopes: Floats) -> tuple[Floats, float]:
    """Refit a line for residuals times `sizes`, without outliers. Gives slopes and intercept."""
    left = y - X @ slopes
    design, centre, scale = _design(X)
    weights = sizes * _inliers(left)
    change = np.linalg.lstsq(design * weights[:, np.newaxis], left * weights, rcond=None)[0]
    return slopes + change[:-1] / scale, float(change[-1] - change[:-1] / scale @ centre)


def polynomial_looseness(X: Floats, result: int, inputs: list[int]) -> float:
    """As `Linear.looseness`, for a polynomial of the highest degree that the rows allow."""
    given, y = (part[:CURVE_ROWS] for part in _complete_rows(X, result, inputs))
    most_terms = min(len(y) / ROWS_PER_TERM, MOST_TERMS)
    for degree in (4, 3, 2):
        terms = list(combinations_with_replacement(range(len(inputs) + 1), degree))[:-1]
        if inputs and len(terms) <= most_terms and (own := spread(y)):
            products = _design(given)[0].T[np.array(terms)].prod(axis=1).T
            residuals = _trimmed_fit(products, y)[1]
            return float(spread(residuals) / own / np.sqrt(1 - len(terms) / len(y)))
    return np.inf


def within_codes(values: Floats, codes: Ints) -> Floats:
    """Each value's distance from the mean of the others with its code. NaN where there are none."""
    is_known = ~np.isnan(values)
    others = np.bincount(codes, is_known)[codes] - 1
    sums = np.bincount(codes, np.where(is_known, values, 0))[codes]
    return np.asarray(values - (sums - values) / np.where(others > 0, others, np.nan))


def error_within_codes(values: Floats, codes: Ints) -> float:
    """The mean square of `within_codes`."""
    errors = within_codes(values, codes)
    known = errors[~np.isnan(errors)]
    return float(known @ known / len(known)) if len(known) else np.inf
