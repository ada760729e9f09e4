"""True probabilities from a model that was trained on balanced rows."""

import os
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import mannwhitneyu
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import roc_auc_score

from lvqfro.errors import InputError, quoted
from lvqfro.outputs.catalog import Catalog, Version
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.models.frames import class_codes
from lvqfro.table.values import as_text

LARGEST_LOG_FACTOR = 30.0  # bounds the shift for a class that the model all but never predicts
LEAST_PROBABILITY = 1e-9  # a forest gives exactly 0 and 1, whose log odds are infinite
INVERTED_AUC = 0.4  # a model without signal seldom ranks worse than this
INVERTED_LEVEL = 1e-4  # of significance, for a reference with few rare rows
CLEARLY_HIGHER_AUC = 0.02
SUM_TOLERANCE = 0.02  # how far a row's probabilities may add up to other than 1
NEEDS_REAL_ROWS = (
    "A correction needs real rows here, as the model may know its training rows by heart."
)


def correct_probabilities(
    probabilities: Any,
    source: Any,
    version: int | None = None,
    *,
    classes: Sequence[Any] | None = None,
    reference: Any = None,
    labels: Any = None,
) -> Floats:
    """Turn the scores of a model that was trained on balanced rows into true probabilities.

    A row's result depends on its own scores alone, whatever rows come with it.

    Parameters
    ----------
    probabilities : array of shape (rows, classes)
        As `predict_proba` gives them. With two classes, also (rows,): the second column alone.
        The result has the same shape.
    source : str, path, Version or sampler
        What balanced the rows.
    version : int, optional
        With a path, the version's number. By default, the latest.
    classes : list, optional
        Each column's label, such as `model.classes_`. By default, the labels in order, or the
        order of `lvqfro.load` if `labels` are its `y`. Where it could be either, it is required.
    reference : array, optional
        The model's probabilities for real rows that it was not trained on, such as the validation
        part. Without it, each class's odds are divided by its growth, which suits only linear
        models, and is refused for guided rows.
    labels : array, optional
        The reference's true classes. With them, a slope and an intercept are fitted to the log
        odds. Without them, the reference is only shifted to average to the source's class shares.

    Examples
    --------
    >>> X_validation, y_validation = lvqfro.load("out", part="validation")  # doctest: +SKIP
    >>> real, scores = model.predict_proba(X_validation), model.predict_proba(X)  # doctest: +SKIP
    >>> correct_probabilities(scores, "out", reference=real, labels=y_validation)  # doctest: +SKIP
    """
    source = find_source(source, version)
    counts = class_counts(source, classes)
    matrix = _as_matrix(probabilities, len(counts))
    if reference is not None:
        reference = _as_matrix(reference, len(counts))
    elif labels is not None:
        raise InputError("Give labels with reference: the model's probabilities for those rows.")
    else:
        _ask_for_reference(source)

    # A model of `load` has its columns in another order, unless the largest class comes first.
    as_loaded = np.argsort(class_codes(counts.index, counts["before"]))
    load_reorders = (np.diff(as_loaded) < 0).any()
    is_in_doubt = classes is None and isinstance(source, Version) and load_reorders
    if labels is not None:
        places = label_places(labels, counts.index)
        corrected = np.asarray(calibrate(reference, places).predict_proba(matrix))
        _refuse_inverted(reference, places)
        if is_in_doubt and len(counts) > 2:
            _refuse_better_order(counts, reference, places, as_loaded)
    else:
        if is_in_doubt:
            _refuse_guessed_order(counts, reference)
        corrected = reweigh(matrix, class_factors(counts, reference))
    return corrected[:, 1] if np.ndim(probabilities) == 1 else corrected


class _LogOdds(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes probabilities as X. scikit-learn would fit its sigmoid to them, not to their odds."""

    def fit(self, X: Floats, y: Ints) -> Self:
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X: Floats) -> Floats:
        X = np.clip(X, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        log_odds = np.log(X) - np.log1p(-X)
        return np.asarray(log_odds[:, 1] if X.shape[1] == 2 else log_odds)

    def predict(self, X: Floats) -> Ints:
        return np.asarray(X.argmax(axis=1))


def calibrate(reference: Floats, places: Ints) -> CalibratedClassifierCV:
    """A map from probabilities to true ones. `places` are the columns of the rows' true classes."""
    if len(places) != len(reference):
        raise InputError(f"The reference has {len(reference):,} rows, but {len(places):,} labels.")
    if len(np.unique(places)) < reference.shape[1]:
        raise InputError("The reference needs rows of every class. Set more rows aside.")
    # `_LogOdds` learns nothing, so a single fold may both train and calibrate on every row.
    every_row = np.arange(len(places))
    calibration = CalibratedClassifierCV(_LogOdds(), cv=[(every_row, every_row)], ensemble=True)
    return calibration.fit(reference, places)


def label_places(labels: Any, names: Sequence[Any]) -> Ints:
    """Each label's column. Labels are the classes' own, or count the columns as `load`'s do."""
    codes, values = pd.factorize(pd.Series(np.asarray(labels).ravel()), use_na_sentinel=False)
    places = pd.Index(map(as_text, names)).get_indexer([as_text(value) for value in values])
    if (places < 0).any():
        if not set(values) <= set(range(len(names))):
            raise InputError(
                f"The labels hold {quoted(values[places < 0][:5])}, but the classes are "
                f"{quoted(names)}."
            )
        places = np.asarray(values, int)
    return np.asarray(places[codes])


def follows_formula(source: Any) -> bool:
    """False if new rows are near copies, or are not spread like their class."""
    if isinstance(source, Version):
        method = source.manifest.method
        spread = source.manifest.spread
    else:
        method = getattr(source, "_method", "")
        spread = getattr(source, "spread", 1)
    return bool(method != "guided" and spread == 1)


def _ask_for_reference(source: Any) -> None:
    ask = (
        "Pass as reference the model's probabilities for real rows that it was not trained on, "
        "and their labels."
    )
    if not follows_formula(source):
        raise InputError(f"{NEEDS_REAL_ROWS} {ask}")
    warnings.warn(
        f"Without a reference, the correction is right only for a linear model. {ask}", stacklevel=3
    )


def _refuse_inverted(reference: Floats, places: Ints) -> None:
    largest = np.bincount(places).argmax()
    in_largest = places == largest
    scores = reference[:, largest]
    # Mann and Whitney's statistic counts the pairs of rows that are ranked correctly.
    correct_pairs, p_value = mannwhitneyu(
        scores[in_largest], scores[~in_largest], alternative="less"
    )
    least_pairs = INVERTED_AUC * in_largest.sum() * (~in_largest).sum()
    if correct_pairs < least_pairs and p_value < INVERTED_LEVEL:
        raise InputError(
            "The reference ranks its labels far worse than guessing, so its columns are probably "
            "in another order. Give each column's label as classes."
        )


def _refuse_better_order(
    counts: pd.DataFrame, reference: Floats, places: Ints, as_loaded: Ints
) -> None:
    """`as_loaded` has the class of each column, were the model trained on what `load` gives."""

    def mean_auc(columns: Floats) -> float:
        aucs = [roc_auc_score(places == place, scores) for place, scores in enumerate(columns.T)]
        return float(np.mean(aucs))

    if mean_auc(reference[:, np.argsort(as_loaded)]) > mean_auc(reference) + CLEARLY_HIGHER_AUC:
        raise _unclear_order(counts)


def _refuse_guessed_order(counts: pd.DataFrame, reference: Floats | None) -> None:
    """Without labels, only a reference of two classes can show which column is the larger one's."""
    if len(counts) > 2 or reference is None or reference.mean(axis=0).argmax() == 0:
        raise _unclear_order(counts)


def _unclear_order(counts: pd.DataFrame) -> InputError:
    return InputError(
        f"The columns may not be {quoted(counts.index)} in that order, since lvqfro.load puts the "
        "largest class first. Give classes=model.classes_."
    )


def find_source(source: Any, version: int | None) -> Any:
    if isinstance(source, str | os.PathLike):
        return Catalog(source).get(version)
    if version is not None:
        raise InputError("A version number goes with an output's path as the source.")
    return source


def class_counts(source: Any, classes: Sequence[Any] | None) -> pd.DataFrame:
    """Rows before and after, per class in the order of the probabilities' columns."""
    is_numeric = source.manifest.rare if isinstance(source, Version) else hasattr(source, "rare_")
    if is_numeric:
        raise InputError(
            "The target is a number, and has no probabilities. Use correct_predictions."
        )
    if isinstance(source, Version):
        rows = {count.label: (count.before, count.after) for count in source.manifest.classes}
        counts = pd.DataFrame.from_dict(rows, orient="index", columns=["before", "after"])
    elif hasattr(source, "class_counts_"):
        counts = source.class_counts_.rename(index=as_text)
    else:
        raise InputError(
            "The source must be a fitted lvqfro sampler, a Version or an output's path."
        )
    if classes is None:
        return counts
    names = [as_text(label) for label in classes]
    codes = list(map(str, class_codes(counts.index, counts["before"])))
    if sorted(names) == sorted(counts.index):
        return counts.loc[names]
    if sorted(names) == sorted(codes):  # the model was given load's y
        return counts.iloc[[codes.index(name) for name in names]]
    raise InputError(
        f"The model's classes are {quoted(names)}, but the balanced ones are "
        f"{quoted(counts.index)}. Use the labels as the table has them."
    )


def _as_matrix(probabilities: Any, classes: int) -> Floats:
    matrix = np.asarray(probabilities, float)
    if matrix.ndim == 1 and classes == 2:
        matrix = np.column_stack([1 - matrix, matrix])
    if matrix.shape[1:] != (classes,):
        raise InputError(
            f"There are {classes} classes, so the probabilities need the shape (rows, {classes}), "
            f"not {matrix.shape}."
        )
    if not ((matrix >= 0).all() and np.allclose(matrix.sum(axis=1), 1, atol=SUM_TOLERANCE)):
        raise InputError("Probabilities must lie from 0 to 1, and each row's must add up to 1.")
    return matrix


def class_factors(counts: pd.DataFrame, reference: Floats | None) -> Floats:
    """What to multiply each class's probability by, to undo the balancing."""
    before = counts["before"].to_numpy(float)
    after = counts["after"].to_numpy(float)
    if reference is None:
        return np.asarray(before / after)
    if not len(reference):
        raise InputError("The reference has no rows.")
    logs = np.log(np.maximum(reference, 1e-300))
    shares = before / before.sum()

    def loss(shift: Floats) -> tuple[float, Floats]:
        """A convex loss and its gradient, which is 0 where probabilities average to `shares`."""
        gradient = softmax(logs + shift, axis=1).mean(axis=0) - shares
        value = logsumexp(logs + shift, axis=1).mean() - shares @ shift
        return value, gradient

    bounds = [(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR)] * len(shares)
    start = np.log(before / after)
    tolerances = {"ftol": 0, "gtol": 1e-4 * shares.min()}
    result = minimize(loss, start, jac=True, bounds=bounds, options=tolerances)
    return np.asarray(np.exp(result.x))


def reweigh(probabilities: Floats, factors: Floats) -> Floats:
    weighted = probabilities * factors
    return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))
