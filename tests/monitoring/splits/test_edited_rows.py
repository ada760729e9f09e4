"""Without an ID, a row that may be an edited training row stays out of the holdout."""

import numpy as np
import pandas as pd
import pytest

from tests.evaluation.tables import event
from tests.monitoring.splits.nights import rows_in, shuffled


@pytest.mark.parametrize("in_order", [True, False])
def test_edited_rows_without_an_id_never_enter_the_holdout(night, in_order):
    rng = np.random.default_rng(0)
    table = event(3000, columns=3).to_pandas()
    table["region"] = rng.choice([*"abcde"], 3000)
    trained, fresh_draws = set(), 0
    for _ in range(6):
        source = table if in_order else table.sample(frac=1, random_state=rng)
        parts = night(source, validation_share=0)
        if "set aside anew" in night.notes:
            assert "id_column" in night.notes
            trained, fresh_draws = set(), fresh_draws + 1
        assert not trained & rows_in(parts, "holdout")
        assert len(rows_in(parts, "holdout")) >= 300
        trained |= rows_in(parts, "data")
        edited = rng.random(3000) < 0.3
        table.loc[edited, ["x0", "x1", "x2"]] = rng.normal(size=(edited.sum(), 3))
    assert fresh_draws in ([0] if in_order else [1, 2])


@pytest.mark.parametrize("kind", ["moved to the end", "dated", "four cells in place"])
def test_other_edits_without_an_id_keep_trained_rows_out_too(night, kind):
    rng = np.random.default_rng(0)
    table = event(3000, columns=4).to_pandas()
    table = table.assign(region=rng.choice([*"abcde"], 3000), size=rng.integers(0, 6, 3000))
    settings = {"time_column": "x3"} if kind == "dated" else {}
    if kind == "moved to the end":
        table = table.drop(columns="x3")
    trained = rows_in(night(table, validation_share=0, **settings), "data")
    edited = np.arange(3000) < 300 if kind == "moved to the end" else rng.random(3000) < 0.1
    changed = ["x0", "x1", "x3"] if kind == "dated" else list(table.filter(like="x"))
    table.loc[edited, changed] = rng.normal(size=(edited.sum(), len(changed)))
    if kind == "moved to the end":
        table = pd.concat([table[~edited], table[edited]])
    held = rows_in(night(table, validation_share=0, **settings), "holdout")
    assert len(held) > 500 and not held & trained


def test_rows_that_come_and_go_do_not_hide_the_edited_rows_between_them(night):
    rng = np.random.default_rng(0)
    table = event(3000, columns=4).to_pandas().assign(region=rng.choice([*"abcde"], 3000))
    arriving = table.sample(60, random_state=0).index
    trained = rows_in(night(table.drop(arriving), validation_share=0), "data")
    edited = rng.random(3000) < 0.3
    table.loc[edited, ["x0", "x1", "x2", "x3"]] = rng.normal(size=(edited.sum(), 4))
    leaving = table.sample(60, random_state=1).index
    held = rows_in(night(table.drop(leaving), validation_share=0), "holdout")
    assert len(held) > 500 and not held & trained


def test_many_edited_cells_in_shuffled_rows_show_in_the_other_columns(night):
    rng = np.random.default_rng(0)
    table = event(3000, columns=5).to_pandas()
    table = table.assign(age=rng.integers(0, 60, 3000), region=rng.integers(0, 8, 3000))
    trained = rows_in(night(table, validation_share=0), "data")
    edited = rng.random(3000) < 0.2
    table.loc[edited, [f"x{n}" for n in range(5)]] = rng.normal(size=(edited.sum(), 5))
    held = rows_in(night(shuffled(table), validation_share=0), "holdout")
    assert len(held) > 450 and not held & trained


def test_a_cell_that_is_equal_by_chance_does_not_carry_a_trained_row_into_the_holdout(night):
    rng = np.random.default_rng(0)
    table = event(3000, columns=3).to_pandas()
    table = table.assign(age=rng.integers(0, 60, 3000), region=rng.integers(0, 8, 3000))
    parts = night(table, validation_share=0)
    trained, held = rows_in(parts, "data"), rows_in(parts, "holdout")
    pair = [min(trained), min(held)]
    shared_cell = table.x0[pair[1]]
    table.loc[pair, ["x0", "x1", "x2"]] = rng.normal(size=(2, 3))
    table.loc[pair[0], "x0"] = shared_cell
    assert not trained & rows_in(night(table, validation_share=0), "holdout")


def test_a_rolling_window_in_another_order_keeps_its_holdout(night):
    rng = np.random.default_rng(0)
    table = event(5000, columns=3).to_pandas()
    table = table.assign(region=rng.choice([*"abcde"], 5000), size=rng.integers(0, 6, 5000))
    for start in range(0, 2000, 450):
        parts = night(table[start : start + 3000].sort_values("region"))
        assert "anew" not in night.notes
    assert len(rows_in(parts, "holdout")) == pytest.approx(600, rel=0.15)


def test_a_narrow_window_that_rolls_on_keeps_its_holdout(night):
    table = event(3000, columns=2).to_pandas()
    for start in range(0, 2000, 200):
        parts = night(table[start : start + 1000])
        assert "anew" not in night.notes
    assert len(rows_in(parts, "holdout")) == pytest.approx(200, rel=0.2)


@pytest.mark.parametrize("deleted", [[], [650], [520, 650, 780], list(range(600, 640))])
def test_a_block_of_rows_that_is_edited_in_place_keeps_its_sides(night, deleted):
    rng = np.random.default_rng(0)
    table = event(1500, columns=5).to_pandas().assign(region=rng.integers(0, 3, 1500))
    trained = rows_in(night(table, validation_share=0), "data")
    shared_cell = table.x0[798]
    table.loc[500:799, [f"x{n}" for n in range(5)]] = rng.normal(size=(300, 5))
    table.loc[737, "x0"] = shared_cell
    assert not trained & rows_in(night(table.drop(deleted), validation_share=0), "holdout")


def test_a_sorted_table_whose_rows_are_replaced_keeps_its_holdout(night):
    rng = np.random.default_rng(0)
    rows = event(6000, columns=4).to_pandas()
    table = rows[:1500]
    for start in range(1500, 5100, 450):
        staying = table.sample(1050, random_state=rng)
        table = pd.concat([staying, rows[start : start + 450]]).sort_values("x1")
        parts = night(table, validation_share=0)
        assert "anew" not in night.notes
    assert len(rows_in(parts, "holdout")) > 250


@pytest.mark.parametrize("settings", [{}, {"time_column": "day"}])
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_rolling_window_of_each_store_is_not_taken_for_edits(night, settings, newest_first):
    panel = event(3600).to_pandas()
    panel = panel.assign(store=panel.index // 60, day=panel.index % 60)
    panel = panel[::-1] if newest_first else panel
    for first_day in range(0, 20, 4):
        window = panel[panel.day.between(first_day, first_day + 39)]
        parts = night(window, validation_share=0, find_group=False, **settings)
        assert night.notes == ""
    assert len(rows_in(parts, "holdout")) == pytest.approx(480, rel=0.15)


def test_many_inserted_rows_do_not_hide_a_few_edited_ones(night):
    rng = np.random.default_rng(0)
    table = event(2300, columns=4).to_pandas()
    arriving = table.sample(300, random_state=0).index
    trained = rows_in(night(table.drop(arriving), validation_share=0), "data")
    edited = table.drop(arriving).sample(100, random_state=1).index
    table.loc[edited, ["x0", "x1", "x2", "x3"]] = rng.normal(size=(100, 4))
    held = rows_in(night(table, validation_share=0), "holdout")
    assert len(held) > 400 and not held & trained


def redrawn(table, rows, columns, rng):
    table = table.copy()
    table.loc[rows, [f"x{n}" for n in range(columns)]] = rng.normal(size=(len(rows), columns))
    return table


@pytest.mark.parametrize(("columns", "edited"), [(12, 6), (30, 25)])
def test_any_column_that_stays_shows_an_edited_row_among_new_ones(night, columns, edited):
    rng = np.random.default_rng(0)
    table = event(2200, columns=columns).to_pandas()
    before = night(table[:2000], validation_share=0)
    table = redrawn(table, rng.choice(2000, 100, replace=False), edited, rng)
    after = night(shuffled(table[200:]), validation_share=0)
    assert after.loc[200:1999].equals(before.loc[200:1999])


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("edited", [range(1960, 2000), range(1700, 2000, 10), range(0, 2000, 9)])
def test_a_rolling_window_hides_no_row_that_is_edited_in_place(night, edited, newest_first):
    rng = np.random.default_rng(0)
    step = -1 if newest_first else 1
    table = event(2200, columns=5).to_pandas()
    trained = rows_in(night(table[:2000][::step], validation_share=0), "data")
    table = redrawn(table, list(edited), 5, rng)
    table.loc[list(edited), "y"] = rng.permutation(table.y[list(edited)].to_numpy())
    held = rows_in(night(table[200:][::step], validation_share=0), "holdout")
    assert len(held) > 330 and not held & trained
    assert night.notes == ""


def test_each_stations_new_day_is_no_edit_of_its_oldest(night):
    panel = event(3000, 0.05).to_pandas()
    panel = panel.assign(station=panel.index % 50, day=panel.index // 50)
    for first_day in range(8):
        window = shuffled(panel[panel.day.between(first_day, first_day + 39)])
        parts = night(window, validation_share=0, find_group=False, time_column="day")
        assert night.notes == "" and not rows_in(parts, "gap")


def test_an_edit_that_gives_a_row_the_old_cells_of_another_does_not_give_it_that_side(night):
    table = event(1000, columns=3).to_pandas()
    parts = night(table, validation_share=0)
    trained, held = max(rows_in(parts, "data") - {999, 998}), min(rows_in(parts, "holdout") - {0})
    table.loc[trained] = table.loc[held]
    table = redrawn(table, [held], 3, np.random.default_rng(0))
    assert night(table, validation_share=0)[trained] == "data"


def test_rows_of_flags_are_known_by_the_flags_that_stay(night):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((6000, 50)) < 0.2).add_prefix("f").assign(y=event(6000)["y"])
    trained = rows_in(night(table[:5700], validation_share=0), "data")
    table.iloc[::5, :5] = rng.random((1200, 5)) < 0.5
    assert not trained & rows_in(night(shuffled(table[300:]), validation_share=0), "holdout")


def test_a_new_monday_is_no_edit_of_the_monday_that_aged_out(night):
    panel = event(2400, 0.03, columns=1).to_pandas()
    panel = panel.assign(store=panel.index % 60, day=panel.index // 60)
    panel["weekday"] = panel.day % 7
    for first_day in range(8):
        window = shuffled(panel[panel.day.between(first_day, first_day + 27)])
        night(window, validation_share=0, find_group=False, time_column="day")
        assert night.notes == ""


def test_a_few_new_rows_of_many_categories_are_not_all_taken_for_edits(night):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 4, (1000, 30))).add_prefix("c")
    table = table.assign(day=table.index // 20, y=event(1000)["y"])
    for first in range(0, 200, 20):
        parts = night(table[first : first + 600], validation_share=0, time_column="day")
    assert len(rows_in(parts, "gap")) < 10 and len(rows_in(parts, "holdout")) > 100
