"""The pilot: a model that tells roughly which rows look rare, and is quick enough for all rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.guided.teacher import LIGHTGBM, LONGEST_STEP, TrainingRows
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Floats
from lvqfro.table.columns.features import Features
from lvqfro.table.favours import MOST_FAVOUR
from lvqfro.table.models.boosting import lightgbm
from lvqfro.table.picking import subsample
from lvqfro.table.values import take_rows

PILOT_ROWS = 20_000  # of the minority classes, and of the others
PILOT_ROUNDS = 20
PILOT = {
    "num_leaves": 15,
    "learning_rate": 0.3,
    "max_delta_step": LONGEST_STEP,
    "lambda_l2": 5,
    "min_data_in_leaf": 40,
}
# Thinning favours a row by this power of its probability. A higher one keeps too few easy rows.
FAVOUR_POWER = 0.4
LEAST_FAVOUR = 0.1  # so that no kept row has to stand for very many


@dataclass(frozen=True)
class Pilot:
    features: Features
    booster: lightgbm.Booster
    # Both are means over the rows of the classes that get no synthetic rows.
    mean_probability: float
    mean_power: float  # of the probability to FAVOUR_POWER

    def probabilities(self, rows: pa.Table) -> Floats:
        """Of being in a minority class."""
        return np.asarray(self.booster.predict(self.features.matrix(rows), num_threads=1))

    def favours(self, rows: pa.Table) -> Floats:
        """For majority rows: how many times as often as the average one they should be kept.

        Those that look rare mark the border, so a model misses them most.
        """
        powers = self.probabilities(rows) ** FAVOUR_POWER
        return np.clip(powers / self.mean_power, LEAST_FAVOUR, MOST_FAVOUR)


def fit_pilot(plan: Plan, features: Features, seed: int) -> Pilot:
    survey = plan.survey
    rare = np.isin(survey.labels, plan.raised).astype(np.int64)
    places, factors = subsample(rare, np.minimum(np.bincount(rare), PILOT_ROWS), seed)
    X = features.matrix(take_rows(survey.sample, places))
    is_rare = rare[places] == 1
    weights = survey.weights[places] * factors
    training = TrainingRows(X, features.categorical, is_rare, weights)
    booster = lightgbm.train(LIGHTGBM | PILOT, training.dataset(seed), PILOT_ROUNDS)

    probabilities = np.asarray(booster.predict(X[~is_rare], num_threads=1))
    mean_probability = np.average(probabilities, weights=weights[~is_rare])
    mean_power = np.average(probabilities**FAVOUR_POWER, weights=weights[~is_rare])
    return Pilot(features, booster, float(mean_probability), float(mean_power))
