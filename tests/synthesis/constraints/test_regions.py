"""New rows stay where real rows are, in each pair of columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvqfro import GuidedLVQFRO
from lvqfro.synthesis.constraints.regions import Regions

ROWS = 1_500


def new_rows(table):
    rng = np.random.default_rng(1)
    table = table.assign(noise=rng.normal(size=ROWS), calls=rng.integers(0, 30, ROWS))
    labels = table.noise + rng.normal(size=ROWS) > 1.8
    return GuidedLVQFRO(random_state=0).fit_resample(table, labels)[0][ROWS:]


@pytest.mark.parametrize("typos", [0, 3])
def test_nobody_joins_as_a_child(typos):
    rng = np.random.default_rng(0)
    age = rng.integers(19, 75, ROWS)
    months = (rng.random(ROWS) * (age - 18) * 12).astype(int)
    months[np.flatnonzero(age < 30)[:typos]] = 500
    new = new_rows(pd.DataFrame({"age": age, "months": months}))
    # The children of a mistyped row may be as wrong as it is.
    assert (new.age - new.months / 12 < 18).mean() <= 2 * typos / ROWS


def test_a_bound_holds_between_columns_that_hardly_correlate():
    rng = np.random.default_rng(1)
    age = rng.integers(20, 66, ROWS)
    worked = np.minimum(rng.exponential(8, ROWS), age - 18).astype(int)
    new = new_rows(pd.DataFrame({"age": age, "worked": worked}))
    assert (new.age - new.worked >= 18).all()


def test_a_blank_goes_with_its_flag():
    rng = np.random.default_rng(0)
    has_boat = rng.random(ROWS) < 0.4
    boat_age = np.where(has_boat, rng.integers(1, 40, ROWS), np.nan)
    new = new_rows(pd.DataFrame({"has_boat": np.where(has_boat, "Y", "N"), "boat_age": boat_age}))
    assert 0.2 < new.boat_age.notna().mean() < 0.6
    assert ((new.has_boat == "Y") == new.boat_age.notna()).all()


def test_a_few_refunds_do_not_hide_the_rate_of_a_branch():
    rng = np.random.default_rng(0)
    rates = {"east": 0.4, "north": 0.1, "south": 0.25, "west": 0.0}
    branch = pd.Series(rng.choice(list(rates), ROWS))
    price = rng.lognormal(4, 0.6, ROWS).round(2)
    fee = (price * branch.map(rates)).round(2)
    price[:30] *= -1
    new = new_rows(pd.DataFrame({"branch": branch, "price": price, "fee": fee}))
    assert np.allclose(new.fee, new.price.abs() * new.branch.map(rates), atol=0.02)


def test_a_hole_in_the_middle_is_outside():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 5_000)
    ring = np.array([np.cos(angle), np.sin(angle)])
    regions = Regions.learn(ring, np.zeros(2, bool))
    assert not regions.contain(ring / 3, ring).any()


@given(st.integers(0, 1000), st.floats(-1, 1))
def test_rows_like_the_real_ones_are_nearly_all_inside(seed, slope):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(3, 4_000))
    columns[1] += slope * columns[0]
    columns[2, rng.random(4_000) < 0.2] = np.nan
    real, unseen = columns[:, :2_000], columns[:, 2_000:]
    regions = Regions.learn(real, np.zeros(3, bool))
    assert regions.contain(real, real).all()
    assert regions.contain(unseen, real).mean() > 0.93
