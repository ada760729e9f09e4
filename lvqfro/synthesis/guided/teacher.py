"""The guided method's teacher: a small ensemble that estimates each row's odds of a class."""

from collections.abc import Callable
from functools import partial
from itertools import product
from operator import call
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from lvqfro.synthesis.guided.linear import additive_terms, fit_logits, log_loss
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.clocks import as_times
from lvqfro.table.mappers import Mapper
from lvqfro.table.models.boosting import lightgbm
from lvqfro.table.models.trees import Blend, load_booster
from lvqfro.table.picking import positions
from lvqfro.table.threads import one_blas_thread
from lvqfro.table.values import Values, as_codes

FOLDS = 5
# The learning rate by the table's cells. The mean over members and folds smooths a fast one.
RATES = {20_000: 0.1, 180_000: 0.3, 2_500_000: 0.4}
GENTLE_CELLS = 180_000  # below this, the gentle members join
MOST_LEARNING = 40  # rounds × rate
PATIENCE = 1.2  # rounds × rate without a better score. Those trees are kept: the mean likes them
LEAST_PATIENCE = 4  # in rounds
LONGEST_STEP = 1.5  # of a leaf, in logits. At a fast rate, a leaf of rare rows would overshoot
MOST_BINS = 5_000  # over all columns, as the search for splits costs by the bin
PULL = 5.0  # how strongly the blend is pulled towards its prior weights
LINEAR_WEIGHT = 0.4  # in that prior, where the trees share the rest
LINEAR_CELLS = 600_000  # on a larger table the trees need no help
FULL_EFFORT_CELLS = 400_000  # past this, the teacher has fewer folds
LEAST_COLUMNS = 20  # rows cost time in a narrow table too
LEAST_EFFORT = 0.6

Logits = Callable[[Floats], Floats]  # of rows of a matrix

# One thread per model: the folds run side by side, and no result depends on the thread count.
LIGHTGBM = {"objective": "binary", "verbose": -1, "num_threads": 1, "force_row_wise": True}
# No one shape of tree suits all tables, so the blend chooses among these.
MEMBERS: dict[str, dict[str, Any]] = {
    "deep": {"num_leaves": 63, "min_data_in_leaf": 10, "lambda_l2": 1},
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
}
# A small table can afford these too, and its noise calls for them.
GENTLE_MEMBERS: dict[str, dict[str, Any]] = {
    "random splits": {
        "extra_trees": True,
        "num_leaves": 31,
        "min_data_in_leaf": 10,
        "lambda_l2": 5,
        "feature_fraction": 0.6,
    },
    "stumps": {"num_leaves": 3, "lambda_l2": 3, "min_data_per_group": 30, "max_cat_to_onehot": 8},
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
    teachers: int = 1  # how many classes of the table get one

    @property
    def scaled_weights(self) -> Floats:
        """The class's rows weigh 1 on average, which is what the penalties are set for."""
        return np.asarray(self.weights / (self.weights[self.in_class].mean() or 1))

    def dataset(self, seed: int) -> lightgbm.Dataset:
        weights = self.scaled_weights
        bins = bins_for(self.X.shape[1] * np.sqrt(self.teachers))
        return lightgbm.Dataset(
            self.X,
            self.in_class.astype(np.float32),
            weight=weights if np.ptp(weights) else None,
            categorical_feature=np.flatnonzero(self.categorical).tolist(),
            params=LIGHTGBM | {"feature_pre_filter": False, "max_bin": bins, "seed": seed % 2**31},
        ).construct()


class Estimates(NamedTuple):
    logits: Floats  # per row, from all folds' models
    importance: Floats  # per column; they add up to at most 1
    predict: Logits  # for other rows
    unseen: Floats | None = None  # per row, from the models that did not learn it; else NaN


class _Member(NamedTuple):
    """One kind of model, fitted without each fold in turn."""

    logits: Floats  # (folds, rows)
    boosters: list[lightgbm.Booster]  # whose mean stands for it


def effort_for(teachers: int, rows: int, columns: int) -> float:
    return float(np.clip(FULL_EFFORT_CELLS / (teachers * _cells(rows, columns)), LEAST_EFFORT, 1))


def bins_for(columns: float) -> int:
    return int(np.clip(MOST_BINS / columns, 31, 255))


def _cells(rows: int, columns: int) -> int:
    return rows * max(columns, LEAST_COLUMNS)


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


def usable_folds(folds: Ints, in_class: Flags, weights: Floats) -> list[int]:
    """Those with both kinds of row to test on, and to train on. A row of no weight is none."""
    folds = folds[weights > 0]
    in_class = in_class[weights > 0]

    def has_both(side: Flags) -> bool:
        return bool(0 < in_class[side].sum() < side.sum())

    return [n for n in np.unique(folds).tolist() if has_both(folds == n) and has_both(folds != n)]


@one_blas_thread()
def teach(
    training: TrainingRows, folds: Ints, effort: float, seed: int, threads: Mapper
) -> Estimates:
    usable = usable_folds(folds, training.in_class, training.weights)
    members, prior = _fit_members(training, {n: folds != n for n in usable}, effort, seed, threads)

    # The blend is fitted on each row's logits from the fold that did not learn it. They are
    # centred, so that the pull on the weights does not move the intercept.
    by_fold = np.array([member.logits for member in members])  # (members, folds, rows)
    tested = np.flatnonzero(np.isin(folds, usable))
    unseen = by_fold[:, np.searchsorted(usable, folds[tested]), tested].T
    centre = unseen.mean(axis=0)
    in_class = training.in_class[tested]
    *blend, intercept = fit_blend(
        unseen - centre, in_class, training.scaled_weights[tested], prior, centre.mean()
    )
    unseen_blend = np.full(len(folds), np.nan)
    unseen_blend[tested] = (unseen - centre) @ blend + intercept

    # A column's importance is its share of each member's gain, weighted as in the blend.
    gains = np.array([sum(b.feature_importance("gain") for b in m.boosters) for m in members])
    importance = np.dot(blend, gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-12))
    boosters = []
    weights = []
    for member, weight in zip(members, blend, strict=True):
        if weight:
            boosters += member.boosters
            weights += [float(weight / len(member.boosters))] * len(member.boosters)

    # Parents go by the mean over all folds, which is what the stored teacher would say of them.
    return Estimates(
        (by_fold.mean(axis=1).T - centre) @ blend + intercept,
        importance / max(sum(blend), 1e-12),
        Blend(boosters, weights, float(intercept - centre @ blend)),
        unseen_blend,
    )


def _fit_members(
    training: TrainingRows, learned: dict[int, Flags], effort: float, seed: int, threads: Mapper
) -> tuple[list[_Member], Floats]:
    """The members, and the weights that the blend is pulled towards. `learned` is by fold."""
    cells = _cells(*training.X.shape) / effort
    rate = float(np.interp(np.log(cells), np.log([*RATES]), [*RATES.values()]))
    dataset = training.dataset(seed)
    kinds = MEMBERS | (GENTLE_MEMBERS if cells < GENTLE_CELLS else {})
    jobs = [
        partial(_fit_trees, dataset, learned[n], member | {"seed": (seed + n) % 2**31}, rate)
        for member, n in product(kinds.values(), learned)
    ]
    prior = np.full(len(kinds), 1 / len(kinds))
    if has_linear := training.X.size <= LINEAR_CELLS:
        # It is the longest job, so it starts first.
        jobs.insert(0, partial(_fit_linear, training, dataset, np.array([*learned.values()])))
        prior = np.append(LINEAR_WEIGHT, prior * (1 - LINEAR_WEIGHT))
    fitted = list(threads(call, jobs))
    members = [fitted.pop(0)] if has_linear else []
    for start in range(0, len(fitted), len(learned)):
        logits, boosters = zip(*fitted[start : start + len(learned)], strict=True)
        members.append(_Member(np.vstack(logits), [own for (own,) in boosters]))
    return members, prior


def _fit_trees(
    dataset: lightgbm.Dataset, learned: Flags, member: dict[str, Any], rate: float
) -> _Member:
    """In one fold, which stops it."""
    params = LIGHTGBM | member | {"learning_rate": rate, "max_delta_step": LONGEST_STEP}
    train, test = (dataset.subset(np.flatnonzero(side).tolist()) for side in (learned, ~learned))
    stop = lightgbm.early_stopping(max(round(PATIENCE / rate), LEAST_PATIENCE), verbose=False)
    rounds = round(MOST_LEARNING / rate)
    logits = np.empty((1, len(learned)))
    booster = lightgbm.train(
        params, train, rounds, [test], callbacks=[stop], keep_training_booster=True
    )

    def collect(probabilities: Floats, rows: lightgbm.Dataset) -> list[Any]:
        logits[0, rows.used_indices] = logit(probabilities.clip(1e-15, 1 - 1e-15))
        return []

    # Training has already scored every row, and a metric is the way to get at those scores.
    booster.eval_train(collect)
    booster.eval_valid(collect)
    return _Member(logits, [load_booster(booster.model_to_string(-1))])


def _fit_linear(training: TrainingRows, dataset: lightgbm.Dataset, learned: Flags) -> _Member:
    """In all folds at once."""
    terms = additive_terms(training.X, training.categorical)
    logits = fit_logits(terms, training.in_class, training.scaled_weights * learned)
    rows = dataset.subset(list(range(len(training.X)))).construct()
    rows.set_label(logits.mean(axis=0))
    return _Member(logits, [lightgbm.train(LIGHTGBM | LINEAR_COPY, rows)])


def fit_blend(
    logits: Floats,
    in_class: Flags,
    weights: Floats,
    prior: Floats,
    start: float,
    pull: float = PULL,
) -> Floats:
    """Non-negative weights for the members' centred logits, and an intercept, by log loss."""
    count = logits.shape[1]

    def loss(blend: Floats) -> tuple[float, Floats]:
        offset = blend[:-1] - prior
        fit, errors = log_loss(logits @ blend[:-1] + blend[-1], in_class, weights)
        slope = np.append(errors @ logits + 2 * pull * offset, errors.sum())
        return fit + pull * float(offset @ offset), slope

    bounds = [(0, None)] * count + [(None, None)]
    return np.asarray(minimize(loss, [*prior, start], jac=True, bounds=bounds).x)
