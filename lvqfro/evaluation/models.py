"""The reference classifier: finding it by name, sizing its work, and fitting it."""

import difflib
import functools
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import all_estimators
from sklearn.utils.validation import has_fit_parameter

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.errors import InputError, quoted

BOOSTING, LIGHTGBM = "HistGradientBoostingClassifier", "LGBMClassifier"
ROUNDS, LEAVES, RATE, BINS = 40, 15, 0.22, 255
FULL_SIZE_CLASSES = 2  # boosting grows a tree per class, so more classes get fewer, smaller trees
ONE_HOT_LEVELS = 20
LEAST_LOG_PROBABILITY = -40.0


@functools.cache
def find_classifier(name: str) -> Any:
    """A classifier's class. The name is only ever looked up, never imported."""
    if name == BOOSTING:
        return HistGradientBoostingClassifier
    if name == LIGHTGBM:
        try:
            from lightgbm import LGBMClassifier
        except ImportError:
            raise InputError(f"{LIGHTGBM} needs LightGBM. Run: pip install lightgbm") from None
        return LGBMClassifier
    known = {key: kind for key, kind in all_estimators("classifier") if _stands_alone(kind)}
    if name not in known:
        nearest = difflib.get_close_matches(name, [*known, LIGHTGBM], n=3, cutoff=0)
        raise InputError(
            f"The model {name!r} is not a scikit-learn classifier that works without arguments. "
            f"The nearest names are {quoted(nearest)}."
        )
    return known[name]


def _stands_alone(kind: Any) -> bool:
    parameters = inspect.signature(kind).parameters.values()
    return all(parameter.default is not parameter.empty for parameter in parameters)


@dataclass(frozen=True)
class Training:
    X: Floats
    labels: Ints
    weights: Floats  # how many of the table's rows each row stands for

    @property
    def lightest_class(self) -> float:
        """The least mean weight of a class's rows, where all rows' mean weight is 1."""
        of_row = np.unique(self.labels, return_inverse=True)[1]
        means = np.bincount(of_row, self.weights) / np.bincount(of_row)
        return float(means.min() / self.weights.mean())

    def __getitem__(self, rows: Ints) -> "Training":
        return Training(self.X[rows], self.labels[rows], self.weights[rows])


@dataclass(frozen=True)
class Classifier:
    name: str
    classes: int
    seed: int

    @property
    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(find_classifier(self.name), "sample_weight"))

    @property
    def cost(self) -> float:
        """Roughly, the time that a cell takes, where the default on two classes takes 1."""
        trees = 1 if self.classes == 2 else self.classes
        return trees * {BOOSTING: self._shrink, LIGHTGBM: 2}.get(self.name, 8)

    @property
    def _shrink(self) -> float:
        return float(min(1, FULL_SIZE_CLASSES / self.classes) ** 0.5)

    def margins(self, training: Training, X_test: Floats, categorical: Flags) -> Floats:
        """Fit, and score each test row and class. A row's highest margin is its prediction."""
        if not self.takes_weights:
            training = _resample(training, self.seed)
        margins = np.full((len(X_test), self.classes), LEAST_LOG_PROBABILITY)
        seen = np.unique(training.labels)
        if len(seen) == 1:
            margins[:, seen] = 0
            return margins
        model, X, X_test, options = self._prepare(training, X_test, categorical)
        try:
            model.fit(X, training.labels, **options)
            margins[:, seen] = _margins(model, X_test)
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{self.name} cannot be fitted to this table: {str(error).splitlines()[0]} "
                "Name another model, or switch evaluate off."
            ) from None
        return margins

    def _prepare(
        self, training: Training, X_test: Floats, categorical: Flags
    ) -> tuple[Any, Floats, Floats, dict[str, Any]]:
        model, X = find_classifier(self.name)(), training.X
        options: dict[str, Any] = {}
        if self.takes_weights and np.ptp(training.weights):
            options["sample_weight"] = training.weights / training.weights.mean()
        common = {"random_state": self.seed % 2**31, "n_jobs": 1}
        model.set_params(**{key: common[key] for key in common.keys() & model.get_params()})
        if self.name == BOOSTING:
            model.set_params(
                max_iter=round(ROUNDS * self._shrink),
                max_leaf_nodes=max(round(LEAVES * self._shrink), 3),
                learning_rate=min(RATE / self._shrink, 0.4),
                min_samples_leaf=10,
                # Without it, rare classes' leaves overshoot, most of all among many classes.
                l2_regularization=training.lightest_class * max(self.classes / 10, 1),
                early_stopping=False,  # it would validate on new rows
                categorical_features=categorical if categorical.any() else None,
            )
            return model, *_bin(X, X_test), options
        if self.name == LIGHTGBM:
            model.set_params(verbose=-1, deterministic=True, force_col_wise=True)
            options["categorical_feature"] = np.flatnonzero(categorical).tolist()
            return model, X, X_test, options
        filled = SimpleImputer(add_indicator=True, keep_empty_features=True)
        one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=ONE_HOT_LEVELS)
        encoder = make_column_transformer(
            (make_pipeline(filled, StandardScaler()), ~categorical),
            (one_hot, categorical),
            sparse_threshold=0,
        )
        return model, encoder.fit_transform(X), encoder.transform(X_test), options


def _margins(model: Any, X: Floats) -> Floats:
    if hasattr(model, "predict_proba"):
        return np.asarray(np.log(np.fmax(model.predict_proba(X), np.exp(LEAST_LOG_PROBABILITY))))
    scores = model.decision_function(X)
    return np.column_stack([-scores / 2, scores / 2]) if scores.ndim == 1 else np.asarray(scores)


def _resample(training: Training, seed: int) -> Training:
    """Rows kept with chances that follow their weights, for a model that takes none."""
    chances = training.weights / training.weights.max()
    return training[np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances)]


def _bin(X: Floats, X_test: Floats) -> tuple[Floats, Floats]:
    """Bin as the boosting would: with weights, its own binning takes far longer than the trees."""
    X, X_test = np.array(X, order="F"), np.array(X_test, order="F")
    for column, test_column in zip(X.T, X_test.T, strict=True):
        ordered = np.sort(column[~np.isnan(column)])
        if not len(ordered):
            column[:] = 0
        elif np.count_nonzero(np.diff(ordered)) >= BINS:
            edges = np.unique(ordered[np.arange(1, BINS) * len(ordered) // BINS])
            for cells in (column, test_column):
                cells[:] = np.where(np.isnan(cells), np.nan, np.searchsorted(edges, cells))
    return X, X_test
