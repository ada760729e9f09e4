import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from lvqfro import InputError, evaluate
from tests.evaluation.tables import customers, event, trial, weigh

TABLE = event(800, 0.15, 1.5).to_pandas()
X, y = TABLE.drop(columns="y"), TABLE.y
QUICK = {"method": "joint", "n_jobs": 1}


def untouched(evidence, metric="auc"):
    return trial(evidence, "untouched table").metrics[metric].mean


def test_it_gives_the_evidence_of_a_run():
    found = evaluate(X, y, "GaussianNB", **QUICK)
    expected = weigh(TABLE, model="GaussianNB", **QUICK)
    assert (found.outcome, found.verdict, found.trials) == (
        expected.outcome,
        expected.verdict,
        expected.trials,
    )


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, pl.from_pandas, pa.table])
def test_any_kind_of_table(convert):
    found = evaluate(convert(X), y, LogisticRegression(), **QUICK)
    assert untouched(found) == pytest.approx(
        untouched(evaluate(X, y, LogisticRegression(), **QUICK))
    )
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
    assert "later 'time'" in evaluate(X, y, GaussianNB(), time=np.arange(800), **QUICK).split


def test_a_leak_is_a_warning():
    with pytest.warns(UserWarning, match="Possible leak: the column 'answer'"):
        evaluate(X.assign(answer=y), y, "GaussianNB", **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "rocauc"}, "not one of ranking"),
        ({"model": LogisticRegression}, "must be a classifier"),
        ({"groups": [1, 2]}, "2 group values"),
        ({"holdout": 0.2}, "does not take holdout"),
        ({"colour": 1}, "Bad settings"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(X, y, **options)
