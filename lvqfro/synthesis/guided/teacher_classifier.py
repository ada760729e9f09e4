"""The teacher as a scikit-learn classifier: one model for each rare class, against the rest."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from lvqfro.errors import InputError
from lvqfro.synthesis.guided.teacher import (
    Logits,
    TrainingRows,
    assign_folds,
    effort_for,
    teach,
    usable_folds,
)
from lvqfro.synthesis.methods import DEFAULT_TERMS
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.classes import count_classes
from lvqfro.table.columns.features import Features
from lvqfro.table.columns.inference import decide_roles
from lvqfro.table.columns.roles import feature_columns
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.frames import FrameShape
from lvqfro.table.models.inputs import as_arrow, as_named_table, has_column_names
from lvqfro.table.models.usual import Usual
from lvqfro.table.survey import Survey, find_ranges
from lvqfro.table.values import refuse_masked_cells

MOST_CLASSES = 1_000
BLOCK_ROWS = 20_000  # that one thread predicts at once
# Where the classes' own probabilities add up to 1 or more, the others keep this part of their due.
LEAST_REMAINDER = 0.1


class TeacherClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The guided method's teacher: a blend of LightGBM models that gives true probabilities.

    It takes a table as it is, with text, dates and nulls, and leaves out IDs, names and free text.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        The same seed gives the same model, whatever `n_jobs` is.
    n_jobs : int, default=-1
        Threads. -1 means every core.

    Attributes
    ----------
    classes_ : array
        The labels, sorted, in the order of the columns of `predict_proba`.
    features_ : list of str
        The columns that it learned from.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.9], random_state=0)
    >>> TeacherClassifier().fit(X, y).predict_proba(X).shape
    (300, 2)
    """

    _is_default_teacher = True  # which the settings look for

    def __init__(self, random_state: Any = 0, n_jobs: int | None = -1) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """With `groups` or `time`, a value per row, the folds that stop it early respect them."""
        if y is None:
            raise InputError("The teacher requires y to be passed, but the target y is None.")
        rows = _as_table(X)
        threads = thread_map(self.n_jobs)
        seed = self.random_state
        X = as_named_table(X) if has_column_names(X) else X
        # This loads every estimator of scikit-learn, and a run never comes here.
        from sklearn_compat.utils.validation import validate_data

        validate_data(self, X, skip_check_array=True)
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        labels, groups, time = (_per_row(values, len(rows)) for values in (y, groups, time))
        weights = _weights(sample_weight, len(rows))
        survey = _survey(rows, labels)
        columns = feature_columns(decide_roles(survey, [], DEFAULT_TERMS, threads))
        if not columns:
            raise InputError("X has no column to learn from, only IDs, names or free text.")

        features = Features(rows, columns, most_levels=None)
        count = survey.target.strata
        known = np.flatnonzero(survey.labelled)
        matrix = features.matrix(rows)[known]
        codes = survey.labels[known]
        weights = weights[known]
        totals = np.bincount(codes, weights)
        models = {}
        effort = effort_for(count - 1, *matrix.shape)
        for label in np.delete(np.arange(count), survey.target.largest).tolist():
            in_class = codes == label
            name = survey.target.names[label]
            folds = assign_folds(known, in_class, groups, time, effort, int(seed))
            is_split_by_key = groups is not None or time is not None
            if is_split_by_key and not usable_folds(folds, in_class, weights):
                warnings.warn(
                    f"The rows of class {name!r} are all in one group or at one time, so the "
                    "teacher stops on random rows, and may learn that group by heart.",
                    stacklevel=2,
                )
                folds = assign_folds(known, in_class, None, None, effort, int(seed))
            if not usable_folds(folds, in_class, weights):
                warnings.warn(
                    f"Class {name!r} has too few rows to learn from, so it gets only its share.",
                    stacklevel=2,
                )
                continue
            training = TrainingRows(matrix, features.categorical, in_class, weights, count - 1)
            models[label] = teach(training, folds, effort, int(seed), threads).predict
        shape = FrameShape.coded_as(features, rows.schema)
        shape = shape.checking(Usual.of(matrix, shape.categorical))
        return self.assemble(shape, survey.target.labels, totals, models)

    def assemble(
        self,
        shape: FrameShape,
        labels: pa.Array,
        totals: Ints | Floats,
        models: Mapping[int, Logits],
    ) -> Self:
        """Become fitted with these models, by class. The other classes go by their `totals`."""
        self.shape_ = shape
        self.labels_ = labels
        self.models_ = dict(models)
        self.priors_ = totals / totals.sum()
        self.features_ = shape.schema.names
        self.classes_ = labels.to_numpy(zero_copy_only=False)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        if not has_column_names(X):
            X = _as_table(X)
            if X.num_columns != getattr(self, "n_features_in_", X.num_columns):
                raise InputError(
                    f"X has {X.num_columns} features, but TeacherClassifier is expecting "
                    f"{self.n_features_in_} features as input."
                )
            X = X.rename_columns(list(getattr(self, "feature_names_in_", X.column_names)))
        matrix = self.shape_.model_input(X)
        blocks = np.array_split(matrix, len(matrix) // BLOCK_ROWS + 1)
        return np.vstack(list(thread_map(self.n_jobs)(self._probabilities, blocks)))

    def predict(self, X: Any) -> Any:
        """The likeliest class, which is seldom a rare one."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _probabilities(self, X: Floats) -> Floats:
        found = np.zeros((len(X), len(self.classes_)))
        others = self.priors_.copy()
        for label, logits in self.models_.items() if len(X) else []:
            found[:, label] = expit(logits(X))
            others[label] = 0
        remainder = np.maximum(1 - found.sum(axis=1), LEAST_REMAINDER * (1 - found).prod(axis=1))
        found += np.outer(remainder, others / (others.sum() or 1))
        return np.asarray(found / found.sum(axis=1, keepdims=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _as_table(X: Any) -> pa.Table:
    """An array's columns are named by their places, as a DataFrame's are by default."""
    refuse_masked_cells(X)
    if has_column_names(X):
        X = as_named_table(X)
        if isinstance(X, pa.Table):
            return X
    else:
        X = X.toarray() if sparse.issparse(X) else X
        if np.ndim(X := X if isinstance(X, list) else np.asarray(X)) != 2:
            raise InputError("X must have the shape (rows, columns). Reshape your data.")
        X = pd.DataFrame(X).infer_objects()
    if not len(X.columns):
        raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    if X.columns.astype(str).has_duplicates:
        raise InputError("Several columns of X have one name. Rename them.")
    return pa.table({str(name): as_arrow(column) for name, column in X.items()})


def _per_row(values: Any, rows: int) -> pa.Array | None:
    if values is None:
        return None
    refuse_masked_cells(values)
    if not isinstance(values, pd.Series):
        values = pd.Series(column_or_1d(np.asarray(values), warn=True))
    if len(values) != rows:
        raise InputError(f"X has {rows:,} rows, but {len(values):,} values go with it.")
    return as_arrow(values)


def _weights(sample_weight: Any, rows: int) -> Floats:
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight must hold {rows:,} numbers of 0 or more.")
    if not weights.any():
        raise InputError("The sample weights are all zero.")
    return weights


def _survey(rows: pa.Table, labels: pa.Array) -> Survey:
    if len(labels.drop_null().unique()) == 1:
        raise InputError("y has only one class, and the teacher needs two.")
    target = "y"
    while target in rows.column_names:
        target += "_"
    table = pa.table([*rows.columns, labels], [*rows.column_names, target])
    classes = count_classes(BlockTable.from_arrow(table), target, MOST_CLASSES, thread_map(1))
    return Survey.of_random_rows(classes, table, np.arange(len(table)), find_ranges(table))
