"""What a user who tunes would have: a regularized LightGBM that stops early on real rows."""

import numpy as np
import pandas as pd

from lvqfro.evaluation.scoring.models import HIGHEST_RATE, share_of_rounds
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.models.boosting import lightgbm

REGULARIZED = {
    "num_leaves": 15,
    "min_data_in_leaf": 20,
    "lambda_l2": 5,
    "feature_fraction": 0.7,
    "verbose": -1,
    "num_threads": 1,
    "force_row_wise": True,
    "deterministic": True,
}
RATE = 0.1
MOST_ROUNDS = 400
PATIENCE = 20  # rounds without a better log loss
LEAST_PATIENCE = 3  # with many classes, both the rounds and the patience shrink


def fit_early_stopped(
    X: pd.DataFrame,
    labels: Ints,
    weights: Floats,
    classes: int,
    stopping: tuple[Ints, Ints],
    seed: int,
) -> lightgbm.Booster:
    """Find the best number of rounds, and then train on all rows for that many.

    `stopping` holds two sets of rows of X: those to train on, and those that stop the training.
    """
    share = share_of_rounds(classes)
    parameters = REGULARIZED | {
        "objective": "binary" if classes == 2 else "multiclass",
        "num_class": 1 if classes == 2 else classes,
        "learning_rate": min(RATE / share, HIGHEST_RATE),
        "seed": seed % 2**31,
    }
    all_rows = lightgbm.Dataset(X, labels, weight=weights, params=parameters).construct()
    train_rows, stop_rows = stopping
    train_set = all_rows.subset(train_rows.tolist())
    stop_set = all_rows.subset(stop_rows.tolist())

    most_rounds = round(MOST_ROUNDS * share)
    patience = max(round(PATIENCE * share), LEAST_PATIENCE)
    stop_early = lightgbm.early_stopping(patience, verbose=False)
    stopped = lightgbm.train(parameters, train_set, most_rounds, [stop_set], callbacks=[stop_early])
    return lightgbm.train(parameters, all_rows, stopped.best_iteration)


def class_probabilities(booster: lightgbm.Booster, X: pd.DataFrame) -> Floats:
    """The probabilities as (rows, classes), although a binary booster gives only the second's."""
    probabilities = np.asarray(booster.predict(X, num_threads=1))
    if probabilities.ndim == 1:
        return np.column_stack([1 - probabilities, probabilities])
    return probabilities
