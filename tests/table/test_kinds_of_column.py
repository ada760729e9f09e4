"""Ordinary tables that other oversamplers refuse or damage."""

import datetime as dt
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from lvqfro import LVQFRO, GuidedLVQFRO, InputError, JointLVQFRO
from tests.tables import base, donors, new_rows


@pytest.fixture(params=[GuidedLVQFRO, JointLVQFRO, LVQFRO])
def sampler(request, quick_teacher):
    return request.param(random_state=0)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_empty_cells_follow_the_parent(sampler):
    X, y = base()
    X.loc[[3, 43, 45, 47], "x"] = np.nan
    new = new_rows(sampler, X, y)
    assert list(new.x.isna()) == list(sampler.lineage_.parent_row[50:].isin([3, 43, 45, 47]))
    assert new.x.isna().any()


@pytest.mark.parametrize("columns", [["x", "colour"], ["colour", "size"]])
def test_text_columns_get_only_seen_values(sampler, rng, columns):
    X, y = base(colour=rng.choice(["red", "blue"], 50), size=rng.choice(["S", "M", "L"], 50))
    new = new_rows(sampler, X[columns], y)
    assert len(new) == 30
    assert set(new.colour) <= {"red", "blue"}


@pytest.mark.parametrize("kind", [bool, int, float])
def test_a_flag_keeps_its_share(sampler, kind):
    X, y = base(2000, 200, flag=(np.arange(2200) % 2).astype(kind))
    assert new_rows(sampler, X, y).flag.mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("kind", [int, float])
def test_whole_numbers_stay_whole_without_bias(sampler, rng, kind):
    X, y = base(4000, 400, count=rng.binomial(40, 0.5, 4400).astype(kind))
    new = new_rows(sampler, X, y)["count"]
    assert (new % 1 == 0).all()
    parents = X["count"][sampler.lineage_.parent_row.dropna()]
    assert new.mean() == pytest.approx(parents.mean(), abs=0.2)


def test_prices_keep_two_decimals(sampler, rng):
    prices = rng.uniform(1, 50, 50).round(2)
    exact = pd.array([Decimal(f"{p:.2f}") for p in prices], pd.ArrowDtype(pa.decimal128(9, 2)))
    X, y = base(price=prices, exact=exact[::-1], small=prices[rng.permutation(50)].astype("f4"))
    new = new_rows(sampler, X, y)
    assert (new.price == new.price.round(2)).all()
    assert all(len(str(value).partition(".")[2]) <= 2 for value in new.small.to_numpy())
    assert not set(new.price) <= set(prices)
    assert not set(new.exact) <= set(exact)


def test_one_hot_groups_stay_valid(sampler, rng):
    X, y = base(**dict(zip("abc", np.eye(3)[rng.integers(3, size=50)].T, strict=True)))
    assert (new_rows(sampler, X, y)[list("abc")].sum(axis=1) == 1).all()


def test_dates_and_times_stay_on_their_grid(sampler, rng):
    def days():
        return pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(360, size=50), "D")

    quarters = pd.to_timedelta(rng.integers(96, size=50) * 15, "min")
    X, y = base(
        day=days().date,
        moment=(days() + quarters).tz_localize("UTC").tz_convert("Europe/Zurich").as_unit("ms"),
        midnight=days().tz_localize("America/New_York"),
        month=days().to_period("M").to_timestamp(),
    )
    new = new_rows(sampler, X, y)
    assert {type(day) for day in new.day} == {dt.date}
    assert not set(new.day) <= set(X.day)
    assert (new.moment == new.moment.dt.tz_convert("UTC").dt.floor("15min")).all()
    assert (new.midnight.dt.hour == 0).all()
    assert (new.month.dt.day == 1).all()


@pytest.mark.parametrize(
    "dtype", ["Int64", "UInt8", "Float32", "int64[pyarrow]", "float16", "timedelta64[s]", "object"]
)
def test_pandas_dtypes_come_back(sampler, rng, dtype):
    values = pd.Series(rng.integers(200, size=50)).astype(dtype).where(np.arange(50) != 44)
    flags = pd.array([True, False, None, True, True] * 10, "boolean")
    grades = pd.Categorical(rng.choice(["lo", "hi"], 50), ["lo", "mid", "hi"], ordered=True)
    X, y = base(value=values, flag=flags, grade=grades, mixed=[1, "a", None, 2.5, (1,)] * 10)
    new = new_rows(sampler, X, y)
    assert list(new.dtypes) == list(X.dtypes)
    assert not set(new.value.dropna()) <= set(X.value.dropna())


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        sparse.csr_matrix,
        sparse.csc_array,
        lambda frame: frame.to_numpy().tolist(),
    ],
)
def test_the_same_kind_of_object_comes_out_with_the_same_rows(sampler, rng, convert):
    X, y = base(amount=rng.integers(100, size=50) * 1.0)
    given = convert(X)
    resampled, _ = sampler.fit_resample(given, y)
    assert type(resampled) is type(given)
    if hasattr(resampled, "to_pandas"):
        resampled = resampled.to_pandas()
    dense = resampled.toarray() if sparse.issparse(resampled) else np.asarray(resampled)
    assert np.array_equal(dense, sampler.fit_resample(X, y)[0])


@pytest.mark.parametrize("convert", [pl.Series, pa.array, pd.Series, pd.Categorical, list])
def test_labels_come_back_as_they_went_in(convert):
    X, y = base()
    labels = convert(["yes" if label else "no" for label in y])
    _, resampled = JointLVQFRO().fit_resample(X, labels)
    assert type(resampled) is type(labels)
    assert [str(label) for label in resampled] == ["no"] * 40 + ["yes"] * 40


def test_a_wide_sparse_matrix_is_never_dense(sampler, rng):
    X = sparse.random_array((4000, 200_000), density=1e-4, format="csr", random_state=rng)
    tracemalloc.start()
    resampled, _ = sampler.fit_resample(X, np.arange(4000) < 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1] * 8 / 20
    assert (resampled[:4000] != X).nnz == 0
    parents = X[donors(sampler)]
    others = np.setdiff1d(np.arange(200_000), [int(name[1:]) for name in sampler.roles_.index])
    assert (resampled[4000:][:, others] != parents[:, others]).nnz == 0


def test_ids_notes_groups_and_weights_come_from_a_row_of_the_class(sampler, rng):
    X, y = base(
        big=2**60 + rng.integers(10**6, size=50),
        row=rng.permutation(50),
        customerId=rng.integers(30, size=50),
        note=[f"called back on day {n}" for n in range(50)],
        group=rng.integers(12, size=50),
        sample_weight=rng.random(50),
        tags=[[n] for n in range(50)],
    )
    new, riders = new_rows(sampler, X, y), list(X.columns[1:])
    parents = X.iloc[donors(sampler)]
    assert new[riders].to_dict("list") == parents[riders].to_dict("list")
    assert set(sampler.rules_.column) == {"x"}
    assert set(sampler.roles_.role[riders]) == {"parent"}


def test_integer_codes_are_never_invented(sampler, rng):
    zips = [10001, 10002, 30301, 60601, 73301, 94105, 98101, 99501]
    X, y = base(160, 40, zip_code=rng.choice(zips, 200), office=rng.choice(zips, 200))
    new = new_rows(sampler, X, y)
    assert set(new.zip_code) | set(new.office) <= set(zips)


def test_zero_heavy_and_long_tailed_amounts_keep_their_shape(sampler, rng):
    amounts = rng.lognormal(3, 2.5, 3300)
    X, y = base(3000, 300, amount=amounts, claim=amounts[::-1] * (rng.random(3300) < 0.3))
    new = new_rows(sampler, X, y)
    parents = X.iloc[sampler.lineage_.parent_row.dropna()]
    assert list(new.claim == 0) == list(parents.claim == 0)
    assert 0.6 < new.amount.median() / parents.amount.median() < 1.6


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_tiny_class_works_and_says_how_thin_it_is(sampler, rows):
    with pytest.warns(UserWarning, match=f"Class '1' has only {rows} real row"):
        assert len(new_rows(sampler, *base(40, rows))) == 40 - rows


def test_a_ratio_that_is_met_adds_nothing_and_says_so(sampler):
    with pytest.warns(UserWarning, match="none were added"):
        assert new_rows(sampler.set_params(sampling_strategy=0.2), *base()).empty


def test_memory_is_linear_in_distinct_strings(sampler):
    X, y = base(8000, 2000, word=[f"w{n % 2000}" for n in range(10_000)])
    new_rows(sampler, X, y)  # compiles
    tracemalloc.start()
    new_rows(sampler, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_roles_can_be_overridden(sampler, rng, convert):
    X, y = base(**{name: 2**60 + rng.integers(99, size=50) for name in "abcde"})
    roles = {"a": "parent", "b": "empty", "c": "drop", 4: "category", "e": "drawn"}
    resampled, _ = sampler.set_params(roles=roles).fit_resample(convert(X), y)
    columns = pa.table(resampled).to_pydict()
    parents = X.iloc[sampler.lineage_.parent_row.dropna()]
    assert list(columns) == list(sampler.get_feature_names_out(X.columns)) == list("xabde")
    assert columns["a"][50:] == list(X.a[donors(sampler)])
    assert columns["b"] == [*X.b, *[None] * 30]
    assert set(columns["d"]) == set(X.d)
    assert columns["e"][50:] != list(parents.e)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["Yes", "yes", "yes ", "no", "no"] * 10, "'Yes', 'yes', 'yes '"),
        (np.linspace(0, 1, 50), "continuous"),
        ([f"id{n}" for n in range(50)], "an ID"),
        ([1] * 50, "only the class '1'"),
        ([None] * 50, "no labels"),
        ([0, 1] * 3, "X has 50 rows, but y has 6"),
    ],
)
def test_bad_targets_are_refused(sampler, labels, message):
    with pytest.raises(InputError, match=message):
        sampler.fit_resample(base()[0], labels)


def test_rows_without_a_label_are_kept_and_reported(sampler):
    X, y = base()
    with pytest.warns(UserWarning, match="no label: 3"):
        new = new_rows(sampler, X, pd.Series([None, "", " ", *map(str, y[3:])]))
    assert len(new) == 27
    assert list(sampler.class_counts_.after) == [37, 37]


def test_infinite_values_are_refused(sampler):
    X, y = base()
    X.loc[7, "x"] = -np.inf
    with pytest.raises(InputError, match="'x' holds an infinite value"):
        sampler.fit_resample(X, y)


@pytest.mark.filterwarnings("ignore:Rows with no label")
@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("yes no ? NA", "no yes"),
        ("YES NO NA", "NO YES"),
        ("EU APAC NA", "APAC EU NA"),
        ("a NA", "NA a"),
    ],
)
def test_words_for_no_label_are_not_raised_as_classes(labels, classes):
    y = np.resize([*labels.split(), labels.split()[0]], 50)
    assert list(JointLVQFRO().fit(base()[0], y).class_counts_.index) == classes.split()


def test_calendars_and_clocks_get_only_possible_values(sampler, rng):
    def moments():
        days = pd.to_datetime(rng.integers(18_000, 20_000, 200), unit="D")
        return days + pd.to_timedelta(rng.integers(9 * 60, 17 * 60, 200), "min")

    spelt = {spelling: moments().strftime(spelling).astype(int) for spelling in ("%Y%m%d", "%H%M")}
    new = new_rows(sampler, *base(160, 40, **spelt, visit=moments()))
    assert pd.to_datetime(new["%Y%m%d"].astype(str), errors="coerce", format="%Y%m%d").notna().all()
    assert (new["%H%M"] % 100 < 60).all()
    assert new.visit.dt.hour.between(9, 16).all()


def test_names_that_do_and_do_not_mean_an_id(rng):
    ids = ["customerid", "SK_ID_CURR", "account_number", "__index_level_0__", "Unnamed: 0"]
    others = ["paid", "Index (2015=100)", "温度 index", "number of visits"]
    X, y = base(**{name: rng.integers(10**6, size=50) for name in ids + others})
    roles = JointLVQFRO().fit(X, y).roles_.role
    assert (set(roles[ids]), set(roles[others])) == ({"parent"}, {"drawn"})


def test_a_whole_number_names_a_label_before_a_position(rng):
    X, y = pd.DataFrame(rng.random((50, 3)), columns=[10, 20, 1]), base()[1]
    roles = JointLVQFRO(roles={1: "parent", np.int64(0): "category"}).fit(X, y).roles_.role
    assert list(roles) == ["category", "drawn", "parent"]
    wide = sparse.csr_array(np.hstack([rng.random((50, 300)), np.eye(50)[:, :1]]))
    assert JointLVQFRO(roles={300: "drop"}).fit_resample(wide, y)[0].shape == (80, 300)


def test_binned_values_are_classes_and_categories(rng):
    X, _ = base(band=pd.cut(rng.random(50), 3))
    sampler = JointLVQFRO()
    _, y = sampler.fit_resample(X, pd.cut(pd.Series(range(50)), [-1, 39, 50]))
    assert list(y.value_counts()) == [40, 40]
    assert sampler.roles_.role["band"] == "category"
