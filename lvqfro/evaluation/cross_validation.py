"""Running trials in every fold, and scoring their pooled predictions."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from threadpoolctl import ThreadpoolController

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.core.picking import positions
from lvqfro.evaluation.trials import (
    Candidate,
    Experiment,
    FoldTrials,
    Predictions,
    Treatment,
    user_weights,
)
from lvqfro.evaluation.verdict import Judge
from lvqfro.records.evidence import (
    EARLY_STOPPED,
    KEPT,
    TEACHER,
    THRESHOLD,
    UNTOUCHED,
    WEIGHTS,
    Trial,
)
from lvqfro.scoring.metrics import Draws, Scorer, Tested, estimate
from lvqfro.scoring.sample import MOST_COLUMNS, draw_sample
from lvqfro.scoring.thresholds import Threshold, top, tune
from lvqfro.settings import Settings
from lvqfro.splits.folds import Fold
from lvqfro.table.blocks import BlockTable, Mapper, narrow
from lvqfro.table.values import take_rows

HOLDOUT_ROWS = 200_000  # a larger holdout is sampled
PERIODS = 6  # the stretches of time between which a gain's variation is measured
PERIOD_RESAMPLES = 20  # few will do, as the periods' variances are averaged
LEAST_PERIOD_ROWS = 5  # of a rare class, for a period to be scored


class CrossValidation:
    def __init__(
        self,
        experiment: Experiment,
        folds: list[Fold],
        scorer: Scorer,
        threads: Mapper,
        flagged_before: float | None = None,
    ) -> None:
        """`flagged_before` is the share of rows that the last version's advice flagged."""
        self.experiment, self.scorer, self.threads = experiment, scorer, threads
        self.flagged_before = flagged_before
        sample = experiment.survey.sample
        self.folds = [FoldTrials(experiment, f.train, take_rows(sample, f.test)) for f in folds]
        self.fold_of_row = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        if len(folds) == 1:  # its two halves then tune each other's threshold
            self.fold_of_row[:] = scorer.clusters % 2
        tested = np.concatenate([fold.test for fold in folds])
        self.table_rows = experiment.survey.weights[tested]  # how many each tested row stands for
        times = experiment.splitter.times
        self.periods = [] if times is None else self._periods(times[tested])
        # All by the trial's name.
        self.draws: dict[str, Draws] = {}
        self.by_period: dict[str, list[Floats]] = {}
        self.predictions: dict[str, Predictions] = {}
        self.thresholds: dict[str, Threshold] = {}
        self.candidates: dict[str, Candidate] = {}

    @property
    def judge(self) -> Judge:
        classifier = self.experiment.classifier
        return Judge(
            self.scorer, self.draws, self.by_period, classifier.title, classifier.is_shortened
        )

    def run(self, treatments: Sequence[Treatment]) -> None:
        self.candidates |= {each.name: each for each in treatments if isinstance(each, Candidate)}
        metric = self.scorer.goal.metric
        for name, found in self._predict(self.folds, treatments).items():
            probabilities = found.probabilities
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
        probabilities = self.predictions[name].probabilities
        predicted = self.scorer.predict(probabilities, threshold)
        rows = np.bincount(predicted, self.table_rows, probabilities.shape[1])
        return np.asarray(rows / rows.sum())

    def test_on(
        self, holdout: BlockTable, chosen: Candidate, settings: Settings, mapper: Mapper
    ) -> dict[str, dict[str, float]]:
        """The scores of models of all the sample's rows, at the thresholds that the folds tuned."""
        survey, scorer = self.experiment.survey, self.scorer
        holdout = narrow(holdout, survey.sample.column_names)
        classes = survey.target.counted_in(holdout, mapper)
        scored = scorer.scored[classes.counts[scorer.scored] > 0]
        if not len(scored) or np.count_nonzero(classes.counts) < 2:
            return {}
        held = draw_sample(holdout, classes, HOLDOUT_ROWS, settings, mapper)
        plan, weights = self.experiment.plan, held.weights
        if plan.weight in held.sample.column_names:  # unless the user dropped it from the output
            weights = weights * user_weights(plan, held)
        # No errors are reported here, so the clusters do not matter.
        tested = Tested(held.rows, held.labels, weights, np.zeros_like(held.labels))
        scorer = Scorer(tested, scored, scorer.largest, scorer.goal, settings.seed, resamples=0)
        final = self.experiment
        if len(plan.raised) == 1:  # one teacher is quick enough to get the run's own effort
            final = replace(final, options=replace(final.options, effort=1))
        fold = FoldTrials(final, np.arange(len(survey.rows)), held.sample)
        treatments: list[Treatment] = [chosen, UNTOUCHED]
        treatments += [name for name in (KEPT, WEIGHTS, EARLY_STOPPED) if name in self.draws]
        scores = {}
        for name, (probabilities, *_) in self._predict([fold], treatments).items():
            predicted = probabilities.argmax(axis=1)
            if name in self.thresholds:
                predicted = scorer.predict(probabilities, self.thresholds[name].value)
            draws = scorer.score(probabilities, predicted)
            scores[name] = {metric: float(values[0]) for metric, values in draws.items()}
        return scores

    def shortcuts(self) -> list[str]:
        experiment, found = self.experiment, []
        if any(fold.real.weights.max() > 1 for fold in self.folds):
            rows = max(len(fold.rows) for fold in self.folds)
            found.append(f"models train on {rows:,} sampled rows, weighted back")
        if len(self.folds[0].features) < len(experiment.features):
            found.append(f"each fold uses its {MOST_COLUMNS} most telling columns")
        if experiment.classifier.is_shortened:
            found.append(f"with so many classes, models get {experiment.classifier.rounds} rounds")
        return found

    def _predict(
        self, folds: list[FoldTrials], treatments: Sequence[Treatment]
    ) -> dict[str, Predictions]:
        """Each trial's predictions for the test rows of all folds, in the folds' order."""
        openmp = ThreadpoolController().select(user_api="openmp")

        def run(job: tuple[Treatment, FoldTrials]) -> Predictions:
            # OpenMP's threads spin while they wait on a busy machine. Its limit is per thread.
            with openmp.limit(limits=1):
                return job[1].run(job[0])

        results, pooled = iter(list(self.threads(run, product(treatments, folds)))), {}
        for treatment in treatments:
            probabilities, new, copied, taught = zip(*(next(results) for _ in folds), strict=True)
            name = treatment.name if isinstance(treatment, Candidate) else treatment
            pooled[name] = Predictions(np.vstack(probabilities), sum(new), sum(copied))
            if all(each is not None for each in taught):
                pooled[TEACHER] = Predictions(np.vstack(taught))
        return pooled | ({THRESHOLD: pooled[UNTOUCHED]} if UNTOUCHED in pooled else {})

    def _periods(self, times: Floats) -> list[tuple[Flags, Scorer]]:
        """Stretches of the tested rows with about equally many rare ones, and a scorer of each."""
        scorer, periods = self.scorer, []
        places = positions(times, 1.0 * np.isin(scorer.labels, scorer.scored))
        for period in range(PERIODS):
            own = np.minimum((places * PERIODS).astype(int), PERIODS - 1) == period
            counts = np.bincount(scorer.labels[own], minlength=self.experiment.classifier.classes)
            scored = scorer.scored[counts[scorer.scored] >= LEAST_PERIOD_ROWS]
            if len(scored) and counts[scorer.largest]:
                rows, labels = scorer.rows[own], scorer.labels[own]
                tested = Tested(rows, labels, scorer.weights[own], np.arange(len(rows)))
                goal, seed = scorer.goal, self.experiment.options.seed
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
        probabilities, new_rows, copied_rows, _ = self.predictions[name]
        return Trial(
            name=name,
            **(self.candidates[name]._asdict() if name in self.candidates else {}),
            metrics={metric: estimate(values) for metric, values in self.draws[name].items()},
            gain=self.judge.gain(name, UNTOUCHED),
            threshold=self.thresholds[name].value if name in self.thresholds else None,
            copied_share=copied_rows / new_rows if new_rows else None,
            precisions=self.scorer.precisions(probabilities),
        )
