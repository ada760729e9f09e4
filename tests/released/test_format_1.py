"""Outputs that releases wrote in format 1, each with two versions. Their files are never edited."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

import lvqfro
from lvqfro.cli import main
from lvqfro.versions import Store
from tests.tables import run

STORED = Path(__file__).parent / "format-1"


class Released(NamedTuple):
    source: Path  # each version was made from its first rows
    rows: tuple[int, int]
    id_column: str
    shares: dict[str, float]
    parts: tuple[str, ...]


LOANS = Released(STORED / "loans.csv", (300, 320), "loan_id", {"holdout": 0.2}, ("holdout",))
# Written by commit 2194ec5, with a stopped run between its versions.
CLAIMS = Released(
    STORED.with_name("format-1-validation") / "claims.csv",
    (400, 440),
    "claim_id",
    {"holdout": 0.2, "validation_share": 0.1},
    ("holdout", "validation"),
)


@pytest.fixture(params=[LOANS, CLAIMS], ids=["loans", "claims"])
def released(request):
    return request.param


@pytest.fixture
def output(released, tmp_path):
    return shutil.copytree(released.source.with_name("output"), tmp_path / "output", symlinks=True)


def real_rows(released, output, version):
    parts = [
        lvqfro.read(output, version, part=part, rows="real").assign(part=part)
        for part in ("data", *released.parts)
    ]
    return pd.concat(parts).set_index(released.id_column).sort_index()


def test_every_part_opens_whole(released, output):
    source = pd.read_csv(released.source, index_col=released.id_column)
    for version, rows in enumerate(released.rows, start=1):
        real = real_rows(released, output, version).drop(columns="part")
        assert real.to_numpy().tolist() == source[:rows].sort_index().to_numpy().tolist()
        data, lineage, rules = (
            lvqfro.read(output, version, part=part) for part in ("data", "lineage", "rules")
        )
        counts = {count.label: count.after for count in Store(output).get(version).manifest.classes}
        assert data.status.value_counts().to_dict() == counts
        assert len(lineage) == len(data)
        assert set(lineage.rule.dropna()) <= set(rules.rule)


@pytest.mark.parametrize(
    "command", ["verify --all", "versions", "rules", "diff", "diff 2 1", "history", "rollback"]
)
def test_the_commands_work_on_it(output, command, capsys):
    name, *options = command.split()
    assert main([name, str(output), *options]) == 0
    assert capsys.readouterr().out


def test_the_stopped_run_is_read():
    (stop,) = Store(CLAIMS.source.with_name("output")).stopped_runs.read()
    assert (stop.stage, stop.latest_version) == ("compare", 1)
    assert "'amount' has far larger values" in stop.reason


def test_it_takes_a_new_version_whose_rows_keep_their_sides(released, output):
    result = run(released.source, output, "status", method="joint", force=True, **released.shares)
    assert (result.version, result.manifest.comparison.previous) == (3, 2)
    before, after = (real_rows(released, output, version).part for version in (2, 3))
    assert after[before.index].equals(before)
    assert len(after) == len(pd.read_csv(released.source))
    assert main(["verify", str(output), "--all"]) == 0
