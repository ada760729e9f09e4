"""Validation covers the holdout and the validation part."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lvqfro import CheckFailed
from lvqfro.expectations.inspection import Check
from lvqfro.monitoring.splits import deciding
from lvqfro.settings import Settings
from lvqfro.tasks import chain
from lvqfro.tasks.state import Request
from tests.tables import base, publish, save

X, y = base(160, 40, g=np.arange(200) % 25, t=np.arange(200) * 7 % 200)
TABLE = X.assign(y=y)
SETTINGS = {"holdout": 0.2, "validation_share": 0.1, "method": "joint"}


def rewrite(change):
    return lambda path, training: pq.write_table(change(pq.read_table(path), training), path)


def nudged(rows, training):
    return rows.set_column(0, "x", pa.array(np.nextafter(rows["x"].to_numpy(), 9)))


@pytest.mark.parametrize("part", ["holdout", "validation"])
@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (rewrite(lambda rows, training: rows[:0]), "There are 0 {} rows"),
        (lambda path, training: path.unlink(), "There are 0 {} rows"),
        (rewrite(lambda rows, training: training[: len(rows)]), "of the {} rows is not the source"),
        (rewrite(nudged), "Column 'x' of the {} rows"),
        (rewrite(lambda rows, training: rows.drop_columns("t")), "The {} rows do not have"),
    ],
)
def test_corrupted_parts_are_not_published(tmp_path, part, corrupt, message):
    def corrupting(stage):
        def call(state):
            if stage.__name__ == "validate":
                folder = state.run.folder.path
                training = pq.read_table(folder / "data/part-00000.parquet")
                corrupt(folder / part / "part-00000.parquet", training)
            stage(state)

        return call

    settings = Settings(evaluate=False, **SETTINGS)
    request = Request(str(save(TABLE, tmp_path)), "y", str(tmp_path / "out"), settings)
    with pytest.raises(CheckFailed, match=f"{Check.SET_ASIDE}.*{message.format(part)}"):
        chain.run_chain(request, corrupting)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"group_column": "g"}, "A 'g' is among both"),
        ({"time_column": "t"}, "no later in 't'"),
        ({"time_column": "day"}, "no later in 'day'"),
    ],
)
def test_a_split_that_ignores_its_column_is_not_published(tmp_path, monkeypatch, column, message):
    sides = np.random.default_rng(0).integers(3, size=200).astype(np.int8)
    monkeypatch.setattr(deciding, "at_random", lambda *_, **__: sides)
    monkeypatch.setattr(deciding, "in_time", lambda *_: sides)
    with pytest.raises(CheckFailed, match=message):
        publish(TABLE.assign(day=20240101 + TABLE.t % 28), tmp_path, **SETTINGS, **column)


def test_intact_parts_of_any_type_pass(tmp_path):
    extra = {
        "view": pa.array([f"v{n}" for n in range(200)], pa.string_view()),
        "tags": pa.array([[n, None] for n in range(200)]),
        "gaps": pa.array(np.where(y, np.nan, 1.5)),
        "kind": pa.array(["a", "b"] * 100).dictionary_encode(),
        "when": pa.array(np.arange(200), pa.timestamp("s")),
    }
    table = pa.table({**TABLE, **extra})
    checks = publish(table, tmp_path, **SETTINGS, roles=["t=drop"]).manifest.checks
    assert Check.SET_ASIDE in [check.name for check in checks if check.passed]


@pytest.mark.parametrize("stray", [99999999, 20241399, np.inf, 1.7e12])
def test_a_number_that_is_no_day_counts_as_a_missing_time(tmp_path, stray):
    days = pd.date_range("2024-01-01", periods=200).strftime("%Y%m%d").astype(int)
    table = TABLE.assign(t=[stray, *days[TABLE.t[1:]]])
    checks = publish(table, tmp_path, **SETTINGS, time_column="t").manifest.checks
    assert Check.SET_ASIDE in [check.name for check in checks if check.passed]
