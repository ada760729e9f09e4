"""The guided method's teacher: a small ensemble that estimates each row's odds of a class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from operator import call
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.core.boosting import lightgbm
from lvqfro.core.picking import positions
from lvqfro.methods.linear import additive_terms, fit_logits
from lvqfro.table.blocks import Mapper
from lvqfro.table.clocks import as_times
from lvqfro.table.values import Values, as_codes

FOLDS = 5
RATE = 0.1
MOST_ROUNDS = 400
PATIENCE = 18  # rounds without a better score
PULL = 5.0  # how strongly the blend is pulled towards its prior weights
LINEAR_WEIGHT = 0.4  # in that prior, where the trees share the rest
LINEAR_CELLS = 600_000  # on a larger table the trees need no help
FULL_EFFORT_CELLS = 400_000  # past this, the teacher has fewer folds and learns faster
LEAST_COLUMNS = 20  # rows cost time in a narrow table too
LEAST_EFFORT = 0.6

Logits = Callable[[Floats], Floats]  # of rows of a matrix

# One thread per model: the folds run side by side, and no result depends on the thread count.
LIGHTGBM = {"objective": "binary", "verbose": -1, "num_threads": 1, "force_col_wise": True}
# No one shape of tree suits all tables, so the blend chooses among these.
MEMBERS: dict[str, dict[str, Any]] = {
    "deep": {"num_leaves": 63, "min_data_in_leaf": 10, "lambda_l2": 1},
    "random splits": {
        "extra_trees": True,
        "num_leaves": 31,
        "min_data_in_leaf": 10,
        "lambda_l2": 5,
        "feature_fraction": 0.6,
    },
    "rare categories": {
        "num_leaves": 48,
        "min_data_in_leaf": 5,
        "lambda_l2": 1,
        "feature_fraction_bynode": 0.6,
        "min_data_per_group": 20,
        "cat_smooth": 5,
        "metric": "average_precision",
    },
    "shallow": {
        "num_leaves": 8,
        "lambda_l2": 5,
        "feature_fraction": 0.6,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "cat_smooth": 30,
    },
    "stumps": {
        "num_leaves": 3,
        "lambda_l2": 3,
        "learning_rate": 2 * RATE,
        "min_data_per_group": 30,
        "max_cat_to_onehot": 8,
    },
}
# Trees that copy the linear member, so that a teacher is stored as trees alone.
LINEAR_COPY = {
    "objective": "l2",
    "num_leaves": 12,
    "learning_rate": 0.3,
    "num_iterations": 60,
    "min_data_in_leaf": 5,
    "min_data_per_group": 5,
    "cat_smooth": 1,
    "cat_l2": 1,
}


class TrainingRows(NamedTuple):
    """The rows that a teacher learns from."""

    X: Floats
    categorical: Flags
    in_class: Flags
    weights: Floats

    @property
    def scaled_weights(self) -> Floats:
        """The class's rows weigh 1 on average, which is what the penalties are set for."""
        return np.asarray(self.weights / (self.weights[self.in_class].mean() or 1))

    def dataset(self, seed: int) -> lightgbm.Dataset:
        weights = self.scaled_weights
        return lightgbm.Dataset(
            self.X,
            self.in_class.astype(np.float32),
            weight=weights if np.ptp(weights) else None,
            categorical_feature=np.flatnonzero(self.categorical).tolist(),
            params=LIGHTGBM | {"feature_pre_filter": False, "seed": seed % 2**31},
        ).construct()


class Estimates(NamedTuple):
    logits: Floats  # per row, from all folds' models
    importance: Floats  # per column; they add up to at most 1
    predict: Logits  # for other rows


@dataclass(frozen=True)
class Blend:
    """A weighted sum of boosters' raw scores."""

    boosters: list[lightgbm.Booster]
    weights: list[float]
    intercept: float

    def __call__(self, X: Floats) -> Floats:
        scores = np.full(len(X), self.intercept)
        for booster, weight in zip(self.boosters, self.weights, strict=True):
            scores += weight * np.asarray(booster.predict(X, raw_score=True, num_threads=1))
        return scores


def effort_for(teachers: int, rows: int, columns: int) -> float:
    cells = teachers * rows * max(columns, LEAST_COLUMNS)
    return float(np.clip(FULL_EFFORT_CELLS / cells, LEAST_EFFORT, 1))


def assign_folds(
    rows: Ints,
    in_class: Flags,
    groups: Values | None,
    times: Values | None,
    effort: float,
    seed: int,
) -> Ints:
    """The fold of each of these rows. Groups stay whole, and with times a fold is a stretch."""
    units = np.arange(len(rows))
    if groups is not None:
        codes = as_codes(groups)[0][rows]
        units = np.unique(np.where(codes < 0, -1 - units, codes), return_inverse=True)[1]
    members = np.bincount(units, in_class)
    if times is not None:
        keys = np.full(len(members), np.inf)
        np.fmin.at(keys, units, as_times(times)[rows])
    else:
        keys = np.random.default_rng([seed, 5]).random(len(members))
    # Cutting the ordered units by their rows of the class gives each fold its share of those.
    places = positions(keys, members)
    count = max(round(FOLDS * effort), 2)
    return np.asarray(np.minimum(places * count, count - 1).astype(np.int64)[units])


def usable_folds(folds: Ints, in_class: Flags) -> list[int]:
    """Those with both kinds of row to test on, and to train on."""

    def has_both(side: Flags) -> bool:
        return bool(0 < in_class[side].sum() < side.sum())

    return [n for n in np.unique(folds).tolist() if has_both(folds == n) and has_both(folds != n)]


def teach(
    training: TrainingRows, folds: Ints, effort: float, seed: int, threads: Mapper
) -> Estimates:
    usable = usable_folds(folds, training.in_class)
    dataset, prior = training.dataset(seed), np.full(len(MEMBERS), 1 / len(MEMBERS))
    fit = partial(_fit_member, training.X, dataset, folds, effort, seed)
    jobs = [partial(fit, job) for job in product(MEMBERS.values(), usable)]
    if training.X.size <= LINEAR_CELLS:
        terms = additive_terms(training.X, training.categorical)
        jobs += [partial(_fit_linear, training, terms, folds != fold) for fold in usable]
        prior = np.append(prior * (1 - LINEAR_WEIGHT), LINEAR_WEIGHT)
    logits, gains, boosters = zip(*threads(call, jobs), strict=True)
    by_fold = np.reshape(logits, (len(prior), len(usable), -1))
    tested = np.flatnonzero(np.isin(folds, usable))
    unseen = by_fold[:, np.searchsorted(usable, folds[tested]), tested].T
    centre, in_class = unseen.mean(axis=0), training.in_class[tested]
    *blend, intercept = _fit_blend(
        unseen - centre, in_class, training.weights[tested], prior, centre.mean()
    )
    shares = np.reshape(gains, (len(prior), len(usable), -1)).sum(axis=1)
    importance = np.dot(blend, shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-12))
    weights = np.repeat(blend, len(usable)) / len(usable)
    used = np.flatnonzero(weights)
    return Estimates(
        (by_fold.mean(axis=1).T - centre) @ blend + intercept,
        importance / max(sum(blend), 1e-12),
        Blend(
            [boosters[n] for n in used], weights[used].tolist(), float(intercept - centre @ blend)
        ),
    )


def _fit_member(
    X: Floats,
    dataset: lightgbm.Dataset,
    folds: Ints,
    effort: float,
    seed: int,
    job: tuple[dict[str, Any], int],
) -> tuple[Floats, Floats, lightgbm.Booster]:
    """Every row's logit from one member in one fold, and each column's gain."""
    member, fold = job
    rate = member.get("learning_rate", RATE) / max(effort, 0.5)
    params = LIGHTGBM | member | {"learning_rate": rate, "seed": (seed + fold) % 2**31}
    train, test = (
        dataset.subset(np.flatnonzero(s).tolist()) for s in (folds != fold, folds == fold)
    )
    stop = lightgbm.early_stopping(max(round(PATIENCE * effort), 8), verbose=False)
    rounds = round(MOST_ROUNDS * max(effort, 0.5) ** 2)
    booster = lightgbm.train(params, train, rounds, valid_sets=[test], callbacks=[stop])
    logits = np.asarray(booster.predict(X, raw_score=True, num_threads=1))
    return logits, booster.feature_importance("gain"), booster


def _fit_linear(
    training: TrainingRows, terms: sparse.csr_array, learned: Flags
) -> tuple[Floats, Floats, lightgbm.Booster]:
    """As `_fit_member`."""
    logits = fit_logits(terms, training.in_class, training.scaled_weights * learned)
    codes, params = np.flatnonzero(training.categorical).tolist(), LIGHTGBM | LINEAR_COPY
    rows = lightgbm.Dataset(training.X, logits, categorical_feature=codes, params=params)
    booster = lightgbm.train(params, rows)
    return logits, booster.feature_importance("gain"), booster


def _fit_blend(
    logits: Floats, in_class: Flags, weights: Floats, prior: Floats, start: float
) -> Floats:
    """Non-negative weights for the members' centred logits, and an intercept, by log loss."""
    count, weights = logits.shape[1], weights / (weights[in_class].mean() or 1)

    def loss(blend: Floats) -> tuple[float, Floats]:
        z, offset = np.einsum("rm,m->r", logits, blend[:-1]) + blend[-1], blend[:-1] - prior
        errors = weights * (expit(z) - in_class)
        slope = np.append(np.einsum("r,rm->m", errors, logits) + 2 * PULL * offset, errors.sum())
        return (weights * (np.logaddexp(0, z) - in_class * z)).sum() + PULL * offset @ offset, slope

    bounds = [(0, None)] * count + [(None, None)]
    return np.asarray(minimize(loss, [*prior, start], jac=True, bounds=bounds).x)
