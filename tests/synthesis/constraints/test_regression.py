import numpy as np
import pytest

from lvqfro.synthesis.constraints.regression import fit_linear, polynomial_looseness


@pytest.mark.parametrize("constant", [0.1, 1 / 3, 1993.7, 0])
def test_an_input_that_is_constant_where_the_others_are_known_changes_no_fit(constant):
    x = np.random.default_rng(0).normal(size=500)
    X = np.column_stack([3 * x, x**2, x, np.full(500, constant)])
    X[:50, 2:] = np.nan, 7
    line = fit_linear(X, 0, [2, 3])
    assert (line.inputs, line.slopes.tolist()) == ([2], [pytest.approx(3)])
    assert polynomial_looseness(X, 1, [2, 3]) < 1e-6
