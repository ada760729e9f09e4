"""Our best model of one class: three kinds of boosted trees, blended as unseen rows favour.

Each kind is stopped early in the folds, and then refitted to all rows. On a small table, the guided
method's teacher joins them.
"""

from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import logit

from lvqfro.estimators.trained import ClassTrees, TargetCodes
from lvqfro.evaluation.folds import Fold, tested_rows
from lvqfro.synthesis.guided.teacher import (
    LONGEST_STEP,
    Estimates,
    TrainingRows,
    bins_for,
    effort_for,
    fit_blend,
    teach,
    usable_folds,
)
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.mappers import Mapper
from lvqfro.table.models.boosting import lightgbm
from lvqfro.table.models.trees import Blend, one_openmp_thread
from lvqfro.table.picking import scramble

MOST_ROUNDS = 800
LEAST_ROUNDS = 10
PATIENCE = 15  # rounds without a better log loss
ROUNDS_BY_ROWS = 0.45  # the best number of rounds grows as this power of the rows
PULL = 10.0  # how strongly the blend is pulled towards its prior weights
TEACHER_WEIGHT = 0.5  # in that prior
ENCODING_FOLDS = 5
PRIOR_ROWS = 20  # a category with so many rows gets half of its own share, and half of the table's

# One thread per model: they run side by side, and no result depends on the thread count.
SHARED = {
    "objective": "binary",
    "verbose": -1,
    "num_threads": 1,
    "force_row_wise": True,
    "max_delta_step": LONGEST_STEP,
}


class Member(NamedTuple):
    # How it sees a category: as a set of names, as its rank among them, or also as its class share.
    categories: Literal["names", "ranks", "shares"]
    parameters: dict[str, Any]


MEMBERS = [
    # Deep trees find a rich signal, and ranks suit codes in which neighbours are alike.
    Member(
        "ranks",
        {
            "learning_rate": 0.1,
            "num_leaves": 127,
            "min_data_in_leaf": 15,
            "lambda_l2": 5,
            "feature_fraction_bynode": 0.4,
        },
    ),
    # Class shares let trees use hundreds of categories without learning them by heart.
    Member(
        "shares",
        {
            "learning_rate": 0.1,
            "num_leaves": 31,
            "min_data_in_leaf": 50,
            "lambda_l2": 20,
            "feature_fraction": 0.6,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
        },
    ),
    # Random splits give smooth estimates where the signal is weak.
    Member(
        "names",
        {
            "learning_rate": 0.12,
            "extra_trees": True,
            "num_leaves": 48,
            "min_data_in_leaf": 10,
            "min_data_per_group": 20,
            "lambda_l2": 5,
            "feature_fraction": 0.6,
        },
    ),
]


class Blended(NamedTuple):
    trees: ClassTrees
    unseen: Floats  # the logits of the folds' test rows, in the folds' order


class _Stopped(NamedTuple):
    """One member in one fold."""

    unseen: Floats  # the logits of the fold's test rows
    rounds: float  # that all rows would need


@dataclass(frozen=True)
class Blender:
    training: TrainingRows
    levels: dict[int, int]  # by a categorical feature's place: how many categories it has
    units: Ints  # a key per row; related rows share one
    folds: list[Fold]
    seed: int

    def fit(self, teacher_folds: Ints | None, threads: Mapper) -> Blended:
        """`teacher_folds` has each row's fold for the teacher, if that is to join."""
        in_class = self.training.in_class
        weights = self.training.scaled_weights
        tested = tested_rows(self.folds)
        if not 0 < in_class[tested].sum() < len(tested):
            return self._constant(len(tested))

        # Each member, and any teacher, gives its logits for rows that it has not seen.
        by_member = self._stop_members(threads)
        logits = [np.concatenate([stopped.unseen for stopped in member]) for member in by_member]
        prior = np.full(len(MEMBERS), 1 / len(MEMBERS))
        teacher = self._teacher(teacher_folds, threads)
        if teacher:
            assert teacher.unseen is not None
            by_teacher = np.where(np.isnan(teacher.unseen), teacher.logits, teacher.unseen)
            logits.append(by_teacher[tested])
            prior = np.append(prior * (1 - TEACHER_WEIGHT), TEACHER_WEIGHT)

        # The blend's weights and its intercept also calibrate it.
        unseen = np.column_stack(logits)  # (tested rows, members and any teacher)
        centre = unseen.mean(axis=0)
        *blend, centred_intercept = fit_blend(
            unseen - centre, in_class[tested], weights[tested], prior, centre.mean(), PULL
        )
        intercept = float(centred_intercept - centre @ blend)

        # The widest booster sets the matrix's width, so even a member of no weight is refitted.
        rounds = [fmean(stopped.rounds for stopped in member) for member in by_member]
        boosters = list(threads(self._refit, zip(MEMBERS, rounds, strict=True)))
        trees = _merge(boosters, blend, intercept, teacher)
        every_row = np.arange(len(in_class))
        return Blended(ClassTrees(self._target_codes(every_row), trees), unseen @ blend + intercept)

    def _stop_members(self, threads: Mapper) -> list[list[_Stopped]]:
        """For each member, its result in each fold."""
        stopped = list(threads(self._stop_early, product(MEMBERS, self.folds)))
        count = len(self.folds)
        return [stopped[start : start + count] for start in range(0, len(stopped), count)]

    def _constant(self, rows: int) -> Blended:
        """A class that no fold can test gets its share of the rows."""
        share = np.average(self.training.in_class, weights=self.training.weights)
        level = float(logit(np.clip(share, 1e-9, 1 - 1e-9)))
        return Blended(ClassTrees([], Blend([], [], level)), np.full(rows, level))

    def _teacher(self, folds: Ints | None, threads: Mapper) -> Estimates | None:
        training = self.training
        if folds is None or not usable_folds(folds, training.in_class, training.weights):
            return None
        effort = effort_for(training.teachers, *training.X.shape)
        return teach(training, folds, effort, self.seed, threads)

    def _stop_early(self, job: tuple[Member, Fold]) -> _Stopped:
        member, fold = job
        X_test = self.training.X[fold.test]
        if member.categories == "shares":
            shares = [codes(X_test) for codes in self._target_codes(fold.train)]
            X_test = np.column_stack([X_test, *shares])
        train = self._dataset(member, fold.train)
        test = train.create_valid(
            X_test, self.training.in_class[fold.test], self._weights(fold.test)
        )
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        with one_openmp_thread():
            booster = lightgbm.train(
                self._parameters(member), train, MOST_ROUNDS, [test], callbacks=[stop]
            )
        unseen = np.asarray(booster.predict(X_test, raw_score=True, num_threads=1))
        growth = len(self.units) / len(fold.train)
        return _Stopped(unseen, booster.best_iteration * growth**ROUNDS_BY_ROWS)

    def _refit(self, job: tuple[Member, float]) -> lightgbm.Booster:
        member, rounds = job
        rows = self._dataset(member, np.arange(len(self.units)))
        with one_openmp_thread():
            return lightgbm.train(self._parameters(member), rows, max(round(rounds), LEAST_ROUNDS))

    def _parameters(self, member: Member) -> dict[str, Any]:
        bins = bins_for(self.training.X.shape[1])
        return SHARED | member.parameters | {"max_bin": bins, "seed": self.seed % 2**31}

    def _weights(self, rows: Ints) -> Floats | None:
        """These rows' weights, or None if all rows weigh the same."""
        weights = self.training.scaled_weights
        return weights[rows] if np.ptp(weights) else None

    def _dataset(self, member: Member, rows: Ints) -> lightgbm.Dataset:
        X = self.training.X[rows]
        if member.categories == "shares":
            X = np.column_stack([X, self._unseen_shares(rows)])
        return lightgbm.Dataset(
            X,
            self.training.in_class[rows],
            weight=self._weights(rows),
            categorical_feature=list(self.levels) if member.categories == "names" else [],
            params=self._parameters(member),
        )

    def _unseen_shares(self, rows: Ints) -> Floats:
        """The class's share in each row's categories, as (rows, categorical features).

        A row's shares come from rows of other units, so that they do not give its label away.

        scikit-learn's TargetEncoder does the same, but takes neither weights nor groups.
        """
        shares = np.empty((len(rows), self.training.categorical.sum()))
        fold_of_row = scramble(self.units[rows], self.seed) % ENCODING_FOLDS
        for fold in range(ENCODING_FOLDS):
            in_fold = fold_of_row == fold
            X = self.training.X[rows[in_fold]]
            for column, codes in enumerate(self._target_codes(rows[~in_fold])):
                shares[in_fold, column] = codes(X)
        return shares

    def _target_codes(self, rows: Ints) -> list[TargetCodes]:
        """For each categorical feature, the class's share in each category, among these rows."""
        weights = self.training.scaled_weights[rows]
        class_weights = weights * self.training.in_class[rows]
        overall_share = class_weights.sum() / (weights.sum() or 1)
        target_codes = []
        for place, levels in self.levels.items():
            # A blank gets the code after the last category's.
            codes = np.nan_to_num(self.training.X[rows, place], nan=levels).astype(np.intp)
            class_totals = np.bincount(codes, class_weights, levels + 1)
            totals = np.bincount(codes, weights, levels + 1)
            shares = (class_totals + PRIOR_ROWS * overall_share) / (totals + PRIOR_ROWS)
            target_codes.append(TargetCodes(place, shares))
        return target_codes


def _merge(
    boosters: list[lightgbm.Booster],
    blend: list[float],
    intercept: float,
    teacher: Estimates | None,
) -> Blend:
    """One sum of trees. `blend` has a weight for each member's booster, and last any teacher's."""
    factors = [float(weight) for weight in blend[: len(MEMBERS)]]
    if teacher:
        assert isinstance(teacher.predict, Blend)
        teacher_weight = blend[-1]
        boosters = [*boosters, *teacher.predict.boosters]
        factors += [float(teacher_weight * weight) for weight in teacher.predict.weights]
        intercept += teacher_weight * teacher.predict.intercept
    return Blend(boosters, factors, float(intercept)).merged()
