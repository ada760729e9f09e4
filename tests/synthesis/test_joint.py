import numpy as np
import pytest

from lvqfro import LVQFRO, JointLVQFRO
from lvqfro.synthesis.rules.push import PUSH, RIDGE, push_away


def table(rows, rare, gap=0.0):
    """Four columns, of which the first two go closely together. The classes differ in the last."""
    X, y = np.random.default_rng(0).normal(size=(rows, 4)), np.arange(rows) < rare
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    X[y, 3] += gap
    return X, y


def new_and_parents(sampler, X, y):
    new = sampler.set_params(random_state=0).fit_resample(X, y)[0][len(X) :]
    return new, X[sampler.lineage_.parent_row.dropna().to_numpy(int)]


def test_joint_draws_keep_a_correlation_that_independent_ones_lose():
    def residual(sampler):
        new, _ = new_and_parents(sampler, *table(1000, 60))
        return np.std(new[:, 1] - new[:, 0])

    assert residual(JointLVQFRO()) < 0.15 < 0.25 < residual(LVQFRO())


def test_spread_shortens_every_move():
    full, parents = new_and_parents(JointLVQFRO(), *table(1000, 60))
    short, _ = new_and_parents(JointLVQFRO(spread=0.1), *table(1000, 60))
    assert np.median((short - parents) / (full - parents)) == pytest.approx(0.1)


@pytest.mark.parametrize(("rows", "share"), [(1000, 1), (4800, 0.5), (40_000, 0.25)])
def test_the_redrawn_share_falls_with_size_and_no_row_is_a_copy(rows, share):
    assert np.not_equal(*new_and_parents(JointLVQFRO(), *table(rows, 300))).any(1).mean() > 0.995
    new, parents = new_and_parents(JointLVQFRO(ignore_relations=["all"]), *table(rows, 300))
    assert (new != parents).mean() == pytest.approx(share + (1 - share) ** 4 / 4, abs=0.02)
    assert (new != parents).any(axis=1).all()


def test_the_push_follows_fishers_direction():
    X, y = table(2000, 100, gap=2)
    gap = X[y].mean(axis=0) - X[~y].mean(axis=0)
    direction = np.linalg.solve(np.cov(X[~y].T, bias=True) + RIDGE * np.eye(4), gap)
    expected = PUSH * direction * (direction @ gap) / (direction @ direction)
    assert push_away(X[y], X[~y]) == pytest.approx(expected, abs=0.01)


def test_new_rows_lean_away_but_stay_among_the_real_ones():
    new, parents = new_and_parents(JointLVQFRO(), *table(1000, 100, gap=40))
    assert 0.2 < new[:, 3].mean() - parents[:, 3].mean() < parents[:, 3].std()


@pytest.mark.parametrize("sampler", [JointLVQFRO, LVQFRO])
def test_sampled_weights_follow_the_exact_ones(sampler, monkeypatch):
    X, y = table(6000, 600, gap=1.5)
    exact = sampler(random_state=0).fit(X, y).rules_.weight
    monkeypatch.setattr("lvqfro.synthesis.rules.learning.EXACT_MATCHES", 0)
    monkeypatch.setattr("lvqfro.synthesis.rules.learning.SAMPLED_MATCHES", 2_000_000)
    sampled = sampler(random_state=0).fit(X, y).rules_.weight
    assert 0.85 < exact.corr(sampled) < 1
