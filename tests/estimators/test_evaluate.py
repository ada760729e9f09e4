import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier
from scipy import sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import lvqfro
from lvqfro import InputError, evaluate
from lvqfro.table.models.adapter import Adapted
from tests.evaluation.tables import customers, event, quicken, trial

TABLE = event(500, 0.15, 1.5).to_pandas()
X, y = TABLE.drop(columns="y"), TABLE.y
QUICK = {"method": "joint", "n_jobs": 1}


def untouched(evidence, metric="auc"):
    return trial(evidence, "untouched table").metrics[metric].mean


@pytest.fixture(autouse=True, scope="module")
def quick():
    with pytest.MonkeyPatch.context() as monkeypatch:
        quicken(monkeypatch, folds=2)
        monkeypatch.setattr("lvqfro.evaluation.scoring.thresholds.CUSTOM_GRID_POINTS", 3)
        monkeypatch.setattr("lvqfro.evaluation.scoring.thresholds.CUSTOM_RESAMPLES", 2)
        monkeypatch.setattr("lvqfro.evaluation.scoring.metrics.CUSTOM_RESAMPLES", 4)
        yield


@pytest.fixture(scope="module")
def linear(quick):
    return evaluate(X, y, LogisticRegression(), **QUICK)


def test_it_gives_the_evidence_of_a_run(tmp_path):
    found = evaluate(X, y, "GaussianNB", **QUICK)
    ran = lvqfro.run(TABLE, "y", tmp_path, model="GaussianNB", **QUICK).manifest.evidence
    assert found.trials and found.model_dump(exclude={"notes"}) == ran.model_dump()


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, pl.from_pandas, pa.table])
def test_any_kind_of_table(convert, linear):
    found = evaluate(convert(X), y, LogisticRegression(), **QUICK)
    assert untouched(found) == pytest.approx(untouched(linear))
    assert len(found.notes) == 1


def test_a_pipeline_gets_the_columns_as_they_are_and_a_bare_model_gets_them_encoded():
    table = X.assign(colour=np.where(X.x0 > 1, "red", "blue"))
    labels = y.map({0: "no", 1: "<yes>"})
    only_colour = make_column_transformer((OneHotEncoder(), ["colour"]))
    piped = evaluate(table, labels, make_pipeline(only_colour, LogisticRegression()), **QUICK)
    bare = evaluate(table, labels, LogisticRegression(), **QUICK)
    assert 70 < untouched(piped) < untouched(bare) - 3
    assert "class weights" in piped.to_frame().index
    assert "were encoded" in str(bare)
    assert "&lt;yes&gt;" in bare._repr_html_()
    assert "<yes>" not in bare._repr_html_()


def test_scorers_agree_with_the_built_in_metrics():
    found = evaluate(X, y, GaussianNB(), "roc_auc", **QUICK)
    assert untouched(found, "roc_auc") == pytest.approx(untouched(found) / 100)
    found = evaluate(X, y, GaussianNB(), make_scorer(fbeta_score, beta=1), **QUICK)
    for each in found.trials:
        assert each.metrics[found.metric].mean == pytest.approx(each.metrics["f1"].mean / 100)


def test_an_estimator_gets_the_users_own_labels(linear):
    def recall_side(labels, weights):
        """Unweighted, the likeliest class is seldom the rare one, and G-mean is low."""
        found = evaluate(X, labels, LogisticRegression(class_weight=weights), **QUICK)
        return untouched(found, "gmean")

    weighted = recall_side(y, {1: 6})
    assert weighted > untouched(linear, "gmean") + 5
    assert recall_side(2 - y, {1: 6}) == pytest.approx(weighted, abs=1)
    assert recall_side(y.map({0: "ok", 1: "bad"}), {"bad": 6}) == pytest.approx(weighted, abs=1)


@pytest.mark.parametrize("labels", [1 - y, y.map({0: "ok", 1: "bad"})], ids=["zero", "text"])
def test_a_scorer_scores_the_rare_class(labels):
    found = evaluate(X, labels, GaussianNB(), "average_precision", **QUICK)
    assert untouched(found, "average_precision") == pytest.approx(untouched(found, "ap") / 100)


def test_model_parameters_change_a_copy_of_the_estimator():
    model = LogisticRegression()
    found = evaluate(X, y, model, model_parameters={"C": 1e-9}, **QUICK)
    assert untouched(found, "f1") == 0 and model.C == 1


def test_xgboost_takes_text_labels_and_weighs_the_rare_class():
    model = XGBClassifier(n_estimators=5, max_depth=2)
    labels, options = y.map({0: "ok", 1: "bad"}), {"model_parameters": ["scale_pos_weight=20"]}
    found = evaluate(X, labels, model, **options, **QUICK)
    assert untouched(found) > 70
    assert trial(found, "tuned threshold").threshold > 0.6  # unweighted, it is about 0.25


@pytest.mark.parametrize("quiet", [{"silent": True}, {"logging_level": "Silent"}, {}])
def test_catboost_with_its_own_categories(quiet, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"colour": np.where(X.x0 > 1, "red", "blue"), "x1": X.x1})
    model = CatBoostClassifier(5, cat_features=["colour"], class_weights=[1, 3], **quiet)
    fit = Adapted(make_pipeline(model) if not quiet else model, encode=False).fit(table, y)
    assert roc_auc_score(y, fit.predict_proba(table)[:, 1]) > 0.7
    if "silent" in quiet:
        found = evaluate(table, y, model, **QUICK)
        assert untouched(found) > 65 and "encoded" not in str(found)
    assert not capsys.readouterr().out and not list(tmp_path.iterdir())


def test_a_pipeline_with_metadata_routing_on():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    with config_context(enable_metadata_routing=True):
        found = evaluate(X, y, pipeline, **QUICK)
    weighted, plain = (trial(found, name) for name in ("class weights", "tuned threshold"))
    assert weighted.threshold > plain.threshold + 0.2


@pytest.mark.parametrize("weight", [1e-6, 1e160])
def test_the_scale_of_the_weights_does_not_matter(weight, linear):
    found = evaluate(X, y, LogisticRegression(), sample_weight=np.full(len(y), weight), **QUICK)
    assert found.verdict == linear.verdict


def test_columns_that_the_model_does_not_see_are_named():
    table = X.assign(remark=[f"free text number {n}" for n in range(len(X))])
    assert "not used to train or score: remark" in str(evaluate(table, y, "GaussianNB", **QUICK))


def test_groups_are_given_named_found_or_switched_off():
    table, model = customers(), KNeighborsClassifier()
    columns, ids = table[["x0", "x1", "x2", "x3"]], table.customer_id
    assert untouched(evaluate(columns, table.y, model, groups=ids, **QUICK)) < 62
    named = columns.assign(customer_id=ids)
    for groups in (None, "customer_id"):
        assert (
            "keep each 'customer_id'"
            in evaluate(named, table.y, "GaussianNB", groups=groups, **QUICK).split
        )
    assert untouched(evaluate(named, table.y, model, groups=False, **QUICK)) > 95
    assert "later 'time'" in evaluate(X, y, GaussianNB(), time=np.arange(len(y)), **QUICK).split


def test_a_leak_is_a_warning():
    with pytest.warns(UserWarning, match="Possible leak: the column 'answer'"):
        evaluate(X.assign(answer=y), y, "GaussianNB", **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "rocauc"}, "not one of ranking"),
        ({"model": LogisticRegression}, "must be a classifier"),
        ({"model": GaussianNB(), "model_parameters": {"C": 1}}, "has no parameter 'C'"),
        ({"groups": [1, 2]}, "2 group values"),
        ({"holdout": 0.2}, "does not take holdout"),
        ({"colour": 1}, "Bad settings"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(X, y, **options)


@pytest.mark.parametrize("weightless", ["all old rows", "old rare rows"])
def test_a_fold_whose_training_rows_weigh_nothing_is_no_error(weightless):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1_500, 3)), columns=list("abc"))
    y = 1 * (X.a + rng.normal(size=1_500) > 1.6)
    ignored = (X.index < 800) & (y == 1 if weightless == "old rare rows" else True)
    found = lvqfro.evaluate(X, y, time=X.index.to_numpy(), sample_weight=1.0 * ~ignored)
    assert found.to_frame().loc["guided", "ROC AUC"] > 60
