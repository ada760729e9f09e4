"""The teacher as a classifier, as a part of a version, and as the user's own."""

import gzip
import io
import json
import pickle
import threading
from concurrent.futures import CancelledError

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import lvqfro
from lvqfro import CheckFailed, GuidedLVQFRO, InputError, TeacherClassifier
from lvqfro.settings import Settings, parse
from lvqfro.synthesis.guided import teacher as ensemble
from lvqfro.table.mappers import thread_map
from lvqfro.tasks.chain import run_chain
from lvqfro.tasks.identity import run_key
from lvqfro.tasks.state import Progress, Request
from lvqfro.versions import Store
from tests.evaluation.tables import quicken, trial
from tests.tables import publish, save

pytestmark = pytest.mark.usefixtures("quick_teacher")

FULL_TEACHER = True


def orders(rows, seed=0):
    """A table of mixed types, its labels, and each row's true probability of fraud."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "order_id": [f"order {seed}-{n}" for n in range(rows)],
            "amount": rng.normal(size=rows),
            "shop": rng.choice(["north", "south", "web"], rows),
            "items": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(1, 30, rows)),
            "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
        }
    )
    true = expit(1.5 * X.amount + 2 * (X.shop == "web") - 3.7)
    return X, pd.Series(np.where(rng.random(rows) < true, "fraud", "honest")), true


X, y, _ = orders(1200)
X_test, y_test, TRUE = orders(3000, 1)


def fraud(model, rows=X_test):
    return model.predict_proba(rows)[:, list(model.classes_).index("fraud")]


@pytest.fixture(scope="module")
def fitted(quick_teacher):
    return TeacherClassifier(n_jobs=1).fit(X, y)


@pytest.fixture(scope="module")
def version(quick_teacher, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        quicken(monkeypatch, folds=2)
        settings = {"method": "guided", "evaluate": True, "find_time": False, "allow_worse": True}
        folder = tmp_path_factory.mktemp("teacher")
        return publish(X.assign(y=y), folder, ratio=0.5, **settings), folder / "out"


def test_it_takes_a_table_as_it_is_and_gives_true_probabilities(fitted):
    assert fitted.features_ == ["amount", "shop", "items", "placed"]
    assert np.abs(fraud(fitted) - TRUE).mean() < 0.05
    assert fraud(fitted).mean() == pytest.approx(TRUE.mean(), abs=0.02)
    assert (fraud(pickle.loads(pickle.dumps(fitted))) == fraud(fitted)).all()
    assert (fraud(clone(fitted).set_params(n_jobs=3).fit(X, y)) == fraud(fitted)).all()


def test_several_classes_with_one_too_small_to_learn():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 2))
    true = softmax(np.column_stack([2 * rows - 3, np.zeros(3000)]), axis=1)
    labels = np.append((rng.random((3000, 1)) > true.cumsum(axis=1)).sum(axis=1)[:-1], 3)
    found = TeacherClassifier(n_jobs=1).fit(rows, labels).predict_proba(rows)
    assert found.sum(axis=1) == pytest.approx(1) and np.abs(found[:, :3] - true).mean() < 0.05
    assert found[:, 3].mean() == pytest.approx(1 / 3000, rel=0.2)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_checks_of_scikit_learn(monkeypatch):
    pytest.importorskip("sklearn", "1.6")  # for `on_fail`
    monkeypatch.setattr(ensemble, "MOST_LEARNING", 1)
    monkeypatch.setattr(ensemble, "FOLDS", 2)
    failed = {
        result["check_name"]: str(result["exception"])[:200]
        for result in check_estimator(TeacherClassifier(n_jobs=1), on_fail=None)
        if result["status"] == "failed"
    }
    # Repeated rows fall into other folds than weighted ones, as for any model that stops early.
    assert not {name: error for name, error in failed.items() if "weight_equivalence" not in name}


def test_a_version_stores_the_teacher_that_made_its_rows(version, fitted):
    stored = lvqfro.read(version[1], part="teacher")
    assert isinstance(stored, TeacherClassifier)
    assert fraud(stored) == pytest.approx(fraud(fitted))
    from_csv = pd.read_csv(io.StringIO(X_test.drop(columns="order_id").to_csv()))
    for rows in (from_csv, lvqfro.to_features(X_test, version[1])):
        assert fraud(stored, rows) == pytest.approx(fraud(fitted))

    text = gzip.decompress((version[0].folder / "teacher.json.gz").read_bytes()).decode()
    assert json.loads(text)["categories"].keys() == {"shop"} and "order 0-" not in text
    # The trees hold the borders between rows' values, and each column's two ends.
    assert sum(f"{amount:.12f}"[:-1] in text for amount in X.amount) <= 2


def test_the_verdict_shows_the_teacher(version):
    evidence = version[0].manifest.evidence
    scores = trial(evidence, "teacher").metrics
    assert f"the teacher model gives {scores['ranking'].mean:.1f}" in evidence.verdict
    # It was scored on rows that it had not seen, so it cannot beat the true probabilities.
    assert 75 < scores["auc"].mean < 100 * roc_auc_score(y == "fraud", orders(1200)[2])
    others = ("teacher", "early-stopped LightGBM")
    best = max(others, key=lambda name: trial(evidence, name).metrics["ranking"].mean)
    assert evidence.advice.best_if_tuned == best


def test_a_named_teacher_is_stored_even_if_joint_made_the_rows(version, tmp_path, monkeypatch):
    evidence = version[0].manifest.evidence
    joint = trial(evidence).model_copy(update={"name": "joint", "method": "joint"})
    chosen = evidence.model_copy(update={"chosen": "joint", "trials": [*evidence.trials, joint]})
    monkeypatch.setattr("lvqfro.evaluation.evidence.weigh_evidence", lambda *_, **__: chosen)
    settings = {"evaluate": True, "allow_worse": True, "find_time": False}
    found = publish(X.assign(y=y), tmp_path, **settings)
    assert found.manifest.method == "joint"
    assert np.abs(fraud(lvqfro.read(tmp_path / "out", part="teacher")) - TRUE).mean() < 0.05

    (found.folder / "teacher.json.gz").write_bytes(b"damaged")
    with pytest.raises(CheckFailed, match="lvqfro verify"):
        lvqfro.read(tmp_path / "out", part="teacher")


def only(column, step="passthrough"):
    return make_pipeline(make_column_transformer((step, [column])), LogisticRegression())


def test_new_rows_follow_a_pipeline_that_sees_the_sources_columns():
    def new_rows(teacher):
        sampler = GuidedLVQFRO(random_state=0, teacher=teacher, n_jobs=1)
        rows, _ = clone(sampler).fit_resample(X, y)
        return rows[len(X) :]

    by_shop, by_amount = new_rows(only("shop", OneHotEncoder())), new_rows(only("amount"))
    assert (by_shop.shop == "web").mean() > (by_amount.shop == "web").mean() + 0.3
    assert by_amount.amount.mean() > by_shop.amount.mean() + 0.8


@pytest.mark.parametrize(
    "teacher",
    [
        CatBoostClassifier(20, depth=3, cat_features=["shop"], silent=True),
        RandomForestClassifier(20),  # it learns its rows by heart
    ],
)
def test_other_teachers_find_rare_looking_rows_of_the_other_class(teacher):
    sampler = clone(GuidedLVQFRO(random_state=0, teacher=teacher, n_jobs=1))
    rows, _ = sampler.fit_resample(X.drop(columns="placed"), y)
    assert rows[len(X) :].amount.mean() > 0.7
    assert (sampler.lineage_.parent_class.dropna() == "honest").mean() > 0.25


def test_a_teacher_gets_no_more_rows_than_its_budget():
    sizes = []

    class Counting(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            sizes.append((len(y), y.sum(), np.average(y, weights=sample_weight)))
            return super().fit(X, y, sample_weight)

    GuidedLVQFRO(teacher=Counting(), teacher_rows=200, random_state=0, n_jobs=1).fit(X, y)
    assert sizes == [pytest.approx((200, 100, np.mean(y == "fraud")), abs=0.01)] * 5


def test_a_run_takes_a_name_or_a_classifier(tmp_path, monkeypatch):
    quicken(monkeypatch, folds=2)
    table, quick = X.assign(y=y)[:400], {"find_time": False, "n_jobs": 1, "allow_worse": True}
    named = {"teacher": "CatBoostClassifier", "teacher_parameters": {"iterations": 5, "depth": 2}}
    assert lvqfro.run(table, "y", tmp_path, evaluate=False, **named, **quick).version == 1
    own = lvqfro.run(table, "y", tmp_path, teacher=only("amount"), method="guided", **quick)
    assert own.version == 2 and own.manifest.settings["teacher"].startswith("Pipeline ")
    auc = trial(own.manifest.evidence, "teacher").metrics["auc"].mean
    assert auc == pytest.approx(100 * roc_auc_score(table.y == "fraud", table.amount), abs=3)
    assert "teacher.json.gz" not in Store(tmp_path).get().manifest.files
    with pytest.raises(InputError, match="has no teacher"):
        lvqfro.read(tmp_path, part="teacher")


def test_the_teacher_is_part_of_the_runs_key():
    def key(teacher, **more):
        return run_key("", "y", parse(Settings, {"teacher": teacher, **more}), [])

    assert key(LogisticRegression(C=2)) == key(LogisticRegression(C=2).fit(X[["amount"]], y))
    assert key(LogisticRegression(C=2)) == key(LogisticRegression(), teacher_parameters={"C": 2})
    assert key(None) == key(TeacherClassifier()) == run_key("", "y", Settings(), [])
    unknowable = make_pipeline(FunctionTransformer(lambda rows: rows), LogisticRegression())
    keys = [key(None), key("LogisticRegression"), key("LogisticRegression", teacher_rows=500)]
    keys += map(key, [LogisticRegression(), LogisticRegression(C=2), unknowable, unknowable])
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"teacher": "os.system"}, "The nearest names are"),
        ({"teacher": LogisticRegression}, "must be a classifier"),
        ({"teacher": "LogisticRegression", "method": "joint"}, "for the method guided"),
        ({"teacher_parameters": ["depth=3"]}, "teacher of your own"),
        ({"teacher": only("order_id", OneHotEncoder())}, "Pipeline cannot be fitted"),
    ],
)
def test_mistakes_are_named(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        lvqfro.run(X.assign(y=y), "y", tmp_path, evaluate=False, find_time=False, **settings)


def test_each_fit_is_reported(tmp_path, monkeypatch):
    quicken(monkeypatch, folds=2)
    heard = {}

    class Listener(Progress):
        def stage(self, name):
            self.name = name

        def blocks(self, done, total):
            heard.setdefault(self.name, []).append((done, total))

    settings = Settings(method="guided", find_time=False, allow_worse=True)
    source = save(X.assign(y=y)[:300], tmp_path)
    run_chain(Request(str(source), "y", str(tmp_path / "out"), settings), progress=Listener())
    assert heard["cross validate"][-8:] == [(n + 1, 8) for n in range(8)]  # 4 options, 2 folds
    assert heard["learn rules"][-26:] == [(n + 1, 26) for n in range(26)]  # 5 × 5, and 1 linear


def test_an_interruption_ends_the_maps_inside_running_items():
    started, outcome = threading.Event(), []

    def item(number):
        if number == 0:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        try:
            outcome.append(list(thread_map(1)(lambda _: threading.Event().wait(0.01), range(3000))))
        except CancelledError:
            outcome.append("cancelled")

    with pytest.raises(KeyboardInterrupt):
        list(thread_map(2)(item, range(2)))
    assert outcome == ["cancelled"]


def test_rare_rows_in_one_group_are_still_learned_and_it_says_so():
    groups = np.where(y == "fraud", 0, np.arange(len(y)) % 50)
    with pytest.warns(UserWarning, match="'fraud' are all in one group"):
        teacher = TeacherClassifier(n_jobs=1).fit(X, y, groups=groups)
    assert roc_auc_score(y_test == "fraud", fraud(teacher)) > 0.8


def test_a_users_class_with_the_name_of_ours_is_theirs():
    theirs = type("TeacherClassifier", (LogisticRegression,), {})
    assert type(parse(Settings, {"teacher": theirs()}).own_teacher()) is theirs
