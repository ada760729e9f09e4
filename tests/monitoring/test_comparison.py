"""Distances and breaks between two tables, against SciPy's and pandas' own figures."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from lvqfro.monitoring.breaks import find_breaks, moves_on
from lvqfro.monitoring.comparison import find_drift
from lvqfro.monitoring.drift import class_drift, column_drifts
from lvqfro.monitoring.measuring import measure_source, shared_columns
from lvqfro.monitoring.table_breaks import table_breaks
from lvqfro.monitoring.table_names import undated
from lvqfro.monitoring.usual import levels_of
from lvqfro.records.statistics import ColumnStatistics, SourceStatistics
from lvqfro.table.blocks import BlockTable
from lvqfro.table.classes import count_classes
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.survey import Survey


def statistics(y=None, **columns):
    rows = len(next(iter(columns.values())))
    table = pa.table({**columns, "y": np.arange(rows) % 2 if y is None else y})
    classes = count_classes(BlockTable.from_arrow(table), "y", 100, map)
    survey = Survey.of_random_rows(classes, table, np.arange(rows), {})
    texts = (pa.string(), pa.large_string())
    roles = [
        Column(n, Role.CATEGORY if table[n].type in texts else Role.DRAWN, "") for n in columns
    ]
    return measure_source(survey, roles, columns, map)


def added_row_breaks(old, new, stretches=()):
    found = []
    for place, (before, now) in enumerate(shared_columns(old, new)):
        levels = levels_of(now, new.rows)
        past = [levels_of(part.columns[place], part.rows) for part in (old, *stretches)]
        found += find_breaks(
            now, new.rows, levels, past, moves_on(before, now, new.rows / old.rows)
        )
    return sorted({f"{finding.check}: {finding.column}" for finding in found})


def drift(old, new):
    tonight = statistics(x=new)
    (found,) = column_drifts(statistics(x=old), tonight, tonight)
    return found


numbers = st.lists(st.integers(0, 5).map(float) | st.floats(-9, 9), min_size=2, max_size=300)
words = st.lists(st.integers(0, 80).map(str), min_size=2, max_size=300)


@pytest.mark.filterwarnings("ignore:divide by zero")  # in the p-value, which is not used
@given(numbers, numbers)
def test_numbers_differ_by_kolmogorov_smirnov_to_one_quantile(a, b):
    exact = ks_2samp(a, b, method="asymp").statistic
    assert drift(a, b).distance == pytest.approx(exact, abs=0.0101)


@given(words, words)
def test_categories_differ_by_their_total_variation(a, b):
    old, new = (pd.Series(values).value_counts(normalize=True) for values in (a, b))
    exact = old.sub(new, fill_value=0).abs().sum() / 2
    assert drift(a, b).distance == pytest.approx(exact, abs=0.0001)


@pytest.mark.parametrize(
    ("rows", "shift", "drifted"), [(10_000, 0.5, True), (10_000, 0.15, False), (30, 0.5, False)]
)
def test_drift_is_both_large_and_beyond_noise(rows, shift, drifted):
    values = np.random.default_rng(0).normal(size=rows)
    assert drift(values, values + shift).drifted == drifted


def test_drift_names_a_category_only_while_the_source_has_it():
    tonight = statistics(x=["Berlin", "Paris"] * 400)
    before = statistics(x=["Berlin", "Paris"] * 400 + ["Secretville"] * 300)
    (found,) = column_drifts(before, tonight, tonight)
    assert "a category fell from 27.3% to 0.0%" in found.change
    (in_added_rows,) = column_drifts(before, tonight, before)
    assert "'Secretville' fell" in in_added_rows.change


def test_drift_says_what_moved_and_which_way():
    values, days = np.arange(-500, 501), np.arange(1000).astype("datetime64[D]")
    assert drift(values, values - 300).change == "the median fell from 0 to -300"
    assert drift(values, values * 3).change.startswith("the share above ")
    assert drift(days, days + 400).change == "values moved later"
    assert (
        drift(values, pa.array(values, mask=values % 2 == 0)).change
        == "nulls rose from 0.0% to 50.0%"
    )
    assert drift(["a", "b"] * 500, ["a", "c"] * 500).change == (
        "'c' rose from 0.0% to 50.0%, a category fell from 50.0% to 0.0%"
    )


def test_no_category_of_under_five_rows_is_named():
    old, new = ([f"{side}{row}" for row in range(900)] * 4 for side in ("Ann", "Bob"))
    found = drift(old, new)
    assert (found.distance, found.drifted) == (1, True)
    assert "Ann" not in found.change
    assert "Bob" not in found.change


@pytest.mark.parametrize("rows", [20, 200, 2_000])
def test_an_unchanged_population_raises_no_alarm_on_a_wide_table(rows):
    rng = np.random.default_rng(rows)

    def table():
        columns = {f"n{i}": rng.lognormal(0, 2, size=rows) for i in range(100)}
        columns |= {f"c{i}": rng.integers(2 + 5 * i, size=rows).astype(str) for i in range(30)}
        return statistics(rng.random(rows) < 0.2, **columns)

    old, new = table(), table()
    assert not any(c.drifted for c in [*column_drifts(old, new, new), class_drift("y", old, new)])
    assert added_row_breaks(old, new, [table() for _ in range(200 // rows)]) == []


@pytest.mark.parametrize(("rows", "drifted"), [(10_000, True), (200, False)])
def test_a_rare_class_that_triples_has_drifted_unless_by_chance(rows, drifted):
    old, new = (statistics(np.arange(rows) % 100 < share, x=np.arange(rows)) for share in (1, 3))
    found = class_drift("y", old, new)
    assert (found.distance, found.drifted) == (0.02, drifted)


def test_equally_rare_categories_that_trade_places_in_a_cut_list_are_no_drift():
    def listing(side):
        shares = {f"{side}{rank}": 0.01 for rank in range(20)}
        column = ColumnStatistics(name="x", type="string", categories=shares)
        return SourceStatistics(rows=9999, sampled_rows=9999, classes={}, columns=[column])

    (found,) = column_drifts(listing("a"), listing("b"), listing("b"))
    assert (found.distance, found.drifted) == (0.0, False)


def test_nulls_thin_out_the_evidence():
    found = drift(*([*values, *[None] * 9998] for values in ([1, 2], [3, 4])))
    assert (found.distance, found.drifted) == (1.0, False)


def test_another_time_unit_is_no_drift():
    seconds = pa.array(np.arange(1000), pa.timestamp("s"))
    assert drift(seconds, seconds.cast(pa.timestamp("ms"))).distance <= 0.01


def test_a_broken_source_is_told_in_plain_words():
    old = statistics(["no", "yes"] * 50, a=range(100), b=range(100), c=range(100))
    found = table_breaks(old, statistics(["no"] * 48 + ["ye"], c=["1 kg"] * 49), "y")
    assert [finding.text for finding in found] == [
        "The source has lost the column 'a'.",
        "The source has lost the column 'b'.",
        "The source has lost the class 'yes'.",
        "The source has the new class 'ye', in 1 of its 49 rows.",
        "The source has 49 rows, under half of the earlier 100.",
        "Column 'c' held int64 values, and now holds string values.",
    ]


SHAPES = {
    "amounts": lambda rng, n: rng.lognormal(3, 1.5, n).round(2),
    "uniform": lambda rng, n: rng.uniform(1, 100, n),
    "signed": lambda rng, n: rng.normal(size=n),
    "mostly zero": lambda rng, n: rng.exponential(50, n) * (rng.random(n) < 0.3),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_units_are_a_break_and_a_busy_or_quiet_day_is_not(shape):
    rng = np.random.default_rng(0)
    old, day = statistics(x=SHAPES[shape](rng, 5000)), SHAPES[shape](rng, 500)
    found = [[*added_row_breaks(old, statistics(x=day * f))] for f in (0.001, 0.1, 0.4, 3, 10, 100)]
    assert found == [["smaller: x"]] * 2 + [[], []] + [["larger: x"]] * 2


def test_pounds_for_kilograms_and_a_stuck_value_are_breaks():
    weights = np.random.default_rng(0).normal(70, 10, 5000)
    old = statistics(x=weights)
    assert [*added_row_breaks(old, statistics(x=weights[:300] * 2.2))] == ["larger: x"]
    assert [*added_row_breaks(old, statistics(x=np.zeros(300)))] == ["constant: x"]


@pytest.mark.parametrize("added", [30, 1000, 30_000])
def test_counters_dates_and_values_of_the_day_are_no_break(added):
    def rows(first, count):
        numbers = np.arange(first, first + count)
        rain = 0.01 * 10.0 ** (numbers // 1000 % 3)
        return statistics(counter=numbers, at=numbers.astype("datetime64[s]"), rain=rain)

    old, new = rows(0, 3000), rows(3000, added)
    assert added_row_breaks(old, new, [rows(first, 1000) for first in (0, 1000, 2000)]) == []
    assert {c.column for c in find_drift("y", old, new, new) if c.drifted} <= {"rain"}


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("in/sales_2026-01-31.csv", "in/sales_2026-02-01.csv.gz", True),
        ("sales-20260131T2359.csv", "sales-20260201T0001.parquet", True),
        ("s3://b/2026/01/31/sales.csv", "s3://b/2026/02/01/sales.csv", True),
        ("b/year=2026/month=1/day=31", "b/year=2026/month=2/day=1", True),
        ("sales 31.01.2026.xlsx", "sales 1.2.2026.xlsx", True),
        ("sales_Jan2026.csv", "sales_February2026.csv", True),
        ("sales_2026-W05.csv", "sales_2026-W06.csv", True),
        ("sales_1767225600.csv", "sales_1767312000.csv", True),
        ("churn/train.csv", "fraud/train.csv", False),
        ("store_1.csv", "store_2.csv", False),
        ("store_1_2026-01-31.csv", "store_2_2026-01-31.csv", False),
        ("2026-01-31_store_1.csv", "2026-01-31_store_2.csv", False),
        ("sales.eu.csv", "sales.us.csv", False),
        ("2026-01-31_market.csv", "2026-01-31_margin.csv", False),
    ],
)
def test_dated_names_of_one_table(a, b, same):
    assert (undated(a) == undated(b)) == same
