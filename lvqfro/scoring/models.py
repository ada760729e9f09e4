"""The classifier that the evidence is measured with: finding it by name, and fitting it."""

import difflib
import importlib
import inspect
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import all_estimators
from sklearn.utils.validation import has_fit_parameter

from lvqfro.columns.features import MOST_LEVELS, Features
from lvqfro.columns.roles import Column
from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.errors import InputError, quoted
from lvqfro.table.values import take_rows

LIGHTGBM, XGBOOST, CATBOOST = "LGBMClassifier", "XGBClassifier", "CatBoostClassifier"
HISTOGRAM = "HistGradientBoostingClassifier"
PACKAGES = {LIGHTGBM: "lightgbm", XGBOOST: "xgboost", CATBOOST: "catboost"}
# Folds run side by side, so each model gets one thread. None may print or write files.
FIXED: dict[str, dict[str, Any]] = {
    LIGHTGBM: {"verbose": -1, "deterministic": True, "force_col_wise": True},
    CATBOOST: {"thread_count": 1, "verbose": False, "allow_writing_files": False},
}
# LightGBM takes these beside the parameters of its signature.
LIGHTGBM_EXTRAS = """bagging_fraction bagging_freq cat_l2 cat_smooth extra_trees feature_fraction
    lambda_l1 lambda_l2 max_bin max_cat_threshold max_delta_step min_data_in_leaf min_data_per_group
    min_gain_to_split min_sum_hessian_in_leaf path_smooth"""
FULL_SIZE_CLASSES = 5  # boosting grows a tree per class and round, so more classes get fewer rounds
ONE_HOT_LEVELS = 20


class Training(NamedTuple):
    rows: pa.Table
    labels: Ints
    weights: Floats

    def take(self, chosen: Ints) -> "Training":
        return Training(take_rows(self.rows, chosen), self.labels[chosen], self.weights[chosen])


def find_model(name: str, parameters: Sequence[str] = ()) -> Any:
    """An estimator with these NAME=VALUE parameters. The name is looked up, never imported."""
    kind = _find_class(name)
    known = {*inspect.signature(kind).parameters, *kind().get_params()} - {"kwargs"}
    known.update(LIGHTGBM_EXTRAS.split() if name == LIGHTGBM else ())
    values = {}
    for entry in parameters:
        key, equals, text = (part.strip() for part in entry.partition("="))
        if not equals:
            raise InputError(f"Write the model parameter {entry!r} as NAME=VALUE.")
        if key not in known:
            nearest = quoted(difflib.get_close_matches(key, known, n=3, cutoff=0))
            raise InputError(f"{name} has no parameter {key!r}. The nearest names are {nearest}.")
        values[key] = _parse_value(key, text)
    return kind(**values)


def _find_class(name: str) -> Any:
    if name in PACKAGES:
        try:
            return getattr(importlib.import_module(PACKAGES[name]), name)
        except ImportError:
            raise InputError(
                f"{name} is not installed. Run: pip install {PACKAGES[name]}"
            ) from None
    known = {key: kind for key, kind in all_estimators("classifier") if _stands_alone(kind)}
    if name not in known:
        nearest = difflib.get_close_matches(name, [*known, *PACKAGES], n=3, cutoff=0)
        raise InputError(
            f"The model {name!r} is not a scikit-learn classifier that works without arguments. "
            f"The nearest names are {quoted(nearest)}."
        )
    return known[name]


def _stands_alone(kind: Any) -> bool:
    parameters = inspect.signature(kind).parameters.values()
    return all(parameter.default is not parameter.empty for parameter in parameters)


def _parse_value(key: str, text: str) -> Any:
    # Settings may come from a web form, and some parameters name files to read or write.
    if re.search(r"[/\\{]", text) or re.search("dir|file|path$|borders$", key):
        raise InputError(f"The model parameter {key!r} must be a number, a word or a list of them.")
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


@dataclass(frozen=True)
class Classifier:
    estimator: Any  # not fitted; each fit takes a clone
    classes: int
    seed: int
    # For an estimator that reads the user's own kind of table: rows in that form.
    as_given: Callable[[pa.Table], Any] | None = None

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def cost(self) -> float:
        """Roughly, the time that a cell takes, where LightGBM on two classes takes 1."""
        trees = 1 if self.classes == 2 else self.classes * self.rounds / 100
        return trees * (1 if self.name in (LIGHTGBM, XGBOOST) else 4)

    @property
    def rounds(self) -> int:
        """Of LightGBM's 100. Where the user has set any parameter, none is changed."""
        model = self.estimator
        if self.name != LIGHTGBM or model.get_params() != type(model)().get_params():
            return 100
        return int(np.clip(100 * FULL_SIZE_CLASSES / self.classes, 10, 100))

    @property
    def weight_parameter(self) -> str | None:
        """The name by which `fit` takes weights, if it does."""
        last, prefix = self.estimator, ""
        while hasattr(last, "steps"):
            step, last = last.steps[-1]
            prefix += f"{step}__"
        return f"{prefix}sample_weight" if has_fit_parameter(last, "sample_weight") else None

    def probabilities(self, training: Training, test: pa.Table, columns: list[Column]) -> Floats:
        """Fit, and give each test row's probability of each class."""
        options: dict[str, Any] = {}
        if self.rounds < 100:  # heavy rows would outweigh the penalty on its leaves
            training = training._replace(weights=training.weights / training.weights.mean())
        if (training.weights != 1).any():
            if self.weight_parameter:
                options[self.weight_parameter] = training.weights
            else:
                training = _resample(training, self.seed)
        seen, labels = np.unique(training.labels, return_inverse=True)
        found = np.zeros((len(test), self.classes))
        if len(seen) == 1:
            found[:, seen] = 1
            return found
        model = self._new_model()
        try:
            if self.as_given:
                X, X_test = self.as_given(training.rows), self.as_given(test)
            else:
                # The boosting libraries take any number of categories.
                levels = None if self.name in PACKAGES else MOST_LEVELS
                features = Features(training.rows, columns, levels)
                X, X_test = features.matrix(training.rows), features.matrix(test)
                X, X_test = self._mark_categories(model, options, features.categorical, X, X_test)
            found[:, seen] = _probabilities(model.fit(X, labels, **options), X_test)
        except Exception as error:  # each library has error classes of its own
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{self.name} cannot be fitted to this table: {reason} "
                "Check its parameters, name another model, or switch evaluate off."
            ) from error
        return found

    def _new_model(self) -> Any:
        model = clone(self.estimator)
        own, values = model.get_params(), dict(FIXED.get(self.name, {}))
        for key, value in own.items():
            if key.endswith("n_jobs") and (value is not None or self.name in PACKAGES):
                values[key] = 1
            elif key.endswith("random_state") and value is None:
                values[key] = self.seed % 2**31
        if self.rounds < 100:
            # Without the penalty, the leaves of rare classes overshoot at the higher rate.
            rate = min(10 / self.rounds, 0.3)
            values.update(
                n_estimators=self.rounds, learning_rate=rate, reg_lambda=self.classes / 10
            )
        model.set_params(**values)
        return model

    def _mark_categories(
        self, model: Any, options: dict[str, Any], categorical: Flags, X: Floats, X_test: Floats
    ) -> tuple[Any, Any]:
        """Each boosting library has its own way. Other models get plain, filled numbers."""
        places = np.flatnonzero(categorical).tolist()
        if self.name == LIGHTGBM:
            options["categorical_feature"] = places
        elif self.name == XGBOOST:
            kinds = np.where(categorical, "c", "q").tolist()
            model.set_params(enable_categorical=True, feature_types=kinds)
        elif self.name == HISTOGRAM:
            model.set_params(categorical_features=places or None)
            X[:, np.isnan(X).all(axis=0)] = 0  # it cannot bin a column of nulls
        elif self.name == CATBOOST:
            options["cat_features"] = places
            nulls, whole = dict.fromkeys(places, -1), dict.fromkeys(places, int)
            X, X_test = (pd.DataFrame(m).fillna(nulls).astype(whole) for m in (X, X_test))
        else:
            filled = SimpleImputer(add_indicator=True, keep_empty_features=True)
            one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=ONE_HOT_LEVELS)
            encoder = make_column_transformer(
                (make_pipeline(filled, StandardScaler()), ~categorical),
                (one_hot, categorical),
                sparse_threshold=0,
            )
            X, X_test = encoder.fit_transform(X), encoder.transform(X_test)
        return X, X_test


def _probabilities(model: Any, X: Any) -> Floats:
    if hasattr(model, "predict_proba"):
        return np.asarray(np.nan_to_num(model.predict_proba(X)), float)
    scores = model.decision_function(X)
    margins = np.column_stack([-scores / 2, scores / 2]) if scores.ndim == 1 else scores
    return np.asarray(softmax(margins, axis=1))


def _resample(training: Training, seed: int) -> Training:
    """Rows kept with chances that follow their weights, for a model that takes none."""
    chances = training.weights / training.weights.max()
    return training.take(np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances))
