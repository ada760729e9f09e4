import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.utils.estimator_checks import parametrize_with_checks

from lvqfro.study import FID
from lvqfro.study.fid import decompose


@parametrize_with_checks([FID()])
def test_imbalanced_learn_checks(estimator, check):
    check(estimator)


def test_worked_example():
    X, y = np.array([[0], [1], [4], [10]] + [[20]] * 6), [1] * 4 + [0] * 6
    X_new, y_new = FID().fit_resample(X, y)
    assert X_new[10:, 0] == pytest.approx([1.8421, 7.75], abs=1e-4)
    assert (X_new[:10] == X).all()
    assert list(y_new[10:]) == [1, 1]


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=20), st.integers(1, 40))
def test_matches_the_definition(values, gaps):
    x = np.array(values, float)
    step = np.ptp(x) / gaps or 1
    expected = []
    for centre in x.min() + (np.arange(gaps) + 0.5) * step:
        weights = np.maximum(0, 1 - np.abs(x - centre) / step).round(9)
        expected.append(np.average(x, weights=weights) if weights.any() else x.mean())
    assert decompose(x, gaps) == pytest.approx(expected, abs=1e-6)
