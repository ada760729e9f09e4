"""Cross-validation for classes, which scores probabilities and tunes thresholds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lvqfro.evaluation.advice import advise
from lvqfro.evaluation.folds import Fold, tested_rows
from lvqfro.evaluation.scoring.metrics import Draws, Scorer, Tested
from lvqfro.evaluation.scoring.thresholds import Threshold, top, tune
from lvqfro.evaluation.trials import Experiment, Predictions, Treatment
from lvqfro.evaluation.validation import Holdout, Validation, tuning_parts
from lvqfro.evaluation.verdict import Judge
from lvqfro.records.evidence import (
    EARLY_STOPPED,
    KEPT,
    TEACHER,
    THRESHOLD,
    UNTOUCHED,
    WEIGHTS,
    Evidence,
    Trial,
)
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.mappers import Mapper, thread_map
from lvqfro.table.picking import positions

PERIODS = 6  # the stretches of time between which a gain's variation is measured
PERIOD_RESAMPLES = 20  # few will do, as the periods' variances are averaged
LEAST_PERIOD_ROWS = 5  # of a rare class, for a period to be scored


class _Period(NamedTuple):
    includes: Flags  # per tested row
    scorer: Scorer  # of those rows alone


class _Scores(NamedTuple):
    draws: Draws
    by_period: list[Floats]
    threshold: Threshold | None  # the untouched table is scored without tuning


class CrossValidation(Validation):
    def __init__(
        self,
        experiment: Experiment,
        folds: list[Fold],
        scorer: Scorer,
        threads: Mapper,
        flagged_before: float | None = None,
    ) -> None:
        """`flagged_before` is the share of rows that the last version's advice flagged."""
        super().__init__(experiment, folds, threads)
        self.scorer = scorer
        self.flagged_before = flagged_before
        self.fold_of_row = tuning_parts(folds, scorer.clusters)
        tested = tested_rows(folds)
        self.table_rows = experiment.survey.weights[tested]  # how many each tested row stands for
        times = experiment.splitter.times
        self.periods = [] if times is None else self._periods(times[tested])
        # Both are keyed by the trial's name.
        self.by_period: dict[str, list[Floats]] = {}
        self.thresholds: dict[str, Threshold] = {}

    @property
    def judge(self) -> Judge:
        classifier = self.experiment.model
        return Judge(
            self.scorer,
            self.draws,
            self.by_period,
            classifier.title,
            classifier.is_shortened,
            size_share=self.size_share,
        )

    def remedies(self) -> list[str]:
        return [UNTOUCHED, EARLY_STOPPED, *self.experiment.weighings(WEIGHTS)]

    def conclude(self, evidence: Evidence) -> Evidence:
        advice = advise(self.judge, self.experiment, self, evidence.chosen, evidence.outcome)
        verdict = f"{evidence.verdict} {self.judge.other_models()} {advice.text}"
        return evidence.model_copy(
            update={"verdict": verdict, "advice": advice, "trials": self.trials()}
        )

    def run(self, treatments: Sequence[Treatment]) -> None:
        by_trial = _with_tuned(self._predict(self.folds, treatments))
        self.predictions |= by_trial
        # A user's own metric may not be safe to call from several threads.
        threads = thread_map(1 if self.scorer.goal.custom else self.experiment.options.n_jobs)
        for name, scores in zip(by_trial, threads(self._score, by_trial), strict=True):
            self.draws[name] = scores.draws
            self.by_period[name] = scores.by_period
            if scores.threshold:
                self.thresholds[name] = scores.threshold

    def _score(self, trial: str) -> _Scores:
        probabilities = self.predictions[trial].values
        threshold = None
        predicted = probabilities.argmax(axis=1)
        if trial != UNTOUCHED:
            threshold = self._threshold(probabilities)
            predicted = self._at_tuned_thresholds(probabilities)
        metric = self.scorer.goal.metric
        by_period = [
            scorer.score(probabilities[in_period], predicted[in_period])[metric]
            for in_period, scorer in self.periods
        ]
        return _Scores(self.scorer.score(probabilities, predicted), by_period, threshold)

    def trials(self) -> list[Trial]:
        order = [UNTOUCHED, THRESHOLD, KEPT, WEIGHTS, *self.candidates, EARLY_STOPPED, TEACHER]
        return [self._trial(name) for name in order if name in self.draws]

    def flagged_shares(self, name: str, threshold: float) -> Floats:
        """Per class, the share of the table's rows that a trial predicts to be of it."""
        probabilities = self.predictions[name].values
        predicted = self.scorer.predict(probabilities, threshold)
        rows = np.bincount(predicted, self.table_rows, probabilities.shape[1])
        return np.asarray(rows / rows.sum())

    def _score_holdout(self, holdout: Holdout) -> dict[str, Draws]:
        """Score each trial at the threshold that the folds tuned for it."""
        largest = self.scorer.largest
        goal = self.scorer.goal
        seed = self.experiment.options.seed
        scorer = Scorer(holdout.tested, holdout.scored, largest, goal, seed, resamples=0)
        scores = {}
        for name, predictions in _with_tuned(holdout.predictions).items():
            probabilities = predictions.values
            predicted = probabilities.argmax(axis=1)
            if name in self.thresholds:
                predicted = scorer.predict(probabilities, self.thresholds[name].value)
            scores[name] = scorer.score(probabilities, predicted)
        return scores

    def _periods(self, times: Floats) -> list[_Period]:
        """Stretches of the tested rows with about equally many rare ones, and a scorer of each."""
        pooled = self.scorer
        seed = self.experiment.options.seed
        is_rare = np.isin(pooled.labels, pooled.scored)
        places = positions(times, weights=is_rare.astype(float))
        period_of_row = np.minimum((places * PERIODS).astype(int), PERIODS - 1)

        periods = []
        for period in range(PERIODS):
            in_period = period_of_row == period
            labels = pooled.labels[in_period]
            counts = np.bincount(labels, minlength=self.experiment.model.classes)
            scored = pooled.scored[counts[pooled.scored] >= LEAST_PERIOD_ROWS]
            if not len(scored) or not counts[pooled.largest]:
                continue
            clusters = np.arange(len(labels))  # within a period, single rows are resampled
            tested = Tested(pooled.rows[in_period], labels, pooled.weights[in_period], clusters)
            scorer = Scorer(tested, scored, pooled.largest, pooled.goal, seed, PERIOD_RESAMPLES)
            periods.append(_Period(in_period, scorer))
        return periods

    def _threshold(self, probabilities: Floats) -> Threshold:
        """A team plans for a number of alerts, so the last version's stays unless it is beaten."""
        incumbent = None
        if self.flagged_before:
            incumbent = top(self.scorer.risks(probabilities), self.table_rows, self.flagged_before)
        every_row = np.ones(len(probabilities), bool)
        return tune(self.scorer, probabilities, every_row, incumbent)

    def _at_tuned_thresholds(self, probabilities: Floats) -> Ints:
        """Each fold is cut at the threshold that suits the other folds, so none tunes its own."""
        predicted = np.empty(len(probabilities), np.int64)
        for fold in np.unique(self.fold_of_row):
            in_fold = self.fold_of_row == fold
            threshold = tune(self.scorer, probabilities, ~in_fold).value
            predicted[in_fold] = self.scorer.predict(probabilities[in_fold], threshold)
        return predicted

    def _trial(self, name: str) -> Trial:
        details = {
            "threshold": self.thresholds[name].value if name in self.thresholds else None,
            "precisions": self.scorer.precisions(self.predictions[name].values),
        }
        return super()._trial(name).model_copy(update=details)


def _with_tuned(predictions: dict[str, Predictions]) -> dict[str, Predictions]:
    """The untouched table's model is also tried with a tuned threshold."""
    if UNTOUCHED not in predictions:
        return predictions
    return predictions | {THRESHOLD: predictions[UNTOUCHED]}
