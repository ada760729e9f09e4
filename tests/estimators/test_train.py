"""`lvqfro.train` gives a model that is good, calibrated, and needs nothing else to serve."""

import copy
import shutil

import joblib
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import lvqfro
from lvqfro.table.models.trees import Blend
from lvqfro.versions import Store
from tests.evaluation.tables import quicken
from tests.tables import ROOT, publish


def orders(rows, seed=0):
    """The table, and each row's true probability of fraud."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "order_id": [f"order {seed}-{n}" for n in range(rows)],
            "amount": rng.normal(size=rows),
            "shop": rng.choice(["north", "south", "web"], rows),
            "noise": rng.normal(size=rows),
        }
    )
    true = expit(1.5 * table.amount + 2 * (table.shop == "web") - 3.7).to_numpy()
    return table.assign(y=np.where(rng.random(rows) < true, "fraud", "honest")), true


TABLE = orders(3000)[0]
FRESH, TRUE = orders(10_000, 1)


def fraud(model, rows=FRESH):
    return model.predict_proba(rows)[:, 0]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("train")
    with pytest.MonkeyPatch.context() as monkeypatch:
        quicken(monkeypatch, folds=3)
        monkeypatch.setattr("lvqfro.evaluation.advice.advised_trial", lambda *_: "guided")
        publish(TABLE, folder, evaluate=True, method="guided", allow_worse=True)
    return folder / "out"


@pytest.fixture(scope="module")
def best(out):
    return lvqfro.train(out, n_jobs=1)


def test_the_best_model_is_calibrated_and_flags_the_stated_share(best, out):
    assert list(best.classes_) == ["fraud", "honest"]
    assert list(best.feature_names_in_) == ["amount", "shop", "noise"]
    assert np.abs(fraud(best) - TRUE).mean() < 0.025
    untouched = LGBMClassifier(verbose=-1).fit(*lvqfro.load(out, rows="real"))
    by_default = untouched.predict_proba(lvqfro.to_features(FRESH, out))[:, 1]
    is_fraud = FRESH.y == "fraud"
    assert roc_auc_score(is_fraud, fraud(best)) > roc_auc_score(is_fraud, by_default) + 0.01

    flagged = best.predict(FRESH) == "fraud"
    assert (flagged == (fraud(best) >= best.threshold_)).all()
    stated = Store(out).get().manifest.advice.flagged["fraud"].share
    assert flagged.mean() == pytest.approx(stated, rel=0.15)
    assert best.flagged_ == pytest.approx(stated, rel=0.02)


def test_it_is_the_same_at_any_thread_count_and_after_saving(best, out, tmp_path):
    copied = shutil.copytree(out, tmp_path / "out", symlinks=True)
    joblib.dump(lvqfro.train(copied, n_jobs=3), tmp_path / "model.joblib")
    shutil.rmtree(copied)
    assert (fraud(joblib.load(tmp_path / "model.joblib")) == fraud(best)).all()


def test_it_works_with_the_tools_of_scikit_learn_and_cannot_be_refitted(best):
    rows = FRESH[:1000]
    found = permutation_importance(best, rows, rows.y, scoring="roc_auc", n_repeats=1)
    assert rows.columns[found.importances_mean.argmax()] == "amount"
    assert best.predict(rows[:0]).shape == (0,)
    with pytest.raises(lvqfro.InputError, match="train anew"):
        best.fit(rows, rows.y)
    stricter = copy.copy(best)
    stricter.threshold_ = 0.9
    assert (stricter.predict(rows) == "fraud").sum() == (fraud(best, rows) >= 0.9).sum()


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=30, max_depth=3),
        CatBoostClassifier(30, depth=3),
        RandomForestClassifier(30, min_samples_leaf=3),  # it learns its rows by heart
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["shop"]), ("passthrough", ["amount"])),
            LogisticRegression(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_your_model_on_balanced_rows_gets_its_own_calibration_and_threshold(out, model):
    trained = lvqfro.train(out, model=model, n_jobs=1)
    assert type(trained.estimator_) is type(model) and trained.estimator_ is not model
    assert fraud(trained).mean() == pytest.approx(TRUE.mean(), rel=0.12)
    assert np.abs(fraud(trained) - TRUE).mean() < 0.06
    assert (trained.predict(FRESH) == "fraud").mean() == pytest.approx(trained.flagged_, rel=0.15)


def test_your_model_gets_the_advised_rows_and_is_calibrated_on_validation_rows(tmp_path):
    sizes = []

    class Counting(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            sizes.append(len(y))
            return super().fit(X, y, sample_weight)

    publish(TABLE, tmp_path, method="joint", validation_share=0.3)
    trained = lvqfro.train(tmp_path / "out", model=Counting())
    assert sizes == [len(lvqfro.read(tmp_path / "out"))]
    assert np.abs(fraud(trained) - TRUE).mean() < 0.03


def test_rows_that_were_dropped_or_weigh_more_count_in_the_probabilities(tmp_path):
    table = TABLE.assign(w=np.where(TABLE.y == "fraud", 2, 1))
    publish(table, tmp_path, method="joint", majority_share=0.3, weight_column="w")
    doubled_odds = 2 * TRUE / (1 + TRUE)
    for model in (None, LogisticRegression()):
        trained = lvqfro.train(tmp_path / "out", model=model, n_jobs=1)
        assert np.abs(fraud(trained) - doubled_odds).mean() < 0.045


def test_the_runs_own_model_is_handed_over_where_it_did_best(tmp_path, monkeypatch):
    quicken(monkeypatch, folds=3)  # which cripples the early-stopped model
    publish(TABLE, tmp_path, evaluate=True, method="joint", model="LogisticRegression")
    assert isinstance(lvqfro.train(tmp_path / "out").estimator_, LogisticRegression)


def test_the_threshold_serves_the_runs_metric(tmp_path):
    publish(TABLE, tmp_path, method="joint", metric="recall_at_fpr", false_positive_rate=0.1)
    flagged = lvqfro.train(tmp_path / "out", n_jobs=1).predict(FRESH) == "fraud"
    assert flagged[FRESH.y == "honest"].mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("model", [None, LogisticRegression()], ids=["best", "own"])
def test_several_classes_keep_their_labels(model, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(5000, 2)), columns=["a", "b"])
    true = softmax(np.column_stack([2 * rows - 3, np.zeros(5000)]), axis=1)
    labels = 1 + (rng.random((5000, 1)) > true.cumsum(axis=1)).sum(axis=1)  # 3 is the largest
    publish(rows.assign(y=labels)[:2000], tmp_path, method="joint")
    trained = lvqfro.train(tmp_path / "out", model=model, n_jobs=1)
    assert list(trained.classes_) == [1, 2, 3]
    assert np.abs(trained.predict_proba(rows[2000:]) - true[2000:]).mean() < 0.035
    assert list(trained.predict({"a": [3, -1, -1], "b": [-1, 3, -1]})) == [1, 2, 3]


def test_hundreds_of_postcodes_beat_a_model_made_by_hand(tmp_path, monkeypatch):
    monkeypatch.setattr("lvqfro.estimators.training.train.SMALL_CELLS", 0)
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 600, 40_000)
    table = pd.DataFrame({"postcode": 10_000 + 97 * codes, "x": rng.normal(size=len(codes))})
    true = expit(rng.normal(0, 0.8, 600)[codes] + 0.5 * table.x - 2.5)
    table["y"] = rng.random(len(codes)) < true
    version = publish(table[:20_000], tmp_path, method="joint", find_group=False)
    assert version.manifest.numeric_codes == ["postcode"]
    assert lvqfro.load(tmp_path / "out")[0].postcode.dtype == float  # as in the user's own table
    test = table[20_000:]
    ours = roc_auc_score(test.y, lvqfro.train(tmp_path / "out").predict_proba(test)[:, 1])
    as_number = LGBMClassifier(verbose=-1).fit(table[["postcode", "x"]][:20_000], table.y[:20_000])
    assert ours > roc_auc_score(test.y, as_number.predict_proba(test[["postcode", "x"]])[:, 1])


def test_a_numeric_target_has_predictions_and_expected_values(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=8000), "kind": rng.choice(["a", "b"], 8000)})
    table["y"] = np.exp(0.6 * table.x + rng.normal(0, 0.6, 8000))
    publish(table[:2000], tmp_path, method="joint")
    fresh = table[2000:]
    for model in (None, Ridge()):
        trained = lvqfro.train(tmp_path / "out", model=model, n_jobs=1)
        assert trained.predict(fresh).mean() > 1.2 * fresh.y.mean()
        assert trained.predict_expected(fresh).mean() == pytest.approx(fresh.y.mean(), rel=0.06)
    with pytest.raises(lvqfro.InputError, match="give a regressor"):
        lvqfro.train(tmp_path / "out", model=LogisticRegression())


@pytest.mark.parametrize(
    "output", sorted(ROOT.glob("tests/released/*/output")), ids=lambda path: path.parent.name
)
def test_released_versions_train(output):
    for version in Store(output).versions():
        rows = lvqfro.read(output, version.number, part="holdout")
        truth = rows[version.manifest.target]
        trained = lvqfro.train(output, version.number, n_jobs=1)
        if version.manifest.rare:
            X, y, weights = lvqfro.load(output, version.number, weights=True)
            by_hand = LGBMRegressor(verbose=-1).fit(X, y, weights)
            expected = by_hand.predict(lvqfro.to_features(rows, output, version.number))
            assert trained.predict(rows) == pytest.approx(expected)
            continue
        own = lvqfro.train(output, version.number, model=LogisticRegression(), n_jobs=1)
        for model in (trained, own):
            assert list(model.classes_) == sorted(set(truth))
            assert roc_auc_score(truth, model.predict_proba(rows)[:, 1]) > 0.6


def test_mistakes_are_named(out):
    for options, message in [
        ({"model": Ridge()}, "give a classifier"),
        ({"model": "xgboost"}, "must be an estimator object"),
        ({"version": LogisticRegression()}, "model="),
        ({"version": 9}, "no version 9"),
    ]:
        with pytest.raises(lvqfro.InputError, match=message):
            lvqfro.train(out, **options)


def test_merged_trees_give_the_same_sum():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 9, 500), rng.normal(size=(500, 2))])
    X[::7, 1] = np.nan
    y = (X[:, 0] % 2 + X[:, 2] > 1).astype(int)
    model = LGBMClassifier(n_estimators=5, verbose=-1)
    narrow = copy.copy(model).fit(X[:, :2], y, categorical_feature=[0]).booster_
    wide = model.fit(X, y).booster_
    expected = 0.3 * narrow.predict(X[:, :2], raw_score=True) + 2 * wide.predict(X, raw_score=True)
    assert Blend([narrow, wide], [0.3, 2], 1).merged()(X) == pytest.approx(expected + 1)


def test_a_class_that_occurs_only_early_is_still_learned(tmp_path):
    table = TABLE[:1500].assign(hour=np.arange(1500))
    table.loc[(table.hour < 400) & (table.noise > 1), "y"] = "early"
    publish(table, tmp_path, method="joint", time_column="hour")
    with pytest.warns(UserWarning, match="'early' on both sides"):
        model = lvqfro.train(tmp_path / "out", n_jobs=1)
    assert roc_auc_score(FRESH.noise > 1, model.predict_proba(FRESH)[:, 0]) > 0.9


def test_a_model_that_only_guesses_says_so(tmp_path):
    publish(TABLE[["noise", "y"]][:200], tmp_path, method="joint")
    with pytest.warns(UserWarning, match="cannot be told from guessing"):
        lvqfro.train(tmp_path / "out", n_jobs=1)


def test_a_pipeline_gets_a_number_that_the_sources_type_cannot_hold(tmp_path):
    table = TABLE.assign(amount=(TABLE.amount * 20).astype("int8"))[["amount", "y"]]
    publish(table, tmp_path, method="joint")
    model = lvqfro.train(tmp_path / "out", model=make_pipeline(LogisticRegression()))
    assert (np.diff(fraud(model, {"amount": [5, 5.7, 127, 130]})) > 0).all()
