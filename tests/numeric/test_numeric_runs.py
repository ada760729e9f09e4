"""A numeric target through a run, its nights and its evidence."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge

import lvqfro
from lvqfro import CheckFailed, InputError
from lvqfro.cli import main
from lvqfro.evaluation.scoring import metrics
from lvqfro.evaluation.scoring.errors import ErrorScorer
from lvqfro.report.code import code_lines
from lvqfro.report.new_rows import new_row_lines
from lvqfro.settings import Settings
from lvqfro.synthesis.planning import count_target
from lvqfro.synthesis.values import PredictedValues
from lvqfro.table.models import named_regressor
from lvqfro.table.values import as_numbers
from tests.evaluation.tables import in_blocks, quicken, trial
from tests.numeric.tables import apart, claims

pytestmark = pytest.mark.usefixtures("quick_teacher")
QUICK = {"method": "joint", "evaluate": False, "n_jobs": 1}


@pytest.fixture(scope="module")
def published(tmp_path_factory, quick_teacher):
    table = claims(2500)
    table.loc[::50, "amount"] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        quicken(patch, folds=2)
        out = tmp_path_factory.mktemp("claims")
        return table, lvqfro.run(table, "amount", out, holdout=0.2, validation_share=0.2, n_jobs=1)


def test_the_run_says_what_it_took_and_what_it_costs(published):
    manifest = published[1].manifest
    assert manifest.format_version == 2
    assert f"Values {manifest.rare} form the class 'high'" in manifest.notes[0]
    evidence = manifest.evidence
    ours = {name: value.mean for name, value in trial(evidence).metrics.items()}
    assert ours["rare_error"] < ours["balanced_error"] < 100 < ours["error"]
    assert set(evidence.holdout) == {
        evidence.chosen,
        "untouched table",
        "sample weights",
        "rescaled predictions",
    }
    assert trial(evidence).mean_prediction > 1.05 * evidence.mean_value
    assert "total is wrong" in evidence.advice.text


def test_load_and_the_reports_code(published):
    table, result = published
    parts = [
        lvqfro.load(result.output, part=p, rows="real")[1]
        for p in ("train", "validation", "holdout")
    ]
    assert sorted(pd.concat(parts)) == sorted(table.amount.dropna())
    names = {"rows": lvqfro.read(result.output, part="holdout")}
    exec("\n".join(code_lines(result.manifest, result.output)), names)
    true = names["rows"].amount.mean()
    expected = names["model"].predict_expected(names["rows"])
    assert abs(expected.mean() - true) < abs(names["predicted"].mean() - true)


def test_the_report_and_the_rules(published, capsys):
    table, result = published
    with open(result.report) as file:
        page = file.read()
    assert 'id="distribution"' in page and 'id="errors"' in page
    with open(f"{result.folder}/main-rules.json") as file:
        rule = json.load(file)[0]
    assert rule["base_rate"] == pytest.approx(table.eval(f"amount {result.manifest.rare}").mean())
    assert main(["rules", result.output, "--all-columns"]) == 0
    assert "THEN amount is high" in capsys.readouterr().out


def test_nights(tmp_path):
    table = claims(1500)
    first = lvqfro.run(table, "amount", tmp_path, holdout=0.2, **QUICK)
    table = pd.concat([table, claims(300, 1)], ignore_index=True)
    second = lvqfro.run(table, "amount", tmp_path, holdout=0.2, **QUICK)
    assert second.manifest.rare == first.manifest.rare
    held = [set(lvqfro.read(tmp_path, n, part="holdout").claim_id) for n in (1, 2)]
    assert held[0] < held[1]

    night = claims(300, 2)
    faults = {
        "column 'amount'": pd.concat([table, night.assign(amount=night.amount * 100)]),
        "column 'amount'.* 0": pd.concat([table, night.assign(amount=0.0)]),
        "leak": table.assign(paid=table.amount * 0.9 + table.c),
    }
    for message, source in faults.items():
        with pytest.raises(CheckFailed, match=message):
            lvqfro.run(source.reset_index(drop=True), "amount", tmp_path, holdout=0.2, **QUICK)
    moved = lvqfro.run(table, "amount", tmp_path, holdout=0.2, rare="> 800", **QUICK)
    assert moved.manifest.comparison.breaks == []


@pytest.mark.parametrize(
    ("spoil", "check"),
    [(lambda y: y + 0.001, "grid"), (lambda y: y * 1000, "range")],
)
def test_validation_catches_a_wrong_value(tmp_path, monkeypatch, spoil, check):
    right = PredictedValues.__call__
    monkeypatch.setattr(
        PredictedValues, "__call__", lambda *a: pa.array(spoil(as_numbers(right(*a))))
    )
    with pytest.raises(CheckFailed, match=f"{check}.*The target 'amount'"):
        lvqfro.run(claims(200), "amount", tmp_path, **QUICK)


@pytest.mark.parametrize("method", ["joint", "lvqfro"])
def test_other_methods_keep_the_values_relations(tmp_path, method):
    table = claims(400).assign(fee=lambda t: (20 * t.c.abs()).round(2))
    table["net"] = (table.amount - table.fee).round(2)
    lvqfro.run(table, "amount", tmp_path, **QUICK | {"method": method})
    rows = lvqfro.read(tmp_path)
    assert len(rows) > 700 and np.allclose(rows.net + rows.fee, rows.amount)


def test_inspect_shows_the_bound(tmp_path, capsys):
    claims(200).to_csv(source := tmp_path / "claims.csv", index=False)
    assert main(["inspect", str(source), "--target", "amount", "--rare", "> 300"]) == 0
    assert "Values > 300 form the class 'high'" in capsys.readouterr().out


def test_evaluate_takes_a_regressor_and_says_where_weights_are_better(monkeypatch):
    quicken(monkeypatch, folds=2)
    X, y = apart(claims(2500))
    # With the wrong values, new rows must lose.
    monkeypatch.setattr(
        "lvqfro.synthesis.value_model.ValueModel.__call__",
        lambda _, d: np.full(len(d.parents), 1e9),
    )
    found = lvqfro.evaluate(X, y, model=Ridge(), method="joint", n_jobs=1)
    assert "lower with the untouched table and with sample weights" in found.verdict
    assert (found.outcome, found.advice.trial) == ("worse", "sample weights")
    with pytest.raises(InputError, match="balanced error"):
        lvqfro.evaluate(X, y, metric="f1")


def test_a_regressor_is_refused_for_classes(tmp_path):
    table = claims(200).assign(amount=lambda t: t.amount > 300)
    with pytest.raises(InputError, match="'Ridge' is not a scikit-learn classifier"):
        lvqfro.run(table, "amount", tmp_path, model="Ridge")


def test_errors_equal_their_definitions():
    rng = np.random.default_rng(0)
    y, weights = rng.lognormal(size=501), np.ones(501)
    ours, theirs = y + rng.normal(size=501), y / 2
    target = count_target(in_blocks(pa.table({"y": y})), "y", Settings(rare="> 4"), map)
    tested = metrics.Tested(np.arange(501), 1 * (y > 4), weights, np.arange(501))
    found = ErrorScorer(tested, y, np.array([1]), target, 0).compare(ours, theirs)
    u = np.clip((y - np.median(y)) / (4 - np.median(y)), 0, 1)
    definitions = {
        "balanced_error": lambda e: e[y > 4].mean() + e[y <= 4].mean(),
        "sera": lambda e: (u * u * (3 - 2 * u)) @ e,
        "rare_error": lambda e: e[y > 4].mean(),
        "error": np.mean,
    }
    for name, f in definitions.items():
        assert found[name][0] == pytest.approx(100 * f((ours - y) ** 2) / f((theirs - y) ** 2))


def test_an_upward_shift_alone_is_no_gain(tmp_path):
    table = claims(1500)
    table["amount"] = table.amount.sample(frac=1, random_state=0).to_numpy()
    result = lvqfro.run(table, "amount", tmp_path, method="joint", model="Ridge")
    evidence = result.manifest.evidence
    assert trial(evidence).metrics["balanced_error"].mean < 80
    assert evidence.outcome == "no gain"
    assert trial(evidence, "rescaled predictions").metrics["balanced_error"].mean < 80


def test_train_rescales_where_that_is_the_advice(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "lvqfro.evaluation.regression.advised_trial", lambda *_: "rescaled predictions"
    )
    result = lvqfro.run(claims(1500), "amount", tmp_path, method="joint", model="Ridge")
    fresh = claims(2000, 1)
    plain = named_regressor("Ridge").fit(*lvqfro.load(tmp_path))
    by_hand = np.polyval(result.advice.rescale, plain.predict(lvqfro.to_features(fresh, tmp_path)))
    assert result.advice.rescale[0] > 1.1
    assert lvqfro.train(tmp_path).predict(fresh).mean() == pytest.approx(by_hand.mean(), rel=0.05)


def test_a_tail_that_gets_worse_is_named(tmp_path):
    # No column tells the tails apart, and the high one pulls predictions away from the low one.
    rng = np.random.default_rng(0)
    table = claims(1500).assign(amount=rng.choice([-20, 0, 200], 1500, p=[0.05, 0.9, 0.05]))
    table["amount"] += rng.normal(size=1500)
    settings = {"rare": "< -10 or > 10", "method": "joint", "model": "Ridge"}
    result = lvqfro.run(table, "amount", tmp_path, **settings)
    assert "The low values get worse" in result.verdict and "The high values" not in result.verdict
    of_advice = result.manifest.evidence.caveats[-1]
    assert of_advice.startswith("The advised option") and "The low values get worse" in of_advice


def test_one_huge_value_leaves_the_new_ones_their_spread(tmp_path):
    table = claims(3000)
    table.loc[table.amount.idxmax(), "amount"] = 5e6
    manifest = lvqfro.run(table, "amount", tmp_path, evaluate=False).manifest
    new = lvqfro.read(tmp_path, rows="new").amount
    assert new.quantile(0.95) > 1.3 * new.quantile(0.05) and new.median() < 1000
    assert manifest.new_rows.value_ranges["high"].real[1] == 5e6
    assert "The synthetic high values run from" in "".join(new_row_lines(manifest))
    assert "all but equal" not in "".join(manifest.notes)


def test_new_values_that_are_all_but_equal_are_named(tmp_path):
    rng = np.random.default_rng(1)
    table = claims(1500)[["region"]]
    table["amount"] = np.where(rng.random(1500) < 0.1, rng.lognormal(6, 1, 1500), 0).round(2)
    notes = lvqfro.run(table, "amount", tmp_path, evaluate=False).manifest.notes
    new = lvqfro.read(tmp_path, rows="new").amount
    assert new.std() < 0.03 * table.amount[table.amount > 0].std()
    assert "all but equal" in "".join(notes)
