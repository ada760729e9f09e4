import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, recall_score, roc_auc_score

from lvqfro.evaluation.metrics import FOLD_DEPENDENCE, Scorer, decision_quality, estimate
from lvqfro.evaluation.verdict import Judge

RARE = np.array([1])


def score(labels, scores, weights=None, clusters=None):
    weights = np.ones(len(labels)) if weights is None else weights
    clusters = np.arange(len(labels)) if clusters is None else clusters
    scorer = Scorer(labels, weights, clusters, RARE, 0)
    margins = np.column_stack([np.zeros(len(labels)), scores])
    return scorer, scorer.score(margins, margins.argmax(axis=1))


@given(seed=st.integers(0, 1000), decimals=st.integers(0, 3))
def test_metrics_equal_those_of_scikit_learn(seed, decimals):
    rng = np.random.default_rng(seed)
    y, weights = (np.arange(80) < 15).astype(int), rng.uniform(1, 9, 80)
    scores = (rng.normal(size=80) + y - 0.5).round(decimals)
    called = (scores > 0).astype(int)
    expected = {
        "gmean": np.sqrt(recall_score(y, called, average=None, sample_weight=weights).prod()),
        "f1": f1_score(y, called, sample_weight=weights),
        "auc": roc_auc_score(y, scores, sample_weight=weights),
        "ap": average_precision_score(y, scores, sample_weight=weights),
    }
    expected["score"] = np.mean(list(expected.values()))
    found = {name: draws[0] / 100 for name, draws in score(y, scores, weights)[1].items()}
    assert found == pytest.approx(expected)
    assert decision_quality(called, y, weights, RARE, "f1") == pytest.approx(expected["f1"])


def test_errors_match_the_spread_between_samples_and_ignore_repeats_within_a_cluster():
    y, rng = (np.arange(500) < 60).astype(int), np.random.default_rng(0)
    samples = rng.normal(size=(200, 500)) + y
    spread = 100 * np.std([roc_auc_score(y, scores) for scores in samples])
    error = estimate(score(y, samples[0])[1]["auc"]).error
    assert error / FOLD_DEPENDENCE == pytest.approx(spread, rel=0.25)
    rows = np.tile(np.arange(500), 5)
    repeated = score(y[rows], samples[0][rows], clusters=rows)[1]
    assert estimate(repeated["auc"]).error == pytest.approx(error)


@pytest.mark.parametrize(("edge", "chosen"), [(0.0, "incumbent"), (1.0, "rival")])
def test_only_a_clear_gain_changes_the_choice(edge, chosen):
    y, rng = (np.arange(1000) < 100).astype(int), np.random.default_rng(0)
    plain = sorted(rng.normal(size=(2, 1000)) + y, key=lambda s: roc_auc_score(y, s))
    scorer, incumbent = score(y, plain[0])
    draws = {"untouched table": incumbent, "incumbent": incumbent}
    draws["rival"] = score(y, plain[1] + edge * y)[1]
    assert draws["rival"]["auc"][0] > incumbent["auc"][0]
    assert Judge(scorer, draws, "auc").choose(["incumbent", "rival"], "incumbent") == chosen
