import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.utils.estimator_checks import parametrize_with_checks

from lvqfro.study import SupportFunctionMachine


@parametrize_with_checks([SupportFunctionMachine()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cost", [0.1, 1, 10])
def test_reaches_the_optimum_of_the_primal_programme(cost):
    rng = np.random.default_rng(0)
    signs = np.where(np.arange(40) < 12, 1, -1)
    rows = rng.normal(size=(40, 3)) + signs[:, None] / 2 + 3
    machine = SupportFunctionMachine(C=cost).fit(rows, signs)
    slack = np.maximum(0, 1 - signs * machine.decision_function(rows))

    signed = np.column_stack([rows, np.ones(40)]) * signs[:, None]
    prices = [1] * rows.shape[1] + [0]
    primal = linprog(
        prices * 2 + [cost] * 40, -np.hstack([signed, -signed, np.eye(40)]), -np.ones(40)
    )
    assert np.abs(machine.coef_).sum() + cost * slack.sum() == pytest.approx(primal.fun)
