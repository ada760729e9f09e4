import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    precision_recall_curve,
    recall_score,
    roc_auc_score,
    roc_curve,
)

from lvqfro.evaluation.scoring.metrics import FOLD_DEPENDENCE, Goal, Scorer, estimate
from lvqfro.evaluation.scoring.metrics import Tested as Rows
from lvqfro.evaluation.scoring.thresholds import top, tune
from lvqfro.evaluation.verdict import Judge

RARE = np.array([1])


def two_columns(scores):
    return np.column_stack([expit(-scores), expit(scores)])


def score(labels, scores, weights=None, clusters=None, **goal):
    weights = np.ones(len(labels)) if weights is None else weights
    rows = np.arange(len(labels))
    tested = Rows(rows, labels, weights, rows if clusters is None else clusters)
    scorer = Scorer(tested, RARE, 0, Goal(**goal), 0)
    return scorer, scorer.score(two_columns(scores), 1 * (scores > 0))


@settings(max_examples=15)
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
    expected["ranking"] = (expected["auc"] + expected["ap"]) / 2
    found = {name: draws[0] / 100 for name, draws in score(y, scores, weights)[1].items()}
    assert found == pytest.approx(expected)

    def value(metric, **goal):
        return score(y, scores, weights, metric=metric, **goal)[1][metric][0] / 100

    alarms, recalls, _ = roc_curve(y, scores, sample_weight=weights)
    assert value("recall_at_fpr", false_positive_rate=0.2) == pytest.approx(
        np.interp(0.2, alarms, recalls)
    )
    top = scores >= np.sort(scores)[-20]
    share = weights[top].sum() / weights.sum()
    assert value("precision_at_k", top_share=share) == pytest.approx(
        np.average(y[top], weights=weights[top])
    )
    costs = np.where(y == called, 0, np.where(y, 7, 1))
    assert value("cost", miss_cost=7) == pytest.approx(np.average(costs, weights=weights))

    precision, recall, _ = precision_recall_curve(y, scores, sample_weight=weights)
    curve = [precision[:-1][recall[:-1] >= r - 1e-9].max() for r in np.linspace(0, 1, 21)]
    found = score(y, scores, weights)[0].precisions(two_columns(scores))
    assert found == pytest.approx(100 * np.array(curve), abs=0.01)


def test_a_threshold_flags_the_share_that_was_asked_for():
    y, rng = (np.arange(2000) < 200).astype(int), np.random.default_rng(0)
    scores = rng.normal(size=2000) + y
    for metric, among in (("recall_at_fpr", y == 0), ("precision_at_k", y >= 0)):
        scorer, _ = score(y, scores, metric=metric, false_positive_rate=0.05, top_share=0.05)
        threshold = tune(scorer, two_columns(scores), y >= 0).value
        assert np.mean(expit(scores[among]) >= threshold) == pytest.approx(0.05, abs=0.001)


def test_errors_match_the_spread_between_samples_and_ignore_repeats_within_a_cluster():
    y, rng = (np.arange(500) < 60).astype(int), np.random.default_rng(0)
    samples = rng.normal(size=(200, 500)) + y
    spread = 100 * np.std([roc_auc_score(y, scores) for scores in samples])
    error = estimate(score(y, samples[0])[1]["auc"]).error
    assert error / FOLD_DEPENDENCE == pytest.approx(spread, rel=0.25)

    def own_auc(rows, weights, probabilities, predicted):
        return 100 * roc_auc_score(y[rows], probabilities[:, 1])

    own = estimate(score(y, samples[0], metric="own", custom=own_auc)[1]["own"])
    assert own.error == pytest.approx(error, rel=0.25)
    rows = np.tile(np.arange(500), 5)
    repeated = score(y[rows], samples[0][rows], clusters=rows)[1]
    assert estimate(repeated["auc"]).error == pytest.approx(error)


@pytest.mark.parametrize(("edge", "chosen"), [(0.0, "incumbent"), (1.0, "rival")])
def test_only_a_clear_gain_changes_the_choice(edge, chosen):
    y, rng = (np.arange(1000) < 100).astype(int), np.random.default_rng(0)
    plain = sorted(rng.normal(size=(2, 1000)) + y, key=lambda s: roc_auc_score(y, s))
    scorer, incumbent = score(y, plain[0], metric="auc")
    draws = {"tuned threshold": incumbent, "incumbent": incumbent}
    draws["rival"] = score(y, plain[1] + edge * y)[1]
    assert draws["rival"]["auc"][0] > incumbent["auc"][0]
    assert Judge(scorer, draws).choose(["incumbent", "rival"], "incumbent") == chosen


def test_the_threshold_moves_less_than_the_best_one_of_each_sample():
    y, rng, every = (
        (np.arange(4000) < 240).astype(int),
        np.random.default_rng(0),
        np.ones(4000, bool),
    )
    signal, ours, best = rng.normal(size=4000) + 0.8 * y, [], []
    for _ in range(12):  # each night's model errs a little differently
        scores = signal + 0.3 * rng.normal(size=4000)
        found = tune(score(y, scores)[0], two_columns(scores), every)
        precision, recall, cuts = precision_recall_curve(y, expit(scores))
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-9)
        ours.append(np.mean(expit(scores) >= found.value))
        best.append(np.mean(expit(scores) >= cuts[f1.argmax()]))
        assert found.low < found.value < found.high
        assert f1_score(y, expit(scores) >= found.value) > 0.85 * f1.max()  # which is lucky
    assert np.std(np.log(ours)) < 0.7 * np.std(np.log(best))


def test_the_last_number_of_alerts_stays_unless_it_is_clearly_worse():
    y, rng, every = (
        (np.arange(4000) < 240).astype(int),
        np.random.default_rng(0),
        np.ones(4000, bool),
    )
    scores = rng.normal(size=4000) + 1.2 * y
    scorer, risks = score(y, scores)[0], expit(scores)

    def flagged(before):
        incumbent = before and top(risks, np.ones(4000), before)
        return np.mean(risks >= tune(scorer, two_columns(scores), every, incumbent).value)

    fresh = flagged(None)
    assert flagged(1.2 * fresh) == pytest.approx(1.2 * fresh, abs=0.001)
    assert flagged(0.7) == pytest.approx(fresh, rel=0.05)


@pytest.mark.parametrize(
    ("gains", "outcome"), [([4, 5, 4, 5, 4, 5], "helps"), ([-4, 14, 0, 12, -2, 7], "uncertain")]
)
def test_the_error_covers_how_a_gain_varies_between_periods(gains, outcome):
    y, rng = (np.arange(6000) < 600).astype(int), np.random.default_rng(0)
    plain = rng.normal(size=6000) + y
    scorer, before = score(y, plain, metric="auc")
    draws = {"tuned threshold": before, "new": score(y, plain + 0.22 * y)[1]}
    noise = np.append(0, rng.normal(0, 0.6, 20))
    periods = {"tuned threshold": [70 + 0 * noise] * 6, "new": [70 + g + noise for g in gains]}
    judge = Judge(scorer, draws, periods)
    assert judge.pooled_gain("new", "tuned threshold").error < 0.5
    assert judge.gain("new", "tuned threshold").error == pytest.approx(
        np.std(gains, ddof=1), abs=0.5
    )
    assert judge.verdict("new", 1)[0] == outcome


def test_worse_goes_by_the_error_that_it_prints():
    y, rng = (np.arange(6000) < 600).astype(int), np.random.default_rng(0)
    plain = rng.normal(size=6000) + y
    scorer, before = score(y, plain, metric="auc")
    draws = {"tuned threshold": before, "new": score(y, plain - 0.15 * y)[1]}
    noise = np.append(0, rng.normal(0, 0.6, 20))
    for losses, outcome in (([3] * 6, "worse"), ([0, 0, 0, 0, 9, 9], "no gain")):
        periods = {"tuned threshold": [70 + 0 * noise] * 6, "new": [70 - n + noise for n in losses]}
        assert Judge(scorer, draws, periods).verdict("new", 1)[0] == outcome
