"""Sources that a run must refuse by their cause, because it could not publish them rightly."""

from datetime import time

import duckdb
import pyarrow as pa
import pytest

import lvqfro
from lvqfro.errors import InputError
from lvqfro.table.blocks import BlockTable
from lvqfro.table.classes import count_classes
from lvqfro.table.mappers import thread_map
from lvqfro.tasks import validate
from tests.tables import base

QUICK = {"method": "joint", "evaluate": False}


def written_by_duckdb(value, path):
    query = f"SELECT sin(range) x, CASE WHEN range = 33 THEN {value} END odd, range % 4 = 0 y"
    with duckdb.connect() as connection:
        connection.execute(f"COPY ({query} FROM range(40)) TO '{path}'")
    return path


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("INTERVAL 3 DAY", "type INTERVAL"),
        ("[INTERVAL 3 DAY]", "type INTERVAL"),
        ("42::VARIANT", "type VARIANT"),
        ("TIMETZ '10:00:00+02'", "type TIMETZ"),
        ("TIME '24:00'", "Python cannot read"),
        ("[{'at': TIME '24:00'}]", "Python cannot read"),
        ("DATE '12000-01-01'", "Python cannot read"),
        ("'infinity'::TIMESTAMP", "Python cannot read"),
    ],
)
def test_a_column_that_would_not_come_back_is_refused_by_name(tmp_path, value, message):
    if "VARIANT" in value:
        pytest.importorskip("pyarrow", "22")  # older ones refuse the whole file
    source = written_by_duckdb(value, tmp_path / "table.parquet")
    with pytest.raises(InputError, match=f"olumn 'odd' .*{message}.*role drop"):
        lvqfro.run(source, "y", tmp_path / "out", **QUICK)


@pytest.mark.parametrize("value", ["INTERVAL 3 DAY", "TIME '24:00'"])
def test_dropping_it_is_enough(tmp_path, value):
    source = written_by_duckdb(value, tmp_path / "table.parquet")
    lvqfro.run(source, "y", tmp_path / "out", roles=["odd=drop"], **QUICK)
    assert list(lvqfro.read(tmp_path / "out")) == ["x", "y"]


def test_validation_opens_the_output_as_users_do(tmp_path, monkeypatch):
    source = written_by_duckdb("[TIME '24:00']", tmp_path / "table.parquet")
    monkeypatch.setattr("lvqfro.tasks.survey.refuse_unopenable", lambda *_: None)
    with pytest.raises(InputError, match="Column 'odd'") as caught:
        lvqfro.run(source, "y", tmp_path / "out", **QUICK)
    assert validate.__file__ in [str(entry.path) for entry in caught.traceback]


def test_a_time_of_day_is_kept(tmp_path):
    lvqfro.run(
        written_by_duckdb("TIME '23:59'", tmp_path / "t.parquet"), "y", tmp_path / "o", **QUICK
    )
    assert lvqfro.read(tmp_path / "o")["odd"][33] == time(23, 59)


@pytest.mark.parametrize(("name", "row"), [("table.csv", 9), ("table.parquet", 8)])
def test_an_infinite_value_is_refused_with_its_row(tmp_path, name, row):
    X, y = base()
    table = X.assign(x=X.x.where(~X.index.isin([7, 20]), float("inf")), y=y)
    (table.to_csv if name.endswith("csv") else table.to_parquet)(tmp_path / name, index=False)
    with pytest.raises(InputError, match=rf"'x' holds an infinite.*{name}, row {row}\."):
        lvqfro.run(tmp_path / name, "y", tmp_path / "out", **QUICK)


def classes_of(labels):
    table = BlockTable.from_arrow(pa.table({"y": [*labels, "other"] * 5}))
    return count_classes(table, "y", 100, thread_map(1)).names


@pytest.mark.parametrize(
    "labels",
    [
        ("kept", "kept."),
        ("<=50K", "<=50K."),
        ("no", '"no"'),
        ("no", "\uff4e\uff4f"),
        ("not paid", "Not_paid;"),
    ],
)
def test_two_spellings_of_a_label_are_refused(labels):
    with pytest.raises(InputError, match="differ only in case, spaces or punctuation"):
        classes_of(labels)


@pytest.mark.parametrize(
    "labels", [("A", "A+", "A-"), ("1", "-1", ".1"), (".", ","), ("1-2", "1 2")]
)
def test_signs_tell_labels_apart(labels):
    assert set(labels) < set(classes_of(labels))
