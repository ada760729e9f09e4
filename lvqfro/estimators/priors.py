"""Honest probabilities: undoing what balancing does to a model's idea of the class shares."""

import os
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv, cross_validate
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from lvqfro.core.arrays import Floats
from lvqfro.errors import InputError, quoted
from lvqfro.table.values import as_text
from lvqfro.versions.catalog import Catalog, Version

LARGEST_LOG_FACTOR = 30.0
LEAST_RARE_ROWS = 10  # to expect among some rows, for their average to say anything
TOLERANCE = 0.1  # of a class's share, by which the average of corrected probabilities may miss it

_NEEDS_REAL_ROWS = (
    "A correction needs real rows here, as the model may know its training rows by heart."
)


def correct_probabilities(
    probabilities: Any,
    source: Any,
    version: int | None = None,
    *,
    classes: Sequence[Any] | None = None,
    reference: Any = None,
) -> Floats:
    """Bring the probabilities of a model trained on balanced rows back to the true class shares.

    Parameters
    ----------
    probabilities : (rows, classes), as `predict_proba` gives them. With two classes, also
        (rows,): the second column alone. The result has the same shape.
    source : what balanced the rows: a fitted sampler, a `Version`, or an output's path.
    version : with a path, the version's number. By default, the latest.
    classes : each column's label, such as `model.classes_`. By default, the labels in order.
    reference : the model's probabilities for typical real rows that it was not trained on, such
        as the validation part. The correction makes those average to the true shares. Without
        it, each class's odds are divided by its growth. If `probabilities` then miss the true
        shares, as those of boosting do, they serve as the reference, with a warning.

    Examples
    --------
    >>> sampler = JointLVQFRO()                                             # doctest: +SKIP
    >>> model = LogisticRegression().fit(*sampler.fit_resample(X, y))       # doctest: +SKIP
    >>> real = model.predict_proba(X_validation)                            # doctest: +SKIP
    >>> correct_probabilities(model.predict_proba(X_new), sampler, reference=real)  # doctest: +SKIP
    """
    source = _open(source, version)
    counts = _class_counts(source, classes)
    matrix = _as_matrix(probabilities, len(counts))
    if reference is None:
        reference = _own_reference(matrix, counts, source)
    else:
        reference = _as_matrix(reference, len(counts))
    corrected = _reweigh(matrix, _factors(counts, reference))
    return corrected[:, 1] if np.ndim(probabilities) == 1 else corrected


def _own_reference(matrix: Floats, counts: pd.DataFrame, source: Any) -> Floats | None:
    """The probabilities themselves, if they show that the formula is wrong for their model."""
    shares = (counts["before"] / counts["before"].sum()).to_numpy()
    ask = "Pass as reference the model's probabilities for real rows that it was not trained on."
    if len(matrix) * (1 - shares.max()) < LEAST_RARE_ROWS:
        if _stays_near_parents(source):
            raise InputError(f"{_NEEDS_REAL_ROWS} {ask}")
        warnings.warn(f"So few rows cannot show if the correction is right. {ask}", stacklevel=3)
        return None
    average = _reweigh(matrix, _factors(counts, None)).mean(axis=0)
    if np.allclose(average, shares, rtol=TOLERANCE, atol=0):
        return None
    warnings.warn(
        f"These {len(matrix):,} rows were taken as typical, and made to average to the source's "
        f"class shares. {ask}",
        stacklevel=3,
    )
    return matrix


def _stays_near_parents(source: Any) -> bool:
    """Whether new rows are near copies, or not spread like their class. Both defeat the formula."""
    made = source.manifest if isinstance(source, Version) else source
    method = made.method if isinstance(source, Version) else getattr(made, "_method", "")
    return bool(method == "guided" or getattr(made, "spread", 1) < 1)


class PriorCorrected(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier trained on balanced rows, whose probabilities follow the true class shares.

    `predict` gives the likeliest class after the correction, so it seldom names a rare one.

    Parameters
    ----------
    estimator : a classifier with `predict_proba`, or an imbalanced-learn Pipeline that holds one
        of this package's samplers. Wrap one that is already fitted in `FrozenEstimator`.
    source : if `fit` is given rows that are already balanced, what balanced them: a fitted
        sampler, a `Version`, or an output's path.
    version : with a path, the version's number. By default, the latest.
    cv : for a Pipeline that holds the sampler: a number of folds, or a splitter. One model is
        fitted per fold, corrected so that the out-of-fold probabilities average to the true
        shares, and the models are averaged. None fits one model.

    Attributes
    ----------
    estimators_ : the fitted estimators: one per fold, or just one.
    factors_ : (classes,) what each class's probability is multiplied by, before rescaling.
    """

    def __init__(
        self, estimator: Any, source: Any = None, version: int | None = None, cv: Any = 5
    ) -> None:
        self.estimator = estimator
        self.source = source
        self.version = version
        self.cv = cv

    def fit(
        self, X: Any, y: Any, groups: Any = None, reference: Any = None, **fit_params: Any
    ) -> Self:
        """Fit the estimator, and find the correction.

        Parameters
        ----------
        groups : (rows,). The rows of one group stay on one side of each fold.
        reference : typical real rows, laid out like X but not among them. They need no labels.
            With a `source` or `cv=None`, all but linear models need these.
        """
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError("PriorCorrected needs an estimator that has predict_proba.")
        unseen = None
        if (cv := self._splitter(y, groups)) is None:
            self.estimators_ = [clone(self.estimator).fit(X, y, **fit_params)]
        else:
            self.estimators_, unseen = _fit_folds(self.estimator, X, y, groups, cv, fit_params)
        self.classes_ = self.estimators_[0].classes_
        found = map(_sampler_in, self.estimators_) if self.source is None else [self.source]
        sources = [_open(source, self.version) for source in found]
        counts = sum(_class_counts(source, self.classes_) for source in sources)
        if reference is not None:
            unseen = np.vstack([model.predict_proba(reference) for model in self.estimators_])
        elif unseen is None and not _follows_formula(self.estimators_[0], sources[0]):
            raise InputError(
                f"{_NEEDS_REAL_ROWS} Call fit(X, y, reference=rows) with real rows that are not "
                "among X, such as the validation part."
            )
        self.factors_ = _factors(counts, unseen)
        return self

    def _splitter(self, y: Any, groups: Any) -> Any:
        """None unless `fit` sees the real rows, and can train without some of them."""
        frozen = clone(self.estimator) is self.estimator
        if self.source is not None or frozen:
            return None
        if not isinstance(self.cv, int):
            return self.cv
        folds = min(self.cv, int(np.unique(y, return_counts=True)[1].min()))
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
        return kind(folds, shuffle=True, random_state=0) if folds > 1 else None

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        each = [_reweigh(model.predict_proba(X), self.factors_) for model in self.estimators_]
        return np.asarray(np.mean(each, axis=0))

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def n_features_in_(self) -> int:
        return int(self.estimators_[0].n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.estimators_[0].feature_names_in_

    def __sklearn_clone__(self) -> Self:
        # The source is a record of what was done. A clone of a sampler would have forgotten it.
        return type(self)(clone(self.estimator), self.source, self.version, self.cv)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import get_tags  # as new as this method: scikit-learn 1.6

        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _fit_folds(
    estimator: Any, X: Any, y: Any, groups: Any, cv: Any, fit_params: dict[str, Any]
) -> tuple[list[Any], Floats]:
    """A model per fold, and their probabilities for the rows that they were not trained on."""
    found = cross_validate(
        estimator,
        X,
        y,
        cv=list(check_cv(cv, y, classifier=True).split(X, y, groups)),
        params=fit_params,
        scoring=lambda *_: 0,
        error_score="raise",
        return_estimator=True,
        return_indices=True,
    )
    pairs = zip(found["estimator"], found["indices"]["test"], strict=True)
    unseen = [model.predict_proba(_safe_indexing(X, rows)) for model, rows in pairs]
    return found["estimator"], np.vstack(unseen)


def _follows_formula(estimator: Any, source: Any) -> bool:
    """A linear model is too smooth to learn single rows, so balancing only shifts its odds."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return hasattr(last, "coef_") and not _stays_near_parents(source)


def _sampler_in(estimator: Any) -> Any:
    steps = [step for _, step in getattr(estimator, "steps", [])]
    samplers = [step for step in steps if hasattr(step, "fit_resample")]
    if len(samplers) != 1 or not hasattr(samplers[0], "class_counts_"):
        raise InputError(
            "PriorCorrected cannot tell how the rows were balanced. Wrap a whole Pipeline whose "
            "only sampler is from lvqfro, or give a source: a fitted sampler or an output's path."
        )
    return samplers[0]


def _open(source: Any, version: int | None) -> Any:
    if isinstance(source, str | os.PathLike):
        return Catalog(source).get(version)
    if version is not None:
        raise InputError("A version number goes with an output's path as the source.")
    return source


def _class_counts(source: Any, classes: Sequence[Any] | None) -> pd.DataFrame:
    """Rows before and after, per class in the order of the probabilities' columns."""
    if isinstance(source, Version):
        rows = {c.label: (c.before, c.after) for c in source.manifest.classes}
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
    if sorted(names) != sorted(counts.index):
        raise InputError(
            f"The model's classes are {quoted(names)}, but the balanced ones are "
            f"{quoted(counts.index)}. Use the labels as the table has them."
        )
    return counts.loc[names]


def _as_matrix(probabilities: Any, classes: int) -> Floats:
    matrix = np.asarray(probabilities, float)
    if matrix.ndim == 1 and classes == 2:
        matrix = np.column_stack([1 - matrix, matrix])
    if matrix.shape[1:] != (classes,):
        raise InputError(
            f"There are {classes} classes, so the probabilities need the shape (rows, {classes}), "
            f"not {matrix.shape}."
        )
    if not ((matrix >= 0).all() and np.allclose(matrix.sum(axis=1), 1, atol=0.02)):
        raise InputError("Probabilities must lie from 0 to 1, and each row's must add up to 1.")
    return matrix


def _factors(counts: pd.DataFrame, reference: Floats | None) -> Floats:
    before, after = counts["before"].to_numpy(float), counts["after"].to_numpy(float)
    if reference is None:
        return np.asarray(before / after)
    if not len(reference):
        raise InputError("The reference has no rows.")
    logs, shares = np.log(np.maximum(reference, 1e-300)), before / before.sum()

    def loss(shift: Floats) -> tuple[float, Floats]:
        """Convex, and least where the shifted probabilities average to the shares."""
        slope = softmax(logs + shift, axis=1).mean(axis=0) - shares
        return logsumexp(logs + shift, axis=1).mean() - shares @ shift, slope

    bounds = [(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR)] * len(shares)
    start, exact = np.log(before / after), {"ftol": 0, "gtol": 1e-4 * shares.min()}
    return np.asarray(np.exp(minimize(loss, start, jac=True, bounds=bounds, options=exact).x))


def _reweigh(probabilities: Floats, factors: Floats) -> Floats:
    weighted = probabilities * factors
    return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))
