"""A method is one function and one line in the registry. This file is all that one needs."""

from functools import partial

import numpy as np
import pytest

import lvqfro
from lvqfro.estimators.samplers import RuleSampler
from lvqfro.flows import rebalance
from lvqfro.settings import Settings
from lvqfro.settings.method import METHODS as SUMMARIES
from lvqfro.synthesis.allocation import apportion
from lvqfro.synthesis.denormalize import Denormalized
from lvqfro.synthesis.methods import METHODS, Registered
from lvqfro.synthesis.model import ClassModel, Model, allocation_rng
from lvqfro.synthesis.rules.learning import RuleLearner
from tests.tables import base, new_rows, save


def fit(plan, options, all_rows=None):
    """Every new value is a little above its parent's."""
    classes = []
    for label in plan.raised:
        learner = RuleLearner(plan, label, options.seed, options.n_jobs)
        rules = learner.rules(learner.lvq_partitions(options.terms))
        shares = np.ones(len(rules.parents))
        per_parent = apportion(shares, plan.missing[label], allocation_rng(options, label))
        draw = Denormalized(plan, rules, partial(nudge, plan.rows.fuzzy[rules.parents]))
        classes.append(ClassModel(rules, per_parent, draw))
    return Model(plan, options, classes)


def nudge(values, parents, rng):
    return values[parents].T + 0.001


class Nudger(RuleSampler):
    _method = "nudge"


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(METHODS, "nudge", Registered(f"{__name__}:fit"))
    monkeypatch.setitem(SUMMARIES, "nudge", "nudges")


def test_it_runs_in_a_sampler():
    X, y = base(200, 40)
    sampler = Nudger(random_state=0)
    new = new_rows(sampler, X, y)
    moves = new.x.to_numpy() - X.x.to_numpy()[sampler.lineage_.parent_row.dropna().astype(int)]
    assert moves.min() >= 0
    assert np.median(moves) == pytest.approx(0.001 * np.ptp(X.x))


def test_it_runs_in_the_evidence_and_the_flow(prefect_api, tmp_path):
    X, y = base(200, 40)
    source, settings = save(X.assign(y=y), tmp_path), Settings(method="nudge", allow_worse=True)
    manifest = rebalance(str(source), "y", str(tmp_path / "out"), settings).manifest
    assert manifest.method == "nudge"
    assert "nudge" in [trial.method for trial in manifest.evidence.trials]
    assert all(check.passed for check in manifest.checks)
    expected = Nudger(random_state=0).fit_resample(X, y)[0].x
    assert lvqfro.read(tmp_path / "out").x.tolist() == expected.tolist()


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match=r"the methods are auto, .*nudge"):
        Settings(method="smote")
