"""Without a named ID, a version counts the test rows that could be edited training rows."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lvqfro
from lvqfro.monitoring.splits.ledger import read_ledgers
from lvqfro.report.summary import summary_lines
from tests.monitoring.splits.nights import Nights, rows_in
from tests.monitoring.splits.tables import (
    FALSE_IDS,
    NO_SEARCH,
    customers,
    refresh,
    visits,
    window,
)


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
    sentence = f"Of the rows set aside, {new_rows} could be edited training rows"
    assert sentence in "\n".join(summary_lines(result.manifest))
    assert sentence in Path(result.report).read_text()


def test_rows_that_a_found_id_calls_new_are_counted_until_it_is_named(night):
    table = visits(3, np.random.default_rng(0)).assign(visit_id=range(2250))
    night(table[:1500], **NO_SEARCH)
    parts = night(table[150:1650], **NO_SEARCH)
    new_rows = (parts.loc[1500:] == "holdout").sum()
    assert night.split.taken_for_new == new_rows > 0
    assert f"If it can change, {new_rows} of the rows set aside" in night.split.description
    assert night.split.description.count("id_column") == 1

    night(table[300:1800], id_column="visit_id", **NO_SEARCH)
    assert night.split.taken_for_new == 0


def test_naming_another_id_does_not_vouch_for_the_found_one(night):
    table = visits(3, np.random.default_rng(0)).assign(visit_id=range(2250))
    night(table[:1500], **NO_SEARCH)
    parts = night(table[150:1650], **NO_SEARCH)
    for _ in range(2):
        night(table[150:1650].assign(ticket=range(1500)), id_column="ticket", **NO_SEARCH)
        assert night.split.taken_for_new == (parts.loc[1500:] == "holdout").sum() > 0


def test_a_found_id_in_a_table_that_only_grows_leaves_no_doubt(night):
    table = visits(3, np.random.default_rng(0)).assign(visit_id=range(2250))
    night(table[:1500], **NO_SEARCH)
    night(table, **NO_SEARCH)
    assert night.split.taken_for_new == 0


def test_a_ledger_of_an_earlier_release_keeps_its_count(night):
    table = visits(3, np.random.default_rng(0))
    night(table[:1500], **NO_SEARCH)
    parts = night(table[150:1650], **NO_SEARCH)
    (file,) = Path(str(night.store.sides)).glob("*.parquet")
    pq.write_table(pq.read_table(file).drop_columns("rests_on_found_id"), file)
    night(table[150:1650], **NO_SEARCH)
    assert not night.notes
    assert night.split.taken_for_new == (parts.loc[1500:] == "holdout").sum() > 0


def test_runs_that_race_keep_each_others_counts(night):
    table = visits(3, np.random.default_rng(0))
    night(table[:1500], **NO_SEARCH)
    night(table[150:1650], **NO_SEARCH)
    (ledger,), _ = read_ledgers(night.store)
    rival = replace(ledger, doubts=np.zeros_like(ledger.doubts))
    assert ledger.doubts.any()
    assert (rival.merged_with(ledger, last_version=2).doubts == ledger.doubts).all()


def test_rows_matched_by_a_rank_are_counted_where_nothing_shows_the_swap(night):
    rng = np.random.default_rng(0)
    table = customers(2000, 3, rng)[["m0", "m1", "m2", "y"]]
    for _ in range(2):
        refresh(table, table.index, rng)
        night(table.assign(percentile=table.m0.rank(method="first", pct=True)), **NO_SEARCH)
    assert night.split.taken_for_new == night.split.holdout_rows


def test_rows_that_are_back_unchanged_are_counted_only_if_training_rows_are_missing(night):
    table = visits(3, np.random.default_rng(0))
    parts = night(table, **NO_SEARCH)
    night(table[300:], **NO_SEARCH)
    assert night(table, **NO_SEARCH).equals(parts)
    assert night.split.taken_for_new == 0

    night(table[300:], **NO_SEARCH)
    parts = night(table[:-10], **NO_SEARCH)
    assert night.split.taken_for_new == (parts.loc[:299] == "holdout").sum() > 0
