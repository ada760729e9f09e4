"""`lvqfro.train`: from a version to a model that is ready to serve."""

import os
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import logit
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from lvqfro.errors import InputError
from lvqfro.estimators.trained import (
    BlendedLogits,
    CalibratedLogits,
    OwnModel,
    TrainedClassifier,
    TrainedRegressor,
    class_probabilities,
    modelled_classes,
)
from lvqfro.estimators.training.advised import AdvisedTraining
from lvqfro.estimators.training.blending import Blender
from lvqfro.estimators.training.real_rows import LEAST_COLUMNS, RealRows, Unseen
from lvqfro.estimators.training.threshold import choose_threshold
from lvqfro.evaluation.folds import tested_rows
from lvqfro.evaluation.scoring.errors import fit_line
from lvqfro.outputs.catalog import Catalog, Version
from lvqfro.outputs.features import first_rows, frame_shape
from lvqfro.records.manifest import Manifest
from lvqfro.settings import Settings, parse
from lvqfro.settings.evidence import DEFAULT_MODEL
from lvqfro.synthesis.guided.teacher import TrainingRows, assign_folds, effort_for, fit_blend
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.expected import ExpectedValues
from lvqfro.table.models.frames import FrameShape
from lvqfro.table.models.lookup import find_model, find_regressor, refuse_unless_classifier
from lvqfro.table.models.usual import Usual
from lvqfro.table.threads import one_blas_thread
from lvqfro.table.values import as_codes, as_numbers, is_number

SMALL_CELLS = 1_000_000  # over all classes' models. Up to here, the teacher joins the blend
SLOPE_PULL = 1.0  # towards 1, which steadies a calibration on few rows
# The run's settings that still matter once its version is stored.
KEPT_SETTINGS = (
    "seed",
    "granularity",
    "gap",
    "max_cell_bytes",
    "max_growth",
    "teacher_rows",
    "date_format",
    "model",
    "model_parameters",
    "metric",
    "false_positive_rate",
    "top_k",
    "miss_cost",
)


def train(
    output: str | os.PathLike[str],
    version: int | None = None,
    *,
    model: Any = None,
    n_jobs: int = -1,
) -> TrainedClassifier | TrainedRegressor:
    """Train the best model for a version, or your own, and return it ready to serve.

    The result takes rows as the source has them. It holds its features, calibration and threshold,
    so once it is saved it needs no output folder. It has not seen the holdout.

    Parameters
    ----------
    output : str or path
        A run's output folder or `s3://bucket/key` address.
    version : int, optional
        By default, the latest.
    model : estimator, optional
        Your own, such as `XGBClassifier()` or a Pipeline. A copy is fitted to the advised rows and
        weights. By default, a blend of early-stopped LightGBM models is fitted to the real rows,
        unless the run's own `model` did better. A numeric target gets the run's model.
    n_jobs : int, default=-1
        Threads. -1 means every core. The model is the same at any count.

    Returns
    -------
    model : fitted scikit-learn estimator
        For classes, `classes_` has the source's labels, and `predict_proba` gives calibrated
        probabilities. `predict` names a rare class from `threshold_` on, which the share `flagged_`
        of unseen rows reaches. For a numeric target, `predict` gives what the verdict measured, and
        `predict_expected` gives values that add up to the right total.

    Examples
    --------
    >>> model = lvqfro.train("out")  # doctest: +SKIP
    >>> model.predict_proba(rows), model.predict(rows)  # doctest: +SKIP
    """
    if hasattr(version, "fit"):
        raise InputError("Name your model: lvqfro.train(output, model=...).")
    stored = Catalog(output).get(version)
    manifest = stored.manifest
    if manifest.split and manifest.split.leak_warning:
        warnings.warn(manifest.split.leak_warning, stacklevel=2)
    settings = _stored_settings(manifest, n_jobs)
    if model is not None:
        _refuse_wrong_model(model, manifest)

    # An estimator of None stands for our own blend.
    estimator = _measured_best(manifest, settings) if model is None else model
    shape = frame_shape(stored, all_categories=estimator is None)
    if not shape.schema.names:
        raise InputError("The version has no column to learn from, only IDs, names or free text.")
    if estimator is None:
        shape = _with_ranked_categories(shape, stored)

    with one_blas_thread():
        real = RealRows.of(stored, shape, settings)
        served_shape = shape.checking(Usual.of(real.matrix, shape.categorical))
        logits: BlendedLogits | CalibratedLogits
        if estimator is None:
            description = "a blend of early-stopped LightGBM models, on the real rows"
            logits, unseen = _fit_blend(shape, real, settings)
        else:
            description = f"{type(estimator).__name__}, on the advised rows and weights"
            fitted, unseen = AdvisedTraining(estimator, stored, shape, real, settings).fit()
            if manifest.rare:
                fitted, unseen = _rescaled_if_advised(fitted, unseen, manifest)
                expected = _expected_values(unseen, manifest.target)
                return TrainedRegressor(served_shape, stored.number, description, fitted, expected)
            logits, unseen = _calibrated(fitted, unseen, real)

        target = real.survey.target
        labels = target.labels.to_numpy(zero_copy_only=False)
        trained = TrainedClassifier(
            served_shape, stored.number, description, logits, labels, target.largest
        )
        probabilities = class_probabilities(unseen.predictions, target.largest)
        unseen = unseen._replace(predictions=probabilities)
        trained.threshold_, trained.flagged_ = choose_threshold(
            unseen, target, manifest, settings, is_best=model is None
        )
    return trained


def _stored_settings(manifest: Manifest, n_jobs: int) -> Settings:
    stored = manifest.settings
    kept = {name: stored[name] for name in KEPT_SETTINGS if name in stored}
    # A teacher that was given as an object is stored as its name and a digest, and is gone.
    if stored.get("teacher", "").isidentifier():
        kept |= {name: stored[name] for name in ("teacher", "teacher_parameters")}
    return parse(Settings, kept | {"n_jobs": n_jobs})


def _refuse_wrong_model(model: Any, manifest: Manifest) -> None:
    if not hasattr(model, "fit") or isinstance(model, type):
        example = "LGBMRegressor()" if manifest.rare else "XGBClassifier()"
        raise InputError(f"The model must be an estimator object, such as {example}.")
    refuse_unless_classifier(model, "model")
    if not isinstance(model, BaseEstimator):  # CatBoost's models have none of its tags
        return
    if manifest.rare and is_classifier(model):
        raise InputError(f"The target {manifest.target!r} is a number, so give a regressor.")
    if not manifest.rare and is_regressor(model):
        raise InputError(f"The target {manifest.target!r} holds classes, so give a classifier.")


def _measured_best(manifest: Manifest, settings: Settings) -> Any:
    """The run's own model if the evidence favours it, or None for our blend."""
    if manifest.rare:
        return find_regressor(settings.model, settings.model_parameters)
    # The evidence's early-stopped model is a quick one. Ours beats LightGBM's defaults where that
    # one does not.
    is_named = settings.model != DEFAULT_MODEL or settings.model_parameters
    advice = manifest.advice
    if is_named and advice and advice.trial and advice.best_if_tuned == advice.trial:
        return find_model(settings.model, settings.model_parameters)
    return None


def _with_ranked_categories(shape: FrameShape, version: Version) -> FrameShape:
    """Put the categories in an order that suits trees which read their codes as numbers.

    Numbers go by their value, as neighbours are often alike. The order then starts at the commonest
    category and wraps around, because such trees read an unknown category as the code 0.
    """
    rows = first_rows(version, shape)
    categories = {}
    for name, known in shape.categories.items():
        if is_number(shape.schema.field(name).type):
            known = sorted(known, key=float)
        codes, values = as_codes(rows[name])
        start = 0
        if len(values):
            rows_by_code = np.bincount(codes[codes >= 0])
            commonest = values.cast(pa.string())[rows_by_code.argmax()]
            start = known.index(commonest.as_py())
        categories[name] = known[start:] + known[:start]
    return replace(shape, categories=categories)


def _fit_blend(
    shape: FrameShape, real: RealRows, settings: Settings
) -> tuple[BlendedLogits, Unseen]:
    target = real.survey.target
    modelled = modelled_classes(target.strata, target.largest)
    rows, features = real.matrix.shape
    cells = len(modelled) * rows * max(features, LEAST_COLUMNS)
    is_small = cells <= SMALL_CELLS
    folds = real.folds(wants_all=is_small)
    levels = {
        place: len(shape.categories[name])
        for place, name in enumerate(shape.schema.names)
        if name in shape.categories
    }

    seed = settings.seed
    units = pa.array(real.splitter.units)
    times = None if real.splitter.times is None else pa.array(real.splitter.times)
    effort = effort_for(len(modelled), rows, features)
    blends = []
    for label in modelled:
        in_class = real.labels == label
        training = TrainingRows(
            real.matrix, shape.categorical, in_class, real.weights, len(modelled)
        )
        teacher_folds = None
        if is_small:
            teacher_folds = assign_folds(np.arange(rows), in_class, units, times, effort, seed)
        blender = Blender(training, levels, real.splitter.units, folds, seed)
        blends.append(blender.fit(teacher_folds, thread_map(settings.n_jobs)))

    tested = tested_rows(folds)
    logits = np.column_stack([blend.unseen for blend in blends])
    return BlendedLogits([blend.trees for blend in blends]), real.unseen(tested, logits)


def _calibrated(model: OwnModel, unseen: Unseen, real: RealRows) -> tuple[CalibratedLogits, Unseen]:
    """Calibrate the model by a logistic regression on each class's logits of the unseen rows."""
    target = real.survey.target
    modelled = modelled_classes(target.strata, target.largest)
    shares = np.bincount(real.labels, real.weights) / real.weights.sum()
    examples = unseen.examples
    weights = examples.weights / examples.weights.mean()
    slopes = np.zeros(len(modelled))
    intercepts = logit(shares[modelled])  # which stay for a class that no unseen row has
    for place, label in enumerate(modelled):
        in_class = examples.classes == label
        if in_class.any():
            logits = unseen.predictions[:, [label]]
            centre = logits.mean()
            slope, centred_intercept = fit_blend(
                logits - centre, in_class, weights, np.ones(1), intercepts[place], SLOPE_PULL
            )
            slopes[place] = slope
            intercepts[place] = centred_intercept - slopes[place] * centre
    calibrated = unseen.predictions[:, modelled] * slopes + intercepts
    unseen = unseen._replace(predictions=calibrated)
    return CalibratedLogits(model, modelled, slopes, intercepts), unseen


def _rescaled_if_advised(
    model: OwnModel, unseen: Unseen, manifest: Manifest
) -> tuple[OwnModel, Unseen]:
    """The line is fitted anew, since the one in the advice belongs to cross-validation's model."""
    if not (manifest.advice and manifest.advice.rescale):
        return model, unseen
    examples = unseen.examples
    values = as_numbers(examples.rows[manifest.target])
    line = fit_line(unseen.predictions, values, examples.classes, examples.weights)
    rescaled = np.polyval(line, unseen.predictions)
    return replace(model, line=line), unseen._replace(predictions=rescaled)


def _expected_values(unseen: Unseen, target: str) -> ExpectedValues:
    values = as_numbers(unseen.examples.rows[target])
    weights = unseen.examples.weights
    counted = weights > 0
    return ExpectedValues.fit(unseen.predictions[counted], values[counted], weights[counted])
