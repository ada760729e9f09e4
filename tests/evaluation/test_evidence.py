import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from lvqfro.errors import InputError
from lvqfro.evaluation import sample, trials
from lvqfro.evaluation.evidence import chosen_candidate
from lvqfro.evaluation.models import Classifier, Training
from lvqfro.settings import Settings
from lvqfro.table.blocks import thread_map
from lvqfro.tasks.cross_validate import check_evidence_settings
from lvqfro.versions.evidence import Evidence
from tests.evaluation.tables import event, prepare, trial, weigh

QUICK = {"model": "GaussianNB"}


def auc(evidence, name=None):
    return trial(evidence, name).metrics["auc"].mean


@pytest.fixture
def fold_rows(monkeypatch):
    """Records each synthesis: the real rows that it had, its new rows and its allocation."""
    seen = []

    class Recorded(trials.GeneratedRows):
        def table(self):
            new = super().table()
            seen.append((self.allocation.model.normalized.survey.sample, new, self.allocation))
            return new

    monkeypatch.setattr(trials, "GeneratedRows", Recorded)
    return seen


def test_noise_shows_no_gain_although_gmean_rises():
    found = [weigh(event(seed=n), seed=n, model="LogisticRegression") for n in range(6)]
    found.append(weigh(event(seed=6)))
    for evidence in found:
        assert evidence.outcome == "no gain"
        assert evidence.verdict.startswith("Rebalancing does not help this table")
        assert evidence.chosen == "joint"
        assert trial(evidence).gain.mean > 0
    assert np.mean([auc(evidence) for evidence in found]) == pytest.approx(50, abs=4)


def test_a_real_gain_is_reported_beside_the_simpler_remedies():
    evidence = weigh(event(3000, 0.05, 1.2), model="LogisticRegression", method="joint")
    assert evidence.outcome == "helps"
    assert re.search("as well with .*class weights", evidence.verdict)
    shares = {found.name: found.copied_share for found in evidence.trials}
    assert shares == {
        "untouched table": None,
        "tuned threshold": None,
        "class weights": None,
        "random copies": 1,
        "joint": 0,
    }
    assert auc(evidence, "tuned threshold") == auc(evidence, "untouched table")
    assert trial(evidence, "tuned threshold").gain.mean > 5
    assert Evidence.model_validate_json(evidence.model_dump_json()) == evidence


def test_a_clear_loss_is_worse():
    # Balancing moves a well-placed boundary into the common class, which costs precision.
    evidence = weigh(event(5000, 0.03, 3), method="joint", metric="f1", **QUICK)
    assert evidence.outcome == "worse"
    assert evidence.verdict.startswith("Rebalancing makes this table worse: F1 goes from")


def test_the_previous_choice_stays_while_no_other_is_clearly_better():
    table = event(800, 0.1, 2)
    first = weigh(table, model="LogisticRegression")
    assert first.chosen == "joint"
    previous = first.model_copy(update={"chosen": "joint, spread 0.25"})
    second = weigh(table, previous, model="LogisticRegression")
    assert second.chosen == "joint, spread 0.25"
    assert chosen_candidate(second) == ("joint", 0.25, 0)
    assert weigh(table, previous, method="fro", **QUICK).chosen == "fro"


def test_a_spread_that_the_user_set_is_the_only_one_tried():
    evidence = weigh(event(strength=2), spread=0.3, **QUICK)
    assert [t.name for t in evidence.trials if t.method] == ["joint, spread 0.3", "lvqfro"]


def test_results_depend_on_the_seed_alone():
    table, options = event(300, 0.2, 1), {"method": "joint"}
    assert weigh(table, **options) == weigh(table, n_jobs=3, block_rows=70, **options)
    assert weigh(table, **QUICK) != weigh(table, seed=1, **QUICK)


def test_groups_do_not_leak():
    # The label belongs to the patient, and the columns only say who the patient is.
    patients = event(150, 0.3).append_column("Patient", pa.array(np.arange(150) * 7 % 150))
    visits = patients.take(np.repeat(np.arange(150), 6))
    jitter = np.random.default_rng(0).normal(0, 0.01, 900)
    visits = visits.set_column(0, "x0", pa.array(visits["x0"].to_numpy() + jitter))
    options = {"model": "KNeighborsClassifier", "method": "joint"}
    assert auc(weigh(visits, **options)) > 95
    grouped = weigh(visits, group_column="patient", **options)
    assert auc(grouped) < 62
    assert "keep each 'Patient' on one side" in grouped.split


def test_the_future_does_not_leak():
    # Events come in bursts, and slowly drifting columns say only when a row was recorded.
    rng = np.random.default_rng(0)
    knots, days = rng.normal(size=(5, 101)), np.arange(2000)
    columns = {f"x{n}": np.interp(days / 20, np.arange(101), k) for n, k in enumerate(knots)}
    y = np.repeat(rng.random(100) < 0.25, 20)
    table = pa.table({**columns, "y": y}).append_column("Day", pa.array(days.astype("M8[D]")))
    table = table.take(rng.permutation(2000))
    options = {"model": "KNeighborsClassifier", "method": "joint"}
    assert auc(weigh(table, **options)) > 90
    assert auc(weigh(table, time_column="day", **options)) < 65


def test_folds_keep_groups_and_time_together():
    rng = np.random.default_rng(0)
    groups, times = rng.integers(0, 60, 900), rng.integers(0, 50, 900)
    table = event(900).append_column("g", pa.array(groups)).append_column("t", pa.array(times))
    blocks, normalized, settings = prepare(table, group_column="g", time_column="t")
    classifier = Classifier(settings.model, 2, 0)
    drawn = sample.draw_sample(blocks, normalized, classifier, settings, thread_map(1))
    folds = drawn.folds(np.arange(900), 5)
    assert len(folds) == 5
    for train, test in folds:
        assert times[train].max() < times[test].min()
        assert not set(groups[train]) & set(groups[test])


def test_duplicate_rows_do_not_leak():
    table = event(300, 0.2).take(np.tile(np.arange(300), 4))
    table = table.append_column("row_id", pa.array(np.arange(1200)))
    assert auc(weigh(table, model="KNeighborsClassifier", method="joint")) < 60


def test_rows_that_are_equal_by_chance_are_still_learned_from():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 6, (2, 2000))
    y = rng.random(2000) < np.where(rng.random((6, 6)) < 0.2, 0.7, 0.01)[a, b]
    evidence = weigh(pa.table({"a": a, "b": b, "y": y}), model="DecisionTreeClassifier")
    assert auc(evidence) > 85
    assert trial(evidence).copied_share == 1


def test_a_sample_is_weighted_back_and_synthesis_sees_only_training_rows(monkeypatch, fold_rows):
    table, options = event(20_000, 0.05, 1.5), {"method": "joint", **QUICK}
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 10**6)
    monkeypatch.setattr(trials, "TRAINING_CELLS", 10**7)
    whole = weigh(table, **options)
    assert [real.num_rows for real, *_ in fold_rows] == [16_000] * 5
    assert fold_rows[0][2].redraw == 0.25

    monkeypatch.setattr(sample, "SAMPLE_ROWS", 40_000)
    monkeypatch.setattr(trials, "TRAINING_CELLS", 150_000)
    sampled = weigh(table, **options)
    assert (whole.rows, sampled.rows) == (20_000, 5_000)
    assert fold_rows[-1][2].redraw == 0.25
    for name in ("untouched table", "joint"):
        for metric in ("f1", "ap"):
            exact, found = (trial(e, name).metrics[metric].mean for e in (whole, sampled))
            assert found == pytest.approx(exact, abs=5)


def test_declared_relations_hold_in_folds(fold_rows):
    table = event(strength=1)
    low, gap = table["x0"].to_numpy(), np.abs(table["x1"].to_numpy()) / 50
    table = table.append_column("high", pa.array(low + gap))
    weigh(table, relations=["x0 <= high"], ignore_relations=["all"], method="lvqfro", **QUICK)
    assert len(fold_rows) == 5
    for _, new, _ in fold_rows:
        assert (new["x0"].to_numpy() <= new["high"].to_numpy()).all()


def test_several_classes_of_which_one_is_too_small_to_score():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(4), [300, 50, 30, 2])
    X = rng.normal(size=(3, len(y))) + 2.5 * np.eye(4)[y].T[1:]
    table = pa.table({"a": X[0], "b": X[1], "c": X[2], "y": np.array(list("wxyz"))[y]})
    evidence = weigh(table, method="joint")
    assert auc(evidence) > 85
    assert "fewer than 5 distinct rows of 'z'" in evidence.split


@pytest.mark.parametrize(
    "model",
    ["HistGradientBoostingClassifier", "LGBMClassifier", "LinearSVC", "KNeighborsClassifier"],
)
def test_columns_of_any_type(model):
    rng, rows = np.random.default_rng(0), 900
    table = event(rows, 0.15, 4, columns=1)
    y, codes = table["y"].to_numpy(), rng.integers(0, 320, rows)
    extra = {
        "shop": pa.array([f"s{code}" for code in codes]).dictionary_encode(),
        "gaps": pa.array(rng.normal(size=rows), mask=rng.random(rows) < 0.5),
        "once": pa.array([1.5] + [None] * (rows - 1)),
        "price": pa.array([Decimal(int(code)) / 100 for code in codes[::-1]], pa.decimal128(9, 2)),
        "when": pa.array([dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in np.roll(codes, 1)]),
        " flag=": pa.array(rng.random(rows) < 0.5, mask=rng.random(rows) < 0.1),
        "tags": pa.array([[int(code)] for code in codes]),
        "nothing": pa.nulls(rows),
        "answer": pa.array(y),
    }
    for name, column in extra.items():
        table = table.append_column(name, column)
    table = table.set_column(1, "y", pa.array(y, mask=np.arange(rows) < 9))
    evidence = weigh(table, model=model, method="joint", roles=["answer=drop"])
    assert 85 < auc(evidence) < 100
    assert evidence.rows == rows - 9


def test_boosting_stays_stable_on_many_classes_with_heavy_new_rows():
    rng, classes = np.random.default_rng(0), 60
    y = np.tile(np.arange(classes), 60)
    X = rng.normal(size=(len(y), 12)) + 0.8 * rng.normal(size=(classes, 12))[y]
    training = Training(X[:3000], y[:3000], np.where(np.arange(3000) < 1500, 1.0, 200.0))
    classifier = Classifier("HistGradientBoostingClassifier", classes, 0)
    with threadpool_limits(1):
        margins = classifier.margins(training, X[3000:], np.zeros(12, bool))
    assert roc_auc_score(y[3000:], np.exp(margins), multi_class="ovr") > 0.8


def test_ids_are_left_out():
    table = event().sort_by("y").append_column("id", pa.array(np.arange(600)))
    assert auc(weigh(table, **QUICK)) < 62


def test_a_wide_table_picks_its_columns_without_the_test_rows():
    noise = weigh(event(200, 0.2, columns=600), method="joint", **QUICK)
    assert auc(noise, "untouched table") < 65
    assert "most telling columns" in noise.split
    signal = event(200, 0.2, 5, columns=200)
    assert auc(weigh(signal.select(signal.column_names[::-1]), method="joint", **QUICK)) > 85


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        (event(40, 0.1), {}, "fewer than 5 distinct rows of '1'"),
        (event(40, 0.025), {}, "fewer than 5 distinct rows of '1'"),
        (event(), {"ratio": 0.05}, "no rows need to be added"),
        (event(), {"evaluate": False}, "switched off"),
        (event(columns=1), {"roles": ["x0=parent"]}, "no column"),
        (event().append_column("g", [[1] * 600]), {"group_column": "g"}, "fewer than 5 groups"),
        (event().append_column("t", [[1] * 600]), {"time_column": "t"}, "fewer than 5"),
    ],
)
def test_what_cannot_be_measured_says_why(table, options, reason):
    evidence = weigh(table, **options)
    assert evidence.outcome == "not measured"
    assert reason in evidence.verdict
    assert chosen_candidate(evidence) is None


@pytest.mark.parametrize("name", ["RandomForest", "os.system", "VotingClassifier", "Ridge", ""])
def test_an_unknown_model_is_refused(name):
    with pytest.raises(InputError, match="The nearest names are"):
        check_evidence_settings(Settings(model=name))


def test_a_model_that_cannot_take_the_table_is_named():
    with pytest.raises(InputError, match="MultinomialNB cannot be fitted"):
        weigh(event(), model="MultinomialNB")
