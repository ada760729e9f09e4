"""Cross-validation for classes, which scores probabilities and tunes thresholds."""

from collections.abc import Sequence

import numpy as np

from lvqfro.evaluation.advice import advise
from lvqfro.evaluation.folds import Fold
from lvqfro.evaluation.scoring.metrics import Draws, Scorer, Tested
from lvqfro.evaluation.scoring.thresholds import Threshold, top, tune
from lvqfro.evaluation.trials import (
    Experiment,
    Predictions,
    Treatment,
)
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
from lvqfro.table.mappers import Mapper
from lvqfro.table.picking import positions

PERIODS = 6  # the stretches of time between which a gain's variation is measured
PERIOD_RESAMPLES = 20  # few will do, as the periods' variances are averaged
LEAST_PERIOD_ROWS = 5  # of a rare class, for a period to be scored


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
        tested = np.concatenate([fold.test for fold in folds])
        self.table_rows = experiment.survey.weights[tested]  # how many each tested row stands for
        times = experiment.splitter.times
        self.periods = [] if times is None else self._periods(times[tested])
        # All by the trial's name.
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
        metric = self.scorer.goal.metric
        for name, found in _with_tuned(self._predict(self.folds, treatments)).items():
            probabilities = found.values
            predicted = probabilities.argmax(axis=1)
            if name != UNTOUCHED:
                self.thresholds[name] = self._threshold(probabilities)
                predicted = self._at_tuned_thresholds(probabilities)
            self.predictions[name] = found
            self.draws[name] = self.scorer.score(probabilities, predicted)
            self.by_period[name] = [
                scorer.score(probabilities[own], predicted[own])[metric]
                for own, scorer in self.periods
            ]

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
        """At the thresholds that the folds tuned."""
        largest = self.scorer.largest
        goal = self.scorer.goal
        seed = self.experiment.options.seed
        scorer = Scorer(holdout.tested, holdout.scored, largest, goal, seed, resamples=0)
        scores = {}
        for name, (probabilities, *_) in _with_tuned(holdout.predictions).items():
            predicted = probabilities.argmax(axis=1)
            if name in self.thresholds:
                predicted = scorer.predict(probabilities, self.thresholds[name].value)
            scores[name] = scorer.score(probabilities, predicted)
        return scores

    def _periods(self, times: Floats) -> list[tuple[Flags, Scorer]]:
        """Stretches of the tested rows with about equally many rare ones, and a scorer of each."""
        scorer = self.scorer
        periods = []
        places = positions(times, 1.0 * np.isin(scorer.labels, scorer.scored))
        for period in range(PERIODS):
            own = np.minimum((places * PERIODS).astype(int), PERIODS - 1) == period
            counts = np.bincount(scorer.labels[own], minlength=self.experiment.model.classes)
            scored = scorer.scored[counts[scorer.scored] >= LEAST_PERIOD_ROWS]
            if len(scored) and counts[scorer.largest]:
                rows = scorer.rows[own]
                labels = scorer.labels[own]
                tested = Tested(rows, labels, scorer.weights[own], np.arange(len(rows)))
                goal = scorer.goal
                seed = self.experiment.options.seed
                own_scorer = Scorer(tested, scored, scorer.largest, goal, seed, PERIOD_RESAMPLES)
                periods.append((own, own_scorer))
        return periods

    def _threshold(self, probabilities: Floats) -> Threshold:
        """A team plans for a number of alerts, so the last version's stays unless it is beaten."""
        incumbent = None
        if self.flagged_before:
            incumbent = top(self.scorer.risks(probabilities), self.table_rows, self.flagged_before)
        return tune(self.scorer, probabilities, np.ones(len(probabilities), bool), incumbent)

    def _at_tuned_thresholds(self, probabilities: Floats) -> Ints:
        """Each fold is cut at the threshold that suits the other folds, so none tunes its own."""
        predicted = np.empty(len(probabilities), np.int64)
        for fold in np.unique(self.fold_of_row):
            own = self.fold_of_row == fold
            threshold = tune(self.scorer, probabilities, ~own).value
            predicted[own] = self.scorer.predict(probabilities[own], threshold)
        return predicted

    def _trial(self, name: str) -> Trial:
        details = {
            "threshold": self.thresholds[name].value if name in self.thresholds else None,
            "precisions": self.scorer.precisions(self.predictions[name].values),
        }
        return super()._trial(name).model_copy(update=details)


def _with_tuned(predictions: dict[str, Predictions]) -> dict[str, Predictions]:
    """The untouched table's model is also tried with a tuned threshold."""
    return predictions | ({THRESHOLD: predictions[UNTOUCHED]} if UNTOUCHED in predictions else {})
