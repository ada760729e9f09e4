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


def fit_early_stopped(
    X: pd.DataFrame,
    labels: Ints,
    weights: Floats,
    classes: int,
    stopping: tuple[Ints, Ints],
    seed: int,
) -> lightgbm.Booster:
    """`stopping` has the rows to train and to stop on. All rows then get that many rounds."""
    share = share_of_rounds(classes)
    parameters = REGULARIZED | {
        "objective": "binary" if classes == 2 else "multiclass",
        "num_class": 1 if classes == 2 else classes,
        "learning_rate": min(RATE / share, HIGHEST_RATE),
        "seed": seed % 2**31,
    }
    rows = lightgbm.Dataset(X, labels, weight=weights, params=parameters).construct()
    train, stop = (rows.subset(side.tolist()) for side in stopping)
    patience = lightgbm.early_stopping(max(round(PATIENCE * share), 3), verbose=False)
    trial = lightgbm.train(
        parameters, train, round(MOST_ROUNDS * share), [stop], callbacks=[patience]
    )
    return lightgbm.train(parameters, rows, trial.best_iteration)


def class_probabilities(booster: lightgbm.Booster, X: pd.DataFrame) -> Floats:
    found = np.asarray(booster.predict(X, num_threads=1))
    return np.column_stack([1 - found, found]) if found.ndim == 1 else found
