import datetime as dt
import pickle

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from lvqfro import InputError, JointLVQFRO, PriorCorrected, correct_probabilities
from lvqfro.records.manifest import ClassCount, SourceRecord
from lvqfro.versions import Manifest, Store
from tests.evaluation.tables import customers, event


def five_percent(rows, seed):
    frame = event(rows, 0.05, 1.2, seed).to_pandas()
    return frame.drop(columns="y"), frame["y"].map({0: "no", 1: "yes"})


X, y = five_percent(3000, 0)
X_test, _ = five_percent(10_000, 1)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def sampler():
    return JointLVQFRO(random_state=0).fit(X, y)


def frozen_as_is(model):
    return pytest.importorskip("sklearn.frozen").FrozenEstimator(model)


def publish(output, *classes):
    manifest = Manifest(
        created=dt.datetime.now(dt.UTC),
        folder="",
        run_key=str(classes),
        target="y",
        settings={},
        method="joint",
        seed=0,
        packages={},
        source=SourceRecord(address="table.csv", fingerprint="", rows=100),
        classes=[ClassCount(label=name, before=a, after=b) for name, a, b in classes],
    )
    with Store(output).start_run() as run:
        return run.commit(manifest)


def test_a_five_percent_event_averages_five_percent_again(sampler):
    model = LogisticRegression().fit(*sampler.fit_resample(X, y))
    raw = model.predict_proba(X_test)
    with pytest.warns(UserWarning, match="right only for a linear model"):
        corrected, second = (correct_probabilities(p, sampler) for p in (raw, raw[:, 1]))
    assert raw[:, 1].mean() > 0.3
    assert corrected.mean(axis=0) == pytest.approx([0.95, 0.05], abs=0.01)
    assert second == pytest.approx(corrected[:, 1])
    frozen = PriorCorrected(frozen_as_is(model), sampler).fit(X, y)
    assert frozen.predict_proba(X_test) == pytest.approx(corrected)


def test_boosting_is_corrected_by_rows_that_it_was_not_trained_on():
    boosting = HistGradientBoostingClassifier(max_iter=30, learning_rate=0.3, random_state=0)
    pipeline = make_pipeline(JointLVQFRO(spread=0.05, random_state=0), boosting)
    wrapped = PriorCorrected(pipeline, cv=3)
    assert wrapped.fit(X, y).predict_proba(X_test)[:, 1].mean() == pytest.approx(0.05, abs=0.01)
    raw, sampler = pipeline.fit(X, y).predict_proba(X_test), pipeline[0]
    assert raw[:, 1].mean() > 0.06
    for batch in (raw, raw[:1]):
        with pytest.raises(InputError, match="needs real rows"):
            correct_probabilities(batch, sampler)
    frozen = PriorCorrected(frozen_as_is(pipeline[-1]), sampler)
    with pytest.raises(InputError, match="needs real rows"):
        frozen.fit(X, y)
    corrected = frozen.fit(X, y, reference=X_test[:2000]).predict_proba(X_test[2000:])
    assert corrected[:, 1].mean() == pytest.approx(0.05, rel=0.2)
    corrected = correct_probabilities(raw[2000:], sampler, reference=raw[:2000])
    assert corrected[:, 1].mean() == pytest.approx(0.05, abs=0.01)


def test_labels_follow_a_rate_that_has_risen_and_mend_overconfidence():
    past, validation, future = (
        event(6000, rate, 1.2, seed).to_pandas() for seed, rate in enumerate([0.03, 0.09, 0.09])
    )
    sampler, model = (
        JointLVQFRO(random_state=0),
        LGBMClassifier(n_estimators=40, n_jobs=1, verbose=-1),
    )
    labels, truth, own = validation.pop("y"), future.pop("y"), past.pop("y")
    untouched = model.fit(past, own).predict_proba(future)
    model.fit(*sampler.fit_resample(past, own))
    raw, real = model.predict_proba(future), {"reference": model.predict_proba(validation)}
    corrected = correct_probabilities(raw, sampler, **real, labels=labels)
    assert corrected[:, 1].mean() == pytest.approx(0.09, abs=0.01)
    assert log_loss(truth, corrected) < log_loss(truth, untouched)
    assert log_loss(truth, corrected) < log_loss(truth, correct_probabilities(raw, sampler, **real))
    alone = correct_probabilities(raw[:1], sampler, **real, labels=labels)
    assert alone == pytest.approx(corrected[:1])
    frozen = PriorCorrected(frozen_as_is(model), sampler)
    frozen.fit(past, own, reference=validation, labels=labels)
    assert frozen.predict_proba(future) == pytest.approx(corrected)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_known_distortion_is_undone(classes, tmp_path):
    rng = np.random.default_rng(0)
    true = rng.dirichlet([9, 1, 1][:classes], 20_000)
    labels = (rng.random((len(true), 1)) > true.cumsum(axis=1)).sum(axis=1)
    raw = softmax(1.7 * np.log(true) + [0, 2, 2][:classes], axis=1)
    version = publish(tmp_path, *[("z", 80, 80), ("a", 10, 80), ("b", 10, 80)][:classes])
    corrected = correct_probabilities(raw, version, reference=raw, labels=labels)
    assert np.abs(corrected - true).mean() < 0.01 < np.abs(raw - true).mean() / 5


def test_the_order_of_loads_columns_is_never_mistaken(tmp_path):
    version = publish(tmp_path, ("late", 10, 90), ("on time", 90, 90))
    late = np.random.default_rng(0).beta(1, 3, 500)  # the second column of a model of load's y
    with pytest.raises(InputError, match="Give classes"):
        correct_probabilities(late, version, reference=late)
    corrected = correct_probabilities(late, version, reference=late, classes=[0, 1])
    assert corrected.mean() == pytest.approx(0.1, abs=1e-3)


def test_a_wrapper_that_release_0_2_pickled_still_predicts():
    # What its pickles hold: this path to the class, and these attributes.
    model = LogisticRegression().fit(X, y)
    old = pickle.loads(b"clvqfro.evaluation.priors\nPriorCorrected\n)\x81.")
    vars(old).update(estimator=model, source=None, version=None, cv=5, classes_=model.classes_)
    vars(old).update(estimators_=[model], factors_=np.array([1, 0.5]))
    raw = model.predict_proba(X)[:, 1]
    assert old.predict_proba(X)[:, 1] == pytest.approx(raw / (2 - raw))


def test_the_wrapper_works_in_a_grid_search_and_a_pipeline(sampler):
    pipeline = make_pipeline(JointLVQFRO(random_state=0), LogisticRegression())
    grid = {"estimator__logisticregression__C": [1e-7, 1], "cv": [None]}
    search = GridSearchCV(PriorCorrected(pipeline), grid, scoring="neg_log_loss", cv=2).fit(X, y)
    assert search.best_params_["estimator__logisticregression__C"] == 1
    assert set(search.predict(X_test)) == {"no", "yes"}

    outer = make_pipeline(StandardScaler(), PriorCorrected(LogisticRegression(), sampler))
    fitted = clone(outer).fit(*sampler.fit_resample(X, y))
    assert fitted.predict_proba(X_test)[:, 1].mean() == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_reach_the_folds(cv):
    table = customers()
    X, y, groups = table[["x0", "x1", "x2", "x3"]], table.y, table.customer_id
    pipeline = make_pipeline(JointLVQFRO(random_state=0), KNeighborsClassifier())
    for model in PriorCorrected(pipeline, cv=cv).fit(X, y, groups=groups).estimators_:
        seen = model[-1].kneighbors(X, 1)[0][:, 0] < 1e-6
        assert not set(groups[seen]) & set(groups[~seen])


@pytest.mark.filterwarnings("ignore:Without a reference")
def test_a_version_or_its_path_is_a_source(tmp_path):
    first = publish(tmp_path, ("2", 70, 70), ("10", 20, 70), ("11", 10, 70))
    publish(tmp_path, ("2", 50, 50), ("10", 25, 50), ("11", 25, 50))
    even = np.full((1, 3), 1 / 3)
    assert correct_probabilities(even, first)[0] == pytest.approx([0.7, 0.2, 0.1])
    assert correct_probabilities(even, str(tmp_path))[0] == pytest.approx([0.5, 0.25, 0.25])
    reordered = correct_probabilities(even, tmp_path, 1, classes=np.array([11, 2, 10]))
    assert reordered[0] == pytest.approx([0.1, 0.7, 0.2])
    skewed = np.random.default_rng(0).dirichlet([0.2, 0.2, 1], 500)
    matched = correct_probabilities(skewed, first, reference=skewed)
    assert matched.mean(axis=0) == pytest.approx([0.7, 0.2, 0.1], abs=1e-3)


def test_mistakes_are_named(sampler):
    for probabilities, source, options, message in [
        ([[0.2, 0.3, 0.5]], sampler, {}, "need the shape"),
        ([1.5], sampler, {}, "from 0 to 1"),
        ([np.nan], sampler, {}, "from 0 to 1"),
        ([0.5], JointLVQFRO(), {}, "a fitted lvqfro sampler"),
        ([0.5], sampler, {"classes": [1, 2]}, "the balanced ones are 'no', 'yes'"),
        ([0.5], sampler, {"labels": ["no"]}, "Give labels with reference"),
        ([0.5], sampler, {"reference": [0.1, 0.2], "labels": ["no"]}, "2 rows, but 1 labels"),
        ([0.5], sampler, {"reference": [0.1, 0.2], "labels": ["no"] * 2}, "rows of every class"),
        ([0.5], sampler, {"reference": [0.1, 0.2], "labels": ["no", "si"]}, "labels hold 'si'"),
        (
            [0.5],
            sampler,
            {"reference": np.where(y == "no", 0.9, 0.1), "labels": y},
            "another order",
        ),
        ([0.5], sampler, {"version": 2}, "goes with an output's path"),
    ]:
        with pytest.raises(InputError, match=message):
            correct_probabilities(probabilities, source, **options)
    for estimator in (LogisticRegression(), make_pipeline(SMOTE(), LogisticRegression())):
        with pytest.raises(InputError, match="cannot tell how the rows were balanced"):
            PriorCorrected(estimator, cv=None).fit(X, y)
