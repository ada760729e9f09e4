"""A user's classifier as the teacher. It is fitted in folds, since it may learn rows by heart."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from lvqfro.synthesis.guided.teacher import LIGHTGBM, Estimates, TrainingRows, usable_folds
from lvqfro.synthesis.model import Options
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.mappers import Mapper
from lvqfro.table.models.adapter import Adapted, does_its_own_encoding, weight_parameter
from lvqfro.table.models.boosting import lightgbm
from lvqfro.table.models.frames import FrameShape
from lvqfro.table.picking import pick_per_class

LEAST_PROBABILITY = 1e-4  # a forest gives exactly 0, whose logit is infinite
IMPORTANCE_ROUNDS = 40  # of the model that mimics the teacher, to learn which columns matter


@dataclass(frozen=True)
class _Input:
    """Turns rows of the matrix back into what the user's model takes."""

    shape: FrameShape
    schema: pa.Schema | None  # the source's, for a model that does its own encoding

    def __call__(self, X: Floats) -> Any:
        if self.schema is None:
            return self.shape.frame_of_matrix(X)
        return self.shape.rows_of_matrix(X, self.schema).to_pandas()


@dataclass(frozen=True)
class _FoldModels:
    """The folds' mean logit, calibrated."""

    models: list[Adapted]
    as_input: _Input
    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, X: Floats) -> Floats:
        rows = self.as_input(X)
        logits = np.mean([_logits(model, rows) for model in self.models], axis=0)
        return np.asarray(self.slope * logits + self.intercept)


def teach_own(
    training: TrainingRows,
    folds: Ints,
    shape: FrameShape,
    schema: pa.Schema,
    options: Options,
    threads: Mapper,
) -> Estimates:
    estimator = options.teacher
    X, _, in_class, weights, _ = training
    as_input = _Input(shape, schema if does_its_own_encoding(estimator) else None)
    usable = usable_folds(folds, in_class, weights)
    openmp = ThreadpoolController().select(user_api="openmp")

    def fit(fold: int) -> tuple[Adapted, Floats]:
        rows, own_weights = _within_budget(training, np.flatnonzero(folds != fold), options)
        model = Adapted(estimator, as_input.schema is None, options.seed)
        # OpenMP's threads spin while they wait on a busy machine. Its limit is per thread.
        with openmp.limit(limits=1):
            # A model that takes no weights overstates the class, which the calibration undoes.
            model.fit(
                as_input(X[rows]),
                1 * in_class[rows],
                own_weights if weight_parameter(estimator) else None,
            )
            return model, _logits(model, as_input(X[folds == fold]))

    models, unseen = zip(*threads(fit, usable), strict=True)
    logits = np.empty(len(X))
    tested = np.isin(folds, usable)
    for fold, own in zip(usable, unseen, strict=True):
        logits[folds == fold] = own
    if not tested.all():
        logits[~tested] = _FoldModels(list(models), as_input)(X[~tested])
    slope, intercept = _calibration(logits[tested], in_class[tested], weights[tested])
    logits = slope * logits + intercept
    predict = _FoldModels(list(models), as_input, slope, intercept)
    return Estimates(logits, _importance(training, logits, options.seed), predict)


def _within_budget(training: TrainingRows, rows: Ints, options: Options) -> tuple[Ints, Floats]:
    """The class gets up to half of the budget. The weights stand for the rows that are left out."""
    labels = 1 * training.in_class[rows]
    budget = options.teacher_rows
    others, members = counts = np.bincount(labels)
    members = min(members, max(budget // 2, budget - others))
    sizes = np.array([min(others, budget - members), members])
    kept = pick_per_class(labels, sizes, options.seed)
    weights = training.weights[rows[kept]] * (counts / sizes)[labels[kept]]
    return rows[kept], weights / weights.mean()


def _logits(model: Adapted, rows: Any) -> Floats:
    probabilities = model.predict_proba(rows)[:, -1]
    return np.asarray(logit(np.clip(probabilities, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)))


def _calibration(logits: Floats, in_class: Flags, weights: Floats) -> tuple[float, float]:
    """A slope and an intercept. A teacher without signal gives every row the prior."""
    weights = weights / weights.mean()
    with warnings.catch_warnings(action="ignore"):
        fitted = LogisticRegression().fit(logits[:, np.newaxis], in_class, weights)
    if (slope := float(fitted.coef_[0, 0])) > 0:
        return slope, float(fitted.intercept_[0])
    return 0.0, float(logit(np.average(in_class, weights=weights)))


def _importance(training: TrainingRows, logits: Floats, seed: int) -> Floats:
    parameters = LIGHTGBM | {"objective": "regression", "seed": seed % 2**31}
    categorical = np.flatnonzero(training.categorical).tolist()
    rows = lightgbm.Dataset(training.X, logits, categorical_feature=categorical, params=parameters)
    gains = lightgbm.train(parameters, rows, IMPORTANCE_ROUNDS).feature_importance("gain")
    return np.asarray(gains / (gains.sum() or 1))
