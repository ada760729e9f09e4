"""Rows to score become the training features, or a refusal or warning names their column."""

import io
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import lvqfro
from lvqfro import FeatureWarning, InputError
from lvqfro.table.models.cells import Spelling, read_numbers
from tests.tables import publish, run

pytestmark = pytest.mark.filterwarnings("error::lvqfro.FeatureWarning")


def typed_by_people(rows=900):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 15_000, rows), "D")
    table = pd.DataFrame(
        {
            " job": rng.choice([" Exec", " Clerk", "None"], rows),
            "region": rng.choice(["NA", "EU", "AS"], rows),
            "insured": rng.choice(["True", "False", "Unknown"], rows),
            "rate": [f"{n / 10}%" for n in rng.integers(1, 99, rows)],
            "income": [f"{n / 100:,.2f}" for n in rng.integers(10**5, 10**6, rows)],
            "age": np.where(rng.random(rows) < 0.1, "?", rng.integers(18, 80, rows).astype(str)),
            "born": days.strftime("%d/%m/%Y"),
            "opens": [f"{n // 60}:{n % 60:02}" for n in rng.integers(300, 900, rows)],
            "size": rng.normal(50, 5, rows).round(2),
        }
    )
    risk = (table[" job"] == "None") + (table["size"] < 45) * 1.0
    return table.assign(y=np.where(rng.random(rows) < 0.03 + 0.4 * risk, "bad", "good"))


TEXT = typed_by_people().to_csv(index=False)


def read(**options):
    return pd.read_csv(io.StringIO(TEXT), **options)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    (folder / "source.csv").write_text(TEXT)
    run(folder / "source.csv", folder / "out", find_time=False, find_group=False)
    return folder / "out"


@pytest.fixture(scope="module")
def scorers(out):
    """Each of the three users of the one transformer, as a function from rows to numbers."""

    def features(rows):
        frame = lvqfro.to_features(rows, out)
        return frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy()

    model = lvqfro.train(out, n_jobs=1)
    return [features, model.predict_proba, lvqfro.read(out, part="teacher").predict_proba]


@pytest.mark.parametrize(
    "fresh",
    [
        read,
        lambda: read(dtype=str, keep_default_na=False),
        lambda: pl.read_csv(io.StringIO(TEXT), infer_schema=False),
        lambda: read().to_dict("list"),
        lambda: read().to_dict("records"),
    ],
    ids=["pandas", "text", "polars", "dict of lists", "list of dicts"],
)
def test_the_source_as_any_reader_gives_it_scores_as_the_training_rows(out, scorers, fresh):
    stored = lvqfro.read(out, rows="real", arrow=True)
    assert len(lvqfro.load(out)[0].columns) == 9
    for score in scorers:
        np.testing.assert_array_equal(score(fresh()), score(stored))


def test_one_row_and_flags_without_their_third_word(out, scorers):
    stored = lvqfro.read(out, rows="real")
    is_known = (stored.insured != "Unknown").to_numpy()
    flags = pd.read_csv(io.StringIO(read(keep_default_na=False)[is_known].to_csv()))
    assert flags.insured.dtype == bool
    for score in scorers:
        np.testing.assert_array_equal(score(flags), score(stored[is_known]))
        for row in (read()[:1].to_dict("list"), read().iloc[0].to_dict()):
            np.testing.assert_array_equal(score(row), score(stored[:1]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(region=rows.region.str.lower()), "'region' has an unknown"),
        (lambda rows: rows.assign(size=np.nan), "'size' is blank in 900 of 900"),
        (lambda rows: rows.assign(size=None)[:1], "'size' is blank in 1 of 1"),
        (lambda rows: rows.assign(region=None), "'region' is blank"),  # and not all NA
        (lambda rows: rows.assign(age=None), "'age' is blank"),
        (lambda rows: rows.assign(size=rows["size"] * 100), "'size' is outside"),
    ],
)
def test_a_broken_feed_is_named(scorers, change, message):
    for score in scorers:
        with pytest.warns(FeatureWarning, match=message):
            score(change(read()))


def test_our_models_do_not_score_an_unlearned_blank_as_zero(scorers):
    for score in scorers[1:]:
        with pytest.warns(FeatureWarning):
            blank = score(read().assign(size=np.nan))[:, 0].mean()
        assert blank == pytest.approx(score(read().assign(size=50))[:, 0].mean(), abs=0.03)


@pytest.mark.parametrize(
    ("column", "cell"),
    [("born", 1_700_000_000_000), ("born", 1.7e12), ("born", "12/31/1970"), ("rate", "$5")],
)
def test_a_cell_that_could_be_misread_is_refused(scorers, column, cell):
    for score in scorers:
        with pytest.raises(InputError, match=f"Column '{column}'"):
            score(read().assign(**{column: cell}))


def test_words_that_pandas_lost_for_good_are_named(tmp_path):
    text = TEXT.replace(" Clerk", "NA")
    (tmp_path / "source.csv").write_text(text)
    run(tmp_path / "source.csv", tmp_path / "out", method="joint", find_time=False)
    with pytest.warns(FeatureWarning) as heard:
        lvqfro.to_features(pd.read_csv(io.StringIO(text)), tmp_path / "out")
    assert "'job'" in str(heard[0].message) and "keep_default_na" in str(heard[0].message)
    lvqfro.to_features(pd.read_csv(io.StringIO(text), keep_default_na=False), tmp_path / "out")


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5), st.sampled_from(".,"))
def test_amounts_read_back_with_either_decimal_mark(cents, mark):
    marks = str.maketrans(".,", ".," if mark == "." else ",.")
    cells = pa.array([f"{n / 100:,.2f} €".translate(marks) for n in cents])
    found = read_numbers(cells, pa.float64(), Spelling(mark, "€"))
    assert found.tolist() == [n / 100 for n in cents]


def visits(rows=600):
    rng = np.random.default_rng(0)
    seen = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, rows), "s")
    table = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    return table.assign(seen=seen.as_unit("ns"), y=1 * (table.a > 1))


def test_a_later_version_keeps_the_order_and_units_of_the_features(tmp_path):
    out, table = tmp_path / "out", visits()
    publish(table, tmp_path, find_time=False)
    first = lvqfro.to_features(table, out)
    changed = table.assign(seen=table.seen.dt.as_unit("us")).iloc[:, ::-1]
    assert publish(changed, tmp_path, find_time=False, accept_source_change=True).number == 2
    pd.testing.assert_frame_equal(lvqfro.to_features(table, out), first)
    pd.testing.assert_frame_equal(lvqfro.load(out, rows="real")[0], first)
    teacher = lvqfro.read(out, part="teacher")
    assert teacher.predict_proba(first) == pytest.approx(teacher.predict_proba(table))

    # With nothing but floats, a time in another unit looks like a frame of ours.
    with pytest.warns(FeatureWarning, match="'seen'"):
        lvqfro.to_features(first.assign(seen=first.seen / 1e6), out)

    swapped = changed.rename(columns={"b": "c"})
    publish(swapped, tmp_path, find_time=False, accept_source_change=True)
    with pytest.warns(FeatureWarning, match="version 2 would misread 'seen', 'c'"):
        lvqfro.to_features(swapped, out)
    lvqfro.to_features(swapped, out, 3)


def test_xgboost_tells_chinese_categories_apart(tmp_path):
    rng = np.random.default_rng(0)
    grades = rng.integers(0, 6, 2000)
    rates = np.array([0.02, 0.6, 0.02, 0.5, 0.02, 0.3])[grades]
    table = pd.DataFrame({"grade": np.array([*"甲乙丙丁戊己"])[grades]})
    table["y"] = rng.random(2000) < rates
    publish(table, tmp_path, method="joint")
    X, y = lvqfro.load(tmp_path / "out", rows="real")
    assert X.grade.tolist() == table.grade.tolist()
    rows = lvqfro.to_features(table, tmp_path / "out")
    for model in (XGBClassifier(enable_categorical=True), LGBMClassifier(verbose=-1)):
        scores = model.set_params(n_estimators=20).fit(X, y).predict_proba(rows)[:, 1]
        assert roc_auc_score(table.y, scores) == pytest.approx(roc_auc_score(y, rates), abs=0.01)


FORKING = """
import multiprocessing, sys
import joblib, lvqfro
rows = lvqfro.read(sys.argv[1], rows="real")
models = [lvqfro.read(sys.argv[1], part="teacher"), joblib.load(sys.argv[2])]
def score(number):
    import lightgbm
    lightgbm.LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=2).fit(rows[["size"]], rows["size"])
    return len(models[number].predict_proba(rows))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(score, [0, 1]).get(30))
"""


def test_forked_workers_score_after_a_model_was_loaded(out, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    joblib.dump(lvqfro.train(out, n_jobs=1), tmp_path / "model")
    command = [sys.executable, "-c", FORKING, out, tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "[900, 900]\n", done.stderr


def test_probabilities_of_a_loaded_model_are_not_mixed_up(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    noisy = table + rng.normal(size=table.shape)
    table["y"] = np.select([noisy.a > 1.5, noisy.b > 1.5], [1, 2], 3)
    publish(table, tmp_path, method="joint", validation_share=0.3)
    out = tmp_path / "out"
    model = LogisticRegression().fit(*lvqfro.load(out))
    X, y = lvqfro.load(out, part="validation")
    scores, labels = model.predict_proba(X), lvqfro.read(out, part="validation").y
    shares = np.bincount(y) / len(y)
    with warnings.catch_warnings(action="ignore"):
        for given_too in ({}, {"reference": scores}, {"reference": scores, "labels": labels}):
            with pytest.raises(InputError, match="classes"):
                lvqfro.correct_probabilities(scores, out, **given_too)
            found = lvqfro.correct_probabilities(scores, out, classes=model.classes_, **given_too)
            assert found.mean(axis=0) == pytest.approx(shares, abs=0.03)
    found = lvqfro.correct_probabilities(scores, out, reference=scores, labels=y)
    assert found.mean(axis=0) == pytest.approx(shares, abs=0.01)


def test_next_year_new_codes_and_durations_as_text_are_scored(tmp_path):
    rng = np.random.default_rng(0)
    table = visits().assign(
        year=rng.integers(2010, 2020, 600),
        store_code=rng.integers(1, 30, 600),
        wait=pd.to_timedelta(rng.integers(0, 9000, 600), "s"),
        born=pd.to_datetime(rng.integers(-(10**8), 10**9, 600), unit="s").as_unit("us"),
    )
    publish(table, tmp_path, method="joint", find_time=False)
    out = tmp_path / "out"
    fresh = table.assign(year=2020, wait=table.wait.astype(str)).astype({"store_code": object})
    fresh.loc[0, "store_code"] = "X9"
    X, expected = lvqfro.to_features(fresh, out), lvqfro.to_features(table, out)
    assert X.wait.equals(expected.wait) and X.store_code.isna().tolist() == [True] + [False] * 599
    # Milliseconds, read as microseconds, lie inside the range of these birthdays.
    with pytest.warns(FeatureWarning, match="'born' holds numbers"):
        lvqfro.to_features(expected.assign(born=expected.born / 1000), out)
