"""The model that the evidence is measured with, fitted on rows of a sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.roles import Column
from lvqfro.table.models.adapter import Adapted, AdaptedRegressor
from lvqfro.table.models.frames import FrameShape, feature_kinds
from lvqfro.table.models.lookup import LIGHTGBM, XGBOOST, family, with_parameters
from lvqfro.table.values import as_numbers, take_rows

DEFAULT_ROUNDS = 100  # LightGBM's
LEAST_ROUNDS = 10
RATE_TIMES_ROUNDS = 10  # as in LightGBM's defaults, which are 0.1 and 100
FULL_SIZE_CLASSES = 5  # boosting grows a tree per class and round, so more classes get fewer rounds
HIGHEST_RATE = 0.3  # fewer rounds learn faster, up to where boosting overshoots
SLOW_MODEL_COST = 4  # how many times LightGBM's time other models take, roughly


class Training(NamedTuple):
    rows: pa.Table
    labels: Ints
    weights: Floats

    def take(self, chosen: Ints) -> "Training":
        return Training(take_rows(self.rows, chosen), self.labels[chosen], self.weights[chosen])

    def frames(self, test: pa.Table, columns: list[Column]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """These rows and the test rows, as `lvqfro.load` would give them."""
        shape = FrameShape.of(self.rows.schema, feature_kinds(self.rows, columns), [self.rows])
        return shape.frame(self.rows), shape.frame(test)


@dataclass(frozen=True)
class Predictor(ABC):
    estimator: Any  # not fitted; each fit takes a copy
    classes: int  # the target's strata
    seed: int
    # For an estimator that reads the user's own kind of table: rows in that form.
    as_given: Callable[[pa.Table], Any] | None = field(default=None, kw_only=True)

    @abstractmethod
    def predict(self, training: Training, test: pa.Table, columns: list[Column]) -> Floats:
        """Fit, and give a row of predictions for each test row."""

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def title(self) -> str:
        """The model as the verdict names it."""
        name = {LIGHTGBM: "LightGBM", XGBOOST: "XGBoost"}.get(family(self.estimator), self.name)
        return f"{name} with its defaults" if self._has_defaults else f"your {name}"

    @property
    def cost(self) -> float:
        """Roughly, the time that a cell takes, where LightGBM on two classes takes 1."""
        return 1 if family(self.estimator) in (LIGHTGBM, XGBOOST) else SLOW_MODEL_COST

    @property
    def rounds(self) -> int:
        return DEFAULT_ROUNDS

    @property
    def is_shortened(self) -> bool:
        return self.rounds < DEFAULT_ROUNDS

    @cached_property
    def _has_defaults(self) -> bool:
        try:
            default = type(self.estimator)()
            return repr(self.estimator.get_params()) == repr(default.get_params())
        except TypeError:  # it needs arguments, as a Pipeline does
            return False

    def _inputs(self, training: Training, test: pa.Table, columns: list[Column]) -> tuple[Any, Any]:
        if self.as_given:
            return self.as_given(training.rows), self.as_given(test)
        return training.frames(test, columns)


@dataclass(frozen=True)
class Regressor(Predictor):
    target: str

    def predict(self, training: Training, test: pa.Table, columns: list[Column]) -> Floats:
        """The predicted values, as one column."""
        X, X_test = self._inputs(training, test, columns)
        model = AdaptedRegressor(self.estimator, not self.as_given, self.seed)
        model.fit(X, as_numbers(training.rows[self.target]), training.weights)
        return model.predict(X_test)[:, np.newaxis]


@dataclass(frozen=True)
class Classifier(Predictor):
    # Per class, what the estimator gets as its label. By default, the class's number.
    labels: Any = None

    @property
    def cost(self) -> float:
        trees = 1 if self.classes == 2 else self.classes * self.rounds / DEFAULT_ROUNDS
        return trees * super().cost

    @property
    def rounds(self) -> int:
        """Only LightGBM with its defaults is shortened, so that a user's parameters stay."""
        if self.name != LIGHTGBM or not self._has_defaults:
            return DEFAULT_ROUNDS
        return max(int(DEFAULT_ROUNDS * share_of_rounds(self.classes)), LEAST_ROUNDS)

    def predict(self, training: Training, test: pa.Table, columns: list[Column]) -> Floats:
        """Each test row's probability of each class."""
        estimator = self.estimator
        weights = training.weights
        if self.is_shortened:
            # Without the penalty, the leaves of rare classes overshoot at the higher rate.
            shortened = {
                "n_estimators": self.rounds,
                "learning_rate": min(RATE_TIMES_ROUNDS / self.rounds, HIGHEST_RATE),
                "reg_lambda": self.classes / 10,
            }
            estimator = with_parameters(estimator, shortened)
            weights = weights / weights.mean()  # heavy rows would outweigh the penalty
        X, X_test = self._inputs(training, test, columns)
        labels = np.arange(self.classes) if self.labels is None else self.labels
        model = Adapted(estimator, not self.as_given, self.seed)
        model.fit(X, labels[training.labels], weights)

        # A class that the training rows lack keeps a probability of 0.
        probabilities = np.zeros((len(test), self.classes))
        learned = pd.Index(labels).get_indexer(model.classes_)
        probabilities[:, learned] = model.predict_proba(X_test)
        return probabilities


def share_of_rounds(classes: int) -> float:
    return min(FULL_SIZE_CLASSES / classes, 1)
