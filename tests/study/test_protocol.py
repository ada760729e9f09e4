import numpy as np
import pytest
from sklearn import metrics

from lvqfro.study import StudySettings
from lvqfro.study.metrics import measure
from lvqfro.study.protocol import COMPARED, honest_folds, score_table
from lvqfro.study.tables import StudyTable


def noise(rows=150, rare=15):
    X = np.random.default_rng(0).normal(size=(rows, 8))
    return StudyTable("noise", X, (np.arange(rows) < rare).astype(int), "1", [])


@pytest.mark.parametrize("predicted", [[1, 1, 0, 1, 1, 0, 0, 0], [0] * 8])
def test_metrics_agree_with_scikit_learn(predicted):
    truth, predicted = np.array([1, 1, 1, 0, 0, 0, 0, 0]), np.array(predicted)
    specificity, recall = metrics.recall_score(truth, predicted, average=None)
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "precision": metrics.precision_score(truth, predicted, zero_division=0),
        "specificity": specificity,
        "recall": recall,
        "f1": metrics.f1_score(truth, predicted),
        "gmean": (specificity * recall) ** 0.5,
        "auc": metrics.roc_auc_score(truth, predicted),
    }
    assert measure(truth, predicted) == pytest.approx({k: 100 * v for k, v in expected.items()})


@pytest.mark.parametrize("system", COMPARED, ids=lambda system: system.sampler)
def test_test_rows_do_not_shape_the_training_rows(system):
    table = noise(rows=40, rare=4)
    table.X[::3, 0] = np.nan
    before = list(honest_folds(table, system, 2, 0))
    table.X[-1] += 100
    after = list(honest_folds(table, system, 2, 0))
    same = [np.array_equal(a.X_train, b.X_train) for a, b in zip(before, after, strict=True)]
    assert any(same)
    assert system.sampler == "RUS" or not all(same)
    for fold in before:
        assert np.bincount(fold.y_test).tolist() == [18, 2]
        assert fold.y_train.mean() == (0.1 if system.sampler == "ORI" else 0.5)


def test_only_the_leak_finds_a_signal_in_noise():
    def auc(leaky):
        settings = StudySettings(
            classifier="svm", repeats=1, granularities=[], leaky=leaky, n_jobs=1
        )
        return score_table(noise(), settings).groupby("sampler")["auc"].mean()

    assert auc(leaky=False).max() < 65
    assert auc(leaky=True)[["SMOTE", "LVQFRO", "JointLVQFRO"]].min() > 80
