"""How far an ID is trusted: a true one costs no holdout rows, and a false one lets none leak."""

import numpy as np
import pandas as pd
import pytest

from tests.monitoring.splits.nights import rows_in, shuffled
from tests.monitoring.splits.tables import (
    DAILY,
    FALSE_IDS,
    NO_SEARCH,
    coarse_customers,
    customers,
    refresh,
    visits,
    window,
)


@pytest.mark.parametrize(("name", "is_named"), [("visit_id", 0), ("ticket", 0), ("ticket", 1)])
def test_a_true_id_keeps_the_holdout_of_a_weekly_window(night, name, is_named):
    table = visits(3, np.random.default_rng(0))
    table = table.assign(weekday=table.day % 7, **{name: [f"T{row}" for row in table.index]})
    options = NO_SEARCH | {"time_column": "day", "id_column": name if is_named else ""}
    for day in range(3):
        night(table[table.day.between(day, day + 6)], **options)
        assert "anew" not in night.notes
        assert night.split.holdout_rows >= (DAILY if is_named else 0.9 * DAILY)
    assert (f"Rows are recognized by {name!r}" in night.split.description) != is_named


@pytest.mark.parametrize("is_renumbered", [False, True])
def test_a_found_id_is_doubted_if_its_rows_have_nothing_else_in_common(night, is_renumbered):
    rng = np.random.default_rng(0)
    static = ["signup", "age", "region", "plan"] if is_renumbered else ["signup"]
    table = customers(2000, 8, rng).drop(columns=static).assign(id=np.arange(2000))
    trained = rows_in(night(table, **NO_SEARCH), "data")
    refresh(table, table.index, rng)
    table = table.sort_values("m0")
    parts = night(table.assign(id=np.arange(2000)) if is_renumbered else table, **NO_SEARCH)
    leaked = trained & rows_in(parts, "holdout")
    assert len(leaked) <= (night.split.taken_for_new if is_renumbered else 0)
    assert ("the same 'id' as much as unrelated rows" in night.notes) == is_renumbered


def test_an_index_that_an_earlier_version_went_by_is_no_id(night):
    table = visits(3, np.random.default_rng(0)).assign(column_1=lambda rows: rows.index)
    night(table, id_column="column_1", **NO_SEARCH)
    night(table, **NO_SEARCH)
    assert night.split.set_aside.id_column is None


@pytest.mark.parametrize("name", FALSE_IDS)
def test_a_column_that_only_looks_like_an_id_lets_no_edited_row_leak(night, name):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng).drop(columns="signup")
    trained = set()
    for _ in range(4):
        source = table.assign(**{name: FALSE_IDS[name](table, rng)})
        parts = night(source, **NO_SEARCH)
        assert "anew" not in night.notes
        assert not trained & rows_in(parts, "holdout")
        trained |= rows_in(parts, "data")
        table = table.drop(rng.choice(table.index, 20, replace=False))
        refresh(table, table.index[rng.random(len(table)) < 0.3], rng)


@pytest.mark.parametrize("id_column", ["customer_id", ""])
def test_cells_that_match_by_chance_do_not_overrule_a_true_id(night, id_column):
    rng = np.random.default_rng(0)
    table = coarse_customers(5000, rng)
    trained = set()
    for _ in range(4):
        parts = night(table, id_column=id_column, **NO_SEARCH)
        assert not trained & rows_in(parts, "holdout")
        assert not night.notes and night.split.holdout_rows > 900
        trained |= rows_in(parts, "data")
        edited = rng.random(5000) < 0.3
        for name in ("region", "plan", "signup"):
            table.loc[edited, name] = rng.permutation(table[name][edited].to_numpy())


@pytest.mark.parametrize("rows", [500, 2000, 5000])
def test_a_batch_of_all_new_ids_is_not_taken_for_a_renumbering(night, rows):
    table = coarse_customers(8 * rows, np.random.default_rng(0))
    for start in range(0, 8 * rows, rows):
        night(table[start : start + rows], id_column="customer_id", **NO_SEARCH)
        assert "another 'customer_id'" not in night.notes and "have seen some" not in night.notes
        assert night.split.taken_for_new == 0


def test_edited_rows_do_not_leak_on_the_first_night_with_an_id(night):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng).drop(columns="signup")
    trained = rows_in(night(table, **NO_SEARCH), "data")
    refresh(table, table.index[rng.random(2000) < 0.3], rng)
    parts = night(table.assign(customer=table.index), id_column="customer", **NO_SEARCH)
    assert not trained & rows_in(parts, "holdout")


def test_a_renumbered_id_is_not_said_to_recognize_rows(night):
    table = visits(3, np.random.default_rng(0))
    night(table.assign(id=range(2250)), **NO_SEARCH)
    night(table.drop(2000).assign(id=range(2249)), **NO_SEARCH)
    assert "another 'id' than before" in night.notes
    assert "recognized by" not in night.split.description


def test_an_id_that_repeats_in_a_panel_keeps_no_new_row_out(night):
    table = visits(8, np.random.default_rng(0)).assign(customer=lambda rows: rows.index % DAILY)
    for day in range(3):
        parts = night(window(table, day), id_column="customer", time_column="day", **NO_SEARCH)
        assert set(table.day[list(rows_in(parts, "holdout"))]) == {day + 8, day + 9}


def test_an_id_that_is_not_trusted_is_named(night):
    table = visits(3, np.random.default_rng(0))
    night(table.assign(email_hash=[f"h{row}" for row in table.index]), **NO_SEARCH)
    assert "An edit may change 'email_hash'" in night.split.description


@pytest.mark.parametrize("deletions", [1, 10])
@pytest.mark.parametrize("options", [{}, {"time_column": "day"}])
def test_a_coarse_log_with_a_found_id_and_deletions_keeps_its_holdout(night, options, deletions):
    rng = np.random.default_rng(0)
    table = coarse_customers(3600, rng)
    table = table.assign(age=table.age // 10, day=table.index // 300)
    table["weekday"] = table.day % 7
    for day in range(6):
        source = table[table.day.between(day, day + 6)]
        night(source, **NO_SEARCH, **options)
        assert "anew" not in night.notes and "Under three quarters" not in night.notes
        table = table.drop(rng.choice(source.index, deletions, replace=False))


@pytest.mark.parametrize(
    ("edited", "replaced", "order"),
    [(1, 0, "kept"), (19, 0, "kept"), (19, 60, "shuffled"), (2000, 0, "kept")],
)
def test_a_hash_with_a_plain_name_lets_no_edited_row_leak(night, edited, replaced, order):
    rng = np.random.default_rng(0)
    table = customers(2300, 3, rng).drop(columns="signup")
    trained = set()
    for run in range(5):
        source = table[run * replaced :][:2000]
        source = source.assign(row_key=FALSE_IDS["row_key"](source, rng))
        parts = night(shuffled(source) if order == "shuffled" else source, **NO_SEARCH)
        # Only where every row is edited may the splits start over.
        if edited == len(source) and "Rows were set aside anew" in night.notes:
            trained = set()
        assert not trained & rows_in(parts, "holdout")
        trained |= rows_in(parts, "data")
        refresh(table, rng.choice(source.index, edited, replace=False), rng)


def test_a_panel_whose_labels_persist_keeps_its_holdout_under_a_found_id(night):
    rng = np.random.default_rng(0)
    table = visits(3, rng).assign(record_id=range(2250))
    for name in ("age", "region", "plan", "y"):
        table[name] = table[name].to_numpy()[table.index % DAILY]
    for day in range(5):
        night(window(table, day), time_column="day", **NO_SEARCH)
        assert "anew" not in night.notes and night.split.holdout_rows > 1.9 * DAILY


@pytest.mark.parametrize("kept_ids", [100, 600])
def test_ids_that_stay_do_not_hide_a_renumbering(night, kept_ids):
    rng = np.random.default_rng(0)
    table = visits(3, rng).assign(record=range(2250))
    trained = rows_in(night(table, id_column="record", **NO_SEARCH), "data")
    refresh(table, table.index[rng.random(2250) < 0.3], rng)
    table.loc[kept_ids:, "record"] += 10_000
    parts = night(table, id_column="record", **NO_SEARCH)
    assert "another 'record' than before" in night.notes
    assert not trained & rows_in(parts, "holdout")


@pytest.mark.parametrize("edits", [100, 600])
def test_values_that_rows_swap_let_no_row_leak(night, edits):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng).drop(columns="signup")
    table["percentile"] = table.m0.rank(method="first", pct=True)
    trained = rows_in(night(table, **NO_SEARCH), "data")
    edited = rng.choice(2000, edits, replace=False)
    refresh(table, edited, rng)
    table.loc[edited, "percentile"] = rng.permutation(list(table.percentile[edited]))
    assert not trained & rows_in(night(shuffled(table), **NO_SEARCH), "holdout")


@pytest.mark.parametrize("edits", [600, 2000])
def test_one_lasting_column_keeps_the_splits_although_all_else_changes(night, edits):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng)[["m0", "m1", "m2", "y"]].assign(latitude=rng.random(2000))
    parts = night(table, **NO_SEARCH)
    edited = rng.choice(2000, edits, replace=False)
    refresh(table, edited, rng)
    table.loc[edited, "y"] = rng.permutation(list(table.y[edited]))
    assert night(shuffled(table), **NO_SEARCH).equals(parts)


@pytest.mark.parametrize("quirk", ["none", "an old row stays", "labels by hour", "an empty ID"])
def test_a_window_sorted_by_store_keeps_its_holdout_under_a_found_id(night, quirk):
    table = visits(3, np.random.default_rng(0)).assign(record_id=range(2250))
    table["store"] = table.index % DAILY // 5
    if quirk == "labels by hour":
        table["y"] = (table.index % 5 == 0).astype(int)
    if quirk == "an empty ID":
        table["record_id"] = table.record_id.mask((table.day >= 10) & (table.index % DAILY == 7))
    # The last store closes, so the table's end does not show that the window moves.
    table = table[(table.store < table.store.max()) | (table.day < 10)]
    for day in range(5):
        source = window(table, day)
        if quirk == "an old row stays" and day:
            source = pd.concat([table.loc[[70]], source])
        parts = night(source.sort_values("store", kind="stable"), time_column="day", **NO_SEARCH)
        newest = source.index[source.day == day + 9]
        assert "anew" not in night.notes and (parts[newest] == "holdout").mean() > 0.95


def test_a_loose_match_that_labels_bear_out_is_not_searched_for_swaps(night):
    rng = np.random.default_rng(0)
    table = customers(2000, 4, rng).assign(slot=rng.random(2000))
    parts = night(table, **NO_SEARCH)
    edited = rng.choice(2000, 1000, replace=False)
    refresh(table, edited, rng)
    table.loc[edited, "slot"] = rng.permutation(list(table.slot[edited]))
    assert night(shuffled(table), **NO_SEARCH).equals(parts)


def test_under_a_hash_most_rows_that_were_edited_to_equal_another_are_held_to_their_place(night):
    rng = np.random.default_rng(0)
    table = coarse_customers(2000, rng).drop(columns="customer_id").assign(row_key=range(2000))
    trained = set()
    for _ in range(5):
        parts = night(table, **NO_SEARCH)
        leaked = trained & rows_in(parts, "holdout")
        assert len(leaked) <= min(night.split.taken_for_new, 0.05 * night.split.holdout_rows)
        trained |= rows_in(parts, "data")
        is_edited = rng.random(2000) < 0.3
        for name in ("region", "plan", "signup"):
            table.loc[is_edited, name] = rng.permutation(list(table[name][is_edited]))
        table.loc[is_edited, "row_key"] += 2000


@pytest.mark.parametrize("share", [0.05, 0.15, 0.3])
def test_a_hash_is_not_excused_when_many_rows_of_a_coarse_table_vanish(night, share):
    rng = np.random.default_rng(0)
    table = coarse_customers(2400, rng).drop(columns="customer_id")
    table = table.assign(age=table.age // 10, row_key=range(2400))
    trained = set()
    for first_row in range(0, 400, 80):
        parts = night(shuffled(table[first_row : first_row + 2000]), **NO_SEARCH)
        if "Rows were set aside anew" in night.notes:
            trained = set()
        assert len(trained & rows_in(parts, "holdout")) <= 0.05 * night.split.holdout_rows
        trained |= rows_in(parts, "data")
        is_edited = rng.random(2400) < share
        for name in ("region", "plan", "signup"):
            table.loc[is_edited, name] = rng.permutation(list(table[name][is_edited]))
        table.loc[is_edited, "row_key"] += 2400


def test_rows_keep_their_splits_by_id_when_every_other_column_is_renamed(night):
    table = customers(600, 1, np.random.default_rng(0)).assign(record_id=range(600))
    before = night(table[:400], **NO_SEARCH)
    renamed = table.rename(columns=lambda name: name if name in ("y", "record_id") else f"{name}2")
    after = night(shuffled(renamed[100:]), **NO_SEARCH)
    assert after.loc[100:399].equals(before.loc[100:399])


def test_a_rolling_panel_keeps_its_holdout_under_an_id_that_repeats(night):
    rng = np.random.default_rng(0)
    table = customers(4200, 3, rng).assign(day=np.arange(4200) // 300)
    table["customer"] = np.concatenate([rng.permutation(1000)[:300] for _ in range(14)])
    for day in range(12):
        night(table[table.day.between(day, day + 1)], id_column="customer", **NO_SEARCH)
        assert night.split.holdout_rows > 90 and "may have seen some" not in night.notes


def test_edited_rows_that_share_a_named_id_are_counted(night):
    rng = np.random.default_rng(0)
    table = coarse_customers(3000, rng).assign(customer_id=np.arange(3000) // 3)
    trained = set()
    for _ in range(4):
        edited = table.index[rng.random(3000) < 0.2]
        table.loc[edited, "signup"] = rng.integers(0, 6, len(edited))
        parts = night(table[rng.random(3000) < 0.8], id_column="customer_id", **NO_SEARCH)
        assert len(trained & rows_in(parts, "holdout")) <= night.split.taken_for_new
        trained |= rows_in(parts, "data")
    assert "keep 'customer_id' filled, unique" in night.split.description


def test_rows_that_share_an_id_and_trade_places_are_counted(night):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng)[["m0", "m1", "m2", "y"]].assign(record_id=np.arange(2000) // 2)
    trained = rows_in(night(table, id_column="record_id", **NO_SEARCH), "data")
    table.loc[:199, ["m0", "m1", "m2"]] += 1
    parts = night(shuffled(table), id_column="record_id", **NO_SEARCH)
    assert 0 < len(trained & rows_in(parts, "holdout")) <= night.split.taken_for_new


def test_a_table_that_was_loaded_twice_for_a_night_leaves_no_doubt(night):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng).assign(record_id=range(2000))
    options = NO_SEARCH | {"id_column": "record_id"}
    night(table, **options)
    night(pd.concat([table, table], ignore_index=True), **options)
    night(table, **options)
    refresh(table, table.index, rng)
    night(table, **options)
    assert night.split.taken_for_new == 0


def with_updates(columns):
    """A table, and that table with an update beside each of its first 80 rows."""
    table = customers(2000, 3, np.random.default_rng(0)).assign(record_id=range(2000))
    updated = table[:80].copy()
    updated[columns] += 1
    return table, pd.concat([table, updated], ignore_index=True)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("setting", ["id_column", "group_column"])
def test_an_update_beside_its_old_row_is_counted_or_grouped(night, setting, first):
    table, both = with_updates(["m0", "m1", "m2"])
    trained = set()
    for source in (table, both, both[80:])[first:]:
        parts = night(source, **NO_SEARCH | {setting: "record_id"})
        trained |= set(both.record_id[list(rows_in(parts, "data"))])
        leaked = both.record_id[list(rows_in(parts, "holdout"))].isin(trained).sum()
        assert leaked == night.split.taken_for_new
    assert (leaked > 0) == (setting == "id_column")


def test_a_trained_update_stays_in_training_once_its_old_row_is_gone(night):
    table, both = with_updates(["m0"])
    options = NO_SEARCH | {"id_column": "record_id"}
    night(table, **options)
    trained = rows_in(night(both, **options), "data")
    assert not trained & rows_in(night(both[80:], **options), "holdout")


def test_an_id_that_repeats_across_named_groups_is_not_counted(night):
    table = customers(2000, 3, np.random.default_rng(0))
    table["customer"], table["visit"] = np.divmod(np.arange(2000), 4)
    night(table, **NO_SEARCH | {"id_column": "visit", "group_column": "customer"})
    assert night.split.holdout_rows > 300 and night.split.taken_for_new == 0


def test_the_run_that_first_names_a_repeating_id_counts_its_rows(night):
    _, both = with_updates(["m0", "m1", "m2"])
    night(both, **NO_SEARCH)
    parts = night(both, id_column="record_id", **NO_SEARCH)
    trained = both.record_id[list(rows_in(parts, "data"))]
    leaked = both.record_id[list(rows_in(parts, "holdout"))].isin(trained).sum()
    assert night.split.taken_for_new == leaked > 0
