import datetime as dt

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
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
X_test, _ = five_percent(20_000, 1)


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
    corrected = correct_probabilities(raw, sampler)
    assert raw[:, 1].mean() > 0.3
    assert corrected.mean(axis=0) == pytest.approx([0.95, 0.05], abs=0.01)
    assert correct_probabilities(raw[:, 1], sampler) == pytest.approx(corrected[:, 1])
    frozen = PriorCorrected(frozen_as_is(model), sampler).fit(X, y)
    assert frozen.predict_proba(X_test) == pytest.approx(corrected)


def test_boosting_is_corrected_by_rows_that_it_was_not_trained_on():
    boosting = HistGradientBoostingClassifier(random_state=0)
    pipeline = make_pipeline(JointLVQFRO(spread=0.05, random_state=0), boosting)
    wrapped = PriorCorrected(pipeline)
    assert wrapped.fit(X, y).predict_proba(X_test)[:, 1].mean() == pytest.approx(0.05, abs=0.01)
    raw, sampler = pipeline.fit(X, y).predict_proba(X_test), pipeline[0]
    assert raw[:, 1].mean() > 0.06
    with pytest.warns(UserWarning, match="taken as typical.*reference"):
        assert correct_probabilities(raw, sampler)[:, 1].mean() == pytest.approx(0.05, rel=0.2)
    with pytest.raises(InputError, match="needs real rows"):
        correct_probabilities(raw[:1], sampler)
    frozen = PriorCorrected(frozen_as_is(pipeline[-1]), sampler)
    with pytest.raises(InputError, match="needs real rows"):
        frozen.fit(X, y)
    corrected = frozen.fit(X, y, reference=X_test[:2000]).predict_proba(X_test[2000:])
    assert corrected[:, 1].mean() == pytest.approx(0.05, rel=0.2)
    corrected = correct_probabilities(raw[2000:], sampler, reference=raw[:2000])
    assert corrected[:, 1].mean() == pytest.approx(0.05, abs=0.01)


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


@pytest.mark.filterwarnings("ignore:So few rows")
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
        ([0.5], sampler, {"classes": [0, 1]}, "the balanced ones are 'no', 'yes'"),
        ([0.5], sampler, {"version": 2}, "goes with an output's path"),
    ]:
        with pytest.raises(InputError, match=message):
            correct_probabilities(probabilities, source, **options)
    for estimator in (LogisticRegression(), make_pipeline(SMOTE(), LogisticRegression())):
        with pytest.raises(InputError, match="cannot tell how the rows were balanced"):
            PriorCorrected(estimator).fit(X, y)
