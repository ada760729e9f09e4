"""Any library's model behind one interface: quiet, on one thread, and taking weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from lvqfro.errors import InputError
from lvqfro.table.arrays import Flags, Floats
from lvqfro.table.models.lookup import (
    CATBOOST,
    LIGHTGBM,
    PACKAGES,
    XGBOOST,
    family,
    find_model,
    find_regressor,
    unfitted_copy,
)

HISTOGRAM = "HistGradientBoostingClassifier"
HISTOGRAM_LEVELS = 254  # the most that it takes; rarer categories count as null
ONE_HOT_LEVELS = 20  # the rarer categories share one column
# Models are fitted side by side, so each gets one thread. None may print or write files.
FIXED: dict[str, dict[str, Any]] = {
    LIGHTGBM: {
        "verbose": -1,
        "deterministic": True,
        "force_row_wise": True,
        "force_col_wise": False,
    },
    CATBOOST: {"thread_count": 1, "allow_writing_files": False},
}
CATBOOST_VERBOSITY = {"verbose", "silent", "logging_level"}  # it refuses two of these together


def named_model(name: str, parameters: Sequence[str] = (), seed: int = 0) -> "Adapted":
    """The model of the settings `model` and `model_parameters`, for the rows of `lvqfro.load`."""
    return Adapted(find_model(name, parameters), seed=seed)


def named_regressor(name: str, parameters: Sequence[str] = (), seed: int = 0) -> "AdaptedRegressor":
    """As `named_model`, for a numeric target."""
    return AdaptedRegressor(find_regressor(name, parameters), seed=seed)


class _Adapter(BaseEstimator):  # type: ignore[misc]
    """With `encode`, X is a frame of floats and categories. Otherwise it is passed on as it is."""

    def __init__(self, estimator: Any, encode: bool = True, seed: int = 0) -> None:
        self.estimator = estimator
        self.encode = encode
        self.seed = seed

    def _weighted(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, dict[str, Any]]:
        """The rows to fit, and the options of `fit`."""
        y = np.asarray(y)
        options = {}
        if sample_weight is not None and (np.asarray(sample_weight) != 1).any():
            weights = np.asarray(sample_weight, float)
            if parameter := weight_parameter(self.estimator):
                options[parameter] = weights
            else:  # rows are kept with probabilities that follow their weights
                draws = np.random.default_rng(self.seed).random(len(y))
                kept = np.flatnonzero(draws < weights / weights.max())
                X = _safe_indexing(X, kept)
                y = y[kept]
        return X, y, options

    def _fit(self, X: Any, y: Any, options: dict[str, Any]) -> Self:
        self.estimator_ = self._new_estimator()
        with (
            self._errors_explained("be fitted to this table"),
            config_context(enable_metadata_routing=False),
        ):
            X = self._encoded(X, fitting=True) if self.encode else X
            self.estimator_.fit(X, y, **options)
        return self

    def _new_estimator(self) -> Any:
        """An unfitted copy that is seeded, quiet and on one thread."""
        model = unfitted_copy(self.estimator)
        is_boosting = family(last_step(model)) in PACKAGES
        for key, value in model.get_params().items():
            if key.endswith("n_jobs") and (value is not None or is_boosting):
                model.set_params(**{key: 1})
            elif key.endswith("random_state") and value is None:
                model.set_params(**{key: self.seed % 2**31})
        last = last_step(model)
        if fixed := FIXED.get(family(last)):
            last.set_params(**fixed)
        if family(last) == CATBOOST and CATBOOST_VERBOSITY.isdisjoint(last.get_params()):
            last.set_params(verbose=False)
        return model

    def _encoded(self, X: pd.DataFrame, fitting: bool = False) -> Any:
        """Each boosting library has its own way to take categories. Others get plain numbers."""
        model = self.estimator_
        name = family(self.estimator_)
        if name in (LIGHTGBM, XGBOOST):
            if fitting and name == XGBOOST:
                model.set_params(enable_categorical=True)
            return X

        categorical = (X.dtypes == "category").to_numpy()
        places = np.flatnonzero(categorical).tolist()
        coded = X.assign(**{column: X[column].cat.codes for column in X.columns[categorical]})
        if name == CATBOOST:
            if fitting:
                model.set_params(cat_features=places)
            return coded
        if name == HISTOGRAM:
            if fitting:
                model.set_params(categorical_features=places or None)
                self.common_ = {
                    place: coded.iloc[:, place].value_counts().index for place in places
                }
                self.empty_ = X.isna().all().to_numpy()
            return self._for_histograms(coded.to_numpy(float, copy=True))
        return self._as_plain_numbers(coded.to_numpy(float, copy=True), categorical, fitting)

    def _for_histograms(self, matrix: Floats) -> Floats:
        """Change the matrix in place to what scikit-learn's histogram boosting can bin."""
        for place, commonest_first in self.common_.items():
            is_rare = ~np.isin(matrix[:, place], commonest_first[:HISTOGRAM_LEVELS])
            matrix[is_rare, place] = np.nan
        matrix[:, self.empty_] = 0  # it cannot bin a column of nulls
        return matrix

    def _as_plain_numbers(self, matrix: Floats, categorical: Flags, fitting: bool) -> Any:
        """Numbers are imputed and scaled, and categories are one-hot encoded."""
        if fitting:
            filled = SimpleImputer(add_indicator=True, keep_empty_features=True)
            one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=ONE_HOT_LEVELS)
            self.encoder_ = make_column_transformer(
                (make_pipeline(filled, StandardScaler()), ~categorical),
                (one_hot, categorical),
                sparse_threshold=0,
            )
            return self.encoder_.fit_transform(matrix)
        return self.encoder_.transform(matrix)

    @contextmanager
    def _errors_explained(self, failure: str = "score these rows") -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each library has error classes of its own
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{type(self.estimator).__name__} cannot {failure}: {reason} "
                "Check its parameters, or name another model."
            ) from error


class Adapted(ClassifierMixin, _Adapter):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, options = self._weighted(X, y, sample_weight)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            return self
        # XGBoost refuses labels that do not count from 0, so it has none in its parameters.
        is_xgboost = family(last_step(self.estimator)) == XGBOOST
        return self._fit(X, codes if is_xgboost else y, options)

    def predict_proba(self, X: Any) -> Floats:
        if len(self.classes_) == 1:
            return np.ones((len(X), 1))
        model = self.estimator_
        with self._errors_explained():
            X = self._encoded(X) if self.encode else X
            if hasattr(model, "predict_proba"):
                return np.asarray(np.nan_to_num(model.predict_proba(X)), float)
            scores = model.decision_function(X)
        margins = np.column_stack([-scores / 2, scores / 2]) if scores.ndim == 1 else scores
        return np.asarray(softmax(margins, axis=1))

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class AdaptedRegressor(RegressorMixin, _Adapter):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, options = self._weighted(X, y, sample_weight)
        return self._fit(X, y, options)

    def predict(self, X: Any) -> Floats:
        with self._errors_explained():
            X = self._encoded(X) if self.encode else X
            return np.asarray(self.estimator_.predict(X), float).ravel()


def last_step(estimator: Any) -> Any:
    return last_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator


def weight_parameter(estimator: Any) -> str | None:
    """The name by which `fit` takes weights, if it does."""
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        inner = weight_parameter(last)
        return f"{step}__{inner}" if inner else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def does_its_own_encoding(estimator: Any) -> bool:
    """Such a model is made for the user's columns, so encoding them would only hide its errors."""
    return hasattr(estimator, "steps") or bool(estimator.get_params().get("cat_features"))
