"""Without an ID, a version says when its new test rows could be edited training rows."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lvqfro
from lvqfro.report.summary import summary_lines
from tests.monitoring.splits.nights import Nights, rows_in
from tests.monitoring.splits.test_snapshots import customers, refresh

DAILY = 150
NO_SEARCH = {"validation_share": 0, "find_group": False}
# Each differs in every row, as an ID does, but an edited row does not keep its value.
FALSE_IDS = {
    "comment": lambda rows, rng: [f"Visit {row} cost {cost}" for row, cost in rows.m0.items()],
    "export_id": lambda rows, rng: [rng.bytes(8).hex() for _ in rows.index],
    "row_id": lambda rows, rng: np.arange(len(rows)),
    "revision_id": lambda rows, rng: [f"{row}-{cost}" for row, cost in rows.m0.items()],
    "updated_at": lambda rows, rng: 17 * 10**11 + rows.index * 10**6 + (100 * rows.m0).astype(int),
    "line": lambda rows, rng: np.arange(len(rows)),
    "column_1": lambda rows, rng: np.arange(len(rows)),
}


def visits(columns, rng):
    """Only age, region and plan are left of a customer whose measurements are all new."""
    table = customers(15 * DAILY, columns, rng).drop(columns="signup")
    return table.assign(day=table.index // DAILY)


def window(table, first_day):
    return table[table.day.between(first_day, first_day + 9)].sort_values("day", kind="stable")


@settings(max_examples=15)
@given(
    st.integers(1, 12),
    st.integers(1, 20),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, *FALSE_IDS]),
    st.integers(0, 2**16),
)
def test_no_trained_row_enters_the_holdout_uncounted(
    columns, returning, by_time, is_late, has_late_labels, false_id, seed
):
    rng = np.random.default_rng(seed)
    table = visits(columns, rng)
    options = NO_SEARCH | ({"time_column": "day"} if by_time else {})
    trained = set()
    with TemporaryDirectory() as folder:
        night = Nights(Path(folder))
        for first_day in range(4):
            source = window(table, first_day)
            if has_late_labels:
                source = source.assign(y=source.y.where(source.day < first_day + 9))
            if false_id:
                source = source.assign(**{false_id: FALSE_IDS[false_id](source, rng)})
            parts = night(source, **options)
            if "Rows were set aside anew" in night.notes:
                trained = set()
            leaked = trained & rows_in(parts, "holdout")
            assert len(leaked) <= night.split.taken_for_new
            trained |= rows_in(parts, "data") & set(source.dropna(subset="y").index)

            # They come back with the next run or, if late, after missing one.
            returners = table.index[table.day == first_day][:returning]
            refresh(table, returners, rng)
            table.loc[returners, "day"] = first_day + 10 + is_late


def test_rows_that_left_before_the_last_run_still_count_as_missing(night):
    table = visits(3, np.random.default_rng(0))
    night(table[:1500], **NO_SEARCH)
    night(table[150:1500], **NO_SEARCH)
    assert night.split.taken_for_new == 0
    parts = night(table[150:1650], **NO_SEARCH)
    assert night.split.taken_for_new == (parts.loc[1500:] == "holdout").sum() > 0


def test_a_row_is_counted_for_as_long_as_it_is_set_aside(night):
    table = visits(3, np.random.default_rng(0))
    night(table[:1500], **NO_SEARCH)
    night(table[150:1650], **NO_SEARCH)
    parts = night(table[150:1650], **NO_SEARCH)
    assert night.split.taken_for_new == (parts.loc[1500:] == "holdout").sum() > 0


def test_an_id_that_comes_later_proves_nothing_about_earlier_rows(night):
    table = visits(3, np.random.default_rng(0))
    night(table[:1500], **NO_SEARCH)
    night(table[150:1650], **NO_SEARCH)
    table["visit"] = table.index
    # Only the rows that come after the first night with IDs are surely new.
    for last_row in (1800, 1950):
        parts = night(table[300:last_row], id_column="visit", **NO_SEARCH)
        assert night.split.taken_for_new == (parts.loc[1500:1799] == "holdout").sum() > 0


@pytest.mark.parametrize(("name", "is_named"), [("visit_id", 0), ("ticket", 0), ("ticket", 1)])
def test_a_true_id_keeps_the_holdout_of_a_weekly_window(night, name, is_named):
    table = visits(3, np.random.default_rng(0))
    table = table.assign(weekday=table.day % 7, **{name: [f"T{row}" for row in table.index]})
    options = NO_SEARCH | {"time_column": "day", "id_column": name if is_named else ""}
    for day in range(3):
        night(table[table.day.between(day, day + 6)], **options)
        assert "anew" not in night.notes and night.split.taken_for_new == 0
        assert night.split.holdout_rows >= (DAILY if is_named else 0.9 * DAILY)
    assert (f"Rows are recognized by {name!r}" in night.split.description) != is_named


@pytest.mark.parametrize("is_renumbered", [False, True])
def test_a_found_id_is_doubted_if_its_rows_have_nothing_else_in_common(night, is_renumbered):
    rng = np.random.default_rng(0)
    table = customers(2000, 8, rng).drop(columns="signup").assign(id=np.arange(2000))
    night(table, **NO_SEARCH)
    refresh(table, table.index, rng)
    table = table.sort_values("m0")
    night(table.assign(id=np.arange(2000)) if is_renumbered else table, **NO_SEARCH)
    assert ("the same 'id' as much as unrelated rows" in night.notes) == is_renumbered


def test_an_index_that_an_earlier_version_went_by_is_no_id(night):
    table = visits(3, np.random.default_rng(0)).assign(column_1=lambda rows: rows.index)
    night(table, id_column="column_1", **NO_SEARCH)
    night(table, **NO_SEARCH)
    assert night.split.set_aside.id_column is None


def test_edited_rows_that_equal_other_rows_are_counted(night):
    rng = np.random.default_rng(0)
    table = customers(3000, 0, rng).drop(columns="signup").assign(age=lambda rows: rows.age // 10)
    trained = rows_in(night(table, **NO_SEARCH), "data")
    table.loc[::3, "age"] = rng.integers(1, 8, 1000)
    leaked = trained & rows_in(night(table.sample(frac=1, random_state=0), **NO_SEARCH), "holdout")
    assert len(leaked) <= night.split.taken_for_new


def test_rows_that_lack_the_named_id_are_counted(night):
    table = visits(3, np.random.default_rng(0))
    table["visit"] = np.where(table.index < 1550, table.index, np.nan)
    night(table[:1500], id_column="visit", **NO_SEARCH)
    parts = night(table[150:1650], id_column="visit", **NO_SEARCH)
    assert night.split.taken_for_new == (parts.loc[1550:] == "holdout").sum() > 0
    assert "keep 'visit' filled" in night.split.description


@pytest.mark.parametrize(
    ("name", "false_id"), [*zip(FALSE_IDS, FALSE_IDS, strict=True), ("row_key", "revision_id")]
)
def test_a_column_that_only_looks_like_an_id_lets_no_edited_row_leak(night, name, false_id):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng).drop(columns="signup")
    trained = set()
    for _ in range(4):
        source = table.assign(**{name: FALSE_IDS[false_id](table, rng)})
        parts = night(source, **NO_SEARCH)
        assert "anew" not in night.notes
        assert not trained & rows_in(parts, "holdout")
        trained |= rows_in(parts, "data")
        table = table.drop(rng.choice(table.index, 20, replace=False))
        refresh(table, table.index[rng.random(len(table)) < 0.3], rng)


@pytest.mark.parametrize(
    ("first_row", "options"),
    [(0, {}), (150, {"id_column": "customer"}), (150, {"group_column": "customer"})],
    ids=["no row left", "an ID", "a group"],
)
def test_nothing_is_said_where_new_rows_are_surely_new(night, first_row, options):
    table = visits(3, np.random.default_rng(0))
    if options:
        table["customer"] = table.index // (1 if "id_column" in options else 3)
    night(table[:1500], **NO_SEARCH, **options)
    parts = night(table[first_row:1650], **NO_SEARCH, **options)
    assert (parts.loc[1500:] == "holdout").any()
    assert night.split.taken_for_new == 0 and "id_column" not in night.split.description


def test_the_summary_and_the_report_say_it(tmp_path):
    table = visits(3, np.random.default_rng(0)).drop(columns="day")
    for first_row in (0, 150):
        source = table[first_row : first_row + 1500].reset_index(drop=True)
        result = lvqfro.run(source, target="y", output=tmp_path, holdout=0.2)
    holdout = lvqfro.read(tmp_path, part="holdout")
    new_rows = len(holdout.merge(table[1500:1650]))
    sentence = f"Of the rows set aside, {new_rows} looked new but could be edited training rows"
    assert sentence in "\n".join(summary_lines(result.manifest))
    assert sentence in Path(result.report).read_text()


def coarse_customers(rows, rng):
    """So few values that a row often equals one other by chance."""
    return customers(rows, 0, rng).assign(signup=rng.integers(0, 6, rows), customer_id=range(rows))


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


def test_new_records_of_the_same_customers_are_no_renumbering(night):
    rng = np.random.default_rng(0)
    table = customers(2000, 1, rng).assign(record=range(2000))
    night(table, id_column="record", **NO_SEARCH)
    refresh(table, table.index[:1200], rng)
    table.loc[:1199, "record"] += 2000
    night(table, id_column="record", **NO_SEARCH)
    assert not night.notes


@pytest.mark.parametrize("options", [{}, {"time_column": "day"}])
def test_a_coarse_log_with_a_found_id_and_a_stray_deletion_keeps_its_holdout(night, options):
    table = coarse_customers(3600, np.random.default_rng(0))
    table = table.assign(age=table.age // 10, day=table.index // 300)
    table["weekday"] = table.day % 7
    for day in range(6):
        table = table.drop(300 * day + 1000)
        night(table[table.day.between(day, day + 6)], **NO_SEARCH, **options)
        assert "anew" not in night.notes and night.split.taken_for_new == 0


def test_a_few_ids_that_stay_do_not_hide_a_renumbering(night):
    table = visits(3, np.random.default_rng(0)).assign(record=range(2250))
    night(table, id_column="record", **NO_SEARCH)
    table.loc[100:, "record"] += 10_000
    night(table, id_column="record", **NO_SEARCH)
    assert "another 'record' than before" in night.notes
