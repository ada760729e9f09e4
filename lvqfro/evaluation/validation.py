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
        return clusters % 2
    return np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])


class Validation(ABC):
    def __init__(self, experiment: Experiment, folds: list[Fold], threads: Mapper) -> None:
        self.experiment = experiment
        self.threads = threads
        sample = experiment.survey.sample
        self.folds = [FoldTrials(experiment, f.train, take_rows(sample, f.test)) for f in folds]
        # All by the trial's name.
        self.draws: dict[str, Draws] = {}
        self.predictions: dict[str, Predictions] = {}
        self.candidates: dict[str, Candidate] = {}

    @property
    def size_share(self) -> float:
        """Of the table's rare rows, the share that a fold's models train on."""
        target = self.experiment.plan.survey.target
        trained = [np.count_nonzero(fold.real.labels != target.largest) for fold in self.folds]
        return float(np.mean(trained) / np.delete(target.counts, target.largest).sum())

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
        """The evidence with the trials and the advice, with which its verdict then ends."""

    @abstractmethod
    def _score_holdout(self, holdout: Holdout) -> dict[str, Draws]: ...

    def test_on(
        self, holdout: BlockTable, chosen: Candidate, settings: Settings, mapper: Mapper
    ) -> dict[str, dict[str, float]]:
        """By trial and metric, the scores of models of all the sample's rows."""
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
        final = self.experiment
        if len(plan.raised) == 1:  # one teacher is quick enough to get the run's own effort
            final = replace(final, options=replace(final.options, effort=1))
        fold = FoldTrials(final, np.arange(len(survey.rows)), held.sample)
        predictions = self._predict([fold], [chosen, *self.remedies()])
        scores = self._score_holdout(Holdout(held, tested, scored, predictions))
        return {
            name: {metric: float(values[0]) for metric, values in draws.items()}
            for name, draws in scores.items()
        }

    def shortcuts(self) -> list[str]:
        experiment = self.experiment
        found = []
        if any(fold.real.weights.max() > 1 for fold in self.folds):
            rows = max(len(fold.rows) for fold in self.folds)
            found.append(f"models train on {rows:,} sampled rows, weighted back")
        if len(self.folds[0].features) < len(experiment.features):
            found.append(f"each fold uses its {MOST_COLUMNS} most telling columns")
        if experiment.model.is_shortened:
            found.append(f"with so many classes, models get {experiment.model.rounds} rounds")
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

        # Several folds fill the cores side by side. A single one's new rows need them all.
        if len(folds) == 1:
            for candidate in (each for each in treatments if isinstance(each, Candidate)):
                folds[0].make_new_rows(candidate, self.experiment.options.n_jobs)
            release_freed_memory()

        results = iter(list(self.threads(run, product(treatments, folds))))
        pooled = {}
        for treatment in treatments:
            values, taught = zip(*(next(results) for _ in folds), strict=True)
            name = treatment.name if isinstance(treatment, Candidate) else treatment
            if isinstance(treatment, Candidate):
                self.candidates[name] = treatment
            pooled[name] = Predictions(np.vstack(values))
            if all(each is not None for each in taught):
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
