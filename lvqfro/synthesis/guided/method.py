"""The guided method: a teacher finds where rare rows could be, and synthetic rows are made there.

For each minority class:

1. `pool` bounds the rows that we work with, if the table is large. A quick `pilot` picks them.
2. `teacher` learns each row's probability of being in the class.
3. Real rows of any class become parents, the more often the higher that probability is.
4. `neighbourhoods` finds the rows that are similar to each parent.
5. `candidates` mixes a parent's cells with theirs, and draws its numbers anew, several times over.
6. `screening` discards the candidates that could not be real, or that are too like a real row.
7. `choosing` picks one of the others for each synthetic row.

Rows are numbered in two ways. A *sample row* is a place in `plan.survey.sample`. A *teacher row* is
a place among the sample rows that one class's teacher learned from. Steps 3 to 7 use teacher rows,
and `_Teaching.sample_rows` turns those back into sample rows.

A parent's *donor* is a near row that truly is of the class. It supplies what is no feature, such as
an ID. A parent's *rule* says which fuzzy terms, such as "low" to "medium", its neighbourhood covers
in each column. Their range is the *safety interval*, which no drawn number may leave.

A *tick* is a number on its column's grid, such as a count of cents.

The rest comes from outside this package:

- `rules.partitions` cuts a column into fuzzy terms, whose centres LVQ learns.
- `constraints.regions` knows which pairs of values real rows never have.
- `plan.repair` restores relations such as `total == a + b`. Where it cannot, a column is
  *inherited*: copied from a real row, and not drawn.
- `plan.keys` are the class, the categories and the nulls, by which real rows may have gaps.
- `values` gives a numeric target its values, and screens candidates for one.
- `options.spread` is the user's factor on how far a number moves.
"""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lvqfro.synthesis.allocation import apportion, sample_systematically
from lvqfro.synthesis.guided.candidates import Recombiner
from lvqfro.synthesis.guided.choosing import Chooser, ChosenDraw
from lvqfro.synthesis.guided.neighbourhoods import Neighbourhoods
from lvqfro.synthesis.guided.own_teacher import teach_own
from lvqfro.synthesis.guided.pilot import fit_pilot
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
from lvqfro.table.favours import Favours
from lvqfro.table.mappers import thread_map, watched
from lvqfro.table.models.frames import FrameShape

REDRAW = 0.5  # the share of a row's cells that come from neighbours
# Keeps a few rows whose probability is all but 1 from becoming the parents of everything.
CERTAINTY_MARGIN = 0.03
LEAST_OTHER_ROWS = 1_000  # of other classes, that each teacher gets
# Choosing costs several candidates a row. Past these, each chosen row stands for several.
CHOSEN_ROWS = 25_000
CHOSEN_CELLS = 750_000
LEAST_CHOSEN_ROWS = 2_000


class _Teaching(NamedTuple):
    """What the teacher has learned about one class. The arrays have an entry per teacher row."""

    learner: RuleLearner
    sample_rows: Ints
    table_rows: Floats  # how many of the table's rows each stands for
    estimates: Estimates


class _Taught(NamedTuple):
    plan: Plan  # with the pool as its sample
    features: Features
    X: Floats  # (sample rows, features)
    by_class: dict[int, _Teaching]
    teacher: TeacherClassifier
    favours: Favours | None


def fit(plan: Plan, options: Options, all_rows: AllRows | None = None) -> Model:
    taught = _teach(plan, options, all_rows)
    if not taught:
        return replace(joint.fit(plan, options), stand_in="joint")

    options = replace(options, redraw=options.redraw or REDRAW)
    classes = []
    for label in taught.plan.raised:
        if label in taught.by_class:
            classes.append(_fit_class(taught, options, label))
        else:
            classes.append(_without_teacher(taught.plan, options, label))
    return Model(taught.plan, options, classes, teacher=taught.teacher, favours=taught.favours)


def fit_teacher(plan: Plan, options: Options, all_rows: AllRows) -> TeacherClassifier | None:
    """The one that `fit` would use."""
    taught = _teach(plan, options, all_rows)
    return taught.teacher if taught else None


def _teach(plan: Plan, options: Options, all_rows: AllRows | None) -> _Taught | None:
    """None if no class has enough rows for a teacher."""
    labels = [c for c in plan.raised if suits_a_teacher(plan.table_counts, c, plan.survey)]
    if not labels or not plan.features:
        return None
    get_pilot = cache(partial(fit_pilot, plan, _features(plan), options.seed))
    if all_rows:
        plan = gather_pool(plan, get_pilot, options, all_rows)
    plan = replace(plan, has_donors=True)

    survey = plan.survey
    features = _features(plan)
    X = features.matrix(survey.sample)
    shape = FrameShape.coded_as(features, survey.sample.schema)
    threads = watched(thread_map(options.n_jobs), all_rows.progress if all_rows else None)
    groups, times = plan.groups_and_times()
    user_weights = plan.row_weights(survey.sample)

    # Each minority class gets a teacher of its own, which tells it from all other classes.
    by_class = {}
    for label in labels:
        learner = RuleLearner(plan, label, options.seed, options.n_jobs)
        rows, table_rows = _rows_for_teacher(learner, len(labels))
        in_class = survey.labels[rows] == label
        effort = min(options.effort, effort_for(len(labels), len(rows), X.shape[1]))
        folds = assign_folds(rows, in_class, groups, times, effort, options.seed)
        weights = table_rows * user_weights[rows]
        if not usable_folds(folds, in_class, weights):
            continue  # groups, times or weights leave no fold with the class on both sides
        training = TrainingRows(X[rows], features.categorical, in_class, weights, len(labels))
        if options.teacher is None:
            estimates = teach(training, folds, effort, options.seed, threads)
        else:
            estimates = teach_own(training, folds, shape, survey.sample.schema, options, threads)
        by_class[label] = _Teaching(learner, rows, table_rows, estimates)
    if not by_class:
        return None

    # Together they form one classifier, which the version stores.
    classes = survey.target.labels
    class_totals = np.bincount(survey.labels, survey.weights * user_weights, len(classes))
    models = {label: teaching.estimates.predict for label, teaching in by_class.items()}
    teacher = TeacherClassifier(options.seed, options.n_jobs)
    teacher.assemble(shape, classes, class_totals[: len(classes)], models)

    # Only where the version also stores all real rows need the kept ones not be a fair sample.
    # An uneven one would bias a predicted number.
    may_favour = plan.stores_all_rows and not plan.value
    favours = get_pilot().favours if may_favour else None
    return _Taught(plan, features, X, by_class, teacher, favours)


def _without_teacher(plan: Plan, options: Options, label: int) -> ClassModel:
    fitted = joint.fit_class(plan, options, label)
    fitted.rules.shortcuts.append("too few rows or groups for a teacher, so joint made its rows")
    return fitted


def _features(plan: Plan) -> Features:
    return Features(plan.survey.sample, plan.features, most_levels=None)


def _fit_class(taught: _Taught, options: Options, label: int) -> ClassModel:
    plan = taught.plan
    teaching = taught.by_class[label]
    learner = teaching.learner
    sample_rows = teaching.sample_rows
    rng = allocation_rng(options, label)
    missing = int(plan.missing[label])

    affordable = min(CHOSEN_ROWS, CHOSEN_CELLS // taught.X.shape[1]) // len(taught.by_class)
    affordable = max(affordable, LEAST_CHOSEN_ROWS)
    if teaching.table_rows.max() > 1:
        learner.shortcuts.append(
            f"the teacher and the parents come from {len(sample_rows):,} sampled rows"
        )
    if missing > affordable:
        learner.shortcuts.append(f"new rows are drawn from {affordable:,} recombined rows")
    planned_parents = _pick_parents(plan, teaching, label, min(missing, affordable), rng)

    neighbourhoods = Neighbourhoods(
        taught.features,
        taught.X[sample_rows],
        plan.survey.labels[sample_rows] == label,
        teaching.estimates,
        planned_parents,
        thread_map(options.n_jobs),
    )
    # A parent's rule spans the fuzzy terms of its neighbourhood. No drawn number may leave them.
    partitions = learner.lvq_partitions(options.terms)
    spans = learner.spans(partitions, sample_rows, neighbourhoods.nearest)

    recombiner = Recombiner(plan.of_rows(sample_rows), neighbourhoods, spans, options)
    screen_type = ValueScreen if plan.value_relations else Screen
    screen = screen_type(recombiner, label)
    chosen = Chooser(recombiner, screen, options).choose(planned_parents, rng)

    # A parent that gave no acceptable candidate has been replaced by a row of the class.
    parents = chosen.recipes.parents
    sources = recombiner.source_rows(chosen.recipes)
    probabilities = expit(neighbourhoods.logits[parents])
    return ClassModel(
        learner.rules_of(parents, sources, partitions, spans, probabilities),
        apportion(np.ones(len(parents)), missing, rng),
        ChosenDraw(recombiner, screen, chosen, repeated=missing > affordable),
        sample_rows[chosen.recipes.donors],
        {name: sample_rows[teacher_rows] for name, teacher_rows in sources.items()},
    )


def _rows_for_teacher(learner: RuleLearner, teachers: int) -> tuple[Ints, Floats]:
    """Sample rows in order, and how many of the table's rows each stands for.

    They are all rows of the class, and as many others as its share of the teachers' budget allows.
    """
    plan = learner.plan
    budget = max(2 * pool_size(plan) // teachers - len(learner.members), LEAST_OTHER_ROWS)
    others, weights = learner.sample(learner.others, budget)
    table_rows = np.bincount(others, weights, len(plan.rows)).astype(float)
    table_rows[learner.members] = plan.survey.weights[learner.members]
    return np.flatnonzero(table_rows), table_rows[table_rows > 0]


def _pick_parents(
    plan: Plan, teaching: _Teaching, label: int, count: int, rng: np.random.Generator
) -> Ints:
    """A teacher row for each of so many synthetic rows. One row may be picked many times."""
    shares = teaching.table_rows * _children_per_row(expit(teaching.estimates.logits), plan)

    # A synthetic row gets its donor's sample weight. So the weight of a parent of another class
    # would count nowhere, unless it counts here.
    in_class = plan.survey.labels == label
    user_weights = plan.row_weights(plan.survey.sample)
    relative_weights = np.where(in_class, 1, user_weights / user_weights[in_class].mean())
    shares = shares * relative_weights[teaching.sample_rows]

    children = sample_systematically(shares, count, rng)
    return np.repeat(np.arange(len(shares)), children)


def _children_per_row(probabilities: Floats, plan: Plan) -> Floats:
    """In proportion. They make the balanced table's odds of the class a power of the teacher's."""
    # Rows that look alike hold majority rows in proportion to 1 - p. Giving each row p^k / (1 - p)
    # children therefore makes their odds of the class rise at least as steeply as p^k.
    floored = np.maximum(probabilities, 1e-12)
    if plan.value:  # the target is a number
        return np.asarray(floored)  # sharper odds help a ranking, but would bias a predicted number
    # A table that is so large that we thin it has a surer teacher,
    # and its few new rows do most good at the very top.
    power = 3 if plan.stores_all_rows else 2
    return np.asarray(floored**power / (1 + CERTAINTY_MARGIN - probabilities))
