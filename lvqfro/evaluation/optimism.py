"""A trial of a group or time column: would folds that ignore it flatter a small model?"""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lvqfro.evaluation.folds import Fold, Splitter, tested_rows
from lvqfro.evaluation.scoring.metrics import Goal, Scorer, Tested
from lvqfro.evaluation.scoring.models import Classifier, Training
from lvqfro.evaluation.scoring.sample import share_rows, strongest_columns
from lvqfro.table.arrays import Floats
from lvqfro.table.columns.roles import Column
from lvqfro.table.models.lookup import LIGHTGBM, find_model
from lvqfro.table.picking import subsample
from lvqfro.table.survey import Survey
from lvqfro.table.values import take_rows

FOLDS = 3
MOST_ROWS = 12_000  # keeps a trial to about a second
LEAST_RARE_ROWS = 30  # with fewer, no difference would be clear
LEAST_OPTIMISM = 4.0  # in points of ranking; less is not worth a coarser split
SIGNIFICANCE = 0.025
SMALL_MODEL = ["n_estimators=40", "learning_rate=0.15", "reg_lambda=1"]

GroupAndTime = tuple[str | None, str | None]


class Rankings(NamedTuple):
    optimistic: float
    honest: float


def optimism(
    survey: Survey, features: list[Column], loose: GroupAndTime, strict: GroupAndTime, seed: int
) -> Rankings | None:
    """The model's ranking of the same rows under two splits, if the first is clearly higher.

    Each split is given by the columns that its folds respect. Only `strict` has the one on trial.
    """
    loose_group, loose_time = loose
    strict_group, strict_time = strict
    survey = _bounded(survey, strict_group, seed)
    names = [column.name for column in features]
    loose_splitter = Splitter.of(survey, names, loose_group, loose_time, seed)
    strict_splitter = Splitter.of(survey, names, strict_group, strict_time, seed)
    loose_folds = loose_splitter.folds(FOLDS)
    strict_folds = strict_splitter.folds(FOLDS)
    rows = np.intersect1d(tested_rows(loose_folds), tested_rows(strict_folds))

    # The largest class against the rest keeps the trial quick with any number of classes.
    labels = (survey.labels != survey.target.largest).astype(int)
    if not features or np.bincount(labels[rows], minlength=2).min() < LEAST_RARE_ROWS:
        return None

    training = Training(survey.sample, labels, np.ones(len(labels)))
    tested = Tested(rows, labels[rows], survey.weights[rows], loose_splitter.clusters(rows))
    scorer = Scorer(tested, scored=np.array([1]), largest=0, goal=Goal(), seed=seed)
    with warnings.catch_warnings(action="ignore"):
        features = strongest_columns(survey.sample, labels, features)
        loose_probabilities = _out_of_fold(training, loose_folds, features, seed)[rows]
        strict_probabilities = _out_of_fold(training, strict_folds, features, seed)[rows]
    optimistic = scorer.score(loose_probabilities, tested.labels)["ranking"]
    honest = scorer.score(strict_probabilities, tested.labels)["ranking"]
    if not scorer.exceeds(optimistic - honest, SIGNIFICANCE, LEAST_OPTIMISM):
        return None
    return Rankings(optimistic[0], honest[0])


def _out_of_fold(
    training: Training, folds: list[Fold], features: list[Column], seed: int
) -> Floats:
    """The probabilities as (training rows, 2). They are 0 for a row that no fold tests."""
    classifier = Classifier(find_model(LIGHTGBM, SMALL_MODEL), classes=2, seed=seed)
    probabilities = np.zeros((len(training.labels), 2))
    for train, test in folds:
        test_rows = take_rows(training.rows, test)
        probabilities[test] = classifier.predict(training.take(train), test_rows, features)
    return probabilities


def _bounded(survey: Survey, group: str | None, seed: int) -> Survey:
    """A sample of about `MOST_ROWS` rows. Groups stay whole, or their leak would not show."""
    if group:
        units = Splitter.of(survey, [], group, None, seed).units
        rows_by_unit = np.argsort(units, kind="stable")
        return survey.take(np.sort(rows_by_unit[:MOST_ROWS]))
    sizes = share_rows(np.bincount(survey.labels), MOST_ROWS)
    places, factors = subsample(survey.labels, sizes, seed)
    return replace(survey.take(places), weights=survey.weights[places] * factors)
