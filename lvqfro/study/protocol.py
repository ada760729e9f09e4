"""Cross-validating each sampler on one table."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from joblib import Parallel, delayed
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from lvqfro.estimators.samplers import FRO, LVQFRO, JointLVQFRO
from lvqfro.study.fid import FID
from lvqfro.study.metrics import measure
from lvqfro.study.settings import ProtocolSettings, StudySettings
from lvqfro.study.sfm import SupportFunctionMachine
from lvqfro.study.tables import StudyTable
from lvqfro.table.arrays import Floats, Ints


class System(NamedTuple):
    sampler: str
    granularity: int = 0  # 0 for samplers without fuzzy terms


COMPARED = [
    System("ORI"),
    System("RUS"),
    System("SMOTE"),
    System("FID"),
    System("FRO", 7),
    System("LVQFRO", 6),
    System("JointLVQFRO", 6),
]
_RULE_SAMPLERS = {"FRO": FRO, "LVQFRO": LVQFRO, "JointLVQFRO": JointLVQFRO}


class StudyFold(NamedTuple):
    X_train: Floats
    y_train: Ints
    X_test: Floats
    y_test: Ints


def score_table(table: StudyTable, settings: StudySettings) -> pd.DataFrame:
    """The metrics of each sampler on each test fold."""
    by_granularity = [System("LVQFRO", granularity) for granularity in settings.granularities]
    systems = dict.fromkeys(COMPARED + by_granularity)  # without repeats
    jobs = (delayed(_score)(table, system, settings) for system in systems)
    scores = Parallel(settings.n_jobs or 1)(jobs)
    return pd.concat(scores, ignore_index=True)


def _score(table: StudyTable, system: System, settings: ProtocolSettings) -> pd.DataFrame:
    split = leaky_folds if settings.leaky else honest_folds
    rows = []
    for repeat in range(settings.repeats):
        # Samplers share their seeds, and so their folds.
        folds = split(table, system, settings.folds, settings.seed + repeat)
        for number, fold in enumerate(folds):
            classifier = _classifier(settings).fit(fold.X_train, fold.y_train)
            predicted = classifier.predict(fold.X_test)
            keys = {"table": table.name, **system._asdict(), "repeat": repeat, "fold": number}
            rows.append(keys | measure(fold.y_test, predicted))
    return pd.DataFrame(rows)


def honest_folds(table: StudyTable, system: System, folds: int, seed: int) -> Iterator[StudyFold]:
    """Filling nulls, scaling and sampling see only the training rows."""
    for train, test in _splits(table.y, folds, seed):
        filler = SimpleImputer(strategy="median", keep_empty_features=True).fit(table.X[train])
        X = filler.transform(table.X)
        scale = StandardScaler().fit(X[train]).transform
        X_new, y_new = _resample(system, X[train], table.y[train], seed)
        yield StudyFold(scale(X_new), y_new, scale(X[test]), table.y[test])


def leaky_folds(table: StudyTable, system: System, folds: int, seed: int) -> Iterator[StudyFold]:
    """Sample before the split, so the test folds are balanced and resemble the training rows."""
    X = SimpleImputer(strategy="median").fit_transform(table.X)
    X_new, y_new = _resample(system, X, table.y, seed)
    X_new = StandardScaler().fit(X).transform(X_new)
    for train, test in _splits(y_new, folds, seed):
        yield StudyFold(X_new[train], y_new[train], X_new[test], y_new[test])


def _splits(y: Ints, folds: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
    yield from StratifiedKFold(folds, shuffle=True, random_state=seed).split(y, y)


def _resample(system: System, X: Floats, y: Ints, seed: int) -> tuple[Floats, Ints]:
    if system.sampler == "ORI":
        return X, y
    if system.sampler in _RULE_SAMPLERS:
        # These scale for themselves, and keep to each column's grid, which scaling would hide.
        sampler = _RULE_SAMPLERS[system.sampler](
            granularity=system.granularity, random_state=seed, n_jobs=1
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # on thin classes
            return sampler.fit_resample(X, y)
    rare_rows = np.bincount(y).min()
    baselines = {
        "RUS": RandomUnderSampler(random_state=seed),
        "SMOTE": SMOTE(k_neighbors=min(5, rare_rows - 1), random_state=seed),
        "FID": FID(),
    }
    scaler = MinMaxScaler().fit(X)
    X_new, y_new = baselines[system.sampler].fit_resample(scaler.transform(X), y)
    return scaler.inverse_transform(X_new), y_new


def _classifier(settings: ProtocolSettings) -> Any:
    if settings.classifier == "svm":
        return SVC(C=settings.penalty, gamma="auto")
    return SupportFunctionMachine(C=settings.penalty)
