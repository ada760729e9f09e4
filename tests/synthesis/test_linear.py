import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from lvqfro.synthesis.guided.linear import PENALTY, additive_terms, fit_logits


@pytest.mark.parametrize(("rows", "flags"), [(1_500, 30), (120, 300), (400, 0)])
def test_each_fold_gets_its_ridge_regression_although_terms_repeat(rows, flags):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 6, rows), rng.random((rows, flags)) < 0.2]).astype(float)
    X = np.column_stack([X, X[:, 1:4]])
    in_class = X[:, :3].sum(axis=1) + 2 * rng.normal(size=rows) > 5
    terms = additive_terms(X, np.arange(X.shape[1]) == 0)
    learned = np.arange(rows) % 3 != np.arange(3)[:, np.newaxis]
    plain = np.hstack([terms.numbers, terms.categories.toarray()])
    for logits, own in zip(fit_logits(terms, in_class, 1.0 * learned), learned, strict=True):
        peer = LogisticRegression(C=1 / PENALTY, tol=1e-8, max_iter=1_000)
        expected = peer.fit(plain[own], in_class[own]).decision_function(plain)
        assert np.abs(logits - expected).max() < 0.1
