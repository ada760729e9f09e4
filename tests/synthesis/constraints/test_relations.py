import numpy as np
import pandas as pd
import pytest

import lvqfro
from lvqfro import LVQFRO, InputError, JointLVQFRO
from tests.tables import base, new_rows, read_flights, run, save


@pytest.fixture(params=[JointLVQFRO, LVQFRO])
def sampler(request):
    return request.param(random_state=0)


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def share_moved(sampler, X, new, column):
    return (new[column].to_numpy() != X[column].iloc[sampler.lineage_.parent_row.dropna()]).mean()


@pytest.mark.parametrize("decimals", [0, 2, 15])
def test_sums_hold(sampler, rng, decimals):
    a, b = rng.uniform(0, 100, (2, 50)).round(decimals)
    X, y = base(a=a, b=b, total=(a + b).round(decimals))
    new = new_rows(sampler, X, y)
    assert new.total.to_numpy() == pytest.approx(new.a + new.b, abs=1e-9)
    assert "total == a + b" in sampler.relations_
    assert share_moved(sampler, X, new, "total") > 0.6


def test_chains_of_rounded_products_and_differences_hold(sampler, rng):
    price, weight = rng.uniform(1, 50, (2, 300)).round(2)
    gross, rebate = (price * weight).round(2), rng.uniform(0, 5, 300).round(2)
    X, y = base(
        240, 60, net=(gross - rebate).round(2), price=price, kg=weight, gross=gross, off=rebate
    )
    new = new_rows(sampler, X, y)
    assert new.gross.to_numpy() == pytest.approx(new.price * new.kg, abs=0.00501)
    assert new.net.to_numpy() == pytest.approx(new.gross - new.off, abs=1e-9)
    assert share_moved(sampler, X, new, "price") > 0.6


def test_an_order_holds_after_rounding(sampler, rng):
    lo = rng.uniform(0, 20, 50)
    new = new_rows(sampler, *base(lo=lo, hi=np.ceil(lo).astype(int) + rng.integers(2, size=50)))
    assert (new.lo < new.hi).all()


def test_dates_keep_their_order_and_their_duration(sampler, rng):
    start = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(
        rng.integers(9999, size=200), "h"
    )
    stay = pd.to_timedelta(rng.integers(600, size=200), "min")
    paid = (start + pd.to_timedelta(rng.integers(1, 99, size=200), "h")).as_unit("s")
    X, y = base(150, 50, start=start.as_unit("ns"), stay=stay, end=start + stay, paid=paid)
    X.loc[::9, "paid"] = pd.NaT
    new = new_rows(sampler, X, y)
    assert (new.end == new.start + new.stay).all()
    assert not (new.paid <= new.start).any()
    assert share_moved(sampler, X, new, "start") > 0.6


def test_one_column_determines_another(sampler, rng):
    city, age = rng.integers(12, size=400), rng.integers(18, 80, 400)
    X, y = base(
        320, 80, city=[f"c{n}" for n in city], country=[f"k{n // 3}" for n in city],
        people=rng.uniform(1e4, 1e6, 12)[city], age=age, band=[f"{n // 10}0s" for n in age],
    )  # fmt: skip
    new = new_rows(sampler, X, y)
    for pair in (["city", "country"], ["city", "people"], ["age", "band"]):
        assert len(new[pair].merge(X[pair].drop_duplicates())) == len(new)
        assert " -> ".join(pair) in sampler.relations_


@pytest.mark.parametrize("seed", range(10))
def test_chance_does_not_pass_for_a_relation(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(rng.uniform(0, 30, 20), 3, (40, 20)).round()
    X = np.tile(np.hstack([numbers, rng.random((40, 10)) < 0.1]), (3, 1))  # each row three times
    assert JointLVQFRO().fit(X, np.arange(120) % 40 < 8).relations_ == []


def test_a_flag_for_an_empty_cell_does_not_freeze_its_column(rng):
    level = np.where(rng.random(400) < 0.3, np.nan, rng.integers(40, size=400))
    X, y = base(320, 80, level=level, measured=~np.isnan(level))
    assert JointLVQFRO().fit(X, y).relations_ == []


def test_one_exception_outside_the_sample_refutes_a_relation(rng):
    a, b = rng.normal(size=(2, 200_000))
    X, y = pd.DataFrame({"a": a, "b": b, "c": a + b}), np.arange(200_000) < 100
    assert JointLVQFRO().fit(X, y).relations_ == ["c == a + b"]
    X.loc[123_457, "c"] = 0
    assert LVQFRO().fit(X, y).relations_ == []
    assert JointLVQFRO().fit(X, y).relations_ == ["c ~ a, b"]


def test_a_sum_is_found_among_500_columns(rng):
    X = rng.normal(size=(100, 500))
    X[:, 499] = X[:, 0] + X[:, 250]
    assert JointLVQFRO().fit(X, np.arange(100) < 20).relations_ == ["x499 == x0 + x250"]


def test_declared_relations_hold(sampler, rng):
    a, b = rng.integers(40, size=(2, 50))
    X, y = base(
        **{"a": a, "b": b, "the rest": 100 - a - b, "cap": 2 * a + rng.integers(3, size=50)}
    )
    sampler.set_params(relations=["A + b + `the rest` = 100", "cap >= 2 * a"])
    new = new_rows(sampler, X, y)
    assert (new.a + new.b + new["the rest"] == 100).all()
    assert (new.cap >= 2 * new.a).all()
    assert share_moved(sampler, X, new, "b") > 0.2


@pytest.mark.parametrize("ignored", ["all", "a + b == total"])
def test_a_found_relation_can_be_switched_off(rng, ignored):
    a, b = rng.normal(size=(2, 50))
    sampler = LVQFRO(ignore_relations=[ignored], random_state=0)
    new = new_rows(sampler, *base(a=a, b=b, total=a + b))
    assert sampler.relations_ == []
    assert not np.allclose(new.total, new.a + new.b)


@pytest.mark.parametrize(
    ("relation", "message"),
    [
        ("x <= 0", "broken by 2. of the real rows"),
        ("x <= z", "no column 'z'"),
        ("x <= word", "cannot use 'word'"),
        ("x.sum() <= 1", "no column|Cannot read"),
        ("x ** 9 <= 1", "Cannot read"),
        ("(" * 400 + "x" + ")" * 400 + " < 9", "Cannot read"),
        ("+".join("x" * 490) + "<9", "100 operations"),
        ("1 < 2", "names no column"),
    ],
)
def test_bad_relations_are_refused(relation, message):
    with pytest.raises(InputError, match=message):
        JointLVQFRO(relations=[relation]).fit(*base(word=["a", "b"] * 25))


def test_all_flights_keep_their_clock_columns_consistent(tmp_path, small_pool):
    flights = read_flights()
    flights["cancelled"] = flights.dep_time.isna()
    run(save(flights, tmp_path), tmp_path / "out", "cancelled")
    new = lvqfro.read(tmp_path / "out", rows="new")
    local = new.time_hour.dt.tz_convert("America/New_York").dt
    assert len(new) == 4 * flights.cancelled.sum()
    assert (new.sched_dep_time == 100 * new.hour + new.minute).all()
    assert ((local.hour == new.hour) & (local.day == new.day) & (local.month == new.month)).all()
    assert (new.sched_arr_time % 100 < 60).all()


def test_duplicates_under_their_own_ids_are_no_evidence(rng):
    X, y = base(500, 100, z=rng.random(600))
    again = np.r_[:600, rng.integers(600, size=100)]
    assert JointLVQFRO().fit(X.iloc[again].assign(id=range(700)), y[again]).relations_ == []


def test_a_tie_in_the_parent_is_a_tie_at_a_new_amount(sampler, rng):
    billed = rng.uniform(10, 500, 600).round(2)
    paid = np.where(rng.random(600) < 0.8, billed, (billed * rng.random(600)).round(2))
    X, y = base(500, 100, billed=billed, paid=paid)
    new = new_rows(sampler, X, y)
    parents = X.iloc[sampler.lineage_.parent_row.dropna()]
    # The published method's intervals are one term wide, so the two columns' often differ.
    kept = 0.7 if isinstance(sampler, LVQFRO) else 0.9
    assert (new.paid == new.billed).mean() > kept * (parents.paid == parents.billed).mean()
    assert share_moved(sampler, X, new, "billed") > 0.9


def test_days_between_working_days(sampler, rng):
    days, first = pd.bdate_range("2022-01-01", periods=900), rng.integers(800, size=600)
    start, end = days[first], days[first + rng.integers(1, 60, 600)]
    new = new_rows(sampler, *base(500, 100, start=start, end=end, days=(end - start).days))
    assert ((new.end - new.start).dt.days == new.days).all()
    assert max(new.start.dt.day_of_week.max(), new.end.dt.day_of_week.max()) == 4


def test_a_timestamp_agrees_with_its_parts(sampler, rng):
    moments = pd.to_datetime(rng.integers(16 * 10**8, 17 * 10**8, 300), unit="s")
    X, y = base(240, 60, moment=moments, hour=moments.hour, weekday=moments.day_name())
    new = new_rows(sampler, X, y)
    assert ((new.moment.dt.hour == new.hour) & (new.moment.dt.day_name() == new.weekday)).all()
