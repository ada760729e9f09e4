import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from lvqfro.study import SupportFunctionMachine


@parametrize_with_checks([SupportFunctionMachine(n_directions=4)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cost", [0.1, 1, 10])
def test_reaches_the_optimum_of_the_primal_programme(cost):
    rng = np.random.default_rng(0)
    signs = np.where(np.arange(40) < 12, 1, -1)
    sets = rng.normal(size=(40, 3, 2)) + signs[:, None, None] / 2 + 3
    machine = SupportFunctionMachine(C=cost, n_directions=5).fit(sets, signs)
    slack = np.maximum(0, 1 - signs * machine.decision_function(sets))

    support = (sets @ machine.directions_.T).max(axis=1)
    signed = np.column_stack([support, np.ones(40)]) * signs[:, None]
    prices = [1] * support.shape[1] + [0]
    primal = linprog(
        prices * 2 + [cost] * 40, -np.hstack([signed, -signed, np.eye(40)]), -np.ones(40)
    )
    assert np.abs(machine.coef_).sum() + cost * slack.sum() == pytest.approx(primal.fun)


def test_tells_apart_sets_with_one_mean_and_one_bounding_box():
    rng = np.random.default_rng(0)
    slopes = np.tile([1, -1], 20)
    lines = [np.linspace(-1, 1, rng.integers(2, 9))[:, None] * [1, slope] for slope in slopes]
    assert cross_val_score(SupportFunctionMachine(), lines, slopes).mean() == 1
    assert cross_val_score(SupportFunctionMachine(n_directions=0), lines, slopes).mean() == 0.5


def test_a_row_is_a_set_of_one_point():
    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 3
    machine = SupportFunctionMachine().fit(X, y)
    assert machine.decision_function(X[:, None]) == pytest.approx(machine.decision_function(X))


def test_refuses_an_empty_set():
    with pytest.raises(ValueError, match="0 sample"):
        SupportFunctionMachine().fit([np.ones((2, 2)), np.ones((0, 2))], [0, 1])
