"""Night after night: what stops a run, what is reported, and what passes quietly."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lvqfro.monitoring import sample
from tests.monitoring.nights import HISTORY, Nights, orders

DAY = orders(400, 1)
SWAP = {"yes": "no", "no": "yes"}
DAMAGES = {
    "'cents' has far smaller": lambda rows: rows.assign(cents=rows.cents / 100),
    "'age' has far larger": lambda rows: rows.assign(age=rows.age * 12),
    "'km' is 100% null": lambda rows: rows.assign(km=np.nan),
    "'age' is 0 in 100%": lambda rows: rows.assign(age=0),
    "class 'no' has 4.": lambda rows: rows.assign(y=rows.y.map(SWAP)),
    "have no label": lambda rows: rows.assign(y=rows.y.where(np.arange(len(rows)) % 10 == 0)),
    "no longer go with": lambda rows: rows.assign(y=rows.y.to_numpy()[::-1]),
    "as if loaded twice": lambda rows: pd.concat([rows, rows]),
}


@pytest.fixture
def night():
    return Nights(HISTORY)


@pytest.mark.parametrize("message", DAMAGES)
def test_each_break_stops_in_added_rows_in_a_snapshot_and_in_the_whole_table(night, message):
    damage = DAMAGES[message]
    assert message in night.breaks(HISTORY, damage(DAY))
    assert message in night.breaks(damage(orders(6000, 1)))
    assert message in night.breaks(damage(HISTORY))


@pytest.mark.parametrize("message", list(DAMAGES)[:6])
def test_a_break_in_some_earlier_rows_stops(night, message):
    found = night.breaks(DAMAGES[message](HISTORY[:400]), HISTORY[400:])
    assert message.removesuffix("4.") in found
    assert "changed rows" in found or "relabelled rows" in found


def test_other_units_in_a_part_of_the_added_rows_stop(night):
    found = night.breaks(HISTORY, DAY[:100].eval("age = age * 12"), DAY[100:])
    assert "'age' has far larger values, as if in other units: a tenth" in found


def test_a_duration_is_judged_as_an_amount_and_not_as_a_date():
    def waiting(rows, factor=1):
        return rows.assign(km=pd.to_timedelta((rows.km * 60 * factor).round(), unit="s"))

    history = waiting(HISTORY)
    Nights(history).quiet(history, waiting(DAY))
    assert Nights(history)(history, waiting(DAY, 1.8)).drifted_columns == ["km"]
    assert "'km' has far larger values" in Nights(history).breaks(history, waiting(DAY, 1000))
    assert "'km' is 0 in 100%" in Nights(history).breaks(history, waiting(DAY, 0))


def test_snapshots_of_the_same_subjects_with_new_labels_are_new_rows():
    subjects = {name: HISTORY[name] for name in ("km", "shop", "age")}
    first, second = (
        orders(6000, seed).eval("load = km * age").assign(**subjects) for seed in (1, 2)
    )
    found = Nights(first)(second)
    assert (found.breaks, found.added_rows.rows) == ([], 6000)


def test_a_tenth_of_the_rare_class_stops(night):
    kept = HISTORY[(HISTORY.y == "no") | (HISTORY.index % 10 == 0)]
    assert "of class 'yes', which had 4.5%" in night.breaks(kept)


def test_yesterdays_rows_loaded_again_under_new_ids_stop():
    night = Nights(HISTORY.assign(order_id=range(6000)))
    again = pd.concat([HISTORY, HISTORY[-400:]]).assign(order_id=range(6400))
    assert "In the 400 added rows, 100% repeat another row" in night.breaks(again)


@pytest.mark.parametrize("settings", [{}, {"id_column": "n"}])
def test_a_recomputed_column_hides_no_break(settings):
    def source(day, *parts):
        rows = pd.concat(parts, ignore_index=True)
        rows["age_days"] = rows.index * 7 % 900 + day
        return rows.assign(n=rows.index) if settings else rows

    night = Nights(source(0, HISTORY), **settings)
    broken = source(1, HISTORY, DAY.assign(cents=DAY.cents * 100))
    assert "In the 400 added rows, column 'cents'" in night.breaks(broken)
    night.quiet(source(1, HISTORY, DAY).sample(frac=1, random_state=0))


def test_a_day_without_the_rare_class_stops_once_nights_have_always_brought_it(night):
    days = [orders(400, seed) for seed in range(1, 5)]
    for count in (1, 2, 3):
        night.quiet(HISTORY, *days[:count])
    assert "none is of class 'yes'" in night.breaks(HISTORY, *days[:3], days[3].assign(y="no"))


@pytest.mark.parametrize("until_then", ["no", None])
def test_labels_that_come_late_pass(until_then):
    table = orders(8400, 0).assign(day=np.arange(8400) // 400)

    def source(today):
        waiting = table.day > today - 1 - table.index % 3
        return table.assign(y=table.y.mask(waiting, until_then))[table.day <= today]

    night = Nights(source(14))
    for today in range(15, 21):
        night.quiet(source(today))


def test_rare_rows_that_come_in_a_weekly_batch_pass():
    table = orders(10_000, 0).assign(day=np.arange(10_000) // 400)
    arrival = table.day.mask(table.y == "yes", (table.day + 6) // 7 * 7)
    night = Nights(table[arrival <= 14])
    for today in range(15, 23):
        assert night(table[arrival <= today]).breaks == []


def test_an_acceptance_outlasts_other_nights_and_covers_nothing_else(night):
    def new_customers(seed, divisor=20):
        return orders(400, seed).eval(f"km = km / {divisor}")

    parts = [HISTORY, new_customers(1)]
    assert "'km' has far smaller" in night(*parts, accept=True).breaks[0]
    for part in (orders(400, 2), orders(400, 3), new_customers(4)):
        night.quiet(*(parts := [*parts, part]))
    assert "'km' has far larger" in night.breaks(*parts, new_customers(5, 0.01))
    assert "'age' is 100% null" in night.breaks(*parts, new_customers(5).assign(age=np.nan))


def test_an_acceptance_that_is_long_unused_lapses(monkeypatch):
    history = HISTORY[:1000]
    night = Nights(history)
    monkeypatch.setattr("lvqfro.monitoring.exemptions.IDLE_NIGHTS", 3)
    monkeypatch.setattr("lvqfro.monitoring.judging.REMEMBERED_NIGHTS", 1)
    metres = DAY[:50].eval("km = km * 1000")
    for idle_nights, stops in ((3, False), (4, True)):
        night(history, metres, accept=True)
        for _ in range(idle_nights):
            night(history)
        assert bool(night.breaks(history, metres)) == stops


def dated(first, days, rows=40):
    date = pd.Series(pd.date_range(first, periods=days).repeat(rows))
    table = orders(len(date), date[0].toordinal(), 0.1)
    rain = np.random.default_rng(0).gamma(1, 1, 1000).round(1)[date.dt.day_of_year]
    return table.assign(date=date, weekday=date.dt.day_name(), rain=rain, n=date.dt.day_of_year)


def test_january_follows_december():
    year = dated("2025-01-01", 365, 10)
    assert (
        Nights(year.drop(columns="date")).breaks(
            year.drop(columns="date"), dated("2026-01-01", 31, 10).drop(columns="date")
        )
        == ""
    )
    assert Nights(dated("2025-12-01", 31)).breaks(dated("2026-01-01", 31)) == ""


@pytest.mark.parametrize("as_text", [False, True])
def test_one_more_day_is_no_drift_but_an_unusual_day_is(as_text):
    table = dated("2025-03-01", 36, 100)
    table["date"] = table.date.astype(str) if as_text else table.date
    night = Nights(table[:3000].sample(frac=1, random_state=0))
    for days in range(31, 36):
        night.quiet(table[: days * 100].sample(frac=1, random_state=days))
    assert night(table[:3500], table[3500:].eval("age = age + 40")).drifted_columns == ["age"]


def test_a_holiday_is_only_reported(night):
    day = orders(150, 1, rate=0)
    found = night(HISTORY[150:], day.assign(cents=day.cents * 3, shop="shop 1"))
    assert found.added_rows.rows == 150
    assert (found.breaks, set(found.drifted_columns)) == ([], {"cents", "shop"})


def test_ordinary_updates_pass():
    rng = np.random.default_rng(0)
    table = HISTORY.assign(
        idle_days=rng.geometric(0.05, 6000) - 1, closed=np.where(HISTORY.index % 3, np.nan, 5.0)
    )
    later = table.copy()
    later.loc[:199, ["idle_days", "closed"]] = 0, np.nan
    later.loc[200:399, "cents"] += rng.integers(10_000, 200_000, 200)
    Nights(table).quiet(later)


def test_renamed_categories_and_a_grown_class_get_their_true_distances(night):
    more = HISTORY.index.isin(HISTORY[HISTORY.y == "no"].cents.nlargest(1320).index)
    found = night(HISTORY.assign(shop=HISTORY.shop.str.upper(), y=HISTORY.y.mask(more, "yes")))
    shop, target = (column for column in found.drift if column.drifted)
    assert (found.breaks, shop.distance, target.distance) == ([], 1, 0.22)
    assert shop.change.startswith("60 new categories hold 100.0% of the rows")
    assert target.change.startswith("class 'yes' rose from 4.5% to 26.5%")


def test_another_table_under_the_same_name_stops(night):
    other = orders(6000, 1).eval("age = age + 60").eval("km = km + 20").assign(shop="none")
    assert "3 of its columns hold quite different values" in night.breaks(other)


@pytest.mark.parametrize(("seed", "name"), [(1, "orders.parquet"), (0, "moved.csv")])
def test_a_new_export_and_a_moved_file_are_the_same_table(night, seed, name):
    found = night(orders(6000, seed)[1:], name=name)
    assert found.breaks + found.drifted_columns == []


def test_snapshots_that_each_number_their_own_rows():
    night = Nights(HISTORY.assign(id=range(6000)))
    found = night(orders(6000, 1).assign(id=range(6000)))
    assert (found.breaks, found.added_rows.rows) == ([], 6000)


def test_repeated_rows_cause_no_drift_and_hide_no_break():
    def some_idle(rows, seed):
        table = orders(rows, seed)
        table.loc[: rows // 3, ["cents", "km", "age", "shop"]] = 0, 0, 18, "shop 0"
        return table

    earlier, day = some_idle(3000, 1), some_idle(1500, 2)
    night = Nights(earlier)
    assert "'km' has far larger values" in night.breaks(earlier, day.eval("km = km * 1000"))
    night.quiet(earlier.sample(1500, random_state=0), day)


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), "category"])
def test_another_layout_of_text_is_no_change_of_type(night, kind):
    shops = HISTORY.shop.astype(kind) if kind == "category" else None
    shops = (
        pd.arrays.ArrowExtensionArray(pa.array(list(HISTORY.shop), kind))
        if shops is None
        else shops
    )
    found = night(HISTORY.assign(shop=shops, age=HISTORY.age / 1))
    assert (found.changed_types, found.added_rows) == ({"age": ("int64", "double")}, None)


def test_a_large_table_is_sampled_and_a_small_append_is_still_seen(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 2000)
    history = orders(40_000, 0)
    night = Nights(history)
    assert len(night.latest.sample) < 2300
    assert "In the 30 added rows" in night.breaks(history, DAY[:30].eval("km = km * 1000"))
    mixed = pd.concat([history, orders(8000, 1).eval("km = km * 1000")]).sample(
        frac=1, random_state=0
    )
    found = night(mixed)
    assert "'km' has far larger" in found.breaks[0]
    assert found.added_rows.rows == pytest.approx(8000, rel=0.15)
    night.quiet(history.sample(frac=1, random_state=0), DAY)


def test_calm_days_that_arrive_together_pass_where_the_past_has_such_days():
    table = dated("2025-01-01", 122, 100)
    calm = table.date.dt.day_of_year.isin([*range(5, 90, 10), 121, 122])
    table["wind_gust"] = np.where(calm | (table.index % 2 == 0), np.nan, table.km)
    assert Nights(table[:12_000]).breaks(table) == ""
    never_calm = table[:12_000].assign(wind_gust=lambda rows: rows.km.where(rows.index % 2 == 1))
    assert "'wind_gust' is 100% null" in Nights(never_calm).breaks(never_calm, table[12_000:])


@pytest.mark.parametrize("factor", [np.nan, 100])
@pytest.mark.parametrize("snapshots", [False, True])
def test_one_past_fault_does_not_excuse_a_lasting_one(snapshots, factor):
    table = dated("2025-01-01", 45, 100)
    day = table.date.dt.day_of_year
    table["wind_gust"] = table.km.where((day != 20) & ~day.between(31, 42), table.km * factor)

    def source(first, last):
        return table[day.between(first if snapshots else 1, last)]

    night = Nights(source(19, 19))
    for number in range(20, 31):
        night(source(number, number), accept=True)
    # Only the table's past may excuse the outage, not the acceptance of the first one.
    night.latest.statistics.acceptances.clear()
    stops = [
        number for number in range(31, 44) if night(source(number, number), remember=True).breaks
    ]
    # Values end an outage, but rows in another unit are still in a growing source.
    last_stop = 43 if factor == 100 and not snapshots else 42
    assert stops == list(range(stops[0], last_stop + 1)) and 33 <= stops[0] <= 40


def test_a_season_that_carries_values_far_from_the_usual_ones_is_no_lasting_break():
    table = dated("2025-01-01", 245, 40)
    day = table.date.dt.day_of_year
    table["kwh"] = (20 + table.km) * 1.035 ** (day - 180).clip(0)
    night = Nights(table[day <= 232])
    assert not any(night.breaks(table[day <= last]) for last in range(233, 246))


@pytest.mark.parametrize("name", ["spend_mtd", "spend"])
def test_a_total_that_starts_over_each_month_stops_once_at_most(name, monkeypatch):
    monkeypatch.setattr("lvqfro.monitoring.judging.REMEMBERED_NIGHTS", 2)
    accounts = HISTORY[:800].assign(account_id=range(800))

    def snapshot(day):
        return accounts.assign(**{name: accounts.km * day})

    night, stops = Nights(snapshot(20)), []
    for month in (1, 2):
        for day in (28, 29, 30, 1, 2, 3, 6, 12, 20):
            if night(snapshot(day), accept=True).breaks:
                stops.append((month, day))
    assert stops == ([] if name == "spend_mtd" else [(1, 1)])


def test_small_classes_of_a_count_come_and_go():
    counts = HISTORY.assign(y=np.repeat([0, 1, 2, 5], [5500, 400, 98, 2]))
    assert Nights(counts).breaks(counts[:-2], orders(1, 1).assign(y=3)) == ""
    assert "lost the class '2'" in Nights(counts).breaks(counts[counts.y != 2])


def test_a_mostly_constant_column_that_sticks_stops_on_the_second_night():
    rng = np.random.default_rng(0)
    history = HISTORY.assign(items=rng.zipf(2, 6000).clip(1, 59))
    assert "'items' is the same in 100%" in Nights(history).breaks(
        history, DAY[:300].assign(items=1)
    )


def test_a_panels_new_month_is_checked_although_its_ids_repeat():
    panel = orders(6500, 0).assign(customer=np.arange(6500) % 500)
    night = Nights(panel[:6000], id_column="customer")
    found = night(panel[500:6000], panel[6000:].eval("cents = cents * 100"))
    assert found.added_rows.rows == 500 and found.breaks
