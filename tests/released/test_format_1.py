"""An output that a release wrote in format 1: two versions of loans.csv, each with a holdout."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import lvqfro
from lvqfro.cli import main
from tests.tables import run

STORED = Path(__file__).parent / "format-1"


@pytest.fixture
def output(tmp_path):
    return shutil.copytree(STORED / "output", tmp_path / "output", symlinks=True)


def test_every_part_opens_whole(output):
    source = pd.read_csv(STORED / "loans.csv")
    for version, rows in ((1, 300), (2, 320)):
        data, lineage, holdout, rules = (
            lvqfro.read(output, version, part=part)
            for part in ("data", "lineage", "holdout", "rules")
        )
        real = pd.concat([data[~lineage.synthetic], holdout]).sort_values("loan_id")
        assert real.to_numpy().tolist() == source[:rows].to_numpy().tolist()
        assert data.status.value_counts().nunique() == 1
        assert set(lineage.rule.dropna()) <= set(rules.rule)


@pytest.mark.parametrize("command", ["verify --all", "versions", "rules", "diff", "rollback"])
def test_the_commands_work_on_it(output, command, capsys):
    name, *options = command.split()
    assert main([name, str(output), *options]) == 0
    assert capsys.readouterr().out


def test_it_takes_a_new_version(output):
    # The stored source must be this one: another pyarrow gives its rows another fingerprint.
    latest = output / "versions" / "000002.json"
    latest.write_text(latest.read_text().replace("/data/loans.csv", str(STORED / "loans.csv")))
    result = run(STORED / "loans.csv", output, "status", holdout=0.2, force=True)
    assert (result.version, result.manifest.comparison.previous) == (3, 2)
    assert main(["verify", str(output), "--all"]) == 0
