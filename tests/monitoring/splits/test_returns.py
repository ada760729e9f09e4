"""Rows that come back edited stay out of the holdout. A panel's new day is not such a return."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.monitoring.splits.nights import Nights, rows_in
from tests.monitoring.splits.tables import (
    FALSE_IDS,
    NO_SEARCH,
    coarse_customers,
    customers,
    refresh,
    visits,
)


def with_hash(table):
    return table.assign(row_key=FALSE_IDS["row_key"](table, None))


@pytest.mark.parametrize("has_hash", [False, True])
@pytest.mark.parametrize(("away", "runs_away"), [(60, 1), (300, 3), (1200, 1)])
def test_rows_that_were_away_and_are_back_edited_do_not_leak(night, has_hash, away, runs_away):
    rng = np.random.default_rng(0)
    table = customers(2000, 8, rng).drop(columns="signup")
    absent = rng.choice(2000, away, replace=False)
    edited = table.copy()
    refresh(edited, absent, rng)
    trained = set()
    for source in [table, *[table.drop(absent)] * runs_away, edited]:
        parts = night(with_hash(source) if has_hash else source, **NO_SEARCH)
        assert not trained & rows_in(parts, "holdout")
        trained |= rows_in(parts, "data")
    assert len(rows_in(parts, "holdout")) > 0.18 * (2000 - away)


@pytest.mark.parametrize("options", [{}, {"time_column": "day"}])
def test_the_oldest_rows_do_not_leak_when_they_are_renewed_under_a_hash(night, options):
    rng = np.random.default_rng(0)
    table = visits(3, rng)
    trained = rows_in(night(with_hash(table), **NO_SEARCH, **options), "data")
    oldest = table.index[table.day == 0]
    refresh(table, oldest, rng)
    table.loc[oldest, "day"] = 15
    parts = night(with_hash(table.sort_values("day", kind="stable")), **NO_SEARCH, **options)
    held = rows_in(parts, "holdout")
    assert len(held) > 280 and not held & trained


@pytest.mark.parametrize("days", [5, 10])
def test_a_panels_new_monday_is_not_the_last_one_come_back(night, days):
    rng = np.random.default_rng(0)
    row = pd.RangeIndex(200 * (days + 8))
    panel = pd.DataFrame({"store": row % 20, "hour": row // 20 % 10, "weekday": row // 200 % 7})
    panel = panel.assign(sales=rng.normal(size=len(row)), record_id=row)
    panel["y"] = (panel.hour < 2).astype(int)
    for first_day in range(8):
        source = panel[200 * first_day : 200 * (first_day + days)]
        parts = night(source, **NO_SEARCH)
        assert "anew" not in night.notes
    assert len(rows_in(parts, "holdout")) == pytest.approx(40 * days, rel=0.2)


@pytest.mark.parametrize("has_hash", [False, True])
def test_undoing_edits_does_not_put_trained_rows_back_in_the_holdout(night, has_hash):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng).drop(columns="signup")
    edited = table.copy()
    refresh(edited, rng.choice(2000, 200, replace=False), rng)
    trained = set()
    for source in (table, edited, table):
        source = with_hash(source) if has_hash else source
        parts = night(source.sample(frac=1, random_state=rng), **NO_SEARCH)
        assert not trained & rows_in(parts, "holdout")
        trained |= rows_in(parts, "data")
    assert len(rows_in(parts, "holdout")) > 330


@pytest.mark.parametrize("has_id", [False, True])
def test_rows_on_a_rota_keep_their_splits(night, has_id):
    table = customers(3000, 3, np.random.default_rng(0)).drop(columns="signup")
    if has_id:
        table["customer_id"] = table.index
    nights = [night(table[table.index % 3 != day % 3], **NO_SEARCH) for day in range(9)]
    assert nights[8].equals(nights[2])


@pytest.mark.parametrize("id_column", ["", "customer_id"])
def test_an_absent_row_is_not_forgotten_when_a_stranger_has_its_cells(night, id_column):
    table = customers(2000, 3, np.random.default_rng(0)).assign(customer_id=range(2000))
    options = NO_SEARCH | {"id_column": id_column}
    trained = sorted(rows_in(night(table, **options), "data"))[:15]
    strangers = table.loc[trained].assign(customer_id=range(2000, 2015))
    night(pd.concat([table.drop(trained), strangers.set_axis(range(2000, 2015))]), **options)
    night(table.drop(trained), **options)
    table.loc[trained, ["m0", "m1", "m2", "age", "signup"]] += 1
    assert (night(table, **options)[trained] == "data").all()


def test_rows_that_get_new_ids_twice_keep_their_splits(night):
    table = customers(2000, 3, np.random.default_rng(0)).assign(record_id=range(2000))
    parts = night(table, id_column="record_id", **NO_SEARCH)
    for edit in (0, 1, 1):
        table.loc[1700:, ["record_id", "m0"]] += [1000, edit]
        assert night(table, id_column="record_id", **NO_SEARCH).equals(parts)


@pytest.mark.parametrize("edit", [0, 1])
def test_a_row_that_had_a_trained_rows_cells_for_a_night_stays_in_training(night, edit):
    table = customers(2000, 3, np.random.default_rng(0)).assign(record_id=range(2000))
    options = NO_SEARCH | {"id_column": "record_id"}
    parts = night(table, **options)
    trained, held = min(rows_in(parts, "data")), min(rows_in(parts, "holdout"))
    edited = table.drop(trained)
    edited.loc[held] = table.assign(record_id=held).loc[trained]
    assert night(edited, **options)[held] == "data"
    table.loc[held, "m0"] += edit
    assert night(table.drop(trained), **options)[held] == "data"


@settings(max_examples=10)
@given(st.sampled_from([0.5, 0.8]), st.sampled_from([0, 0.3]), st.integers(0, 2**16))
def test_no_row_leaks_under_a_named_id_as_rows_come_go_and_change(present, edited, seed):
    rng = np.random.default_rng(seed)
    table = coarse_customers(3000, rng)
    trained = set()
    with TemporaryDirectory() as folder:
        night = Nights(Path(folder))
        for _ in range(6):
            rows = table.index[rng.random(3000) < edited]
            table.loc[rows, "signup"] = rng.integers(0, 6, len(rows))
            parts = night(table[rng.random(3000) < present], id_column="customer_id", **NO_SEARCH)
            assert not trained & rows_in(parts, "holdout")
            trained |= rows_in(parts, "data")
