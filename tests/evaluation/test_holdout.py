import pickle

import numpy as np
import pyarrow as pa
import pytest

from lvqfro.errors import InputError
from lvqfro.evaluation.holdout import split_holdout
from lvqfro.planning import take_survey
from lvqfro.settings import Settings
from lvqfro.storage import locate
from lvqfro.table import survey
from lvqfro.table.classes import count_classes
from lvqfro.table.parquet import parquet_table
from tests.evaluation.tables import event, in_blocks


def pickling_map(function, items):
    """Sends work as a cluster would."""
    return (pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(i))) for i in items)


def split(table, folder, block_rows=None, **options):
    blocks, root = in_blocks(table, block_rows), locate(folder)
    classes = count_classes(blocks, "y", 100, map)
    settings = Settings(**{"holdout": 0.2, **options})
    found, roles = take_survey(blocks, classes, np.ones(len(classes.counts), bool), settings, map)
    folders = root / "rest", root / "held"
    rest, _ = split_holdout(blocks, found, roles, settings, *folders, pickling_map)
    names = (root / "held").names()
    assert names[0] == "part-00000.parquet"
    return rest.to_arrow(), parquet_table([root / "held" / name for name in names]).to_arrow()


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
    assert held.num_rows == pytest.approx(1200, rel=0.15)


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


def test_with_both_columns_the_newest_groups_are_held(tmp_path):
    groups = np.arange(1000) % 50
    table = numbered(event(1000), g=groups, t=groups + np.arange(1000) // 50)
    rest, held = split(table, tmp_path, 130, group_column="g", time_column="t")
    assert (set(values(rest, "g")), set(values(held, "g"))) == (set(range(40)), set(range(40, 50)))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (event(50), {"holdout": 0.001}, "would hold no labelled rows"),
        (event(50, 0.02), {"holdout": 0.7}, "no training rows of '1'"),
        (numbered(event().sort_by("y")), {"time_column": "id"}, "by 'id' would leave no training"),
        (numbered(event(), t=["May"] * 600), {"time_column": "t"}, "holds string"),
        (numbered(event(), g=[[1]] * 600), {"group_column": "g"}, "holds list"),
        (event(), {"group_column": "patient"}, "no column 'patient'"),
    ],
)
def test_a_useless_split_is_refused_and_leaves_no_file(tmp_path, table, options, message):
    with pytest.raises(InputError, match=message):
        split(table, tmp_path, **options)
    assert not locate(tmp_path).files()
