"""What cross-validation does for any kind of target: fit each trial in each fold, and pool."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from lvqfro.collector import release_freed_memory
from lvqfro.evaluation.folds import Fold
from lvqfro.evaluation.scoring.metrics import Draws, Tested, estimate
from lvqfro.evaluation.scoring.sample import MOST_COLUMNS, draw_sample
from lvqfro.evaluation.trials import (
    Candidate,
    Experiment,
    FoldTrials,
    Predictions,
    Treatment,
    user_weights,
)
from lvqfro.evaluation.verdict import Judge
from lvqfro.records.evidence import TEACHER, THINNED, UNTOUCHED, Evidence, Trial
from lvqfro.settings import Settings
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable, narrow
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Survey
from lvqfro.table.values import take_rows

HOLDOUT_ROWS = 200_000  # a larger holdout is sampled


class Holdout(NamedTuple):
    survey: Survey
    tested: Tested
    scored: Ints  # the rare strata that it has rows of
    predictions: dict[str, Predictions]  # by trial


def tuning_parts(folds: list[Fold], clusters: Ints) -> Ints:
    """A number for each tested row. A part's threshold or line is tuned on the other parts."""
    if len(folds) == 1:
        return clusters % 2  # a single fold is cut into halves
    return np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])


class Validation(ABC):
    def __init__(self, experiment: Experiment, folds: list[Fold], threads: Mapper) -> None:
        self.experiment = experiment
        self.threads = threads
        sample = experiment.survey.sample
        self.folds = [
            FoldTrials(experiment, fold.train, take_rows(sample, fold.test)) for fold in folds
        ]
        # These are keyed by the trial's name.
        self.draws: dict[str, Draws] = {}
        self.predictions: dict[str, Predictions] = {}
        self.candidates: dict[str, Candidate] = {}

    @property
    def size_share(self) -> float:
        """Of the table's rare rows, the share that a fold's models train on."""
        target = self.experiment.plan.survey.target
        trained = [np.count_nonzero(fold.real.labels != target.largest) for fold in self.folds]
        rare_rows = np.delete(target.counts, target.largest).sum()
        return float(np.mean(trained) / rare_rows)

    @property
    @abstractmethod
    def judge(self) -> Judge: ...

    @abstractmethod
    def remedies(self) -> list[str]:
        """The trials that add no rows, beginning with the untouched table."""

    @abstractmethod
    def run(self, treatments: Sequence[Treatment]) -> None:
        """Fit and score these trials."""

    @abstractmethod
    def conclude(self, evidence: Evidence) -> Evidence:
        """Add the trials and the advice to the evidence, and end its verdict with that advice."""

    @abstractmethod
    def _score_holdout(self, holdout: Holdout) -> dict[str, Draws]: ...

    def test_on(
        self, holdout: BlockTable, chosen: Candidate, settings: Settings, mapper: Mapper
    ) -> dict[str, dict[str, float]]:
        """Train on all of the sample's rows, and give the holdout's scores by trial and metric."""
        survey = self.experiment.survey
        scored = self.judge.scorer.scored
        holdout = narrow(holdout, survey.sample.column_names)
        target = survey.target.counted_in(holdout, mapper)
        scored = scored[target.counts[scored] > 0]
        if not len(scored) or np.count_nonzero(target.counts) < 2:
            return {}
        held = draw_sample(holdout, target, HOLDOUT_ROWS, settings, mapper)
        plan = self.experiment.plan
        weights = held.weights
        if plan.weight in held.sample.column_names:  # unless the user dropped it from the output
            weights = weights * user_weights(plan, held)
        # No errors are reported here, so the clusters do not matter.
        tested = Tested(held.rows, held.labels, weights, np.zeros_like(held.labels))

        # The holdout is the test side of one more fold.
        experiment = self.experiment
        if len(plan.raised) == 1:  # one teacher is quick enough to get the run's own effort
            experiment = replace(experiment, options=replace(experiment.options, effort=1))
        fold = FoldTrials(experiment, np.arange(len(survey.rows)), held.sample)
        predictions = self._predict([fold], [chosen, *self.remedies()])
        scores = self._score_holdout(Holdout(held, tested, scored, predictions))
        return {
            name: {metric: float(values[0]) for metric, values in draws.items()}
            for name, draws in scores.items()
        }

    def shortcuts(self) -> list[str]:
        """Phrases for what was done to save time."""
        experiment = self.experiment
        shortcuts = []
        if any(fold.real.weights.max() > 1 for fold in self.folds):
            rows = max(len(fold.rows) for fold in self.folds)
            shortcuts.append(f"models train on {rows:,} sampled rows, weighted back")
        if len(self.folds[0].features) < len(experiment.features):
            shortcuts.append(f"each fold uses its {MOST_COLUMNS} most telling columns")
        if experiment.model.is_shortened:
            shortcuts.append(f"with so many classes, models get {experiment.model.rounds} rounds")
        return shortcuts

    def _predict(
        self, folds: list[FoldTrials], treatments: Sequence[Treatment]
    ) -> dict[str, Predictions]:
        """Each trial's predictions for the test rows of all folds, in the folds' order."""
        openmp = ThreadpoolController().select(user_api="openmp")

        def run(job: tuple[Treatment, FoldTrials]) -> Predictions:
            treatment, fold = job
            # OpenMP's threads spin while they wait on a busy machine. Its limit is per thread.
            with openmp.limit(limits=1):
                return fold.run(treatment)

        # Several folds fill the cores side by side. A single one's new rows need them all.
        if len(folds) == 1:
            for treatment in treatments:
                if isinstance(treatment, Candidate):
                    folds[0].make_new_rows(treatment, self.experiment.options.n_jobs)
            release_freed_memory()

        results = list(self.threads(run, product(treatments, folds)))
        pooled = {}
        for place, treatment in enumerate(treatments):
            if isinstance(treatment, Candidate):
                name = treatment.name
                self.candidates[name] = treatment
            else:
                name = treatment
            per_fold = results[place * len(folds) : (place + 1) * len(folds)]
            pooled[name] = Predictions(np.vstack([result.values for result in per_fold]))

            # The teacher is a trial of its own, if every fold had one.
            taught = [result.by_teacher for result in per_fold if result.by_teacher is not None]
            if len(taught) == len(folds):
                pooled[TEACHER] = Predictions(np.vstack(taught))
        return pooled

    def _trial(self, name: str) -> Trial:
        options = self.candidates[name]._asdict() if name in self.candidates else {}
        if name == THINNED:
            options["method"] = ""
        return Trial(
            name=name,
            **options,
            metrics={metric: estimate(values) for metric, values in self.draws[name].items()},
            gain=self.judge.gain(name, UNTOUCHED),
        )
