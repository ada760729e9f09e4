"""Outputs that releases wrote, each with two versions. Their files are never edited."""

import gzip
import pickle
import shutil
from pathlib import Path
from typing import Any, NamedTuple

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
    settings: dict[str, Any]
    parts: tuple[str, ...]
    target: str = "status"


LOANS = Released(STORED / "loans.csv", (300, 320), "loan_id", {"holdout": 0.2}, ("holdout",))
# Written by commit 2194ec5, with a stopped run between its versions.
CLAIMS = Released(
    STORED.with_name("format-1-validation") / "claims.csv",
    (400, 440),
    "claim_id",
    {"holdout": 0.2, "validation_share": 0.1},
    ("holdout", "validation"),
)
# Written by release 0.3.0, with their ledgers. Version 1 is joint, and version 2 has a teacher.
MEMBERS = Released(
    STORED.with_name("format-1-teacher") / "members.csv",
    (400, 440),
    "member_id",
    {"holdout": 0.2},
    ("holdout",),
)
REPAIRS = Released(
    STORED.with_name("format-2") / "repairs.csv",
    (400, 440),
    "repair_id",
    {"holdout": 0.2, "rare": "high"},
    ("holdout",),
    "cost",
)
RARE_COST = 1187  # the fence that version 1 chose


@pytest.fixture(params=[LOANS, CLAIMS, MEMBERS, REPAIRS], ids=lambda each: each.source.stem)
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
        labels = data[released.target]
        if released is REPAIRS:
            labels = (labels > RARE_COST).map({True: "high", False: "ordinary"})
        assert labels.value_counts().to_dict() == counts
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


def test_the_stored_teacher_scores_fresh_rows_as_its_release_did():
    expected = pd.read_csv(MEMBERS.source.with_name("teacher-scores.csv"))
    teacher = lvqfro.read(MEMBERS.source.with_name("output"), part="teacher")
    scores = teacher.predict_proba(pd.read_csv(MEMBERS.source)[440:])
    assert list(teacher.classes_) == ["left", "stayed"]
    assert scores[:, 0] == pytest.approx(expected.left.to_numpy(), rel=1e-6)


def test_a_numeric_target_loads_with_its_own_values():
    output, source = REPAIRS.source.with_name("output"), pd.read_csv(REPAIRS.source)
    assert Store(output).get().manifest.format_version == 2
    parts = [lvqfro.load(output, rows="real", part=part) for part in ("train", "holdout")]
    assert sorted(pd.concat([y for _, y in parts])) == sorted(source.cost[:440])
    assert list(parts[0][0]) == list(lvqfro.to_features(source, output)) == ["age", "km", "vehicle"]


@pytest.mark.parametrize("released", [MEMBERS, REPAIRS], ids=lambda each: each.source.stem)
def test_the_next_night_goes_by_the_stored_sample_and_ledger(released, output):
    for part in ("data", "holdout"):  # from which both could be rebuilt
        shutil.rmtree(Store(output).get().folder.path / part)
    earlier = Store(output).get().manifest
    manifest = run(
        released.source, output, released.target, method="joint", **released.settings
    ).manifest
    assert manifest.comparison.added_rows.rows == 40
    assert manifest.rare == earlier.rare
    assert not [note for note in manifest.notes if "anew" in note]
    before, after = (
        set(lvqfro.read(each, part="holdout")[released.id_column])
        for each in (released.source.with_name("output"), output)
    )
    assert before <= after


def test_it_takes_a_new_version_whose_rows_keep_their_sides(released, output):
    settings = {"method": "joint", "force": True, **released.settings}
    result = run(released.source, output, released.target, **settings)
    assert (result.version, result.manifest.comparison.previous) == (3, 2)
    before, after = (real_rows(released, output, version).part for version in (2, 3))
    assert after[before.index].equals(before)
    assert len(after) == len(pd.read_csv(released.source))
    assert main(["verify", str(output), "--all"]) == 0


def test_models_that_release_0_4_saved_still_predict():
    stored = STORED.with_name("saved-0.4") / "models.pickle.gz"
    saved = pickle.loads(gzip.decompress(stored.read_bytes()))
    rows = pd.read_csv(MEMBERS.source)[saved["columns"]][:20]
    assert len(saved["models"]) == 7
    for name, model in saved["models"].items():
        assert model.predict_proba(rows)[:, 1] == pytest.approx(saved["scores"][name]), name
    repairs = pd.read_csv(REPAIRS.source)
    _, costs = saved["regression sampler"].fit_resample(repairs.drop(columns="cost"), repairs.cost)
    assert len(costs) > len(repairs)


def test_the_imports_in_released_reports_and_docs_work():
    from lvqfro.models import named_model, named_regressor
    from lvqfro.samplers import JointLVQFRO
    from lvqfro.versions.profile import read_profile

    assert all(map(callable, (named_model, named_regressor, read_profile)))
    assert JointLVQFRO is lvqfro.JointLVQFRO
