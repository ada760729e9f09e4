"""New rows that could be real. Each table plants a pattern, and the test restates it by itself."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lvqfro
from lvqfro import FRO, LVQFRO, JointLVQFRO
from lvqfro.estimators.samplers import GuidedLVQFRO
from tests.tables import new_rows, publish, read_flights

ROWS = 800
pytestmark = pytest.mark.usefixtures("quick_teacher")
ours = pytest.mark.parametrize("kind", [JointLVQFRO, GuidedLVQFRO])
every = pytest.mark.parametrize("kind", [JointLVQFRO, GuidedLVQFRO, LVQFRO, FRO])


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def raised(kind, columns, y=None, **options):
    """The new rows, and beside them their parents."""
    X = pd.DataFrame(columns)
    y = np.arange(len(X)) % 7 == 0 if y is None else np.asarray(y)
    sampler = kind(random_state=0, **options)
    new = new_rows(sampler, X, y)
    return new, X.iloc[sampler.lineage_.parent_row.dropna()].set_axis(new.index)


@ours
def test_a_class_gets_no_value_that_it_clearly_never_has(kind, rng):
    delay, plan = rng.integers(-20, 130, ROWS), rng.choice(["free", "paid", "pro"], ROWS)
    y = (delay > 60) & (plan != "free") & (rng.random(ROWS) < 0.5)
    new, parents = raised(kind, {"delay": delay, "plan": plan, "z": rng.normal(size=ROWS)}, y)
    assert new.delay.min() > 60
    assert "free" not in set(new.plan)
    assert (new.delay != parents.delay).mean() > 0.3


@ours
def test_a_bill_never_comes_with_no_months(kind, rng):
    months = np.where(np.arange(ROWS) % 98 == 1, 0, rng.integers(1, 30, ROWS))
    bill = np.where(months, rng.uniform(10, 99, ROWS).round(2), np.nan)
    new, _ = raised(kind, {"months": months, "bill": bill})
    assert ((new.months == 0) == new.bill.isna()).all()


@every
def test_placeholders_stay_exactly_where_the_parent_has_them(kind, rng):
    def sometimes(placeholder, values, share=0.1):
        return np.where(rng.random(ROWS) < share, placeholder, values)

    days = np.datetime64("2021-01-01") + rng.integers(900, size=ROWS)
    columns = {
        "wait": sometimes(-1, sometimes(-5, rng.integers(0, 500, ROWS))),
        "employed": sometimes(365243, -rng.integers(1, 9000, ROWS), 0.2),
        "score": sometimes(999, rng.integers(1, 11, ROWS), 0.02),
        "hours": sometimes(40, rng.integers(1, 90, ROWS), 0.4),
        "closed": sometimes(np.datetime64("1900-01-01"), days, 0.3),
    }
    new, parents = raised(kind, columns)
    odd = [[-1, -5], [365243], [999], [40], [pd.Timestamp("1900-01-01")]]
    for name, placeholders in zip(columns, odd, strict=True):
        kept = parents[name].isin(placeholders)
        ordinary = pd.Series(columns[name])[lambda v, p=placeholders: ~v.isin(p)]
        assert new[name][kept].equals(parents[name][kept])
        assert not new[name][~kept].isin(placeholders).any()
        assert new[name][~kept].between(ordinary.min(), ordinary.max()).all()
        assert (new[name] != parents[name])[~kept].mean() > 0.2


def test_a_falling_count_has_no_placeholders(rng):
    X = pd.DataFrame({"calls": 1 + rng.geometric(0.4, ROWS), "price": rng.lognormal(3, 1.5, ROWS)})
    reasons = JointLVQFRO().fit(X, np.arange(ROWS) < 99).roles_.reason
    assert not reasons.str.contains("placeholders").any()


@every
@pytest.mark.parametrize("count", [3, 7])
def test_a_total_of_several_parts_holds(kind, rng, count):
    parts = {f"part{n}": rng.uniform(0, 500, ROWS).round(2) for n in range(count)}
    new, parents = raised(kind, {**parts, "total": sum(parts.values()).round(2)})
    assert new.total.to_numpy() == pytest.approx(new[list(parts)].sum(axis=1), abs=1e-8)
    assert (new.total != parents.total).mean() > 0.5


@ours
def test_a_near_product_is_as_close_as_in_real_rows(kind, rng):
    months, fee = rng.integers(1, 60, ROWS), rng.uniform(20, 110, ROWS).round(2)
    paid = (months * fee * rng.uniform(0.95, 1.05, ROWS)).round(2)
    new, parents = raised(kind, {"months": months, "fee": fee, "paid": paid})
    assert (new.paid / new.months / new.fee).between(0.949, 1.051).all()
    assert (new.paid != parents.paid).mean() > 0.7


@pytest.mark.parametrize(
    ("kind", "declared"),
    [(JointLVQFRO, []), (GuidedLVQFRO, []), (LVQFRO, ["age == (seen - born) / 365.25"])],
)
def test_an_age_agrees_with_its_dates(kind, declared, rng):
    born = pd.Timestamp("1935-01-01") + pd.to_timedelta(rng.integers(25_000, size=2000), "D")
    seen = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1400, size=2000), "D")
    age = ((seen - born).days / 365.25).astype(int)
    new, parents = raised(kind, {"born": born, "seen": seen, "age": age}, relations=declared)
    years = (new.seen - new.born).dt.days / 365.25
    assert (years - new.age).between(-0.006 * bool(declared), 1.006 if declared else 0.9999).all()
    assert (new.born != parents.born).mean() > 0.5


@ours
def test_a_category_bounds_a_number(kind, rng):
    status = rng.choice(["child", "employed", "retired"], ROWS)
    age = np.where(status == "child", rng.integers(0, 17, ROWS), rng.integers(10, 90, ROWS))
    new, parents = raised(kind, {"age": age, "status": status, "z": rng.normal(size=ROWS)})
    assert new.age[new.status == "child"].max() <= 16
    assert (new.age != parents.age).mean() > 0.5


@every
def test_codes_are_not_drawn(kind, rng):
    columns = {
        "area": rng.choice(rng.integers(10_000, 99_999, 500), ROWS),  # only its values show it
        "StaffNumber": rng.integers(1, 17, ROWS),
        "salary": rng.integers(30_000, 90_000, ROWS),
        "loan": rng.choice(np.arange(10_000, 40_000, 500), ROWS),
    }
    new, parents = raised(kind, columns)
    moved = (new != parents).mean()
    assert set(new.StaffNumber) <= set(columns["StaffNumber"])
    assert set(new.area) <= set(columns["area"])
    assert moved.area == moved.StaffNumber == 0 or kind is GuidedLVQFRO  # which recombines
    assert min(moved.salary, moved.loan) > 0.3


@ours
def test_late_flights_are_as_real_ones(kind):
    flights = read_flights().dropna(subset="arr_delay").sample(12_000, random_state=0)
    flights = flights.reset_index(drop=True)
    new, _ = raised(kind, flights, flights.arr_delay > 60)

    def minutes(clock):
        return clock // 100 * 60 + clock % 100

    route = ["origin", "dest", "distance"]
    assert len(new[route].merge(flights[route].drop_duplicates())) == len(new)
    assert ((minutes(new.dep_time) - minutes(new.sched_dep_time) - new.dep_delay) % 1440 == 0).all()
    assert new.arr_delay.min() > 60
    real_speed, speed = (rows.distance / rows.air_time for rows in (flights, new))
    assert speed.between(0.9 * real_speed.min(), 1.1 * real_speed.max()).all()


def test_an_hour_agrees_with_the_time_column(rng):
    ts = pd.to_datetime(rng.integers(16 * 10**8, 17 * 10**8, ROWS), unit="s")
    columns = {"ts": ts, "hour": ts.hour, "z": rng.normal(size=ROWS)}
    new, _ = raised(JointLVQFRO, columns, time_column="ts")
    assert (new.ts.dt.hour == new.hour).all()


def test_a_joined_table_gets_true_counts_with_the_cause_and_the_cure(rng, tmp_path):
    customer, day = rng.integers(60, size=ROWS), rng.integers(40, size=ROWS)
    X = pd.DataFrame({"customer": [f"c{n}" for n in customer], "day": [f"d{n}" for n in day]})
    X = X.assign(income=rng.normal(size=60)[customer], rain=rng.random(40)[day], y=day % 8 == 0)
    manifest = publish(X, tmp_path).manifest
    assert manifest.new_rows.inherited_columns == ["income", "rain"]
    assert manifest.new_rows.copied_share == 1
    (note,) = manifest.notes
    assert "100% of cases" in note
    assert "2 of the 2 number columns" in note
    assert "ignore_relations" in note


def test_the_share_of_copies_is_recorded_and_the_samplers_warn(rng, tmp_path):
    X = pd.DataFrame({f"q{n}": rng.choice(list("abcd"), ROWS) for n in range(8)})
    X, y = X.assign(visits=rng.poisson(3, ROWS)), np.arange(ROWS) % 7 == 0
    manifest = publish(X.assign(y=y), tmp_path, method="joint", spread=0.4).manifest
    new = lvqfro.read(tmp_path / "out")[ROWS:].drop(columns="y")
    share = len(new.merge(X.drop_duplicates())) / len(new)
    assert manifest.new_rows.copied_share == pytest.approx(share)
    with pytest.warns(UserWarning, match=r"copies of real rows in \d+% of cases"):
        JointLVQFRO(spread=0.4).fit(X, y)
    with warnings.catch_warnings(action="error"):
        JointLVQFRO().fit(X.assign(z=rng.random(ROWS), visits=rng.random(ROWS)), y)


def test_cents_with_float_noise_stay_on_the_cent_grid(rng, tmp_path):
    prices = rng.integers(100, 90_000, ROWS) * 0.01 + 0.1
    assert (prices != prices.round(2)).mean() > 0.1
    publish(pd.DataFrame({"price": prices, "y": np.arange(ROWS) % 7 == 0}), tmp_path)
    new = lvqfro.read(tmp_path / "out").price[ROWS:]
    assert new.between(prices.min(), prices.max()).all()
    assert ((new == new.round(2)) | new.isin(prices)).all()
    assert not new.isin(prices).all()


@pytest.mark.parametrize("outliers", [[99_999.99], [4_000, 900, 300, 20_000, 99_999.99, 150]])
def test_outliers_move_no_mean(rng, tmp_path, outliers):
    X = pd.DataFrame(rng.normal(60, 5, (1400, 3)).round(2), columns=list("abc"))
    y = np.arange(1400) % 7 == 6
    X.loc[: len(outliers) - 1, "a"] = outliers
    manifest = publish(X.assign(y=y), tmp_path, method="joint").manifest
    new = lvqfro.read(tmp_path / "out")[1400:]
    shift = (new.a.mean() - X.a[y].mean()) / X.a[y].std(ddof=0)
    assert abs(shift) < 0.15
    assert manifest.new_rows.mean_shifts["a"] == pytest.approx(shift, abs=1e-3)


FORMULAS = {
    "weighted sum": lambda a, b, c, k: k * a + 2 * b - c,
    "product": lambda a, b, c, k: a * b * c / k,
    "ratio": lambda a, b, c, k: k * a / b**2,
    "product plus": lambda a, b, c, k: a * b + k * 10 * c,
    "discount": lambda a, b, c, k: a * b * (1 - c / 101),
    "length": lambda a, b, c, k: np.hypot(k * a, b),
    "larger": lambda a, b, c, k: np.maximum(a, b) + c / k,
    "signed product": lambda a, b, c, k: (a - 55) * (b - 55),
    "distance": lambda a, b, c, k: np.abs(a - b),
    "by category": lambda a, b, c, k: a * np.array([1, k + 1, 7])[c.astype(int) % 3],
}


@settings(max_examples=40)
@given(
    st.sampled_from(list(FORMULAS)),
    st.sampled_from(["exact", "rounded", "noisy"]),
    st.sampled_from([JointLVQFRO, JointLVQFRO, GuidedLVQFRO]),
    st.floats(0.5, 3),
    st.integers(0, 999),
)
def test_planted_formulas_are_kept(name, precision, kind, constant, seed):
    rng, formula = np.random.default_rng(seed), FORMULAS[name]
    X = pd.DataFrame(rng.uniform(10, 100, (ROWS, 4)).round(1), columns=list("abcz"))
    if name == "by category":
        X["c"] = rng.integers(3, size=ROWS)
    exact = formula(X.a, X.b, X.c, constant)
    noisy = exact * rng.uniform(0.98, 1.02, ROWS)
    X["result"] = {"exact": exact, "rounded": exact.round(2), "noisy": noisy}[precision]
    new, parents = raised(kind, X)
    expected = formula(new.a, new.b, new.c, constant)
    if precision == "noisy":  # as close as real rows are, in amount or in proportion
        allowed = np.maximum(0.021 * expected.abs(), 1.05 * (noisy - exact).abs().max())
        errors = [
            (rows.result - formula(rows.a, rows.b, rows.c, constant)).abs()
            for rows in (new, parents)
        ]
        assert errors[0].mean() < 1.2 * errors[1].mean()
    else:
        allowed = 0.0051 if precision == "rounded" else 1e-6 * exact.std()
    assert ((new.result - expected).abs() <= allowed).all()
    assert (new.z != parents.z).mean() > 0.5
