"""A classifier that is trained on balanced rows, and gives true probabilities."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv, cross_validate
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from lvqfro.errors import InputError
from lvqfro.estimators.probabilities import (
    NEEDS_REAL_ROWS,
    calibrate,
    class_counts,
    class_factors,
    find_source,
    follows_formula,
    label_places,
    reweigh,
)
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.models.adapter import last_step


class PriorCorrected(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier trained on balanced rows, whose probabilities follow the true class shares.

    `predict` gives the likeliest class after the correction, so it seldom names a rare one.

    Parameters
    ----------
    estimator : classifier
        One with `predict_proba`, or an imbalanced-learn Pipeline that holds a sampler. Wrap one
        that is already fitted in `FrozenEstimator`.
    source : str, path, Version or sampler, optional
        If `fit` is given rows that are already balanced: what balanced them.
    version : int, optional
        With a path, the version's number. By default, the latest.
    cv : int, splitter or None, default=5
        For a Pipeline that holds the sampler. One model is fitted per fold, calibrated on the
        out-of-fold probabilities, and the models are averaged. None fits one model.

    Attributes
    ----------
    estimators_ : list
        The fitted estimators: one per fold, or just one.
    calibration_ : CalibratedClassifierCV or None
        The map from their probabilities to true ones, where there were labels to fit it to.
    factors_ : array of shape (classes,)
        Otherwise, what each class's probability is multiplied by, before rescaling.
    """

    calibration_: Any = None  # the pickles of release 0.2 lack it

    def __init__(
        self, estimator: Any, source: Any = None, version: int | None = None, cv: Any = 5
    ) -> None:
        self.estimator = estimator
        self.source = source
        self.version = version
        self.cv = cv

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        reference: Any = None,
        labels: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the estimator, and find the correction.

        Parameters
        ----------
        groups : array of shape (rows,), optional
            The rows of one group stay on one side of each fold.
        reference : table, optional
            Real rows, laid out like X but not among them. With a `source` or `cv=None`, all but
            linear models need these.
        labels : array, optional
            The reference's true classes, which give a better correction.
        """
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError("PriorCorrected needs an estimator that has predict_proba.")
        if labels is not None and reference is None:
            raise InputError("Give labels with reference: the rows that they belong to.")

        unseen = None  # the probabilities of real rows that no model has trained on
        cv = self._splitter(y, groups)
        if cv is None:
            self.estimators_ = [clone(self.estimator).fit(X, y, **fit_params)]
        else:
            self.estimators_, unseen, tested = _fit_folds(
                self.estimator, X, y, groups, cv, fit_params
            )
            if reference is None:
                labels = np.asarray(y)[tested]
        self.classes_ = self.estimators_[0].classes_
        self.calibration_ = None
        if reference is not None:
            unseen = np.mean([model.predict_proba(reference) for model in self.estimators_], axis=0)
        if unseen is not None and labels is not None:
            self.calibration_ = calibrate(unseen, label_places(labels, self.classes_))
            return self

        # Without labels to calibrate on, the correction goes by how much each class has grown.
        model = self.estimators_[0]
        balanced_by = _sampler_in(model) if self.source is None else self.source
        source = find_source(balanced_by, self.version)
        # A linear model is too smooth to learn single rows, so balancing only shifts its odds.
        if unseen is None and not (hasattr(last_step(model), "coef_") and follows_formula(source)):
            raise InputError(
                f"{NEEDS_REAL_ROWS} Call fit(X, y, reference=rows, labels=labels) with real rows "
                "that are not among X, such as the validation part."
            )
        self.factors_ = class_factors(class_counts(source, self.classes_), unseen)
        return self

    def _splitter(self, y: Any, groups: Any) -> Any:
        """None unless `fit` sees the real rows, and can train without some of them."""
        is_frozen = clone(self.estimator) is self.estimator  # a FrozenEstimator is its own clone
        if self.source is not None or is_frozen:
            return None
        if not isinstance(self.cv, int):
            return self.cv
        _, class_sizes = np.unique(y, return_counts=True)
        folds = min(self.cv, int(class_sizes.min()))
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
        return kind(folds, shuffle=True, random_state=0) if folds > 1 else None

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        per_model = [model.predict_proba(X) for model in self.estimators_]
        if self.calibration_ is None:
            corrected = [reweigh(raw, self.factors_) for raw in per_model]
        else:
            corrected = [self.calibration_.predict_proba(raw) for raw in per_model]
        return np.asarray(np.mean(corrected, axis=0))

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
) -> tuple[list[Any], Floats, Ints]:
    """A model per fold, their probabilities for rows that they have not seen, and those rows."""
    results = cross_validate(
        estimator,
        X,
        y,
        cv=list(check_cv(cv, y, classifier=True).split(X, y, groups)),
        params=fit_params,
        scoring=lambda *_: 0,  # only the fitted models are wanted
        error_score="raise",
        return_estimator=True,
        return_indices=True,
    )
    models = results["estimator"]
    test_rows = results["indices"]["test"]
    unseen = [
        model.predict_proba(_safe_indexing(X, rows))
        for model, rows in zip(models, test_rows, strict=True)
    ]
    return models, np.vstack(unseen), np.concatenate(test_rows)


def _sampler_in(estimator: Any) -> Any:
    steps = [step for _, step in getattr(estimator, "steps", [])]
    samplers = [step for step in steps if hasattr(step, "fit_resample")]
    if len(samplers) != 1 or not hasattr(samplers[0], "class_counts_"):
        raise InputError(
            "PriorCorrected cannot tell how the rows were balanced. Wrap a whole Pipeline whose "
            "only sampler is from lvqfro, or give a source: a fitted sampler or an output's path."
        )
    return samplers[0]
