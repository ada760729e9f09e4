"""Small regressions that tell how closely other columns determine one.

Here `X` has the shape (rows, columns), and `result` and `inputs` are places among its columns.
"""

from itertools import combinations_with_replacement, compress
from typing import NamedTuple

import numpy as np

from lvqfro.table.arrays import Flags, Floats, Ints

MOST_INPUTS = 24  # of a line
MOST_TERMS = 35  # of a polynomial
ROWS_PER_TERM = 8  # with fewer, a fit is close by chance
CURVE_ROWS = 600  # enough to tell whether a polynomial fits
TAIL = 0.05  # of the rows on each side: exceptions, which no spread counts
FENCE = 1.5  # spreads from the median, past which a residual is an outlier
MOST_FITS = 3  # of one line, each without the outliers of the fit before
LEAST_GAIN = 0.01  # the share of the remaining variance that a further input must explain


class Linear(NamedTuple):
    inputs: list[int]
    slopes: Floats
    looseness: float  # the residuals' spread, as a share of the column's own


class Selection(NamedTuple):
    inputs: list[int]
    explained: float  # R²


class _Design(NamedTuple):
    matrix: Floats  # the centred and scaled columns, and last a column of ones
    centres: Floats
    scales: Floats


def spread(values: Floats) -> float:
    """The range of the values, without their tails."""
    return _spread_of_sorted(np.sort(values))


def _spread_of_sorted(ordered: Floats) -> float:
    cut = int(TAIL * len(ordered))
    return float(ordered[-1 - cut] - ordered[cut])


def _inliers(residuals: Floats) -> Flags:
    ordered = np.sort(residuals)
    count = len(ordered)
    median = (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
    return np.asarray(np.abs(residuals - median) <= FENCE * _spread_of_sorted(ordered))


def _design(X: Floats) -> _Design:
    centres = X.mean(axis=0)
    scales = np.ptp(X, axis=0)
    # A constant differs from its mean by rounding, which must not count.
    scales[scales == 0] = np.inf
    matrix = np.column_stack([(X - centres) / scales, np.ones(len(X))])
    return _Design(matrix, centres, scales)


def _complete_rows(X: Floats, result: int, inputs: list[int]) -> tuple[Floats, Floats]:
    """The inputs and the result, in the rows that have them all."""
    columns = X.T[[result, *inputs]]
    columns = columns.compress(~np.isnan(columns).any(axis=0), axis=1)
    return columns[1:].T, columns[0]


def correlations(X: Floats) -> Floats:
    """The correlation matrix, with nulls at their column's mean. A constant column gets 0."""
    known = ~np.isnan(X)
    means = np.nansum(X, axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, X - means, 0)
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)  # or the squares could overflow
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return np.asarray(centred.T @ centred)


def select_inputs(gram: Floats, result: int, rows: int) -> Selection:
    """Forward selection from `correlations`, while a column explains more than chance would."""
    least_gain = max(2 * np.log(100 * len(gram)) / rows, LEAST_GAIN)
    most_inputs = min(MOST_INPUTS, rows // ROWS_PER_TERM)

    # These describe what the inputs so far leave unexplained, of each column and of the result.
    covariances = gram[result].copy()  # with the result
    variances = np.diag(gram).copy()
    variances[result] = 0  # so that the result is never its own input
    unexplained = 1.0

    inputs: list[int] = []
    basis: list[Floats] = []
    while unexplained > 1e-12 and len(inputs) < most_inputs:
        gains = np.where(variances > 1e-10, covariances**2 / np.maximum(variances, 1e-10), 0)
        best = int(gains.argmax())
        if gains[best] < least_gain * unexplained:
            break
        # One step of a Cholesky factorization takes the new input out of every column.
        already_explained = sum(earlier * earlier[best] for earlier in basis)
        direction = (gram[best] - already_explained) / np.sqrt(variances[best])
        covariances -= direction * direction[result]
        variances -= direction**2
        unexplained -= gains[best]
        inputs.append(best)
        basis.append(direction)
    return Selection(inputs, 1 - unexplained)


def fit_linear(X: Floats, result: int, inputs: list[int]) -> Linear | None:
    """A fit that a few exceptions do not bend, without the inputs that it hardly needs."""
    given, y = _complete_rows(X, result, inputs)
    if not inputs or len(y) < ROWS_PER_TERM * (len(inputs) + 2):
        return None
    result_spread = spread(y)
    if not result_spread:
        return None
    slopes, residuals = _trimmed_fit(given, y)
    residual_spread = spread(residuals)

    # An input is needed if its effect stands out from the residuals, and from the floats' rounding.
    effects = np.abs(slopes) * np.ptp(given, axis=0)
    is_needed = effects > max(residual_spread / 2, 1e-7 * result_spread)
    if is_needed.any() and not is_needed.all():
        return fit_linear(X, result, list(compress(inputs, is_needed)))
    return Linear(inputs, slopes, residual_spread / result_spread)


def _trimmed_fit(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Least squares, again without far outliers. Gives the slopes and every row's residual."""
    design, _, scales = _design(X)
    y = y - y.mean()
    kept = np.ones(len(y), bool)
    for _ in range(MOST_FITS):
        solution = _least_squares(design[kept], y[kept])
        residuals = y - design @ solution
        inliers = _inliers(residuals)
        if (inliers == kept).all():
            break
        kept = inliers
    return solution[:-1] / scales, residuals


def _least_squares(design: Floats, y: Floats) -> Floats:
    """The normal equations are far quicker than an SVD. One refinement restores the digits."""
    inverse = np.linalg.pinv(design.T @ design, 1e-13, hermitian=True)
    solution = inverse @ (y @ design)
    residuals = y - design @ solution
    return np.asarray(solution + inverse @ (residuals @ design))


def fit_absolute(X: Floats, y: Floats, sizes: Floats, slopes: Floats) -> tuple[Floats, float]:
    """Refit a line for residuals times `sizes`, without outliers. Gives slopes and intercept."""
    residuals = y - X @ slopes
    design, centres, scales = _design(X)
    weights = sizes * _inliers(residuals)
    weighted_design = design * weights[:, np.newaxis]
    solution = np.linalg.lstsq(weighted_design, residuals * weights, rcond=None)[0]
    corrections = solution[:-1] / scales
    intercept = solution[-1] - corrections @ centres
    return slopes + corrections, float(intercept)


def polynomial_looseness(X: Floats, result: int, inputs: list[int]) -> float:
    """As `Linear.looseness`, for a polynomial of the highest degree that the rows allow."""
    given, y = _complete_rows(X, result, inputs)
    given = given[:CURVE_ROWS]
    y = y[:CURVE_ROWS]
    terms = _polynomial_terms(len(inputs), most=min(len(y) / ROWS_PER_TERM, MOST_TERMS))
    if not terms:
        return np.inf
    result_spread = spread(y)
    if not result_spread:
        return np.inf

    factors = _design(given).matrix.T[np.array(terms)]  # (terms, degree, rows)
    _, residuals = _trimmed_fit(factors.prod(axis=1).T, y)
    # Each term shrinks the residuals a little by chance.
    shrinkage = np.sqrt(1 - len(terms) / len(y))
    return float(spread(residuals) / result_spread / shrinkage)


def _polynomial_terms(inputs: int, most: float) -> list[tuple[int, ...]]:
    """Each term lists the columns of the design to multiply. Empty if no degree has few enough."""
    for degree in (4, 3, 2):
        # The design's column of ones gives the lower degrees. The last term would be a constant.
        terms = list(combinations_with_replacement(range(inputs + 1), degree))[:-1]
        if len(terms) <= most:
            return terms
    return []


def within_codes(values: Floats, codes: Ints) -> Floats:
    """Each value's distance from the mean of the others with its code. NaN where there are none."""
    is_known = ~np.isnan(values)
    others = np.bincount(codes, is_known)[codes] - 1
    sums = np.bincount(codes, np.where(is_known, values, 0))[codes]
    means_of_others = (sums - values) / np.where(others > 0, others, np.nan)
    return np.asarray(values - means_of_others)


def error_within_codes(values: Floats, codes: Ints) -> float:
    """The mean square of `within_codes`."""
    errors = within_codes(values, codes)
    known = errors[~np.isnan(errors)]
    return float(known @ known / len(known)) if len(known) else np.inf
