import pickle

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import lvqfro
from lvqfro.errors import InputError
from lvqfro.evaluation.split_columns import choose_columns, with_split_roles
from lvqfro.monitoring.splits.set_aside import assign_sides
from lvqfro.monitoring.splits.writing import write_sides
from lvqfro.settings import Settings
from lvqfro.storage import locate
from lvqfro.synthesis.planning import take_survey
from lvqfro.table import survey
from lvqfro.table.classes import count_classes
from lvqfro.table.parquet import parquet_table
from lvqfro.table.values import take_rows
from lvqfro.tasks.preview import preview
from tests.evaluation.tables import event, in_blocks
from tests.tables import publish


def pickling_map(function, items):
    """Sends work as a cluster would."""
    return (pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(i))) for i in items)


def split(table, folder, block_rows=None, **options):
    blocks, root = in_blocks(table, block_rows), locate(folder)
    classes = count_classes(blocks, "y", 100, map)
    settings = Settings(**{"holdout": 0.2, **options})
    found, roles = take_survey(blocks, classes, np.ones(len(classes.counts), bool), settings, map)
    record = choose_columns(found, roles, settings)
    roles = with_split_roles(roles, record)
    sides = assign_sides(blocks, found, roles, record, settings, None, [], pickling_map).sides
    rest, kept = write_sides(blocks, found, roles, sides, root / "rest", root, pickling_map)
    assert kept.sample.equals(take_rows(rest.to_arrow(), kept.rows))
    names = (root / "holdout").names()
    assert names[0] == "part-00000.parquet"
    return rest.to_arrow(), parquet_table([root / "holdout" / name for name in names]).to_arrow()


def numbered(table, **columns):
    for name, values in {"id": np.arange(table.num_rows), **columns}.items():
        table = table.append_column(name, pa.array(values))
    return table


def values(table, name="id"):
    return table[name].to_pylist()


def test_the_split_is_stratified_and_loses_nothing(tmp_path):
    table = numbered(event(1000, 0.05), secret=["s"] * 1000)
    rest, held = split(table, tmp_path, 130, roles=["secret=drop"])
    assert np.bincount(held["y"]).tolist() == [190, 10]
    assert held == table.take(held["id"]).drop_columns("secret")
    assert rest == table.take(sorted(set(range(1000)) - set(values(held))))


@pytest.mark.parametrize(
    "options",
    [{}, {"group_column": "g"}, {"time_column": "t"}, {"group_column": "g", "time_column": "t"}],
)
def test_blocks_do_not_matter_and_a_sample_is_enough(tmp_path, monkeypatch, options):
    monkeypatch.setattr(survey, "PARENT_ROWS", 1000)
    rng = np.random.default_rng(0)
    table = numbered(event(6000), g=rng.integers(0, 900, 6000), t=rng.random(6000))
    rest, held = split(table, tmp_path / "a", **options)
    assert (rest, held) == split(table, tmp_path / "b", 777, **options)
    assert held.num_rows == pytest.approx(0.2 * (held.num_rows + rest.num_rows), rel=0.15)


def test_the_seed_matters(tmp_path):
    assert split(event(), tmp_path / "a")[1] != split(event(), tmp_path / "b", seed=1)[1]


def test_duplicates_stay_together_whatever_their_ids(tmp_path):
    table = numbered(event(300).take(np.tile(np.arange(300), 3)))
    rest, held = split(table, tmp_path, 100)
    assert np.bincount(held["y"]).tolist() == [162, 18]
    assert not set(values(rest, "x0")) & set(values(held, "x0"))


def test_a_coarse_table_is_split_by_rows(tmp_path):
    table = pa.table({"a": np.arange(1000) % 3, "y": np.arange(1000) < 100})
    assert np.bincount(split(table, tmp_path)[1]["y"]).tolist() == [180, 20]


def test_unlabelled_rows_stay(tmp_path):
    table = event(columns=1)
    table = table.set_column(1, "y", pa.array(table["y"].to_numpy(), mask=np.arange(600) < 50))
    rest, held = split(table, tmp_path)
    assert (rest["y"].null_count, held["y"].null_count) == (50, 0)


@pytest.mark.parametrize("kind", [pa.string(), pa.binary(), pa.string_view()])
def test_groups_stay_whole_and_rows_with_none_are_free(tmp_path, kind):
    names = [None if n < 200 else f"p{n % 80}" for n in range(1000)]
    rest, held = split(
        numbered(event(1000), Patient=pa.array(names, kind)), tmp_path, 130, group_column="patient"
    )
    assert set(values(rest, "Patient")) & set(values(held, "Patient")) == {None}
    assert sum(values(held, "y")) == pytest.approx(20, abs=3)


def test_the_latest_rows_are_held_and_rows_with_no_time_are_not(tmp_path):
    days = (np.arange(1000) * 7 % 100).astype("M8[D]")
    table = numbered(event(1000), day=pa.array(days, mask=np.arange(1000) < 100))
    rest, held = split(table, tmp_path, 130, time_column="day")
    assert (held.num_rows, held["day"].null_count) == (180, 0)
    assert max(values(rest.drop_null(), "day")) < min(values(held, "day"))


@pytest.mark.parametrize("lifetime", [20, 2000])
def test_with_both_columns_the_holdout_is_later_and_of_other_groups(tmp_path, lifetime):
    groups = np.arange(1000) % 50
    table = numbered(event(1000), g=groups, t=groups + np.arange(1000) // 50 * lifetime // 20)
    rest, held = split(table, tmp_path, 130, group_column="g", time_column="t")
    assert max(values(rest, "t")) < min(values(held, "t"))
    assert not set(values(rest, "g")) & set(values(held, "g"))
    assert held.num_rows / (held.num_rows + rest.num_rows) == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (event(50), {"holdout": 0.001}, "would hold no labelled rows"),
        (event(50, 0.02), {"holdout": 0.7}, "no training rows of '1'"),
        (numbered(event().sort_by("y")), {"time_column": "id"}, "by 'id' would leave no training"),
        (numbered(event(), t=["May"] * 600), {"time_column": "t"}, "holds string"),
        (numbered(event(), g=[[1]] * 600), {"group_column": "g"}, "holds list"),
        (event(), {"validation_share": 0.8}, "no training rows"),
        (numbered(event()), {"time_column": "id", "cutoff": "5"}, "Set only one"),
        (numbered(event()), {"time_column": "id", "cutoff": "May", "holdout": 0}, "as a number"),
        (numbered(event()), {"time_column": "id", "cutoff": 900, "holdout": 0}, "earlier cutoff"),
        (event(), {"cutoff": "2024-01-01", "holdout": 0}, "Set time_column"),
        (event(), {"group_column": "patient"}, "no column 'patient'"),
    ],
)
def test_a_useless_split_is_refused_and_leaves_no_file(tmp_path, table, options, message):
    with pytest.raises(InputError, match=message):
        split(table, tmp_path, **options)
    assert not locate(tmp_path).files()


@pytest.mark.parametrize(
    "kind", [pa.date32(), pa.timestamp("ms"), pa.timestamp("ns", "Asia/Tokyo")]
)
def test_a_cutoff_with_a_gap(tmp_path, kind):
    days = pd.date_range("2024-01-01", periods=100, tz=getattr(kind, "tz", None)).repeat(10)
    table = numbered(event(1000), day=pa.array(days).cast(kind))
    rest, held = split(table, tmp_path, 130, holdout=0, cutoff="2024-03-21", gap=7)
    assert (values(rest), values(held)) == (list(range(730)), list(range(800, 1000)))


@pytest.mark.parametrize(
    "spell",
    [
        lambda days: days.strftime("%Y%m%d").astype(int),
        lambda days: days.as_unit("s").astype("int64"),
        lambda days: days.as_unit("ms").astype("int64"),
        lambda days: days.strftime("%Y-%m-%d %H:%M"),
        lambda days: days.strftime("%d/%m/%Y"),
        lambda days: days.strftime("%b %d, %Y"),
    ],
)
def test_a_gap_is_in_days_however_dates_are_written(tmp_path, spell):
    table = numbered(
        event(1000), day=list(spell(pd.date_range("2024-01-01", periods=100).repeat(10)))
    )
    for name, options in enumerate([{}, {"holdout": 0, "cutoff": "2024-03-21"}]):
        rest, held = split(table, tmp_path / str(name), 130, time_column="day", gap=7, **options)
        assert (values(rest), values(held)) == (list(range(730)), list(range(800, 1000)))


@pytest.mark.parametrize("first", [0, 1.7e9], ids=["plain numbers", "Unix times"])
@pytest.mark.parametrize(
    ("stray", "shown"), [(-np.inf, "-inf"), (np.inf, "inf"), (1.7e12, "1700000000000")]
)
def test_a_time_that_no_calendar_has_is_shown_as_a_number(night, first, stray, shown):
    table = event(500).to_pandas().assign(time=first + 3600.0 * np.arange(500))
    table.loc[5, "time"] = stray
    part = night(table, time_column="time")[5]
    assert part == ("data" if stray < 0 else "holdout")
    assert shown in night.split.periods["training" if stray < 0 else "holdout"]


def test_validation_rows_lie_between_the_training_rows_and_the_holdout(tmp_path):
    options = {"holdout": 0.2, "validation_share": 0.1, "time_column": "t", "gap": 5}
    version = publish(numbered(event(1000), t=np.arange(1000) // 10), tmp_path, **options)
    found = {
        part: lvqfro.read(tmp_path / "out", part=part, rows="real").t.agg(["min", "max"]).tolist()
        for part in ("data", "validation", "holdout")
    }
    assert found == {"data": [0, 59], "validation": [65, 74], "holdout": [80, 99]}
    split = version.manifest.split
    assert (split.holdout_rows, split.validation_rows, split.gap_rows) == (200, 100, 100)


def test_early_stopping_on_the_validation_part_is_honest(tmp_path):
    options = {"holdout": 0.25, "validation_share": 0.25, "method": "joint", "spread": 0.1}
    publish(event(4000, 0.1, 1), tmp_path, **options)
    data, validation, held = (
        lvqfro.read(tmp_path / "out", part=p) for p in ("data", "validation", "holdout")
    )
    real, new = (lvqfro.read(tmp_path / "out", rows=rows) for rows in ("real", "new"))
    assert [rows.y.sum() for rows in (real, validation, held, new)] == [200, 100, 100, 1600]
    assert pd.concat([real, validation, held]).x0.nunique() == 4000

    def overstated(train, stop):
        train, test = (lightgbm.Dataset(r.drop(columns="y"), r.y) for r in (train, stop))
        parameters = {"objective": "binary", "metric": "auc", "verbose": -1, "num_threads": 1}
        model = lightgbm.train(parameters | {"early_stopping_round": 5}, train, valid_sets=[test])
        unseen = roc_auc_score(held.y, model.predict(held.drop(columns="y")))
        return model.best_score["valid_0"]["auc"] - unseen

    fifth = data.sample(frac=0.2, random_state=0)
    assert overstated(data.drop(fifth.index), fifth) > 0.2
    assert abs(overstated(data, validation)) < 0.06
    with pytest.raises(InputError, match="has no new rows"):
        lvqfro.read(tmp_path / "out", part="holdout", rows="new")


@pytest.mark.parametrize("column", ["time_column", "group_column"])
def test_a_class_with_no_training_rows_waits_in_no_part(tmp_path, column):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000), "at": np.arange(2000) // 200})
    table["y"] = rng.choice([0, 2, 3], 2000, p=[0.8, 0.1, 0.1])
    settings = {column: "at", "holdout": 0.2, "method": "joint", "accept_source_change": True}
    lvqfro.run(table, "y", tmp_path, evaluate=False, **settings)
    held = lvqfro.read(tmp_path, part="holdout")

    table.loc[2000] = {"x": 0.5, "at": held["at"][0], "y": 1}
    manifest = lvqfro.run(table, "y", tmp_path, **settings).manifest
    assert "leaves out the 1 row labelled '1'" in " ".join(manifest.notes)
    planned = preview(table, "y", Settings(**settings), output=tmp_path)
    assert (planned.classes["1"], planned.kept_rows["1"]) == (1, 0)
    assert lvqfro.read(tmp_path, part="holdout").equals(held)
    assert list(lvqfro.train(tmp_path, n_jobs=1).classes_) == [0, 2, 3]

    table.loc[2001] = {"x": 0.7, "at": lvqfro.read(tmp_path)["at"][0], "y": 1}
    lvqfro.run(table, "y", tmp_path, evaluate=False, **settings)
    for part in ("data", "holdout"):
        assert (lvqfro.read(tmp_path, part=part, rows="real").y == 1).sum() == 1
