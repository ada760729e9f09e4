"""`lvqfro.run`: the chain in one call."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lvqfro
from lvqfro.storage import FileChanged
from lvqfro.tasks import chain
from lvqfro.tasks.direct import run
from lvqfro.versions import Store
from tests.tables import base, save


@pytest.fixture
def table():
    X, y = base(160, 40)
    return X.assign(y=y)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_frame_is_published_once(table, kind, tmp_path):
    first, second = (run(kind(table), "y", tmp_path, evaluate=False, ratio=0.5) for _ in "ab")
    assert (first.status, second.status, second.version) == ("published", "unchanged", 1)
    assert (first.outcome, first.history) == ("not measured", str(tmp_path / "index.html"))
    data = lvqfro.read(first.output)
    pd.testing.assert_frame_equal(data[:200], table)
    assert data.y.value_counts().tolist() == [160, 80]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ratio": 2}, "ratio"),
        ({"hold_out": 0.2}, "hold_out"),
        ({"secret_block": "shop"}, "without Prefect"),
        ({"target": pd.Series([0, 1])}, "column's name, not Series"),
        ({"output": None}, "path or address"),
        ({"source": [[1, 2]]}, "list"),
    ],
)
def test_bad_arguments_are_input_errors(table, tmp_path, arguments, message):
    with pytest.raises(lvqfro.InputError, match=message):
        run(**{"source": table, "target": "y", "output": tmp_path} | arguments)


@pytest.mark.parametrize("times", [1, 3])
def test_a_source_that_is_replaced_during_the_run_is_read_again(
    table, tmp_path, monkeypatch, caplog, times
):
    shifts = list(range(1, times + 1))

    def replace_source(_):
        if shifts:
            save(table.assign(x=table.x + 100 * shifts.pop(0)), tmp_path)

    monkeypatch.setattr(chain, "STAGES", (chain.STAGES[0], replace_source, *chain.STAGES[1:]))
    source, output = save(table, tmp_path), tmp_path / "out"
    if times > chain.MOST_RESTARTS[FileChanged]:
        with pytest.raises(FileChanged):
            run(source, "y", output, evaluate=False)
        assert [record.error for record in Store(output).stopped_runs.read()] == ["FileChanged"]
    else:
        run(source, "y", output, evaluate=False)
        assert lvqfro.read(output).x.between(90, 110).all()
    assert "source.parquet" in caplog.text
    assert len(list(output.glob("runs/2*"))) == len(Store(output).numbers())
