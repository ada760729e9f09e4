"""One fold: each way to treat its training rows, and what the resulting model says of its test."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.columns.roles import Column
from lvqfro.core.arrays import Floats, Ints
from lvqfro.engine.in_memory import GeneratedRows
from lvqfro.engine.model import Options
from lvqfro.engine.plan import Plan
from lvqfro.methods import find_method, first_choice
from lvqfro.models.adapter import weight_parameter
from lvqfro.records.evidence import (
    EARLY_STOPPED,
    KEPT,
    UNTOUCHED,
    Evidence,
    candidate_name,
)
from lvqfro.scoring.early_stopping import class_probabilities, fit_early_stopped
from lvqfro.scoring.models import Predictor, Training
from lvqfro.scoring.sample import share_rows, strongest_columns, subsample
from lvqfro.settings import Settings
from lvqfro.splits.folds import Fold, Splitter
from lvqfro.table.hashing import rows_among
from lvqfro.table.mappers import thread_map
from lvqfro.table.survey import Survey
from lvqfro.table.values import take_rows

STOPPING_FOLDS = 5  # the last of so many folds of the training rows stops a model early


class Candidate(NamedTuple):
    method: str
    spread: float = 1.0
    redraw: float = 0.0  # 0 is the default for the table's size

    def adjust(self, options: Options) -> Options:
        return replace(options, spread=self.spread, redraw=self.redraw)

    @property
    def name(self) -> str:
        return candidate_name(*self)


Treatment = Candidate | str  # or the name of a trial that adds no rows


def list_candidates(
    plan: Plan, settings: Settings, previous: Evidence | None, goal: tuple[str, str]
) -> tuple[list[Candidate], list[Candidate]]:
    """What to try first, starting with the one that stays unless beaten, and what to try next.

    `goal` names the model and the metric.
    """
    method = first_choice(settings.method, plan.survey)
    default = Candidate(method, settings.spread, settings.redraw)
    if settings.method != "auto" or default != Candidate(method):
        return [default], []
    # Rows this close to their parents act like class weights, so they are seldom much worse.
    others = [Candidate("joint", spread=0.02)]
    if default.method == "joint":
        others += [Candidate("joint", spread=0.25), Candidate("lvqfro")]
    same_goal = previous and (previous.model, previous.metric) == goal
    incumbent = chosen_candidate(previous) if same_goal else None
    first = [incumbent, default] if incumbent and incumbent in others else [default]
    return first, [candidate for candidate in others if candidate not in first]


def chosen_candidate(evidence: Evidence | None) -> Candidate | None:
    chosen = [t for t in evidence.trials if t.name == evidence.chosen] if evidence else []
    return Candidate(chosen[0].method, chosen[0].spread, chosen[0].redraw) if chosen else None


class Predictions(NamedTuple):
    values: Floats  # per test row: each class's probability, or the one number
    new_rows: int = 0
    copied_rows: int = 0
    by_teacher: Floats | None = None  # the probabilities of the teacher that guided the new rows


@dataclass(frozen=True, repr=False)
class Experiment:
    """What all folds share."""

    survey: Survey  # the evidence's own sample
    plan: Plan  # the whole table's
    features: list[Column]
    options: Options
    model: Predictor
    training_rows: int  # the most real rows that one model gets
    splitter: Splitter

    def weighings(self, weights: str) -> list[str]:
        """The trials that thin or weigh real rows, where they apply. `weights` names the latter."""
        is_thinned = (self.plan.kept < self.plan.survey.target.counts).any()
        applies = {KEPT: is_thinned, weights: weight_parameter(self.model.estimator)}
        return [name for name in applies if applies[name]]


class FoldTrials:
    def __init__(self, experiment: Experiment, train: Ints, test: pa.Table) -> None:
        self.experiment, self.test = experiment, test
        survey, model = experiment.survey, experiment.model
        counts = np.bincount(survey.labels[train], minlength=model.classes)
        self.sizes = share_rows(counts, experiment.training_rows)
        places, factors = subsample(survey.labels[train], self.sizes, experiment.options.seed)
        self.rows = train[places]
        # These weights say how many of the table's rows each row stands for.
        self.real = Training(
            take_rows(survey.sample, self.rows),
            survey.labels[self.rows],
            survey.weights[self.rows] * factors,
        )
        self.user_weights = user_weights(experiment.plan, survey)[self.rows]
        self.features = experiment.features
        if not model.as_given:
            self.features = strongest_columns(self.real.rows, self.real.labels, self.features)

        # The fold's output has the class shares of the whole output. These count table rows.
        table_plan = experiment.plan
        self.counts = np.bincount(self.real.labels, self.real.weights, model.classes)
        scale = self.counts.max() / table_plan.survey.target.counts.max()
        self.kept_shares = table_plan.kept / table_plan.survey.target.counts
        lacking = np.maximum(table_plan.wanted * scale - self.counts * self.kept_shares, 0).round()
        self.missing = np.where((table_plan.missing > 0) & (self.counts > 0), lacking, 0)
        # On a large table, fewer new rows stand for the missing ones.
        room = np.maximum(experiment.training_rows // max(len(table_plan.raised), 1), self.sizes)
        self.made = np.minimum(self.missing, room).astype(np.int64)

    def run(self, treatment: Treatment) -> Predictions:
        if isinstance(treatment, Candidate):
            return self._with_new_rows(treatment)
        if treatment == EARLY_STOPPED:
            return Predictions(self._early_stopped())
        if treatment == UNTOUCHED:
            return Predictions(self._fit(self._all()))
        kept = self._kept()
        if treatment == KEPT:
            return Predictions(self._fit(kept))
        weights = kept.weights * class_weights(self.experiment.plan)[kept.labels]
        return Predictions(self._fit(kept._replace(weights=weights)))

    def _early_stopped(self) -> Floats:
        """The rows that stop it are split off as the folds are, by any group or time."""
        experiment, real, rows = self.experiment, self._all(), self.rows
        splitter, classes = experiment.splitter, experiment.model.classes
        inner = replace(
            splitter,
            units=splitter.units[rows],
            labels=real.labels,
            weights=self.real.weights,
            times=None if splitter.times is None else splitter.times[rows],
        )
        # Where no rows can be split off, it stops on those that it trains on.
        every = np.arange(len(rows))
        stopping = (inner.folds(STOPPING_FOLDS) or [Fold(every, every)])[-1]
        X, X_test = real.frames(self.test, strongest_columns(real.rows, real.labels, self.features))
        seed = experiment.options.seed
        booster = fit_early_stopped(X, real.labels, real.weights, classes, stopping, seed)
        return class_probabilities(booster, X_test)

    def _fit(self, training: Training) -> Floats:
        return self.experiment.model.predict(training, self.test, self.features)

    def _with_new_rows(self, candidate: Candidate) -> Predictions:
        options = candidate.adjust(self.experiment.options)
        generated = GeneratedRows(find_method(candidate.method)(self._plan, options))
        new, real = generated.table(), self._kept()
        labels = self._plan.survey.target.of_rows(new)
        inherited = self.user_weights[generated.copied_from(self._plan.weight)]
        weights = (self.missing / self.made.clip(1))[labels] * inherited
        training = Training(
            pa.concat_tables([real.rows.select(new.column_names), new]),
            np.concatenate([real.labels, labels]),
            np.concatenate([real.weights, weights]),
        )
        names = [column.name for column in self.features]
        copied = rows_among(new, self.real.rows, names)
        teacher = generated.model.teacher
        by_teacher = teacher.predict_proba(self.test) if teacher else None
        return Predictions(self._fit(training), len(copied), int(copied.sum()), by_teacher)

    def _all(self) -> Training:
        return self.real._replace(weights=self.real.weights * self.user_weights)

    def _kept(self) -> Training:
        """The real rows that the output keeps."""
        sizes = np.minimum(self.sizes, np.ceil(self.counts * self.kept_shares)).astype(np.int64)
        places, factors = subsample(self.real.labels, sizes, self.experiment.options.seed)
        kept = self.real.take(places)
        factors = factors * self.kept_shares[kept.labels] * self.user_weights[places]
        return kept._replace(weights=kept.weights * factors)

    @cached_property
    def _plan(self) -> Plan:
        """Ranges and grids come from the training rows; roles and relations are the table's."""
        table_plan, survey = self.experiment.plan, self.experiment.survey
        unused = {c.name for c in self.experiment.features} - {c.name for c in self.features}
        for relation in table_plan.all_relations:
            if not unused.issuperset(relation.columns):
                unused.difference_update(relation.columns)
        names = [name for name in survey.sample.column_names if name not in unused]
        training = survey.subset(self.rows, self.real.weights, names)
        return table_plan.on(training, self.made, thread_map(1))


def user_weights(plan: Plan, survey: Survey) -> Floats:
    """Scaled to average 1 over the table, since models weigh them against fixed penalties."""
    weights = plan.row_weights(survey.sample)
    weights = weights / (weights.max() or 1)
    return np.asarray(weights / (np.average(weights, weights=survey.weights) or 1))


def class_weights(plan: Plan) -> Floats:
    """The weights that give the kept rows the output's class shares. The largest class has 1."""
    growth = plan.wanted / plan.kept
    return np.asarray(growth / growth[plan.survey.target.largest])
