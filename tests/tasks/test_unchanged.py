"""An unchanged source is known by its bytes, and a changed one is never taken for it."""

import gzip
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest

import lvqfro
from lvqfro.settings import Settings
from lvqfro.sources.finding import FoundSource
from lvqfro.tasks.identity import INCIDENTAL_SETTINGS
from lvqfro.versions import Store
from lvqfro.versions.upkeep import rollback
from tests.tables import base

QUICK = {"method": "joint", "evaluate": False}
MODELLING = {"great_expectations", "lightgbm", "numba", "prefect", "scipy", "sklearn"}


@pytest.fixture
def table():
    X, y = base(160, 40)
    return X.assign(y=y)


@pytest.fixture
def source(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def night(source, **settings):
    result = lvqfro.run(source, "y", source.parent / "out", **QUICK | settings)
    return result.status, result.version


def loaded_by_an_unchanged_night(source, *options):
    arguments = ["run", str(source), "--target", "y", "--output", str(source.parent / "out")]
    arguments += ["--direct", "--method", "joint", "--no-evaluate", *options]
    code = f"import sys; from lvqfro.cli import main; main({arguments}); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.startswith("Unchanged")
    return set(printed.split())


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_unchanged_files_are_not_parsed(table, tmp_path, kind):
    source = tmp_path / f"table.{kind}"
    getattr(table, f"to_{kind}")(source, index=False)
    night(source)
    assert not loaded_by_an_unchanged_night(source) & {"numpy", "pandas", "pyarrow", *MODELLING}


def test_an_unchanged_database_loads_no_model_and_is_always_read(table, tmp_path):
    source = tmp_path / "shop.db"
    with closing(sqlite3.connect(source, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        table.to_sql("rows", connection, index=False)
        night(source)
        assert not loaded_by_an_unchanged_night(source) & MODELLING
        before = source.read_bytes()
        connection.execute("UPDATE rows SET x = x + 0.001 WHERE rowid = 1")
        assert source.read_bytes() == before
        assert night(source) == ("published", 2)


def test_one_byte_is_a_change_whatever_the_size_and_time(source):
    night(source)
    before, status = source.read_bytes(), source.stat()
    at = before.index(b".") + 1
    source.write_bytes(before[:at] + (b"1" if before[at] != ord("1") else b"2") + before[at + 1 :])
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert night(source) == ("published", 2)
    rollback(Store(source.parent / "out"))
    assert night(source) == ("unchanged", 3)


def test_settings_limits_and_lost_files_count_although_the_bytes_are_the_same(source):
    night(source)
    with pytest.raises(lvqfro.InputError, match="max_columns"):
        night(source, max_columns=1)
    assert night(source, text_columns=["y"], accept_source_change=True) == ("published", 2)
    assert night(source, accept_source_change=True) == ("published", 3)
    (source.parent / "out/latest/rules.parquet").unlink()
    assert night(source) == ("published", 4)


@pytest.mark.parametrize("record", [None, b"\xff", b""])
def test_the_same_rows_in_other_bytes_or_without_the_record_are_unchanged(source, record):
    night(source)
    keys = source.parent / "out/.work/last-keys"
    keys.unlink()
    if record is not None:
        keys.write_bytes(record)
    assert night(source) == ("unchanged", 1)
    packed = source.with_suffix(".csv.gz")
    packed.write_bytes(gzip.compress(source.read_bytes()))
    assert night(packed) == ("unchanged", 1)


def test_a_clusters_workers_need_not_reach_a_text_file(source):
    def workers(*_):
        raise FileNotFoundError

    assert len(FoundSource(source, "y", Settings(), {}, workers).files_fingerprint) == 64


def test_the_flow_loads_no_model_before_its_stages():
    code = "import sys, lvqfro.flows.rebalance; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert MODELLING & set(loaded) == {"prefect"}


def test_every_setting_that_shapes_the_table_is_in_the_runs_key(tmp_path):
    """Each of the others is changed, and must leave the table as it is."""
    (tmp_path / "suite.json").write_text(
        '{"expectations": [{"type": "expect_column_to_exist", "kwargs": {"column": "x"}}]}'
    )
    others = {
        "force": True,
        "accept_source_change": True,
        "ignore_checks": ["x"],
        "source_suite": str(tmp_path / "suite.json"),
        "output_suite": str(tmp_path / "suite.json"),
        "keep_versions": 1,
        "pages_url": "https://files.example.com/t",
        "n_jobs": 1,
        "max_columns": 50,
        "max_cell_bytes": 500,
        "max_growth": 40,
        "allow_worse": False,
    }
    # Those two have their own tests, with a server and a cluster.
    assert {*others, "secret_block", "dask_scheduler"} == INCIDENTAL_SETTINGS

    # With 40 values, the limit on classes decides whether the target is a number.
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=900), "y": rng.geometric(0.12, 900).clip(1, 40)})
    quick = {"method": "joint", "evaluate": False}
    plain = lvqfro.run(table, "y", tmp_path / "plain", **quick)
    lvqfro.run(table, "y", tmp_path / "others", **quick, **others)
    assert lvqfro.read(tmp_path / "others").equals(lvqfro.read(tmp_path / "plain"))
    as_classes = lvqfro.run(table, "y", tmp_path / "plain", **quick, max_classes=table.y.nunique())
    assert plain.manifest.rare and not as_classes.manifest.rare
    assert not as_classes.manifest.exempt_checks
    half_null = table.assign(y=table.y.astype("Int64").mask(table.index % 2 == 0))
    with pytest.raises(lvqfro.CheckFailed, match="y:nulls"):
        lvqfro.run(half_null, "y", tmp_path / "plain", **quick, rare="auto")
    assert lvqfro.run(table, "y", tmp_path / "plain", **quick, rare="auto").manifest.rare

    # No setting asks for this change of kind.
    words = table.assign(y=np.where(table.y > 9, "a", "b"))
    for unrelated in ({}, {"max_classes": 50}):
        with pytest.raises(lvqfro.CheckFailed, match="new class"):
            lvqfro.run(words, "y", tmp_path / "others", **quick, **unrelated)


@pytest.mark.parametrize("most_sampled_rows", [500_000, 1500])
@pytest.mark.parametrize("to_classes", [True, False])
def test_a_setting_that_changes_the_targets_kind_hides_no_break(
    tmp_path, monkeypatch, to_classes, most_sampled_rows
):
    monkeypatch.setattr("lvqfro.monitoring.sample.MOST_ROWS", most_sampled_rows)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(6000, 3))).add_prefix("x")
    table["y"] = rng.poisson(np.exp(0.5 + 0.8 * table.x0)).clip(0, 25)
    kinds = [{"rare": "high"}, {"max_classes": table.y.nunique()}]
    before, after = kinds if to_classes else kinds[::-1]
    run = partial(lvqfro.run, target="y", output=tmp_path, method="joint", evaluate=False)
    run(table[:5800], **before)

    with pytest.raises(lvqfro.CheckFailed, match="y:shuffled"):
        run(table.assign(y=rng.permutation(table.y)), **after)
    with pytest.raises(lvqfro.CheckFailed, match="y:classes" if to_classes else "y:larger"):
        run(table.assign(y=table.y * 1000), **after)
    assert bool(run(table, **after).manifest.rare) != to_classes


@pytest.mark.parametrize("changes_with_the_fault", [False, True])
def test_a_repair_is_known_although_the_targets_kind_has_changed(tmp_path, changes_with_the_fault):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.gamma(2, 9, 3000), "y": rng.geometric(0.3, 3000)})
    run = partial(lvqfro.run, target="y", output=tmp_path, method="joint", evaluate=False)
    run(table, rare="high")
    as_classes = {"max_classes": table.y.nunique()}
    kind = as_classes if changes_with_the_fault else {"rare": "high"}
    run(table.assign(x=table.x * 1000), **kind, accept_source_change=True)
    repaired = run(table, **as_classes).manifest
    assert repaired.comparison.previous == 1 and not repaired.comparison.drifted_columns
