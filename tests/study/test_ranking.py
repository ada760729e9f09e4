import numpy as np
import pandas as pd
import pytest

from lvqfro.study.ranking import rank


def test_samplers_in_one_order_on_every_table():
    ranking = rank(pd.DataFrame([[4, 3, 2, 1]] * 14, columns=list("abcd")))
    assert ranking.ranks.tolist() == [1, 2, 3, 4]
    assert ranking.statistic == pytest.approx(14 * 3)
    assert ranking.critical_difference == pytest.approx(2.569 * (20 / 84) ** 0.5, abs=1e-3)
    assert ranking.groups() == [["a", "b"], ["b", "c"], ["c", "d"]]


def test_scores_that_differ_by_rounding_tie():
    ranking = rank(pd.DataFrame([[0.1 + 0.2, 0.3, 0.3]] * 20, columns=list("abc")))
    assert ranking.p_value == 1
    assert ranking.groups() == [["a", "b", "c"]]


def test_noise_is_seldom_significant():
    rng = np.random.default_rng(0)
    found = [rank(pd.DataFrame(rng.random((12, 7)))).p_value < 0.05 for _ in range(200)]
    assert 0.01 <= np.mean(found) <= 0.09
