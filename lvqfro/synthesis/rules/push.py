"""The joint method's push: a small step for all of a class's new rows, away from the other rows.

Balancing moves a model's border too far into the other classes. The push takes part of that back.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from lvqfro.table.arrays import Floats

PUSH = 0.25  # as a share of the gap between the two sides
RIDGE = 0.1  # is added to each column's variance


def push_away(inside: Floats, outside: Floats) -> Floats:
    """The step along Fisher's direction, for standardized rows of the class and the rest."""
    mean = outside.mean(axis=0, dtype=np.float64)
    gap = inside.mean(axis=0, dtype=np.float64) - mean
    centred = outside - mean
    if not gap.any():
        return np.zeros(len(gap))

    def covariance_times(vector: Floats) -> Floats:
        # With no covariance matrix, wide tables cost no more per column than narrow ones.
        projected = np.einsum("rc,c->r", centred, vector)
        product = np.einsum("rc,r->c", centred, projected) / len(centred)
        return np.asarray(product + RIDGE * vector)

    # Fisher's direction solves covariance × direction = gap. The gap is then projected onto it.
    covariance = LinearOperator((len(gap), len(gap)), covariance_times, dtype=np.float64)
    direction, _ = cg(covariance, gap, rtol=1e-3, maxiter=50)
    return np.asarray(PUSH * direction * (direction @ gap) / (direction @ direction))
