"""Customers without an ID, whose static columns tell them apart only together."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lvqfro.errors import InputError
from tests.monitoring.splits.nights import Nights, rows_in
from tests.monitoring.splits.tables import customers, refresh


@settings(max_examples=15)
@given(
    st.integers(3, 15),
    st.sampled_from([0.02, 0.3, 1]),
    st.sampled_from(["kept", "shuffled", "edited last"]),
    st.integers(0, 2**16),
)
def test_rows_keep_their_splits_however_many_cells_change(columns, share, order, seed):
    rng = np.random.default_rng(seed)
    world = customers(1400, columns, rng)
    trained = set()
    with TemporaryDirectory() as folder:
        night = Nights(Path(folder))
        for arrived in range(1200, 1401, 50):
            # Some rows are away for a night, and may come back edited.
            is_edited = rng.random(1400) < share
            refresh(world, world.index[is_edited], rng)
            source = world[:arrived][rng.random(arrived) > 0.03]
            if order == "shuffled":
                source = source.sample(frac=1, random_state=rng)
            if order == "edited last":
                source = source.iloc[np.argsort(is_edited[source.index], kind="stable")]
            parts = night(source, validation_share=0)
            assert "anew" not in night.notes
            assert not trained & rows_in(parts, "holdout")
            trained |= rows_in(parts, "data")
    assert len(rows_in(parts, "holdout")) / len(source) == pytest.approx(0.2, abs=0.025)


def test_a_holdout_that_edited_times_have_all_but_used_up_starts_over(night):
    table = customers(1000, 2, np.random.default_rng(0)).assign(last_login=np.arange(1000))
    table["id"] = table.index + 5000
    by_time = {"time_column": "last_login", "id_column": "id", "validation_share": 0}
    night(table, **by_time)
    table.loc[800:994, "last_login"] = 10
    table.loc[:299, "last_login"] += 2000
    held = rows_in(night(table, **by_time), "holdout")
    assert "anew" in night.notes and len(held) == 200


def test_rows_that_come_to_share_an_id_are_told_apart_by_their_cells(night):
    table = customers(1200, 3, np.random.default_rng(0)).assign(id=np.arange(1200) // 2 * 2 + 7)
    before = night(table[::2], id_column="id")
    after = night(table[::-1], id_column="id")
    assert after[before.index].equals(before)


def train_without_a_leak(night, source, trained):
    """Tonight's training rows, by a split in time that carries on from the last."""
    parts = night(source, time_column="day", validation_share=0, find_group=False)
    assert "anew" not in night.notes and not trained & rows_in(parts, "holdout")
    return rows_in(parts, "data")


@pytest.mark.parametrize("refreshed", [5, 30])
@pytest.mark.parametrize("order", ["kept", "by time"])
def test_the_stalest_rows_are_not_taken_for_new_when_they_are_refreshed(night, refreshed, order):
    rng = np.random.default_rng(0)
    table = customers(1500, 2, rng).drop(columns="signup").assign(day=rng.permutation(1500) // 2)
    trained = set()
    for day in range(750, 753):
        source = table.sort_values("day") if order == "by time" else table
        trained |= train_without_a_leak(night, source, trained)
        stalest = table.day.nsmallest(refreshed).index
        refresh(table, stalest, rng)
        table.loc[stalest, "day"] = day


def three_columns(rows, rng):
    """Only age, region and plan stay, and many customers share all three."""
    table = customers(rows, 3, rng).drop(columns="signup")
    return table.assign(y=(rng.random(rows) < 0.02).astype(int))


@pytest.mark.parametrize("refreshed", [10, 100])
def test_rare_labels_do_not_hide_that_the_stalest_rows_were_refreshed(night, refreshed):
    rng = np.random.default_rng(0)
    table = three_columns(3000, rng).assign(day=rng.integers(0, 100, 3000))
    trained = set()
    for day in range(100, 103):
        source = table.sample(frac=1, random_state=rng)
        trained |= train_without_a_leak(night, source, trained)
        stalest = table.day.nsmallest(refreshed).index
        refresh(table, stalest, rng)
        table.loc[stalest, "day"] = day


@pytest.mark.parametrize(("daily", "returning"), [(100, 1), (100, 10), (400, 8), (900, 18)])
def test_a_customer_who_returns_on_the_last_day_of_a_window_is_not_new(night, daily, returning):
    rng = np.random.default_rng(0)
    table = three_columns(34 * daily, rng).assign(day=np.arange(34 * daily) // daily)
    trained = set()
    for first in range(4):
        source = table[table.day.between(first, first + 29)].sort_values("day", kind="stable")
        parts = night(source, time_column="day", validation_share=0, find_group=False)
        held = rows_in(parts, "holdout")
        assert not trained & held and len(held) > 5.5 * daily
        trained |= rows_in(parts, "data")
        returners = source.index[:returning]
        table.loc[returners, ["m0", "m2"]] += 1
        table.loc[returners, "day"] = first + 30
    assert "may have used" in night.notes and "id_column" in night.notes


@pytest.mark.parametrize("seed", range(4))
def test_a_window_of_each_region_hides_no_row_that_is_edited_in_place(night, seed):
    rng = np.random.default_rng(seed)
    table = three_columns(3500, rng)
    trained = set()
    for first in range(0, 600, 100):
        source = table[first : first + 3000].sort_values("region", kind="stable")
        parts = night(source, validation_share=0)
        assert not trained & rows_in(parts, "holdout") and night.notes == ""
        trained |= rows_in(parts, "data")
        refresh(table, source.sample(150, random_state=rng).index, rng)


def test_the_user_is_told_before_caution_starves_the_holdout(night):
    rng = np.random.default_rng(0)
    table = three_columns(3000, rng)
    for _ in range(20):
        source = table.sample(frac=1, random_state=rng)
        held = rows_in(night(source, validation_share=0), "holdout")
        if night.notes:
            break
        assert len(held) >= 450
        refresh(table, table.sample(600, random_state=rng).index, rng)
    assert 300 <= len(held) < 450 and "Under three quarters" in night.notes


@pytest.mark.parametrize("daily", [60, 400])
def test_many_returning_customers_show_in_their_static_columns_whatever_their_labels(night, daily):
    rng = np.random.default_rng(1)
    rows = 32 * daily
    table = three_columns(rows, rng).assign(day=np.arange(rows) // daily)
    table["y"] = (rng.random(rows) < 0.3).astype(int)
    trained = set()
    for first in range(4):
        source = table[table.day.between(first, first + 27)].sample(frac=1, random_state=rng)
        trained |= train_without_a_leak(night, source, trained)
        returners = table.index[table.day == first][: 2 * daily // 5]
        table.loc[returners, ["m0", "m1", "m2"]] += 1
        table.loc[returners, "day"] = first + 28
        table.loc[returners[::3], "y"] ^= 1


@pytest.mark.parametrize("daily", [300, 1500])
def test_a_busy_monday_is_not_barred_for_its_likeness_to_the_one_that_aged_out(night, daily):
    rng = np.random.default_rng(0)
    rows = 32 * daily
    table = three_columns(rows, rng).drop(columns="m1").assign(day=np.arange(rows) // daily)
    table = table.assign(weekday=table.day % 7, store=rng.integers(0, daily // 150, rows))
    for first in range(4):
        source = table[table.day.between(first, first + 27)]
        parts = night(source, time_column="day", validation_share=0, find_group=False)
    assert len(rows_in(parts, "gap")) < 0.1 * 3 * daily  # a tenth of the three new days


def test_caution_is_not_blamed_for_a_holdout_that_equal_times_keep_small(night):
    rng = np.random.default_rng(0)
    table = three_columns(3000, rng).assign(day=np.repeat([0, 1, 2, 3], [800, 800, 1000, 400]))
    by_time = {"time_column": "day", "validation_share": 0, "find_group": False}
    assert len(rows_in(night(table, **by_time), "holdout")) == 400
    table.loc[:4, ["m0", "m2"]] += 1
    table.loc[:4, "day"] = 3
    table.loc[5:9, "day"] = 3
    refresh(table, table.index[5:10], rng)
    assert 390 <= len(rows_in(night(table, **by_time), "holdout")) <= 400
    assert "Under three quarters" not in night.notes


def test_a_class_whose_training_rows_have_left_takes_a_row_from_the_holdout(night):
    table = customers(1000, 3, np.random.default_rng(0))
    table.loc[:19, "y"] = 2
    before = night(table)
    left = table[(table.y != 2) | (before != "data")]
    after = night(left)
    moved = after.index[after != before[left.index]]
    assert list(left.y[moved]) == [2] and list(after[moved]) == ["data"]


@pytest.mark.parametrize("by_time", [{"time_column": "day"}, {}])
def test_a_new_date_does_not_count_among_a_returning_rows_three_edits(night, by_time):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024", periods=21)
    table = three_columns(4200, rng).assign(day=days.repeat(200), region=rng.integers(0, 30, 4200))
    trained = rows_in(night(table[:4000], find_group=False, **by_time), "data")
    table.loc[:11, ["m0", "m1", "m2"]] += 1
    table.loc[:11, "day"] = days[-1]
    parts = night(table[table.day > days[0]].sort_values("day"), find_group=False, **by_time)
    assert "anew" not in night.notes and not trained & rows_in(parts, "holdout")


def test_a_rare_class_that_is_left_only_in_the_holdouts_groups_is_split_anew(night):
    table = customers(2000, 3, np.random.default_rng(0)).assign(shop=np.arange(2000) // 5)
    before = night(table, group_column="shop")
    left = table[(table.y == 0) | (before == "holdout")]
    after = night(left, group_column="shop")
    assert "anew" in night.notes and left.y[after == "data"].any()


def test_a_first_holdout_may_not_take_a_whole_large_class(night):
    table = customers(1000, 3, np.random.default_rng(0)).assign(day=np.arange(1000) // 100)
    table.loc[950:, "y"] = 2
    night(table, holdout=0, validation_share=0)
    with pytest.raises(InputError, match="no training rows of '2'"):
        night(table, time_column="day")


@pytest.mark.parametrize("flaw", ["nulls", "an old date", "YYYYMMDD"])
def test_a_second_date_does_not_count_among_the_edits_either(night, flaw):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024", periods=21).repeat(200)
    table = three_columns(4200, rng).assign(day=days, seen=days, region=rng.integers(0, 30, 4200))
    if flaw == "nulls":
        table.loc[3::2, "seen"] = pd.NaT
    elif flaw == "an old date":
        table.loc[4100, "seen"] = days[0]
    else:
        table["seen"] = days.strftime("%Y%m%d").astype(int)
    trained = train_without_a_leak(night, table[:4000], set())
    table.loc[:2, ["m0", "m1", "m2"]] += 1
    for name in ("day", "seen"):
        table.loc[:2, name] = table[name][4198]
    train_without_a_leak(night, table[table.day > days[0]].sort_values("day"), trained)
