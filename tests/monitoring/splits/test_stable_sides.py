"""A row keeps its side from one version to the next."""

import os
import shutil
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

import lvqfro
from lvqfro.errors import CheckFailed
from lvqfro.evaluation.split_columns import ColumnFinder
from lvqfro.outputs.retention import remove_old_versions
from lvqfro.outputs.store import publish_again
from lvqfro.settings import Settings
from lvqfro.tasks import publish as publishing
from tests.evaluation.tables import bursts, customers, event, prepare
from tests.monitoring.splits.nights import Nights, rows_in, shuffled
from tests.released.test_outputs import STORED
from tests.tables import corrupt_page, publish

TABLE = event().to_pandas()
TIMED = event(900).to_pandas().assign(t=np.arange(900))
BY_TIME = {"time_column": "t"}


def test_when_rows_and_columns_are_added_and_the_order_changes(night):
    table = event(900).to_pandas().assign(visits=np.arange(900) % 17)
    first = night(table[:600].drop(columns="x3"))
    # A null turns the integers into floats, as a CSV reader would.
    table.loc[899, "visits"] = None
    second = night(shuffled(table))
    assert second[first.index].equals(first)
    assert (second.drop(first.index) == "holdout").mean() == pytest.approx(0.2, abs=0.06)
    assert night(table.drop(columns="x1")).equals(second)


@pytest.mark.parametrize(("name", "settings"), [("order_id", {}), ("n", {"id_column": "n"})])
def test_by_its_id_when_every_value_changes(night, name, settings):
    ids = {name: np.random.default_rng(0).permutation(5000)[:600]}
    first = night(TABLE.assign(**ids), **settings)
    changed = (TABLE + 1).assign(y=TABLE.y, **ids)
    assert night(shuffled(changed), **settings).equals(first)


@pytest.mark.parametrize("settings", [{}, BY_TIME])
@pytest.mark.parametrize("deleted", [0, 590, 897])
def test_by_its_values_when_rows_are_renumbered_and_a_column_is_recomputed(
    night, settings, deleted
):
    first = night(TIMED.assign(id=np.arange(900)), **settings)
    later = TIMED.drop(deleted).assign(id=np.arange(899), x1=lambda rows: rows.x1 + 1)
    assert night(later, **settings).equals(first.drop(deleted))


def test_without_an_id_when_two_columns_are_recomputed(night):
    first = night(TABLE)
    assert night(shuffled(TABLE.assign(x0=TABLE.x0 + 1, x2=TABLE.x2 * 2))).equals(first)
    assert not night.notes


def test_when_the_classes_are_renamed(night):
    assert night(TABLE.replace({"y": {0: "no", 1: "yes"}})).equals(night(TABLE))


def test_rows_that_cannot_be_recognized_are_reported(night):
    night(TABLE)
    night((TABLE + 1).assign(y=TABLE.y))
    assert "treated as new. If values change between runs, set id_column" in night.notes


def test_in_a_table_whose_rows_repeat_by_chance(night):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(4, size=600), "y": rng.random(600) < 0.2})

    def counts(parts):
        return table.assign(part=parts).value_counts().sort_index()

    first = counts(night(table))
    assert counts(night(shuffled(table))).equals(first)
    # Equal rows are the same to us, until an added column tells them apart.
    tracked = table.assign(n=rng.random(600))
    second = night(tracked)
    assert counts(second).equals(first)
    assert night(shuffled(tracked).assign(z=1)).equals(second)


@pytest.mark.parametrize("roles", [[], ["customer_id=drop"]])
def test_new_rows_follow_their_group(night, roles):
    table = customers(100)
    night(table[:400], roles=roles)
    parts = night(table, roles=roles)
    assert parts.groupby(table.customer_id).nunique().max() == 1
    assert night(shuffled(table[:400]), roles=roles).equals(parts[:400])


def test_in_time_rows_move_towards_training_and_never_back(night):
    first = night(TIMED[300:600], **BY_TIME)
    assert night(TIMED[:600], **BY_TIME)[first.index].equals(first)
    assert night(TIMED, **BY_TIME)[720:].eq("holdout").all()


def test_trained_rows_that_get_a_new_time_are_in_no_part(night):
    first = night(TIMED, **BY_TIME)
    second = night(TIMED.assign(t=TIMED.t.mask(TIMED.t < 30, 1000)), **BY_TIME)
    assert rows_in(second, "holdout") == rows_in(first, "holdout")
    assert rows_in(second, "gap") == set(range(30))
    assert night.notes.startswith("Earlier versions may have used 30 of the latest rows")


def test_when_the_newest_rows_go_missing(night):
    night(TIMED, **BY_TIME)
    assert rows_in(night(TIMED[:780], **BY_TIME), "holdout") == set(range(720, 780))
    assert rows_in(night(TIMED[:700], **BY_TIME), "holdout") == set(range(560, 700))
    assert "set aside anew" in night.notes


def test_a_holdout_in_time_gets_its_share_of_the_labels(night):
    parts = night(TIMED.assign(y=TIMED.y.mask(TIMED.t >= 750)), **BY_TIME)
    assert rows_in(parts, "holdout") == set(range(600, 900))
    assert "150 labelled rows, and 150 with no label yet" in night.notes


def test_validation_rows_that_are_added_later_leave_the_holdout_alone(night):
    first, second = night(TABLE, validation_share=0), night(TABLE)
    assert (first == "holdout").equals(second == "holdout")
    assert (second == "validation").mean() == pytest.approx(0.1, abs=0.04)
    assert "validation rows were drawn anew" in night.notes


@pytest.mark.parametrize("between", [{"seed": 1}, {"holdout": 0, "validation_share": 0}])
@pytest.mark.parametrize("rolled_back", [False, True])
def test_after_a_version_that_was_split_otherwise_the_run_says_so(night, between, rolled_back):
    assert not night(TABLE).equals(night(TABLE, **between))
    if rolled_back:
        # The test's versions hold no data/, so this one cannot give its sides back either.
        publish_again(night.store)
    night(TABLE)
    assert "set aside anew" in night.notes


def test_a_group_that_turns_up_later_moves_no_row_until_it_is_named(night):
    table = customers(100)
    assert night(table.drop(columns="customer_id")).equals(night(table))
    assert night.split.group_column == "customer_id"
    assert "did not split by 'customer_id'" in night.notes
    assert night(table, group_column="customer_id").groupby(table.customer_id).nunique().max() == 1


@pytest.mark.parametrize("name", ["x3", "row_id"])
def test_a_feature_or_an_id_that_became_a_list_moves_no_row(night, name):
    table = TABLE.assign(row_id=[f"R{row}" for row in range(600)])
    first = night(table)
    assert night(table.assign(**{name: [[cell] for cell in table[name]]})).equals(first)


def test_a_found_time_column_that_lost_its_dates_stops_the_run_until_that_is_accepted(night):
    table = bursts().astype({"created": str})
    first = night(table, find_time=True)
    assert night.split.time_column == "created"
    broken = table.assign(created=table.created.mask(table.index % 5 == 0, "unknown"))
    with pytest.raises(CheckFailed, match="'created' can no longer"):
        night(broken, find_time=True)
    assert night(table, find_time=True).equals(first)
    night(broken, find_time=True, accept_source_change=True)
    assert "set aside anew" in night.notes


@pytest.mark.parametrize("first_id", [10**18, 89 * 10**18])
def test_long_decimals_tell_groups_apart(night, first_id):
    table = customers(100)
    table["customer_id"] = [Decimal(first_id + number) for number in table.customer_id]
    first = night(table, group_column="customer_id")
    assert night(shuffled(table), group_column="customer_id").equals(first)


def test_the_ledgers_of_racing_runs_both_count(night, tmp_path):
    ledgers = tmp_path / "out/.work/sides"
    night(TIMED[:600], **BY_TIME)
    shutil.copytree(ledgers, tmp_path / "kept")
    trained = rows_in(night(TIMED, **BY_TIME), "data")
    shutil.copytree(tmp_path / "kept", ledgers, dirs_exist_ok=True, copy_function=shutil.copy)
    assert not trained & rows_in(night(TIMED[:800], **BY_TIME), "holdout")
    assert len(list(ledgers.iterdir())) == 1


EVENTS = [
    "append",
    "delete",
    "restore",
    "update",
    "edit three columns",
    "recompute",
    "retime",
    "cut",
    "rollback",
    "prune",
]


@hypothesis_settings(max_examples=25)
@given(
    st.lists(st.sets(st.sampled_from(EVENTS), min_size=1, max_size=3), min_size=3, max_size=6),
    st.sampled_from(["none", "id", "row number"]),
    st.sampled_from([{}, BY_TIME, {"group_column": "g"}, {"group_column": "g", **BY_TIME}]),
    st.integers(0, 2**16),
)
def test_no_row_that_was_trained_on_is_ever_held_out(nights, ids, settings, seed):
    rng = np.random.default_rng(seed)
    world = event(700, 0.25, seed=seed).to_pandas()
    if seed % 2:  # then little is left to know an edited row by
        world["x3"] = world.x3.round()
    world = world.assign(
        t=np.arange(700), g=np.arange(700) // 4, age_days=rng.integers(300, size=700)
    )
    present, arrived, trained = np.arange(700) < 300, 300, set()
    with TemporaryDirectory() as folder:
        night = Nights(Path(folder))
        for number, events in enumerate([set(), *nights]):
            some = rng.choice(arrived, 20)
            if "append" in events:
                present[arrived : arrived + 60], arrived = True, arrived + 60
            if "restore" in events:
                present[:arrived] = True
            if "delete" in events:
                present[rng.choice(arrived, 20)] = False
            if "cut" in events:
                present[arrived - 30 :] = False
            if "update" in events:
                world.loc[some, rng.choice(["x0", "x1", "x2"])] = rng.normal(size=20)
            if "edit three columns" in events:
                edited = rng.choice(arrived, arrived // 3)
                world.loc[edited, ["x0", "x1", "x2"]] = rng.normal(size=(len(edited), 3))
            if "retime" in events:
                world.loc[some[:5], ["t", "g"]] = arrived, arrived // 4 - 1
            if "recompute" in events:
                world["age_days"] += 1
            if "rollback" in events and number > 1 and len(night.store.numbers()) > 1:
                first, latest = night.store.versions()[0], night.store.get()
                if first.folder != latest.folder:
                    publish_again(night.store, first.number)
            if "prune" in events:
                remove_old_versions(night.store, 1)
            source = world[present].sample(frac=1, random_state=rng)
            if ids != "none":
                source["id"] = source.index + 1000 if ids == "id" else np.arange(len(source))
            parts = night(source, find_group=False, **settings)
            if "set aside anew" in night.notes:
                # A note must not hide a fault.
                assert "all been used" in night.notes or (
                    ids != "id" and "cannot be edited" in night.notes
                )
                trained = set()
            assert not trained & rows_in(parts, "holdout")
            assert rows_in(parts, "holdout")
            trained |= rows_in(parts, "data")


def held_out(folder, name):
    return set(lvqfro.read(folder / "out", part="holdout")[name])


@pytest.mark.parametrize("settings", [{"id_column": "n"}, {}])
def test_rows_that_majority_share_left_out_keep_their_side(tmp_path, settings):
    table, found = TABLE.assign(n=np.arange(600)), []
    for day in range(3):
        tonight = table.assign(x1=table.x1 + day / 1000).drop(columns=[] if settings else "n")
        publish(tonight, tmp_path, majority_share=0.3, holdout=0.2, method="joint", **settings)
        found.append(held_out(tmp_path, "x0"))
    assert len(found[0]) == 120
    assert found[0] == found[1] == found[2]


def alter_a_hash(file):
    columns = pq.read_metadata(file).row_group(0)
    cells = columns.column(columns.num_columns - 1)
    content = bytearray(file.read_bytes())
    content[cells.data_page_offset + cells.total_compressed_size // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("damage", [os.remove, corrupt_page, alter_a_hash])
def test_a_lost_ledger_is_rebuilt_from_the_version_with_a_note(tmp_path, damage):
    settings = {"majority_share": 0.3, "holdout": 0.2, "method": "joint"}
    publish(TABLE, tmp_path, **settings)
    held = held_out(tmp_path, "x0")
    damage(*(tmp_path / "out/.work/sides").iterdir())
    notes = publish(TABLE.assign(x1=TABLE.x1 + 0.01), tmp_path, **settings).manifest.notes
    assert held_out(tmp_path, "x0") == held
    assert "incomplete or damaged" in notes[0]


@pytest.mark.parametrize("dropped", [[], ["loan_id"]])
def test_in_an_output_that_the_first_release_began(tmp_path, dropped):
    shutil.copytree(STORED / "output", tmp_path / "out", symlinks=True)
    held, table = held_out(tmp_path, "gross"), shuffled(pd.read_csv(STORED / "loans.csv"))
    table = table.drop(columns=dropped).assign(score=np.random.default_rng(0).random(len(table)))
    publish(table, tmp_path, "status", holdout=0.2, method="joint", accept_source_change=True)
    assert held_out(tmp_path, "gross") == held


def test_of_two_first_runs_the_slower_one_splits_again(tmp_path, monkeypatch):
    settings = {"holdout": 0.2, "method": "joint", "evaluate": False, "time_column": "t"}
    describe = publishing.describe_version

    def overtaken(state):
        monkeypatch.setattr(publishing, "describe_version", describe)
        lvqfro.run(TIMED.assign(t=TIMED.t % 850), "y", tmp_path, **settings)
        return describe(state)

    monkeypatch.setattr(publishing, "describe_version", overtaken)
    assert lvqfro.run(TIMED, "y", tmp_path, **settings).version == 2
    trained = lvqfro.read(tmp_path, 1, rows="real").x0
    held = lvqfro.read(tmp_path, 2, part="holdout").x0
    assert len(held) > 50 and not held.isin(trained).any()


def test_text_dates_split_alike_in_a_frame_and_a_file(tmp_path):
    days = pd.date_range("2022-01-01", periods=24, freq="MS").repeat(25)
    table = TABLE.assign(day=days.strftime("%d/%m/%Y"))
    table.to_csv(tmp_path / "source.csv", index=False)
    settings = {"time_column": "day", "cutoff": "2023-10-01", "method": "joint", "evaluate": False}
    for name, source in (("frame", table), ("file", tmp_path / "source.csv")):
        split = lvqfro.run(
            source, "y", tmp_path / name, date_format="%d/%m/%Y", **settings
        ).manifest.split
        assert lvqfro.read(tmp_path / name, part="holdout").x0.tolist() == TABLE.x0[-75:].tolist()
        assert "holdout, 2023-10-01 to 2023-12-01" in split.description
        with pytest.raises(lvqfro.InputError, match="which part is the day"):
            lvqfro.run(source, "y", tmp_path / "other", **settings)


def test_a_sorted_measurement_is_no_time():
    rng = np.random.default_rng(0)
    table = TABLE.assign(RepairTime=np.sort(rng.lognormal(size=600)).round(2))
    plan = prepare(table, gap=0)[1]
    settings = Settings(n_jobs=1)
    assert not ColumnFinder(plan.survey, plan.columns, settings).time_candidates()
    plan = prepare(table.assign(step=np.arange(600) // 6), find_time=False)[1]
    assert ColumnFinder(plan.survey, plan.columns, settings).time_candidates() == ["step"]
