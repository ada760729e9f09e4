"""Night after night through the whole chain: what an output remembers and tells."""

import shutil
from contextlib import chdir
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lvqfro
from lvqfro.cli import main
from lvqfro.errors import CheckFailed, InputError
from lvqfro.monitoring.splits import splitting
from lvqfro.outputs import stopped
from lvqfro.report.summary import summary_lines
from lvqfro.tasks import compare as compare_stage
from lvqfro.versions import Store, compare, prune, rollback
from tests.monitoring.nights import orders
from tests.tables import corrupt_page, publish, run

HISTORY = orders(3000, 0)
DAY = orders(400, 1)
IN_CENTS = DAY.eval("km = km * 100")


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
    with pytest.raises(CheckFailed, match="new class 'ye', in 1 of its 3,001 rows") as caught:
        night(HISTORY, orders(1, 1).assign(y="ye"))
    (record,) = store.stopped_runs.read()
    assert (record.reason, record.latest_version) == (str(caught.value), 1)
    assert store.numbers() == [1]


def test_stopped_rows_are_not_diluted_by_later_ones_and_pass_once_mended(store):
    later = [orders(400, 2), orders(400, 3)]
    for count in range(3):
        with pytest.raises(CheckFailed, match=r"In the 400 added rows, column 'km'.*Prefect UI"):
            night(HISTORY, IN_CENTS, *later[:count])
    assert night(HISTORY, DAY, *later).added_rows.rows == 1200
    assert not (store.work / "stopped-rows").files()


def test_the_good_file_can_be_put_back_but_brings_no_fault_with_it(store, capsys):
    night(HISTORY.eval("km = km * 100"), accept_source_change=True)
    assert "accepted" in store.history.read_bytes().decode()
    assert main(["diff", "out"]) == 0
    assert "Break: In the 3,000 changed rows, column 'km'" in capsys.readouterr().out
    with pytest.raises(CheckFailed):
        night(HISTORY, DAY.assign(age=0))
    found = night(HISTORY, DAY)
    assert (found.previous, found.breaks, found.drifted_columns) == (1, [], [])
    assert main(["diff", "out"]) == 0
    assert "Version 1 -> 3" in capsys.readouterr().out


@pytest.mark.parametrize("moment", ["observed", "ledgers"])
def test_a_rollback_and_pruning_during_a_run_skip_no_check(store, monkeypatch, moment):
    night(HISTORY, holdout=0.2)
    night(HISTORY, DAY, holdout=0.2)
    held = set(lvqfro.read("out", part="holdout").km)
    module = compare_stage if moment == "observed" else splitting
    read = getattr(module, f"read_{moment}")

    def interrupted(*arguments):
        monkeypatch.setattr(module, f"read_{moment}", read)
        rollback(store)
        prune(store, 1)
        return read(*arguments)

    monkeypatch.setattr(module, f"read_{moment}", interrupted)
    if moment == "observed":
        with pytest.raises(CheckFailed, match=r"beside version 4\. In the 400 added rows"):
            night(HISTORY, IN_CENTS, holdout=0.2)
    else:
        night(HISTORY, DAY, holdout=0.2, force=True)
        assert not [note for note in store.get().manifest.notes if "anew" in note]
        assert set(lvqfro.read("out", part="holdout").km) == held


def test_the_history_does_not_lead_with_a_stop_that_a_good_run_followed(store):
    with pytest.raises(CheckFailed):
        night(HISTORY, IN_CENTS)
    assert b"A later run" in store.history.read_bytes()
    night(HISTORY)
    assert store.numbers() == [1]
    assert b"A later run" not in store.history.read_bytes()
    assert b"far larger values" in store.history.read_bytes()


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


def test_another_table_waits_to_be_accepted(store):
    with pytest.raises(CheckFailed, match=r"another table.*orders_2026-03-01.csv.*refunds.csv"):
        night(orders(3000, 1), name="refunds.csv", keep_versions=1)
    assert len(lvqfro.read("out", 1)) > 3000
    night(orders(3000, 1), name="refunds.csv", keep_versions=1, accept_source_change=True)
    assert store.numbers() == [2]


def overwrite(file):
    file.write_bytes(b"damaged")


@pytest.mark.parametrize("damage", [overwrite, corrupt_page])
def test_damaged_files_skip_no_check_that_can_be_made_and_block_no_run(store, damage):
    for file in (store.get().folder.path / "drift").iterdir():
        damage(file)
    with pytest.raises(CheckFailed, match="In the 400 added rows"):
        night(HISTORY, IN_CENTS)
    for file in (store.get().folder.path / "data").iterdir():
        damage(file)
    assert night(HISTORY, DAY).added_rows is None


def test_a_dropped_columns_values_are_stored_nowhere(store):
    night(HISTORY, roles=["shop=drop"])
    assert b"shop 1" not in (store.get().folder / "drift/statistics.json").read_bytes()
    assert (
        not pd.read_parquet(store.get().folder.path / "drift/rows.parquet").filter(like="shop").size
    )


def test_records_hold_no_secret_and_stay_few(store, monkeypatch):
    def crash(*_):
        raise RuntimeError("hunter2")

    monkeypatch.setattr(stopped, "KEPT_RECORDS", 2)
    monkeypatch.setattr(compare_stage, "observe", crash)
    for source in ("none.csv", "ftp://me:hunter2@127.0.0.1/a.csv", "orders_2026-03-01.csv"):
        with pytest.raises((InputError, RuntimeError)):
            run(source, "out")
    assert [record.error for record in store.stopped_runs.read()] == ["InputError", "RuntimeError"]
    assert not [f for f in store.root.files() if b"hunter2" in (store.root / f.path).read_bytes()]


def test_columns_of_any_type_are_compared_and_split(tmp_path):
    def table(rows):
        numbers = np.arange(rows)
        columns = {
            "x": np.where(numbers % 9 == 0, np.nan, np.sin(numbers)),
            "key": pa.array([n.to_bytes(16) for n in range(rows)], pa.binary(16)).cast(pa.uuid()),
            "view": pa.array([f"v{n % 7}" for n in numbers], pa.string_view()),
            "tags": [[n, None] for n in range(rows)],
            "point": [{"a": n} for n in range(rows)],
            "price": [Decimal(n % 50) / 4 for n in range(rows)],
            "huge": pa.array([2**64 - 1 - n for n in range(rows)], pa.uint64()),
            "flag": numbers % 3 == 0,
            "kind": pa.array(["a", "b"] * (rows // 2)).dictionary_encode(),
            "wait": pa.array(numbers % 40, pa.duration("s")),
            "clock": pa.array(numbers % 30, pa.time64("us")),
            "day": pa.array(numbers // 10, pa.timestamp("ns", "Asia/Tokyo")),
            "nothing": pa.nulls(rows),
            "label": numbers % 2,
            "y": numbers % 5 == 0,
        }
        return pa.table(columns)

    (folder := tmp_path / "typed").mkdir()
    for rows in (300, 360):
        found = publish(table(rows), folder, method="joint", holdout=0.2).manifest.comparison
    assert (found.added_rows.rows, found.breaks) == (60, [])


def test_a_stop_prints_what_to_ignore_and_the_summary_lists_it(store):
    with pytest.raises(CheckFailed, match="--ignore-checks km:larger") as stop:
        night(HISTORY, IN_CENTS)
    assert 'ignore_checks: ["km:larger"]' in str(stop.value)
    with pytest.raises(CheckFailed, match="'km' has far larger"):
        night(HISTORY, IN_CENTS, ignore_checks=["km:nulls", "age"])
    night(HISTORY, IN_CENTS, ignore_checks=["km:larger", "kn"])
    assert (
        "Exempt from the checks of the source: km:larger, kn (matches no column or check)."
        in summary_lines(store.get().manifest)
    )
    night(HISTORY, IN_CENTS, orders(400, 2).assign(km=np.nan), ignore_checks=["KM"])


def test_a_table_that_is_loaded_twice_cannot_be_ignored_or_accepted_for_good(store):
    with pytest.raises(CheckFailed, match="loaded twice"):
        night(HISTORY, HISTORY, ignore_checks=[""])
    added = orders(400, 2)
    night(HISTORY, added, added, accept_source_change=True)
    with pytest.raises(CheckFailed, match="loaded twice"):
        night(HISTORY, added, added, HISTORY)


def test_a_numeric_target_in_another_unit_stops_until_that_is_accepted(tmp_path):
    table, settings = HISTORY.drop(columns="y"), {"method": "joint", "evaluate": False}
    dollars = lvqfro.run(table.eval("cents = cents / 100"), "cents", "numeric", **settings)
    with pytest.raises(CheckFailed, match="'cents' has far larger"):
        lvqfro.run(table, "cents", "numeric", **settings)
    cents = lvqfro.run(table, "cents", "numeric", accept_source_change=True, **settings)
    assert cents.manifest.rare.high.value == pytest.approx(
        100 * dollars.manifest.rare.high.value, rel=0.01
    )
