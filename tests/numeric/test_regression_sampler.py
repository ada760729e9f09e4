"""`RegressionLVQFRO`, and the correction of predictions."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import lvqfro
from lvqfro import InputError, RegressionLVQFRO
from lvqfro.synthesis.value_model import _fit_blend
from tests.numeric.tables import apart, claims

pytestmark = pytest.mark.usefixtures("quick_teacher")


def new_rows(table, **options):
    X, y = apart(table)
    sampler = RegressionLVQFRO(**{"random_state": 0, "n_jobs": 1, **options})
    rows, values = sampler.fit_resample(X, y)
    pd.testing.assert_series_equal(values[: len(y)], y)
    return rows.assign(amount=values)[len(y) :], sampler


def test_new_rows_are_new_and_their_values_rare_on_the_grid_and_telling():
    table = claims()
    new, sampler = new_rows(table, rare="> 350")
    rare = table[table.amount > 350]
    assert len(new) == len(table) - 2 * len(rare)
    assert new.amount.between(rare.amount.min(), rare.amount.max()).all()
    assert (new.amount.round(2) == new.amount).all()
    assert new.amount.corr(new.a) > 0.3
    assert new.claim_id.isin(rare.claim_id).all()
    assert len(new.merge(table, on=["a", "b", "c"])) < 0.1 * len(new)
    assert pickle.loads(pickle.dumps(sampler)).rare_ == "> 350"
    pd.testing.assert_frame_equal(new, new_rows(table, rare="> 350", n_jobs=2)[0])


def test_it_lowers_the_balanced_error_in_a_pipeline():
    (X, y), (X_test, truth) = (apart(claims(n, n)[["a", "b", "amount"]]) for n in (800, 5000))

    def balanced_error(model):
        return ((model.fit(X, y).predict(X_test) - truth) ** 2).groupby(truth > 350).mean().sum()

    pipeline = clone(
        make_pipeline(RegressionLVQFRO(rare="> 350", random_state=0), LinearRegression())
    )
    assert balanced_error(pipeline) < 0.8 * balanced_error(LinearRegression())


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y.where(y > 300, 0),
        lambda y: (y // 100).astype("int16"),
        lambda y: 50 - y,
        lambda y: y.mask(y.index % 9 == 0).astype("Float32"),
        lambda y: y.clip(upper=500),
        lambda y: y * 1e200,
        lambda y: y.map(lambda value: Decimal(f"{value:.2f}")),
    ],
    ids=["mostly zero", "counts", "negative", "nulls", "capped", "huge", "decimal"],
)
def test_awkward_targets(change):
    table = claims(500)
    table["amount"] = change(table.amount)
    new, sampler = new_rows(table)
    real, made = table.amount.astype(float), new.amount.astype(float)
    rare = real[pd.eval(f"real {sampler.rare_}", engine="python")]
    assert len(made) == real.count() - 2 * len(rare)
    assert made.between(rare.min(), rare.max()).all()
    assert made.nunique() > 1


def test_both_sides_are_raised():
    table = claims().assign(amount=lambda t: t.amount * np.sign(t.c))
    new, _ = new_rows(table, rare="< -300 or > 300")
    assert (new.amount.abs() > 300).all()
    assert (new.amount > 0).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("columns", "holds"),
    [
        (
            lambda t: (
                t.assign(net=(t.amount * (0.5 + t.c.abs() / 10)).round(2))
                .eval("fee = amount - net")
                .round(2)
            ),
            "abs(net + fee - amount) < 0.006",
        ),
        (lambda t: t.assign(cover=(t.amount + 20 * t.c.abs()).round(2)), "amount <= cover"),
    ],
    ids=["sum", "limit"],
)
def test_the_value_keeps_its_relations(columns, holds):
    table = columns(claims())
    new, sampler = new_rows(table, rare="> 350")
    assert any("amount" in relation for relation in sampler.relations_)
    assert new.eval(holds).all() and (new.amount > 350).all()
    assert new.amount.isin(table.amount).mean() < 0.5


@pytest.mark.parametrize(
    "form",
    [np.asarray, list, pa.array, pl.Series, pd.DataFrame, lambda y: y.to_numpy()[:, None]],
)
def test_y_keeps_its_form(form):
    X, y = apart(claims(120))
    given = form(y)
    values = RegressionLVQFRO(rare="> 300", random_state=0).fit_resample(
        X[["a", "b"]].to_numpy(), given
    )[1]
    assert type(values) is type(given) and np.shape(values)[1:] == np.shape(given)[1:]
    assert (np.asarray(values) > 300).mean() == 0.5


def test_one_extreme_row_does_not_inflate_a_nearly_constant_member():
    y, member = np.random.default_rng(0).normal(0, 0.5, 80), np.zeros((80, 1))
    y[0], member[0] = 8, 0.1
    assert _fit_blend(member, y, np.ones(80))[0][0] < 1


def test_each_kind_of_target_points_to_its_own_tools():
    X, y = apart(claims(120))
    with pytest.raises(InputError, match="RegressionLVQFRO"):
        lvqfro.GuidedLVQFRO().fit(X, y)
    with pytest.raises(InputError, match="correct_predictions"):
        lvqfro.correct_probabilities([0.5], RegressionLVQFRO().fit(X, y))


def test_corrected_predictions_add_up_and_keep_their_order():
    rng = np.random.default_rng(0)
    expected = rng.lognormal(size=(2, 20_000))
    truth, raw = expected * rng.exponential(size=expected.shape), 3 + 4 * np.sqrt(expected)
    found = lvqfro.correct_predictions(raw[1], reference=raw[0], values=truth[0])
    assert found.sum() == pytest.approx(truth[1].sum(), rel=0.05)
    assert (np.diff(found[np.argsort(raw[1])]) >= 0).all() and found.min() >= 0
    assert np.abs(found - expected[1]).mean() < 0.15 * expected.mean()
    with pytest.raises(InputError, match="Set more rows aside"):
        lvqfro.correct_predictions([1], reference=[1, 2], values=[1, 2])
