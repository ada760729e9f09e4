"""The report's code runs as it is printed, and flags the share of rows that the advice promises."""

import html
import json
import re

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import lvqfro
from lvqfro.cli import main
from lvqfro.table.models import named_model
from lvqfro.versions import Store, prune, rollback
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


def run_printed_code(version, rows):
    page, names = (version.folder / "report.html").read_bytes().decode(), {"rows": rows}
    exec(html.unescape(re.search("<pre>(.*?)</pre>", page, re.DOTALL)[1]), names)
    return names


def flagged_by_threshold(output, fresh):
    """The evidence's own model, trained by hand and cut at the advised threshold."""
    X, y, weights = lvqfro.load(output, weights=True)
    model = named_model("LogisticRegression").fit(X, y, weights)
    scores = model.predict_proba(lvqfro.to_features(fresh, output))
    return np.mean(scores[:, 1] >= Store(output).get().manifest.advice.threshold)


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
    fresh = table(20_000, 99)

    # A model of 475 thinned rows misses its promise by about a sixth either way, so we average.
    ratios = []
    for seed in range(8 if settings else 1):
        folder = tmp_path / str(seed)
        folder.mkdir()
        version = publish(folder, table(3000, seed), **sides, **LINEAR, **settings)
        promised = version.manifest.advice.flagged["late"]
        assert promised.low <= promised.share <= promised.high
        ratios.append(flagged_by_threshold(folder / "out", fresh) / promised.share)
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)

    out = tmp_path / "0" / "out"
    X, _ = lvqfro.load(out)
    assert len(X) == rows and list(X) == ["x0", "x1"]
    late = fresh.y == "late"
    own = lvqfro.train(out, model=LogisticRegression())
    assert (own.predict(fresh) == "late").mean() == pytest.approx(own.flagged_, rel=0.25)
    probabilities = own.predict_proba(fresh)[:, 0]
    assert probabilities.mean() == pytest.approx(0.08, abs=0.015)
    assert log_loss(late, probabilities) < 0.85 * log_loss(late, np.full(len(late), 0.08))


def test_the_printed_code_flags_the_promised_share(tmp_path):
    version, fresh = publish(tmp_path, table(3000), **LINEAR), table(20_000, 1)
    flagged, late = run_printed_code(version, fresh)["labels"] == "late", fresh.y == "late"
    assert flagged[late].mean() > 4 * flagged[~late].mean()
    assert flagged.mean() == pytest.approx(version.manifest.advice.flagged["late"].share, rel=0.15)


def test_only_rows_that_a_version_holds_are_advised(tmp_path):
    version = publish(tmp_path, table(1500), majority_share=0.2, **LINEAR)
    assert version.manifest.evidence.advice.trial in ("kept rows", "class weights")


def test_without_evidence_it_trains_on_its_own_version(tmp_path):
    first = publish(tmp_path, table(500, strength=3), method="joint", holdout=0.3)
    publish(tmp_path, table(500, strength=3), method="joint", holdout=0.3, ratio=0.5)
    fresh = table(1000, 1, strength=3)
    model = run_printed_code(first, fresh)["model"]
    assert model.version == 1
    assert roc_auc_score(fresh.y == "late", model.predict_proba(fresh)[:, 0]) > 0.9


def test_the_code_still_runs_after_a_rollback_and_pruning(tmp_path):
    first = publish(tmp_path, table(500, strength=3), method="joint")
    publish(tmp_path, table(500, strength=3), method="joint", ratio=0.5)
    rollback(store := Store(tmp_path / "out"))
    prune(store, keep=1)
    assert run_printed_code(first, table(100, 1))["model"].version == 3


def test_several_classes_weights_and_no_rows_set_aside(tmp_path):
    frame = table(900, rate=0.2, strength=3).assign(w=np.arange(900) % 3 + 1)
    frame.loc[(frame.y == "late") & (frame.x1 > 0), "y"] = 'very "late"\n'
    version = publish(tmp_path, frame, weight_column="w", **LINEAR)
    names, advice = run_printed_code(version, frame), version.manifest.evidence.advice
    assert set(advice.flagged) == {"late", 'very "late"\n'}
    promised = sum(flagged.share for flagged in advice.flagged.values())
    assert (names["labels"] != "on time").mean() == pytest.approx(promised, rel=0.15)


def test_alerts_hold_steady_as_rows_are_added_and_diff_shows_them(tmp_path, capsys):
    rows, fresh, alerts = (
        table(2100, strength=0.8).sample(frac=1, random_state=0),
        table(20_000, 1),
        [],
    )
    for night in range(5):
        source = rows[: 2000 + 10 * night].reset_index(drop=True).drop(columns="row_id")
        publish(tmp_path, source, **LINEAR)
        alerts.append(flagged_by_threshold(tmp_path / "out", fresh))
    assert max(alerts) < 1.15 * min(alerts)

    publish(tmp_path, source, metric="gmean", **LINEAR)
    assert main(["diff", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().out
    assert main(["diff", str(tmp_path / "out"), "--json"]) == 0
    old, new = json.loads(capsys.readouterr().out)["advice"]
    assert f"Threshold: {old['threshold']} -> {new['threshold']}" in printed
    assert re.search(r"Flagged as late: [\d.]+% \(.* to .*\) -> [\d.]+%", printed)
