"""`lvqfro.evaluate`: the evidence for a table in memory, with the user's own model and metric."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from markupsafe import escape
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_limits

from lvqfro.errors import InputError
from lvqfro.estimators.containers import wrap
from lvqfro.estimators.containers.base import as_blocks, select_rows, unused_name
from lvqfro.estimators.containers.columns import roles_by_name
from lvqfro.estimators.containers.labels import labels_to_arrow
from lvqfro.estimators.preparing import prepare
from lvqfro.evaluation.evidence import NO_METRIC_FOR_NUMBERS, weigh_evidence
from lvqfro.evaluation.scoring.metrics import CustomMetric
from lvqfro.evaluation.scoring.models import Classifier, Predictor, Regressor, Training
from lvqfro.monitoring import leaks
from lvqfro.records.evidence import METRIC_NAMES, Evidence, not_covered
from lvqfro.settings import ReadSettings, RunSettings, Settings, parse
from lvqfro.settings.evidence import Metric
from lvqfro.synthesis.planning import refuse_odd_columns
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.adapter import does_its_own_encoding, last_step
from lvqfro.table.models.frames import class_codes
from lvqfro.table.models.lookup import (
    XGBOOST,
    names_a_regressor,
    refuse_unless_classifier,
    with_parameters,
)
from lvqfro.table.numeric import rare_values
from lvqfro.table.picking import subsample
from lvqfro.table.survey import Survey
from lvqfro.table.target import Target
from lvqfro.table.values import plain, take_rows

TRIAL_ROWS = 100  # per class, to see if an estimator can fit the columns as they are
# These only make sense where a source is read and a version is published.
_NOT_HERE = {
    *ReadSettings.model_fields,
    *RunSettings.model_fields,
    "holdout",
    "validation_share",
    "cutoff",
    "id_column",
    "evaluate",
    "allow_worse",
} - {"n_jobs"}


class Evaluation(Evidence):
    """The evidence, with `outcome`, `verdict`, `advice` and `trials`."""

    notes: list[str] = []  # how rows were split, and any sign of a leak

    def to_frame(self) -> pd.DataFrame:
        """A row per trial: its metrics, its gain over the untouched table, and its threshold."""
        rows = {}
        for trial in self.trials:
            row: dict[str, float | None] = {}
            for metric, estimate in trial.metrics.items():
                row[METRIC_NAMES.get(metric, metric)] = estimate.mean
            row["gain"] = trial.gain.mean
            row["error"] = trial.gain.error
            row["threshold"] = trial.threshold
            rows[trial.name] = row
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float)

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format=_short, na_rep="") if self.trials else ""
        return "\n".join(filter(None, [self.verdict, table, *self._small_print()]))

    __str__ = __repr__

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(float_format=_short, na_rep="") if self.trials else ""
        small = "".join(f"<p><small>{escape(note)}</small></p>" for note in self._small_print())
        # The class keeps MathJax from reading dollar signs in the user's names as formulas.
        head = f"<p><strong>{escape(self.verdict)}</strong></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{head}{table}{small}</div>'

    def _small_print(self) -> list[str]:
        method = f"{self.model} on {self.rows:,} rows: {self.split}."
        return [*self.notes, method] if self.trials else self.notes


def evaluate(
    X: Any,
    y: Any,
    model: Any = None,
    metric: str | Callable[..., float] = "ranking",
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    **settings: Any,
) -> Evaluation:
    """Measure by cross-validation whether rebalancing helps your model on your table.

    Parameters
    ----------
    X : table of shape (rows, columns)
        Of any kind that the samplers take.
    y : array of shape (rows,)
        The labels, or numbers with rare extremes (see the setting `rare`).
    model : estimator or str, optional
        An estimator or Pipeline, or a name that the setting `model` takes. By default, LightGBM.
        An estimator gets your labels, and X's own columns unless it cannot fit them.
    metric : str or scorer, default="ranking"
        A name that the setting `metric` takes, or a scikit-learn scorer or its name. Unless a
        scorer sets `pos_label`, the rare class is the positive one.
    groups, time : str, array or False, optional
        A column's name, or a value per row. Rows of one group stay on one side of each fold, and
        tests are on later rows than training. By default such a column is looked for in X.
    sample_weight : str or array, optional
        A column's name, or a weight per row, for training and scoring.
    **settings : dict
        Other options of `lvqfro run`, such as `method`, `ratio`, `seed` or `model_parameters`.

    Returns
    -------
    evidence : Evaluation
        It has `outcome`, `verdict`, `advice`, `trials` and `to_frame()`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(600, weights=[0.9], random_state=0)
    >>> evaluate(X, y, model=LogisticRegression(), metric="roc_auc").outcome
    'no gain'
    """
    if refused := sorted(_NOT_HERE.intersection(settings)):
        raise InputError(f"evaluate does not take {', '.join(refused)}. Use lvqfro.run for that.")
    labels = labels_to_arrow(y)
    settings.setdefault("majority_share", 1.0)  # as in the samplers
    settings["roles"] = roles_by_name(X, settings.get("roles"))
    container = wrap(X, labels, settings["roles"], thread_map(1))
    if container.rows != len(labels):
        raise InputError(f"X has {container.rows:,} rows, but y has {len(labels):,}.")
    input_names = container.schema.names
    target = unused_name("y", input_names)

    # Groups, times and weights that are given as arrays become further columns.
    extras = {target: labels}
    for use, values in (("group", groups), ("time", time), ("weight", sample_weight)):
        if values is False:
            settings[f"find_{use}"] = False
        elif isinstance(values, str):
            settings[f"{use}_column"] = values
        elif values is not None:
            if len(values) != len(labels):
                raise InputError(f"X has {len(labels):,} rows, but {len(values):,} {use} values.")
            name = unused_name(use, input_names)
            settings[f"{use}_column"] = name
            extras[name] = labels_to_arrow(values)
    table = as_blocks(container, extras)

    # A built-in metric and a model's name are settings. Objects are passed on beside those.
    is_built_in = metric in get_args(Metric)
    if is_built_in:
        settings["metric"] = metric
    if isinstance(model, str):
        settings["model"] = model
    is_estimator = model is not None and not isinstance(model, str)
    if is_estimator:
        refuse_unless_classifier(model, "model")
        model = with_parameters(model, settings.pop("model_parameters", ()))
    predicts_numbers = _is_regressor(model)
    if predicts_numbers and not settings.get("rare"):
        settings["rare"] = "auto"
    parsed = parse(Settings, settings)

    threads = thread_map(parsed.n_jobs)
    refuse_odd_columns(container.schema, parsed)
    plan, split, roles = prepare(table, target, parsed, expect_classes=is_estimator)
    if rare := rare_values(plan.survey.target):
        if is_estimator and not predicts_numbers:
            raise InputError("With rare, the target is a number, so the model must be a regressor.")
        if not is_built_in:
            raise InputError(NO_METRIC_FOR_NUMBERS)
    survey = plan.survey
    split = leaks.with_findings(split, leaks.column_aucs(survey, roles, parsed))
    if split.leak_warning:
        warnings.warn(split.leak_warning, stacklevel=2)

    predictor = None
    notes = [rare.description if rare else "", split.leak_warning, split.description]
    kept_names = [name for name in input_names if name in plan.output_schema.names]
    if is_estimator:
        predictor = _user_predictor(model, X, kept_names, survey, parsed)
        if not predictor.as_given:
            notes.append("The model cannot fit the columns as they are, so they were encoded.")
    if not (predictor and predictor.as_given):
        used = {column.name for column in plan.features} | {plan.weight}
        notes.append(not_covered([name for name in kept_names if name not in used]))
    custom = None if is_built_in else _user_metric(metric, X, labels, survey.target)
    evidence = weigh_evidence(table, plan, parsed, threads, model=predictor, custom=custom)
    return Evaluation(**dict(evidence), notes=list(filter(None, notes)))


def _is_regressor(model: Any) -> bool:
    if model is None:
        return False
    if isinstance(model, str):
        return names_a_regressor(model)
    last = last_step(model)
    return isinstance(last, RegressorMixin) or names_a_regressor(type(last).__name__)


def _short(number: float) -> str:
    return f"{number:.1f}" if abs(number) >= 10 else f"{number:.3g}"


def _user_predictor(
    model: Any, X: Any, names: list[str], survey: Survey, settings: Settings
) -> Predictor:
    """The user's model, which gets rows in X's own form unless a trial fit to those fails."""
    target = survey.target
    as_given = partial(_in_form_of, X, names)
    classes = target.strata
    predictor: Predictor
    if rare_values(target):
        predictor = Regressor(model, classes, settings.seed, target.column, as_given=as_given)
    else:
        labels = target.labels
        if type(last_step(model)).__name__ == XGBOOST:  # which takes only labels that count from 0
            labels = class_codes(target.names, target.counts)
        predictor = Classifier(model, classes, settings.seed, np.asarray(labels), as_given=as_given)
    if does_its_own_encoding(model):
        return predictor

    training = _trial_rows(survey)
    try:
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            predictor.predict(training, training.rows, [])
    except InputError:
        return replace(predictor, as_given=None)
    return predictor


def _trial_rows(survey: Survey) -> Training:
    """A few rows of each class, and the first row with a null in each column."""
    rows, _ = subsample(survey.labels, np.full(survey.target.strata, TRIAL_ROWS), seed=0)
    # A null may be rare, and it is what most models refuse.
    null_rows = []
    for column in survey.sample.columns:
        first_null = column.is_null(nan_is_null=True).index(True).as_py()
        if first_null >= 0:
            null_rows.append(first_null)
    rows = np.union1d(rows, null_rows).astype(int)
    rows = rows[survey.labelled[rows]]
    return Training(take_rows(survey.sample, rows), survey.labels[rows], np.ones(len(rows)))


def _in_form_of(X: Any, names: list[str], rows: pa.Table) -> Any:
    """The named columns of these rows, as the same kind of object as X."""
    rows = rows.select(names)
    if isinstance(X, pd.DataFrame):
        template = X.iloc[:0, [str(label) in names for label in X.columns]]
        frame = rows.to_pandas().set_axis(template.columns, axis=1)
        # New rows may have nulls, which NumPy's integers and booleans cannot hold.
        dtypes = {
            label: dtype
            for label, dtype in template.dtypes.items()
            if dtype.kind not in "iub" or frame[label].notna().all()
        }
        return frame.astype(dtypes)
    if isinstance(X, pa.Table | pa.RecordBatch):
        return rows
    if type(X).__module__.startswith("polars"):
        return type(X)(rows)
    matrix = rows.to_pandas().to_numpy()
    return sparse.csr_array(matrix) if sparse.issparse(X) else matrix


class _Predicted(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Hands a scorer the predictions that the folds' models have already made."""

    def __init__(self, classes: Any, probabilities: Floats, predicted: Ints) -> None:
        self.classes = self.classes_ = classes
        self.probabilities = probabilities
        self.predicted = predicted

    def predict(self, X: Any) -> Any:
        return self.classes[self.predicted]

    def predict_proba(self, X: Any) -> Floats:
        return self.probabilities


def _user_metric(metric: Any, X: Any, labels: pa.Array, target: Target) -> tuple[str, CustomMetric]:
    """A name for a scikit-learn scorer, and a function that applies it to pooled predictions."""
    try:
        scorer = get_scorer(metric)
    except ValueError:
        raise InputError(
            f"The metric {metric!r} is not one of {', '.join(get_args(Metric))}, nor a "
            "scikit-learn scorer or its name."
        ) from None
    names = target.labels.to_numpy(zero_copy_only=False)
    if len(names) == 2:
        scorer = _with_positive_label(scorer, names[1 - target.largest])

    def score(rows: Ints, weights: Floats, probabilities: Floats, predicted: Ints) -> float:
        truth = plain(labels.take(rows)).to_numpy(zero_copy_only=False)
        options = {"sample_weight": weights} if np.ptp(weights) else {}
        model = _Predicted(names, probabilities, predicted)
        try:
            return float(scorer(model, select_rows(X, rows), truth, **options))
        except (TypeError, ValueError) as error:
            message = f"The metric failed: {error}"
            if options:
                message += " The rows are weighted, so it must take sample_weight."
            raise InputError(message) from error

    name = metric if isinstance(metric, str) else "your metric"
    return name, score


def _with_positive_label(scorer: Any, rare: Any) -> Any:
    """scikit-learn takes the label 1 for positive, whichever class that is."""
    # A scorer has no public view of its function. If scikit-learn renames these attributes, the
    # scorer is used as it is.
    function = getattr(scorer, "_score_func", None)
    options = getattr(scorer, "_kwargs", None)
    if options is None:
        return scorer
    if not function or "pos_label" in options or "pos_label" not in signature(function).parameters:
        return scorer
    scorer = copy.copy(scorer)
    scorer._kwargs = options | {"pos_label": rare}
    return scorer
