"""Predicts a numeric target for rows that are known to be rare.

Where the target is mostly noise, the rare rows alone say what is to be had. Where it is nearly a
function of the columns, all rows do. So models of both are blended, by how they do on rare rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from lvqfro.synthesis.guided.teacher import LIGHTGBM, assign_folds, usable_folds
from lvqfro.synthesis.model import Options
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.draft import Draft
from lvqfro.table.columns.features import Features
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.boosting import lightgbm
from lvqfro.table.models.trees import Blend
from lvqfro.table.picking import pick_per_class
from lvqfro.table.values import as_numbers, take_rows

LEAST_RARE_ROWS = 30  # with fewer, a new row has its donor's value
MOST_ROWS = 10_000  # per stratum
MOST_CELLS = 300_000  # per stratum, which bounds the time on a wide table
LEAST_ROWS = 1_000  # per stratum, however wide the table
# A rare value counts as if it lay at most so many spans beyond those of the middle rare rows.
USUAL_SHARE = 0.05  # at each end, that the span leaves out
FAR_SPANS = 3
MOST_EFFORT = 0.8  # which gives four folds
RATE = 0.1
MOST_ROUNDS = 400
PATIENCE = 15  # rounds without a better score
QUICK_SPEED = 2  # below full effort, the rate is so many times higher, and the rounds fewer
MANY_NEW_ROWS = 50_000  # past this, one fold's models predict, since all would take too long
# One extreme row can make a nearly constant member look good at a huge weight. These prevent that.
PULL = 2.0  # of the blend's weights towards 0, in rows
MOST_WEIGHT = 1.1  # of all members together
MEMBERS: dict[str, dict[str, Any]] = {
    "shallow": {
        "num_leaves": 6,
        "min_data_in_leaf": 10,
        "lambda_l2": 5,
        "feature_fraction": 0.7,
        "cat_smooth": 30,
    },
    "random splits": {
        "extra_trees": True,
        "num_leaves": 31,
        "min_data_in_leaf": 5,
        "lambda_l2": 1,
        "min_data_per_group": 20,
    },
    # Steps follow a smooth target poorly at its extremes, where rows are few.
    "linear leaves": {
        "linear_tree": True,
        "num_leaves": 8,
        "linear_lambda": 1,
        "min_data_per_group": 20,
    },
}


class _Standard(NamedTuple):
    """Brings numbers to a mean of 0 and a deviation of 1, which the penalties are set for."""

    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, numbers: Floats, skipped: Flags | bool = False) -> "_Standard":
        """Measure each column. The `skipped` ones will be left as they are."""
        known = np.ma.masked_invalid(numbers)
        size = np.ma.filled(abs(known).max(axis=0), 0)
        size = np.where(size > 0, size, 1)  # dividing by it keeps the squares finite
        shrunk = known / size
        centre = np.ma.filled(np.mean(shrunk, axis=0), 0) * size
        scale = np.ma.filled(np.std(shrunk, axis=0), 0) * size
        return cls(
            centre=np.where(skipped, 0, centre),
            scale=np.where(skipped | (scale == 0), 1, scale),
        )

    def __call__(self, numbers: Floats) -> Floats:
        return np.asarray(numbers / self.scale - self.centre / self.scale)


@dataclass(frozen=True, repr=False)
class ValueModel:
    features: Features
    inputs: _Standard
    output: _Standard
    members: list[tuple[float, Blend]]  # each with its weight
    intercept: float
    ends: tuple[float, float]  # of the rare rows' values, standardized

    def __call__(self, draft: Draft) -> Floats:
        rows = draft.table(self.features.names)
        X = self.inputs(self.features.matrix(rows))
        values = np.full(len(X), self.intercept)
        for weight, member in self.members:
            values += weight * np.clip(member(X), *self.ends)
        return np.asarray(values * self.output.scale + self.output.centre)


class _Training(NamedTuple):
    """The rows that the members learn from, with `X` and `y` standardized."""

    X: Floats
    categorical: list[int]
    y: Floats
    weights: Floats
    folds: Ints


class _Member(NamedTuple):
    """One of the blend's models, which is fitted once for each fold."""

    parameters: dict[str, Any]
    used: Flags  # the training rows that it learns from


def learn_values(plan: Plan, label: int, options: Options) -> ValueModel | None:
    """A model of one rare stratum's values, or None if there is too little to learn from."""
    survey = plan.survey
    rows = _training_rows(plan, options.seed)
    sample = take_rows(survey.sample, rows)
    weights = plan.row_weights(sample)
    rare = (survey.labels[rows] == label) & (weights > 0)
    values = as_numbers(sample[survey.target.column])
    if not plan.features or rare.sum() < LEAST_RARE_ROWS or not np.ptp(values[rare]):
        return None

    groups, times = plan.groups_and_times()
    effort = min(options.effort, MOST_EFFORT)
    folds = assign_folds(rows, rare, groups, times, effort, options.seed)
    usable = [fold for fold in usable_folds(folds, rare, weights) if rare[folds != fold].sum() > 1]
    if not usable:
        return None

    values = _clip_far_values(values, rare)
    features = Features(sample, plan.features, most_levels=None)
    X = features.matrix(sample)
    inputs = _Standard.of(X, features.categorical)
    output = _Standard.of(values[rare])
    y = output(values)
    weights = weights / weights[rare].mean()
    categorical = np.flatnonzero(features.categorical).tolist()
    training = _Training(inputs(X), categorical, y, weights, folds)
    boosters_by_member = _fit_members(training, rare, usable, options)

    # The members are weighed by how they predict the rare rows that they have not seen.
    ends = float(y[rare].min()), float(y[rare].max())
    rows_by_fold = [np.flatnonzero(rare & (folds == fold)) for fold in usable]
    unseen = [
        _predict_unseen(boosters, training.X, rows_by_fold) for boosters in boosters_by_member
    ]
    scored = np.concatenate(rows_by_fold)
    blend, intercept = _fit_blend(np.clip(unseen, *ends).T, y[scored], weights[scored])

    kept_folds = 1 if plan.missing[label] > MANY_NEW_ROWS else len(usable)
    members = [
        (weight, _mean_of(boosters[:kept_folds]))
        for weight, boosters in zip(blend, boosters_by_member, strict=True)
        if weight
    ]
    return ValueModel(features, inputs, output, members, intercept, ends)


def _training_rows(plan: Plan, seed: int) -> Ints:
    """Rows of the plan's sample: a bounded number of each stratum, and none without a label."""
    survey = plan.survey
    affordable = MOST_CELLS // max(len(plan.features), 1)
    most = np.clip(affordable, LEAST_ROWS, MOST_ROWS)
    sizes = np.minimum(survey.target.tally(survey.labels), most)
    sizes[survey.target.no_label] = 0
    return pick_per_class(survey.labels, sizes, seed)


def _clip_far_values(values: Floats, rare: Flags) -> Floats:
    """A single huge value would leave nothing else to learn, and give all new rows the same one."""
    low, high = np.quantile(values[rare], [USUAL_SHARE, 1 - USUAL_SHARE])
    reach = FAR_SPANS * (high - low)
    clipped = values.clip(low - reach, high + reach)
    return np.where(rare & (reach > 0), clipped, values)


def _fit_members(
    training: _Training, rare: Flags, folds: list[int], options: Options
) -> list[list[lightgbm.Booster]]:
    """For each member, a booster for each of these folds."""
    # Each kind of model learns once from the rare rows alone, and once from all rows.
    weighted = training.weights > 0
    members = [
        _Member(parameters, used) for parameters in MEMBERS.values() for used in (rare, weighted)
    ]
    fit = partial(_fit_member, training, options)
    boosters = list(thread_map(options.n_jobs)(fit, product(members, folds)))
    return [boosters[start : start + len(folds)] for start in range(0, len(boosters), len(folds))]


def _predict_unseen(
    boosters: list[lightgbm.Booster], X: Floats, rows_by_fold: Sequence[Ints]
) -> Floats:
    """Each fold's rows, as predicted by the booster that was fitted without them."""
    predictions = []
    for booster, rows in zip(boosters, rows_by_fold, strict=True):
        predict = _mean_of([booster])
        predictions.append(predict(X[rows]))
    return np.concatenate(predictions)


def _mean_of(boosters: list[lightgbm.Booster]) -> Blend:
    return Blend(boosters, [1 / len(boosters)] * len(boosters), 0.0)


def _fit_member(
    training: _Training, options: Options, job: tuple[_Member, int]
) -> lightgbm.Booster:
    """Fit a member without one fold, whose rows tell it when to stop."""
    member, fold = job
    X, categorical, y, weights, folds = training
    speed = 1 if options.effort >= 1 else QUICK_SPEED
    params = {
        **LIGHTGBM,
        **member.parameters,
        "objective": "l2",
        "learning_rate": RATE * speed,
        "seed": (options.seed + fold) % 2**31,
        "feature_pre_filter": False,
    }
    train = member.used & (folds != fold)
    test = member.used & (folds == fold)
    rows = lightgbm.Dataset(
        X[train], y[train], weight=weights[train], categorical_feature=categorical, params=params
    )
    unseen = rows.create_valid(X[test], y[test], weight=weights[test])
    stop = lightgbm.early_stopping(PATIENCE // speed, verbose=False)
    return lightgbm.train(params, rows, MOST_ROUNDS // speed, [unseen], callbacks=[stop])


def _fit_blend(predictions: Floats, y: Floats, weights: Floats) -> tuple[list[float], float]:
    """Non-negative weights for the members, and an intercept, by ridge regression.

    `predictions` is (rows, members).
    """
    centres = np.average(predictions, axis=0, weights=weights)
    mean = np.average(y, weights=weights)
    roots = np.sqrt(weights)
    inputs = (predictions - centres) * roots[:, np.newaxis]
    outputs = (y - mean) * roots

    # The penalty takes the form of one more row for each member, whose output is 0.
    members = len(centres)
    inputs = np.vstack([inputs, PULL**0.5 * np.eye(members)])
    outputs = np.append(outputs, np.zeros(members))
    blend, _ = nnls(inputs, outputs)
    blend /= max(blend.sum() / MOST_WEIGHT, 1)
    return blend.tolist(), float(mean - centres @ blend)
