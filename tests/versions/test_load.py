import datetime as dt
import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import lvqfro
from lvqfro.table.models.frames import FrameShape, class_codes
from lvqfro.versions import Store
from tests.tables import ROOT, publish

FEATURES = ["size_cm_", "a b", "a_b_", "shop", "zip", "price", "day", "seen", "flag", "small"]


def source(rows=600):
    rng, rare = np.random.default_rng(0), np.arange(rows) % 6 == 0
    seconds = 1_700_000_000 + rng.integers(0, 10**7, rows)
    columns = {
        "row_id": np.arange(rows),
        "size[cm]": rng.normal(3 * rare),
        "a b": pa.array(rng.integers(0, 99, rows), mask=rng.random(rows) < 0.2),
        "a_b": rng.random(rows),
        "shop": pa.array([f"s{n}" for n in rng.zipf(1.8, rows) % 60]).dictionary_encode(),
        "zip": rng.choice(["007", "010", "123"], rows),
        "price": pa.array([Decimal(int(n)) / 100 for n in rng.integers(0, 900, rows)]),
        "day": [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in rng.integers(0, 99, rows)],
        "seen": pa.array(seconds * 1000, pa.timestamp("ms", "Europe/Zurich")),
        "flag": pa.array(rng.random(rows) < 0.5, mask=rng.random(rows) < 0.1),
        "small": rng.normal(size=rows).astype("f4"),
        "remark": [f"some free text about row {n}" for n in range(rows)],
        "tags": [[n] for n in range(rows)],
        "w": 1e-6 * (1 + np.arange(rows) % 5),
        "y": pa.array(np.where(rare, "late", "on time"), mask=np.arange(rows) % 100 == 1),
    }
    return pa.table(columns)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, sides = tmp_path_factory.mktemp("load"), {"holdout": 0.25, "validation_share": 0.15}
    publish(source(), folder, method="joint", weight_column="w", find_time=False, **sides)
    return folder / "out"


def test_every_part_is_ready_for_lightgbm_and_xgboost(out):
    X, y = lvqfro.load(out)
    assert list(X) == FEATURES and y.attrs["labels"] == ["on time", "late"] and y.mean() == 0.5
    assert len(X) == lvqfro.read(out).y.notna().sum() < len(lvqfro.read(out))
    models = LGBMClassifier(verbose=-1), XGBClassifier(enable_categorical=True)
    models = [model.set_params(n_estimators=5, n_jobs=1).fit(X, y) for model in models]
    for part in ("validation", "holdout"):
        X_part, y_part = lvqfro.load(out, part=part)
        assert all(X_part[n].cat.categories.equals(X[n].cat.categories) for n in ("shop", "zip"))
        assert (X_part.dtypes == X.dtypes).all()
        assert y_part.tolist() == (lvqfro.read(out, part=part).y == "late").tolist()
        for model in models:
            assert roc_auc_score(y_part, model.predict_proba(X_part)[:, 1]) > 0.9


def through_csv(frame):
    exactly = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
    return pd.read_csv(io.StringIO(frame.to_csv()), **exactly)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table, pl.from_pandas, through_csv])
def test_fresh_rows_get_the_same_shape(out, convert):
    fresh = lvqfro.read(out, part="holdout").drop(columns=["y", "tags"]).iloc[:, ::-1]
    X = lvqfro.load(out, part="holdout")[0]
    pd.testing.assert_frame_equal(lvqfro.to_features(convert(fresh), out), X, check_exact=True)
    pd.testing.assert_frame_equal(lvqfro.to_features(X, out), X, check_exact=True)


def test_odd_fresh_rows(out):
    fresh = lvqfro.read(out, part="holdout")[5:6].assign(shop="never seen", flag=None, a_b=np.inf)
    X = lvqfro.to_features(fresh, out)
    assert X.index == [5] and X.shop.isna().all() and X.flag.isna().all()
    assert np.isfinite(X.a_b_.astype("f4")).all()
    for rows, message in [
        (fresh.drop(columns="zip"), "lack the columns 'zip'"),
        (fresh.assign(day="soon"), "Column 'day' holds"),
        (np.zeros((2, 2)), "named columns"),
    ]:
        with pytest.raises(lvqfro.InputError, match=message):
            lvqfro.to_features(rows, out)


def test_weights_follow_the_weight_column_and_average_one(out):
    *_, weights = lvqfro.load(out, rows="real", weights=True)
    own = lvqfro.read(out, rows="real").dropna(subset="y").w
    assert weights.to_numpy() == pytest.approx(own / own.mean())


def test_mistakes_are_named(out):
    for options in ({"part": "rules"}, {"rows": "new"}):
        with pytest.raises(lvqfro.InputError, match="must be"):
            lvqfro.load(out, **options)


def test_released_versions_load():
    outputs = sorted(ROOT.glob("tests/released/*/output"))
    assert outputs
    for output in outputs:
        for version in Store(output).versions():
            X, y = lvqfro.load(output, version.number)
            X_test, _ = lvqfro.load(output, version.number, part="holdout")
            assert version.manifest.rare or set(y) == {0, 1}
            assert len(X_test) == version.manifest.source.holdout_rows
            assert (X.dtypes == X_test.dtypes).all() and not X.columns.str.endswith("_id").any()


def test_a_manifest_of_release_0_2_gives_its_evidences_columns_and_weights(tmp_path):
    rng, rows = np.random.default_rng(0), 600
    table = source().select(["row_id", "a_b", "remark", "y"]).to_pandas()
    table["store_id"], table["customer_id"] = rng.integers(0, 12, rows), rng.integers(0, 12, rows)
    publish(table, tmp_path, method="joint", majority_share=0.5, find_group=False)
    file = tmp_path / "out/versions/000001.json"
    manifest = json.loads(file.read_text())
    del manifest["features"]
    for column in manifest["source"]["profile"][-2:]:
        column.update(role="parent", reason="named like an ID")
    advice = {"train_on": "real", "threshold": 0.2, "text": ""}
    file.write_text(
        json.dumps(manifest | {"evidence": {"outcome": "no gain", "verdict": "", "advice": advice}})
    )
    X, y, weights = lvqfro.load(tmp_path / "out", weights=True)
    assert X.dtypes.astype(str).to_dict() == {"a_b": "float64", "store_id": "category"}
    # Its threshold was for all real rows.
    assert np.bincount(y, weights) == pytest.approx([494, 100])


@given(st.lists(st.text(max_size=3, alphabet='a _[",<\n'), unique=True, max_size=6))
def test_any_names_suit_both_libraries(names):
    found = FrameShape(pa.schema((name, pa.float64()) for name in names), {}).frame_names
    assert len({name.replace(" ", "_") for name in found}) == len(names)
    assert all(name and not set(name) & set('[",<\n') for name in found)


@pytest.mark.parametrize(
    ("names", "counts", "codes"),
    [
        (["0", "1"], [1, 9], [0, 1]),
        (["False", "True"], [1, 9], [0, 1]),
        (["1", "2"], [1, 9], [1, 0]),
        (["a", "b", "c"], [1, 9, 2], [1, 0, 2]),
    ],
)
def test_the_numbers_of_the_classes(names, counts, codes):
    assert class_codes(names, counts).tolist() == codes
