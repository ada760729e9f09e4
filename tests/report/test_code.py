"""The report's code runs as it is printed, and flags the share of rows that the advice promises."""

import html
import json
import os
import re
from unittest.mock import patch

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import lvqfro
from lvqfro.cli import main
from tests.evaluation.tables import event, quicken
from tests.report.tables import publish

LINEAR = {"model": "LogisticRegression", "method": "joint", "evaluate": True, "n_jobs": 1}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    quicken(monkeypatch, folds=3)


def table(rows, seed=0, rate=0.08, strength=1.5):
    """The rare class comes first in the labels' order, and the ID gives it away."""
    frame = (
        event(rows, rate, strength, seed, columns=2).to_pandas().sort_values("y", ignore_index=True)
    )
    return frame.assign(y=np.where(frame.y, "late", "on time"), row_id=np.arange(rows))


def run_printed_code(version):
    page, names = (version.folder / "report.html").read_bytes().decode(), {}
    with patch.dict(
        os.environ, LOKY_MAX_CPU_COUNT="1"
    ):  # LightGBM's threads spin when cores are busy
        exec(html.unescape(re.search("<pre>(.*?)</pre>", page, re.DOTALL)[1]), names)
    return names


def flagged_share(names, fresh):
    """With fresh rows where the code asks for them."""
    scores = names["model"].predict_proba(lvqfro.to_features(fresh, names["out"], names["version"]))
    manifest = lvqfro.versions.Store(names["out"]).get(names["version"]).manifest
    return np.mean(scores[:, 1] >= manifest.evidence.advice.threshold)


def advising(trial, monkeypatch):
    monkeypatch.setattr("lvqfro.evaluation.advice.advised_trial", lambda *_: trial)


@pytest.mark.parametrize(
    ("trial", "settings", "rows"),
    [
        ("joint", {}, 2 * 1656),
        ("tuned threshold", {}, 1800),
        ("class weights", {}, 1800),
        ("kept rows", {"majority_share": 0.2}, 331 + 144),
        ("class weights", {"majority_share": 0.2}, 331 + 144),
    ],
)
def test_each_kind_of_advice(trial, settings, rows, tmp_path, monkeypatch):
    advising(trial, monkeypatch)
    sides = {"holdout": 0.2, "validation_share": 0.2}
    version = publish(tmp_path, table(3000), **sides, **LINEAR, **settings)
    names, advice = run_printed_code(version), version.manifest.evidence.advice
    assert len(names["X"]) == rows and list(names["X"]) == ["x0", "x1"]
    late = names["rows"].y == "late"
    assert names["flagged"][late].mean() > 4 * names["flagged"][~late].mean()
    promised = advice.flagged["late"]
    assert promised.low <= promised.share <= promised.high
    assert flagged_share(names, table(20_000, 1)) == pytest.approx(promised.share, rel=0.15)
    assert names["probabilities"][:, 1].mean() == pytest.approx(0.08, abs=0.015)
    assert log_loss(late, names["probabilities"]) < 0.85 * log_loss(late, np.full(len(late), 0.08))


def test_only_rows_that_a_version_holds_are_advised(tmp_path):
    version = publish(tmp_path, table(1500), majority_share=0.2, **LINEAR)
    assert version.manifest.evidence.advice.trial in ("kept rows", "class weights")


def test_without_evidence_it_trains_lightgbm_on_its_own_version(tmp_path):
    first = publish(tmp_path, table(500, strength=3), method="joint", holdout=0.3)
    publish(tmp_path, table(500, strength=3), method="joint", holdout=0.3, ratio=0.5)
    names = run_printed_code(first)
    assert names["y"].mean() == 0.5
    assert roc_auc_score(names["rows"].y == "late", names["scores"][:, 1]) > 0.9


def test_several_classes_weights_and_no_rows_set_aside(tmp_path):
    frame = table(900, rate=0.2, strength=3).assign(w=np.arange(900) % 3 + 1)
    frame.loc[(frame.y == "late") & (frame.x1 > 0), "y"] = 'very "late"\n'
    version = publish(tmp_path, frame, weight_column="w", **LINEAR)
    names, advice = run_printed_code(version), version.manifest.evidence.advice
    assert set(advice.flagged) == {"late", 'very "late"\n'} and names["weights"].nunique() >= 3
    promised = sum(flagged.share for flagged in advice.flagged.values())
    assert names["flagged"].mean() == pytest.approx(promised, rel=0.15)


def test_alerts_hold_steady_as_rows_are_added_and_diff_shows_them(tmp_path, capsys):
    rows, fresh, alerts = (
        table(2100, strength=0.8).sample(frac=1, random_state=0),
        table(20_000, 1),
        [],
    )
    for night in range(5):
        source = rows[: 2000 + 10 * night].reset_index(drop=True).drop(columns="row_id")
        alerts.append(flagged_share(run_printed_code(publish(tmp_path, source, **LINEAR)), fresh))
    assert max(alerts) < 1.15 * min(alerts)

    publish(tmp_path, source, metric="gmean", **LINEAR)
    assert main(["diff", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().out
    assert main(["diff", str(tmp_path / "out"), "--json"]) == 0
    old, new = json.loads(capsys.readouterr().out)["advice"]
    assert f"Threshold: {old['threshold']} -> {new['threshold']}" in printed
    assert re.search(r"Flagged as late: [\d.]+% \(.* to .*\) -> [\d.]+%", printed)
