import multiprocessing
import pickle
import subprocess
import sys
import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import parametrize_with_checks
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from lvqfro import FRO, LVQFRO, InputError, JointLVQFRO, RegressionLVQFRO
from lvqfro.estimators.samplers import GuidedLVQFRO
from lvqfro.table.mappers import thread_map

SAMPLERS = [LVQFRO, FRO, JointLVQFRO, GuidedLVQFRO]
pytestmark = pytest.mark.usefixtures("quick_teacher")
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS)


@parametrize_with_checks([sampler(random_state=0) for sampler in SAMPLERS])
def test_imbalanced_learn_checks(estimator, check):
    check(estimator)


NEED_CLASSES = ("one_label", "fit_resample", "multiclass_ova", "names_out", "names_out_pandas")


@parametrize_with_checks([RegressionLVQFRO(rare="< 1", random_state=0)])
def test_imbalanced_learn_checks_for_a_numeric_target(estimator, check):
    if check.func.__name__.endswith(NEED_CLASSES):
        pytest.skip("it counts classes, or its target has no rare values")
    check(estimator)


@pytest.fixture
def three_classes():
    y = np.repeat(["a", "b", "c"], [30, 12, 8])
    return np.random.default_rng(0).normal(size=(50, 3)), y


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("auto", (30, 30, 30)),
        ("all", (30, 30, 30)),
        ("not majority", (30, 30, 30)),
        ("minority", (30, 12, 30)),
        ("not minority", (30, 30, 8)),
        (0.5, (30, 15, 15)),
        ({"a": 35, "c": 9}, (35, 12, 9)),
        (lambda y: {"b": len(y)}, (30, 50, 8)),
    ],
)
def test_sampling_strategies(three_classes, strategy, expected):
    _, y = LVQFRO(sampling_strategy=strategy).fit_resample(*three_classes)
    assert Counter(y) == dict(zip("abc", expected, strict=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampling_strategy": 1.5}, "ratio in"),
        ({"sampling_strategy": {"z": 40}}, "names 'z'"),
        ({"sampling_strategy": {"a": 3}}, "at least the 30"),
        ({"sampling_strategy": {"a": 10**9}}, "max_growth"),
        ({"granularity": 1}, "granularity"),
        ({"spread": 2}, "spread"),
        ({"roles": {"x9": "parent"}}, "no column 'x9'"),
        ({"roles": {0: "copy"}}, "no role"),
        ({"limits": {"max_columns": 2}}, "max_columns"),
        ({"limits": {"max_classes": 2}}, "max_classes"),
    ],
)
def test_bad_parameters_are_named(three_classes, options, message):
    with pytest.raises(InputError, match=message):
        JointLVQFRO(**options).fit_resample(*three_classes)


@every_sampler
def test_grid_search_over_a_pipeline(sampler):
    X, y = make_classification(300, weights=[0.9], class_sep=2, random_state=0)
    pipeline = make_pipeline(sampler(random_state=0), LogisticRegression())
    grid = {f"{sampler.__name__.lower()}__granularity": [3, 7]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="recall", error_score="raise").fit(X, y)
    assert search.best_score_ > 0.7


@every_sampler
def test_seed_alone_decides_the_rows(sampler, small_pool):
    X, y = make_classification(80_000, 5, weights=[0.93], random_state=0)

    def rows(**options):
        return sampler(**options).fit_resample(X, y)[0]

    single = rows(random_state=1, n_jobs=1)
    assert np.array_equal(single, rows(random_state=1, n_jobs=3))
    assert not np.array_equal(single, rows(random_state=2))


@every_sampler
@pytest.mark.filterwarnings("ignore:.*(thin evidence|copies)")
@pytest.mark.parametrize("shape", ["constant", "duplicates", "one row", "wide", "huge values"])
def test_awkward_tables(sampler, shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 500 if shape == "wide" else 3)), np.arange(60) < 10
    if shape == "constant":
        X[:, 1] = 7.5
    elif shape == "duplicates":
        X[:10] = X[0]
    elif shape == "one row":
        y = np.arange(60) < 1
    elif shape == "huge values":
        X = rng.uniform(-1, 1, X.shape) * 1.7e308
    fitted = sampler(random_state=0)
    X_new, y_new = fitted.fit_resample(X, y)
    assert y_new.mean() == 0.5
    assert bool(fitted._model.stand_in) == (sampler is GuidedLVQFRO and shape == "one row")
    assert np.array_equal(X_new[:60], X)
    assert ((X_new >= X.min(axis=0)) & (X_new <= X.max(axis=0))).all()
    assert fitted.rules_.weight.between(0, 1, inclusive="right").all()


def test_names_out_lack_a_column_dropped_from_a_wide_sparse_matrix():
    X, y = sparse.random(100, 400, 0.2, "csr", random_state=0), np.arange(100) < 20
    sampler = JointLVQFRO(roles={"x3": "drop"}, random_state=0)
    assert sampler.fit_resample(X, y)[0].shape[1] == 399
    assert list(sampler.get_feature_names_out()) == [f"x{n}" for n in range(400) if n != 3]


def test_inputs_that_arrow_cannot_hold_are_refused_with_the_cure(three_classes):
    X, y = map(np.asarray, three_classes)
    with pytest.raises(InputError, match="toarray"):
        JointLVQFRO().fit_resample(X, sparse.csr_array(pd.get_dummies(y).to_numpy()))
    if np.dtype(np.longdouble).itemsize > 8:
        with pytest.raises(InputError, match="float64"):
            JointLVQFRO().fit_resample(X.astype(np.longdouble), y)


def test_lineage_weights_restore_the_class_shares(three_classes):
    sampler = JointLVQFRO(random_state=0)
    _, y = sampler.fit_resample(*three_classes)
    totals = sampler.lineage_.weight.groupby(y).sum()
    assert totals.to_dict() == pytest.approx({"a": 30, "b": 12, "c": 8})


def test_fitted_sampler_survives_pickling(three_classes):
    sampler = JointLVQFRO(random_state=0)
    with pytest.raises(NotFittedError):
        _ = sampler.rules_
    copy = pickle.loads(pickle.dumps(sampler.fit(*three_classes)))
    pd.testing.assert_frame_equal(copy.lineage_, sampler.lineage_)
    assert copy.fit(*three_classes).rules_.equals(sampler.rules_)


def test_samplers_load_neither_prefect_nor_great_expectations():
    heavy = {"prefect", "great_expectations"}
    code = f"import sys; from lvqfro import *; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def count_threads(_):
    barrier = threading.Barrier(2, timeout=20)
    return len(set(thread_map(2)(lambda _: (barrier.wait(), threading.get_ident())[1], range(2))))


def test_threads_do_not_drop_to_one_inside_a_process_pool():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(count_threads, [0]) == [2]
