"""One fold: each way to treat its training rows, and what the resulting model says of its test.

A *trial* is one such way. A *candidate* is a trial that could become the balanced table, and a
*remedy* is a trial that only uses real rows, for comparison.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.evaluation.folds import Fold, Splitter
from lvqfro.evaluation.scoring.early_stopping import class_probabilities, fit_early_stopped
from lvqfro.evaluation.scoring.models import Predictor, Training
from lvqfro.evaluation.scoring.sample import share_rows, strongest_columns
from lvqfro.records.evidence import (
    EARLY_STOPPED,
    KEPT,
    UNTOUCHED,
    Evidence,
    Majority,
    candidate_name,
)
from lvqfro.settings import Settings
from lvqfro.synthesis.in_memory import GeneratedRows
from lvqfro.synthesis.methods import find_method, first_choice
from lvqfro.synthesis.model import AllRows, Options
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.columns.roles import Column
from lvqfro.table.favours import Favours, thin_sample
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.adapter import weight_parameter
from lvqfro.table.picking import subsample
from lvqfro.table.survey import Survey
from lvqfro.table.values import take_rows

MORE_MAJORITY = 4  # times the planned rows of the largest class
STOPPING_FOLDS = 5  # the last of so many folds of the training rows stops a model early


class Candidate(NamedTuple):
    method: str
    spread: float = 1.0
    redraw: float = 0.0  # 0 is the default for the table's size
    majority: Majority = "planned"

    def plan_from(self, plan: Plan) -> Plan:
        """The plan with as many rows of the largest class as this candidate keeps."""
        target = plan.survey.target
        if self.majority == "more":
            return plan.keeping(MORE_MAJORITY * plan.kept[target.largest])
        if self.majority == "fewest":
            return plan.keeping(int(target.counts.min() / plan.ratio))
        return plan

    def adjust(self, options: Options) -> Options:
        return replace(options, spread=self.spread, redraw=self.redraw)

    @property
    def name(self) -> str:
        return candidate_name(self.method, self.spread, self.redraw, self.majority)


Treatment = Candidate | str  # a string is the name of a remedy


class Candidates(NamedTuple):
    first: list[Candidate]  # beginning with the one that stays unless it is beaten
    other_methods: list[Candidate]  # to try if those do not help
    other_sizes: list[Candidate]  # to try if those lose


def list_candidates(
    plan: Plan, settings: Settings, previous: Evidence | None, goal: tuple[str, str]
) -> Candidates:
    """`goal` names the model and the metric."""
    method = first_choice(settings.method, plan.survey)
    default = Candidate(method, settings.spread, settings.redraw)
    others = []
    if settings.method == "auto" and default == Candidate(method):
        # Rows this close to their parents act like class weights, so they are seldom much worse.
        others = [Candidate("joint", spread=0.02)]
        if default.method == "joint":
            others += [Candidate("joint", spread=0.25), Candidate("lvqfro")]
    sizes = []
    if plan.stores_all_rows:
        sizes = [default._replace(majority="more")]
        # Thinning the largest class cannot balance the others among themselves.
        if plan.survey.target.strata == 2 and settings.method == "auto":
            sizes.append(Candidate("joint", majority="fewest"))

    # The last version's choice comes first, if it was made for this goal and is still on offer.
    first = [default]
    if previous and (previous.model, previous.metric) == goal:
        incumbent = chosen_candidate(previous)
        if incumbent and incumbent in others + sizes:
            first = [incumbent, default]
    return Candidates(
        first,
        [candidate for candidate in others if candidate not in first],
        [candidate for candidate in sizes if candidate not in first],
    )


def chosen_candidate(evidence: Evidence | None) -> Candidate | None:
    if not evidence:
        return None
    for trial in evidence.trials:
        if trial.name == evidence.chosen:
            return Candidate(trial.method or "joint", trial.spread, trial.redraw, trial.majority)
    return None


class Predictions(NamedTuple):
    values: Floats  # per test row: each class's probability, or the one number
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

    def weighings(self, weights_trial: str) -> list[str]:
        """The names of the trials that thin or weigh real rows, where they apply."""
        names = []
        is_thinned = (self.plan.held < self.plan.survey.target.counts).any()
        if is_thinned:
            names.append(KEPT)
        if weight_parameter(self.model.estimator):
            names.append(weights_trial)
        return names


class _NewRows(NamedTuple):
    training: Training  # with the weights that they inherit
    by_teacher: Floats | None
    favours: Favours | None


class FoldTrials:
    def __init__(self, experiment: Experiment, train: Ints, test: pa.Table) -> None:
        """`train` holds places in the experiment's sample, and so does `rows`, a part of them."""
        self.experiment = experiment
        self.test = test
        survey = experiment.survey
        model = experiment.model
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
        self.counts = np.bincount(self.real.labels, self.real.weights, model.classes)  # table rows
        # By method and options. A table of another size uses the same rows, with other weights.
        self._generated: dict[Candidate, _NewRows] = {}

    def run(self, treatment: Treatment) -> Predictions:
        if isinstance(treatment, Candidate):
            return self._with_new_rows(treatment)
        if treatment == EARLY_STOPPED:
            return Predictions(self._early_stopped())
        if treatment == UNTOUCHED:
            return Predictions(self._fit(self._all()))
        kept = self._kept(self.experiment.plan.held)
        if treatment == KEPT:
            return Predictions(self._fit(kept))
        weights = kept.weights * class_weights(self.experiment.plan)[kept.labels]
        return Predictions(self._fit(kept._replace(weights=weights)))

    def make_new_rows(self, candidate: Candidate, n_jobs: int = 1) -> _NewRows | None:
        """The candidate's new rows, or None if it needs none. They are made once, and kept."""
        if not candidate.plan_from(self.experiment.plan).missing.any():
            return None
        planned = candidate._replace(majority="planned")
        if planned not in self._generated:
            self._generated[planned] = self._generate(planned, n_jobs)
        return self._generated[planned]

    def _early_stopped(self) -> Floats:
        """The rows that stop it are split off as the folds are, by any group or time."""
        experiment = self.experiment
        real = self._all()
        rows = self.rows
        splitter = experiment.splitter
        classes = experiment.model.classes
        inner_splitter = replace(
            splitter,
            units=splitter.units[rows],
            labels=real.labels,
            weights=self.real.weights,
            times=None if splitter.times is None else splitter.times[rows],
        )
        # Where no rows can be split off, it stops on those that it trains on.
        every_row = np.arange(len(rows))
        inner_folds = inner_splitter.folds(STOPPING_FOLDS)
        stopping = inner_folds[-1] if inner_folds else Fold(every_row, every_row)
        features = strongest_columns(real.rows, real.labels, self.features)
        X, X_test = real.frames(self.test, features)
        seed = experiment.options.seed
        booster = fit_early_stopped(X, real.labels, real.weights, classes, stopping, seed)
        return class_probabilities(booster, X_test)

    def _fit(self, training: Training) -> Floats:
        return self.experiment.model.predict(training, self.test, self.features)

    def _with_new_rows(self, candidate: Candidate) -> Predictions:
        table_plan = candidate.plan_from(self.experiment.plan)
        generated = self.make_new_rows(candidate)
        if not generated:
            return Predictions(self._fit(self._kept(table_plan.kept)))
        real = self._kept(table_plan.kept, generated.favours)
        new = generated.training

        # The rows that were made are weighted to stand for all that their class is missing.
        made = np.bincount(new.labels, minlength=len(self.counts))
        stands_for = self._missing(table_plan) / made.clip(1)
        training = Training(
            pa.concat_tables([real.rows.select(new.rows.column_names), new.rows]),
            np.concatenate([real.labels, new.labels]),
            np.concatenate([real.weights, stands_for[new.labels] * new.weights]),
        )
        return Predictions(self._fit(training), generated.by_teacher)

    def _generate(self, candidate: Candidate, n_jobs: int) -> _NewRows:
        plan = self._plan
        # From many rows, the teacher picks its own, as it does in a run.
        all_rows = AllRows(BlockTable.from_arrow(plan.survey.sample), thread_map(n_jobs))
        options = replace(candidate.adjust(self.experiment.options), n_jobs=n_jobs)
        fit = find_method(candidate.method)
        generated = GeneratedRows(fit(plan, options, all_rows))
        rows = generated.table()
        inherited = self.user_weights[generated.copied_from(plan.weight)]
        teacher = generated.model.teacher
        return _NewRows(
            Training(rows, plan.survey.target.of_rows(rows), inherited),
            teacher.predict_proba(self.test) if teacher else None,
            generated.model.favours,
        )

    def _missing(self, table_plan: Plan) -> Floats:
        """New rows per class that give the fold the class shares of the whole output."""
        table_counts = table_plan.survey.target.counts
        scale = self.counts.max() / table_counts.max()
        wanted = table_plan.wanted * scale
        kept = self.counts * table_plan.kept / table_counts
        lacking = (wanted - kept).clip(0).round()
        is_raised = (table_plan.missing > 0) & (self.counts > 0)
        return np.where(is_raised, lacking, 0)

    def _all(self) -> Training:
        return self.real._replace(weights=self.real.weights * self.user_weights)

    def _kept(self, kept_rows: Ints, favours: Favours | None = None) -> Training:
        """The fold's real rows, thinned as if the table kept only `kept_rows` of each class."""
        shares = kept_rows / self.experiment.plan.survey.target.counts
        real = self.real
        places, weights = thin_sample(real.rows, real.labels, real.weights, shares, favours)
        return real.take(places)._replace(weights=weights * self.user_weights[places])

    @cached_property
    def _plan(self) -> Plan:
        """Ranges and grids come from the training rows; roles and relations are the table's."""
        table_plan = self.experiment.plan
        survey = self.experiment.survey

        # A wide table's weaker features are left out, unless a relation ties them to a kept one.
        unused = {column.name for column in self.experiment.features}
        unused -= {column.name for column in self.features}
        for relation in table_plan.all_relations:
            if not unused.issuperset(relation.columns):
                unused.difference_update(relation.columns)
        names = [name for name in survey.sample.column_names if name not in unused]
        training = survey.subset(self.rows, self.real.weights, names)

        # On a large table, fewer new rows stand for the missing ones.
        room = self.experiment.training_rows // max(len(table_plan.raised), 1)
        made = np.minimum(self._missing(table_plan), np.maximum(room, self.sizes))
        return table_plan.on(training, made.astype(np.int64), thread_map(1))


def user_weights(plan: Plan, survey: Survey) -> Floats:
    """Each sampled row's value in the weight column, scaled to average 1 over the table.

    The scale matters, since models weigh rows against fixed penalties.
    """
    weights = plan.row_weights(survey.sample)
    weights = weights / (weights.max() or 1)
    mean = np.average(weights, weights=survey.weights)
    return np.asarray(weights / (mean or 1))


def class_weights(plan: Plan) -> Floats:
    """The weights that give the held rows the output's class shares. The largest class has 1."""
    growth = plan.wanted / plan.held
    return np.asarray(growth / growth[plan.survey.target.largest])
