"""Night after night through the whole chain: what stops a run, and what is only reported."""

import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

import lvqfro
from lvqfro.errors import CheckFailed, InputError
from lvqfro.tasks import compare as compare_stage
from lvqfro.versions import Store, compare, stopped
from tests.tables import run


def orders(rows, seed, rate=0.045):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "cents": rng.lognormal(8, 1, rows).astype(int),
            "km": rng.gamma(2, 5, rows).round(2),
            "age": rng.integers(18, 90, rows),
            "shop": [f"shop {number}" for number in rng.integers(60, size=rows)],
            "y": np.where(rng.permutation(rows) < rate * rows, "yes", "no"),
        }
    )


HISTORY = orders(6000, 0)


def night(*parts, name="orders_2026-03-02.csv", **settings):
    """Publish the rows in a new order, and give the comparison with the last version."""
    pd.concat(parts).sample(frac=1, random_state=len(parts)).to_csv(name, index=False)
    return run(name, "out", ratio=0.1, method="joint", **settings).manifest.comparison


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("first")):
        night(HISTORY, name="orders_2026-03-01.csv")
    return folder


@pytest.fixture(autouse=True)
def store(first_night, tmp_path, monkeypatch):
    shutil.copytree(first_night, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Store("out")


def test_a_new_class_stops_the_run_and_leaves_a_record(store):
    with pytest.raises(CheckFailed, match="new class 'ye', in 1 of its 6,001 rows") as caught:
        night(HISTORY, orders(1, 1).assign(y="ye"))
    (record,) = store.stopped_runs.read()
    assert (record.reason, record.latest_version) == (str(caught.value), 1)
    assert store.numbers() == [1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda day: day.assign(cents=day.cents / 100), "'cents' has far smaller values"),
        (lambda day: day.assign(km=np.nan, cents=np.nan), "'km' is 100% null, against 0%"),
        (lambda day: day.assign(y="no"), "none is of class 'yes', which had 4.5%"),
    ],
)
def test_a_broken_day_in_a_growing_table_stops_the_run(damage, message):
    with pytest.raises(CheckFailed, match=f"In the 400 added rows.*{message}"):
        night(HISTORY, damage(orders(400, 1)))


def test_a_holiday_is_only_reported():
    day = orders(150, 1, rate=0)
    found = night(HISTORY[150:], day.assign(cents=day.cents * 3, shop="shop 1"))
    assert found.added_rows.rows == 150
    assert (found.breaks, set(found.drifted_columns)) == ([], {"cents", "shop"})


def test_an_accepted_break_stops_no_run_while_it_goes_on(store):
    metres = [orders(400, seed).eval("km = km * 1000") for seed in (1, 2, 3)]
    assert "'km'" in night(HISTORY, metres[0], accept_source_change=True).breaks[0]
    assert night(HISTORY, *metres[:2]).breaks == []
    with pytest.raises(CheckFailed, match="'age' is 100% null"):
        night(HISTORY, *metres[:2], metres[2].assign(age=np.nan))


def test_a_new_category_in_the_added_rows_is_named(store):
    day = orders(400, 1)
    day.loc[:159, "shop"] = "web"
    old, new = (part.shop.value_counts(normalize=True) for part in (HISTORY, day))
    found = night(HISTORY, day, holdout=0.2)
    (shop,) = found.added_rows.drift
    assert shop.distance == pytest.approx(old.sub(new, fill_value=0).abs().sum() / 2, abs=1e-4)
    assert "shop in the 400 added rows: 'web' rose from 0.0% to 40.0%" in found.drift_sentences[0]
    assert found.settings == {"holdout": (0, 0.2)}
    assert compare(*store.versions()) == found


def test_renamed_categories_and_a_grown_class_get_their_true_distances():
    more = HISTORY.index.isin(HISTORY[HISTORY.y == "no"].index[:1320])
    found = night(HISTORY.assign(shop=HISTORY.shop.str.upper(), y=HISTORY.y.mask(more, "yes")))
    shop, target = (column for column in found.drift if column.drifted)
    assert (shop.distance, target.distance) == (1, 0.22)
    assert shop.change.startswith("60 new categories hold 100.0% of the rows")
    assert target.change.startswith("class 'yes' rose from 4.5% to 26.5%")


def test_another_table_waits_to_be_accepted(store):
    with pytest.raises(CheckFailed, match=r"another table.*orders_2026-03-01.csv.*refunds.csv"):
        night(orders(6000, 1), name="refunds.csv", keep_versions=1)
    assert len(lvqfro.read("out", 1)) > 6000
    night(orders(6000, 1), name="refunds.csv", keep_versions=1, accept_source_change=True)
    assert store.numbers() == [2]


def test_another_table_under_the_same_name_waits_too():
    other = orders(6000, 1).eval("age = age + 60").eval("km = km + 20").assign(shop="none")
    with pytest.raises(CheckFailed, match=r"another table.*3 of its columns"):
        night(other)


@pytest.mark.parametrize(("seed", "name"), [(1, "orders_2026-03-02.csv"), (0, "moved.csv")])
def test_a_dated_export_and_a_moved_file_are_the_same_table(seed, name):
    assert night(orders(6000, seed)[1:], name=name).drifted_columns == []


def test_damaged_drift_files_do_not_block_the_next_version(store):
    for file in (store.get().folder.path / "drift").iterdir():
        file.write_bytes(b"damaged")
    assert night(HISTORY, orders(400, 1)).added_rows is None


def test_repeated_rows_cause_no_drift_and_hide_no_break():
    def some_idle(rows, seed):
        table = orders(rows, seed)
        table.loc[: rows // 3, ["cents", "km", "age", "shop"]] = 0, 0, 18, "shop 0"
        return table

    earlier, day = some_idle(3000, 1), some_idle(1500, 2)
    night(earlier, accept_source_change=True)
    with pytest.raises(CheckFailed, match="'km' has far larger values"):
        night(earlier, day.eval("km = km * 1000"))
    assert night(earlier.sample(1500, random_state=0), day).drifted_columns == []


def test_a_dropped_columns_values_are_stored_nowhere(store):
    night(HISTORY, roles=["shop=drop"])
    assert b"shop 1" not in (store.get().folder / "drift/statistics.json").read_bytes()


def test_records_hold_no_secret_and_stay_few(store, monkeypatch):
    def crash(*_):
        raise RuntimeError("hunter2")

    monkeypatch.setattr(stopped, "KEPT_RECORDS", 2)
    monkeypatch.setattr(compare_stage, "measure_source", crash)
    for source in ("none.csv", "ftp://me:hunter2@127.0.0.1/a.csv", "orders_2026-03-01.csv"):
        with pytest.raises((InputError, RuntimeError)):
            run(source, "out")
    assert [record.error for record in store.stopped_runs.read()] == ["InputError", "RuntimeError"]
    assert not [f for f in store.root.files() if b"hunter2" in (store.root / f.path).read_bytes()]
