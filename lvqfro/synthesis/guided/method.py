"""The guided method: a teacher finds where rare rows could be, and new rows are made there.

Any real row may be a parent, by its probability of being in the class. It says where a new row
belongs, and is not that row: it is recombined with its neighbours, and its numbers are drawn anew.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lvqfro.synthesis.allocation import apportion, sample_systematically
from lvqfro.synthesis.guided.candidates import Recombiner
from lvqfro.synthesis.guided.choosing import Chooser, ChosenDraw
from lvqfro.synthesis.guided.neighbourhoods import Neighbourhoods
from lvqfro.synthesis.guided.own_teacher import teach_own
from lvqfro.synthesis.guided.pool import gather_pool, pool_size
from lvqfro.synthesis.guided.screening import Screen
from lvqfro.synthesis.guided.teacher import (
    Estimates,
    TrainingRows,
    assign_folds,
    effort_for,
    teach,
    usable_folds,
)
from lvqfro.synthesis.guided.teacher_classifier import TeacherClassifier
from lvqfro.synthesis.methods import suits_a_teacher
from lvqfro.synthesis.model import AllRows, ClassModel, Model, Options, allocation_rng
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules import joint
from lvqfro.synthesis.rules.learning import RuleLearner
from lvqfro.synthesis.values import ValueScreen
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.features import Features
from lvqfro.table.mappers import thread_map, watched
from lvqfro.table.models.frames import FrameShape

REDRAW = 0.5  # the share of a row's cells that come from neighbours
SUREST = 0.03  # keeps a few all but certain rows from taking every new row
LEAST_OTHER_ROWS = 1_000
# Choosing costs several candidates a row. Past these, each chosen row stands for several.
CHOSEN_ROWS = 25_000
CHOSEN_CELLS = 750_000
LEAST_CHOSEN_ROWS = 2_000


class _Lesson(NamedTuple):
    """What the teacher has learned about one class."""

    learner: RuleLearner
    rows: Ints  # of the sample
    counts: Floats  # how many of the table's rows each stands for
    estimates: Estimates


class _Taught(NamedTuple):
    plan: Plan  # with the teacher's rows as its sample
    features: Features
    X: Floats
    lessons: dict[int, _Lesson]  # by class
    teacher: TeacherClassifier


def fit(plan: Plan, options: Options, all_rows: AllRows | None = None) -> Model:
    if not (taught := _teach(plan, options, all_rows)):
        return replace(joint.fit(plan, options), stand_in="joint")
    plan, options = taught.plan, replace(options, redraw=options.redraw or REDRAW)
    classes = [
        _fit_class(taught, options, label)
        if label in taught.lessons
        else _without_teacher(plan, options, label)
        for label in plan.raised
    ]
    return Model(plan, options, classes, teacher=taught.teacher)


def fit_teacher(plan: Plan, options: Options, all_rows: AllRows) -> TeacherClassifier | None:
    """The one that `fit` would use."""
    taught = _teach(plan, options, all_rows)
    return taught.teacher if taught else None


def _teach(plan: Plan, options: Options, all_rows: AllRows | None) -> _Taught | None:
    labels = [c for c in plan.raised if suits_a_teacher(plan.table_counts, c, plan.survey)]
    if not labels or not plan.features:
        return None
    plan = gather_pool(plan, _features(plan), options, all_rows) if all_rows else plan
    plan, features, survey = replace(plan, has_donors=True), _features(plan), plan.survey
    X, shape = features.matrix(survey.sample), FrameShape.coded_as(features, survey.sample.schema)
    threads = watched(thread_map(options.n_jobs), all_rows.progress if all_rows else None)
    groups, times = plan.groups_and_times()
    row_weights, lessons = plan.row_weights(survey.sample), {}
    for label in labels:
        learner = RuleLearner(plan, label, options.seed, options.n_jobs)
        rows, counts = _teacher_rows(learner, len(labels))
        in_class = survey.labels[rows] == label
        effort = min(options.effort, effort_for(len(labels), len(rows), X.shape[1]))
        folds = assign_folds(rows, in_class, groups, times, effort, options.seed)
        weights = counts * row_weights[rows]
        if not usable_folds(folds, in_class, weights):
            continue  # groups, times or weights leave no fold with the class on both sides
        training = TrainingRows(X[rows], features.categorical, in_class, weights, len(labels))
        if options.teacher is None:
            estimates = teach(training, folds, effort, options.seed, threads)
        else:
            estimates = teach_own(training, folds, shape, survey.sample.schema, options, threads)
        lessons[label] = _Lesson(learner, rows, counts, estimates)
    names = survey.target.labels
    totals = np.bincount(survey.labels, survey.weights * row_weights, len(names))[: len(names)]
    models = {label: lesson.estimates.predict for label, lesson in lessons.items()}
    teacher = TeacherClassifier(options.seed, options.n_jobs).assemble(shape, names, totals, models)
    return _Taught(plan, features, X, lessons, teacher) if lessons else None


def _without_teacher(plan: Plan, options: Options, label: int) -> ClassModel:
    fitted = joint.fit_class(plan, options, label)
    fitted.rules.shortcuts.append("too few rows or groups for a teacher, so joint made its rows")
    return fitted


def _features(plan: Plan) -> Features:
    return Features(plan.survey.sample, plan.features, most_levels=None)


def _fit_class(taught: _Taught, options: Options, label: int) -> ClassModel:
    plan, features, X, lessons, _ = taught
    (learner, rows, counts, estimates), teachers = lessons[label], len(lessons)
    rng, threads = allocation_rng(options, label), thread_map(options.n_jobs)
    in_class, row_weights = plan.survey.labels == label, plan.row_weights(plan.survey.sample)
    if counts.max() > 1:
        learner.shortcuts.append(
            f"the teacher and the parents come from {len(rows):,} sampled rows"
        )

    # A new row has its donor's sample weight, so its parent's must count here.
    relative = np.where(in_class, 1, row_weights / row_weights[in_class].mean())
    shares = counts * _shares(expit(estimates.logits), plan) * relative[rows]
    missing = int(plan.missing[label])
    affordable = max(min(CHOSEN_ROWS, CHOSEN_CELLS // X.shape[1]) // teachers, LEAST_CHOSEN_ROWS)
    per_row = sample_systematically(shares, min(missing, affordable), rng)
    wanted = np.repeat(np.arange(len(rows)), per_row)
    if missing > affordable:
        learner.shortcuts.append(f"new rows are drawn from {affordable:,} recombined rows")

    # From here on, rows count among the teacher's, so that many classes cost no more than a few.
    around = Neighbourhoods(features, X[rows], in_class[rows], estimates, wanted, threads)
    partitions = learner.lvq_partitions(options.terms)
    spans = learner.spans(partitions, rows, around.rows)
    recombiner = Recombiner(plan.of_rows(rows), around, spans, options)
    screen = (ValueScreen if plan.value_relations else Screen)(recombiner, label)
    chosen = Chooser(recombiner, screen, options).choose(wanted, rng)
    parents, sources = chosen.recipes.parents, recombiner.source_rows(chosen.recipes)
    return ClassModel(
        learner.rules_of(parents, sources, partitions, spans, expit(around.logits[parents])),
        apportion(np.ones(len(parents)), missing, rng),
        ChosenDraw(recombiner, screen, chosen, missing > affordable),
        rows[chosen.recipes.donors],
        {name: rows[own] for name, own in sources.items()},
    )


def _teacher_rows(learner: RuleLearner, teachers: int) -> tuple[Ints, Floats]:
    """A teacher's rows in order, and how many each stands for. Many teachers share one budget."""
    plan, members = learner.plan, learner.members
    room = max(2 * pool_size(plan) // teachers - len(members), LEAST_OTHER_ROWS)
    others, counts = learner.sample(learner.others, room)
    total = np.bincount(others, counts, len(plan.rows)).astype(float)
    total[members] = plan.survey.weights[members]
    return np.flatnonzero(total), total[total > 0]


def _shares(probabilities: Floats, plan: Plan) -> Floats:
    """New rows per real row, so that the class's odds become a power of the teacher's."""
    if plan.value:  # sharper odds help a ranking, but would bias a predicted number
        return np.asarray(np.maximum(probabilities, 1e-12))
    # A large table's teacher is surer, and its few new rows do most good at the very top.
    power = 3 if plan.stores_all_rows else 2
    return np.asarray(np.maximum(probabilities, 1e-12) ** power / (1 + SUREST - probabilities))
