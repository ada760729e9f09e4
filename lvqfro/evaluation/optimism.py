"""A trial of a group or time column: would folds that ignore it flatter a small model?"""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lvqfro.evaluation.folds import Fold, Splitter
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
    """The model's ranking of the same rows under two splits, if the first is clearly higher."""
    survey = _bounded(survey, strict[0], seed)
    names = [column.name for column in features]
    splitters = [Splitter.of(survey, names, *by, seed) for by in (loose, strict)]
    folds = [splitter.folds(FOLDS) for splitter in splitters]
    first, second = (np.hstack([np.arange(0), *(fold.test for fold in own)]) for own in folds)
    rows = np.intersect1d(first, second)
    # The largest class against the rest keeps the trial quick with any number of classes.
    rare = (survey.labels != survey.target.largest).astype(int)
    if not features or np.bincount(rare[rows], minlength=2).min() < LEAST_RARE_ROWS:
        return None

    training = Training(survey.sample, rare, np.ones(len(rare)))
    tested = Tested(rows, rare[rows], survey.weights[rows], splitters[0].clusters(rows))
    scorer = Scorer(tested, np.array([1]), 0, Goal(), seed)
    with warnings.catch_warnings(action="ignore"):
        features = strongest_columns(survey.sample, rare, features)
        found = [_out_of_fold(training, own, features, seed)[rows] for own in folds]
    optimistic, honest = (scorer.score(own, rare[rows])["ranking"] for own in found)
    clear = scorer.exceeds(optimistic - honest, SIGNIFICANCE, LEAST_OPTIMISM)
    return Rankings(optimistic[0], honest[0]) if clear else None


def _out_of_fold(
    training: Training, folds: list[Fold], features: list[Column], seed: int
) -> Floats:
    classifier = Classifier(find_model(LIGHTGBM, SMALL_MODEL), 2, seed)
    found = np.zeros((len(training.labels), 2))
    for train, test in folds:
        tested = take_rows(training.rows, test)
        found[test] = classifier.predict(training.take(train), tested, features)
    return found


def _bounded(survey: Survey, group: str | None, seed: int) -> Survey:
    """Groups stay whole, or their leak would not show."""
    if group:
        units = Splitter.of(survey, [], group, None, seed).units
        return survey.take(np.sort(np.argsort(units, kind="stable")[:MOST_ROWS]))
    places, factors = subsample(
        survey.labels, share_rows(np.bincount(survey.labels), MOST_ROWS), seed
    )
    return replace(survey.take(places), weights=survey.weights[places] * factors)
