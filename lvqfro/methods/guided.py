"""The guided method: every real row may be a parent, by its chance of being in the class.

A teacher estimates that chance, so a model trained on the new rows inherits what it knows.
"""

from dataclasses import replace

import numpy as np

from lvqfro.columns.features import Features
from lvqfro.core.allocation import sample_systematically
from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.engine.model import ClassModel, Model, Options, WholeTable, allocation_rng
from lvqfro.engine.plan import Plan
from lvqfro.engine.rules import RuleLearner
from lvqfro.methods import joint, suits_a_teacher
from lvqfro.methods.moves import Moves
from lvqfro.methods.pool import gather_pool, pool_size
from lvqfro.methods.teacher import TrainingRows, assign_folds, teach, usable_folds
from lvqfro.relations.gaps import never_in_class
from lvqfro.table.blocks import thread_map
from lvqfro.table.hashing import hash_rows

# Past this, the teacher has fewer folds and learns faster. Rows cost time in a narrow table too.
FULL_EFFORT_CELLS, LEAST_COLUMNS = 400_000, 20
LEAST_EFFORT = 0.6
SUREST = 0.03  # keeps a few all but certain rows from taking every new row
LEAST_OTHER_ROWS = 1_000


def fit(plan: Plan, options: Options, whole: WholeTable | None = None) -> Model:
    taught = [c for c in plan.raised if suits_a_teacher(plan.table_counts, c, plan.survey)]
    if not taught or not plan.features:
        return replace(joint.fit(plan, options), stand_in="joint")
    if whole:
        plan = gather_pool(plan, _features(plan), options, whole)
    features = _features(plan)
    X = features.matrix(plan.survey.sample)
    classes = [
        (label in taught and _fit_class(plan, options, label, features, X, len(taught)))
        or _without_teacher(plan, options, label)
        for label in plan.raised
    ]
    return Model(plan, options, classes, "" if any(c.borrows for c in classes) else "joint")


def _without_teacher(plan: Plan, options: Options, label: int) -> ClassModel:
    fitted = joint.fit_class(plan, joint.with_default_redraw(plan, options), label)
    fitted.rules.shortcuts.append("too few rows or groups for a teacher, so joint made its rows")
    return fitted


def _features(plan: Plan) -> Features:
    return Features(plan.survey.sample, plan.features, most_levels=None)


def _fit_class(
    plan: Plan, options: Options, label: int, features: Features, X: Floats, teachers: int
) -> ClassModel | None:
    """None if the groups or times leave no fold with rows of the class on both sides."""
    learner = RuleLearner(plan, label, options.seed, options.n_jobs)
    rng = allocation_rng(options, label)
    rows, counts = _teacher_rows(learner, teachers)
    in_class = plan.survey.labels[rows] == label
    cells = teachers * len(rows) * max(X.shape[1], LEAST_COLUMNS)
    effort = min(options.effort, max(FULL_EFFORT_CELLS / cells, LEAST_EFFORT))
    folds = assign_folds(plan, rows, in_class, effort, options.seed)
    if not usable_folds(folds, in_class):
        return None
    weights = counts * plan.row_weights(plan.survey.sample)[rows]
    training = TrainingRows(X[rows], features.categorical, in_class, weights)
    estimates = teach(training, folds, effort, options.seed, thread_map(options.n_jobs))
    if counts.max() > 1:
        learner.shortcuts.append(
            f"the teacher and the parents come from {len(rows):,} sampled rows"
        )

    donors = _find_donors(plan, rows, learner.members, rng)
    eligible = (donors >= 0) & _could_be_in_class(plan, label, rows)
    shares = counts * _shares(estimates.chances) * eligible
    if plan.weight in plan.identities:  # a donor's weight replaces the parent's, which counts here
        shares *= np.where(in_class, 1, weights / counts / (weights / counts)[in_class].mean())
    per_row = sample_systematically(shares, int(plan.missing[label]), rng)
    used = np.flatnonzero(per_row)
    partitions = learner.lvq_partitions(options.terms)
    rules = learner.rules_of(rows[used], partitions, estimates.chances[used])
    importance = estimates.importance[[features.names.index(name) for name in plan.drawn]]
    return ClassModel(rules, per_row[used], Moves(plan, rules, importance, options), donors[used])


def _teacher_rows(learner: RuleLearner, teachers: int) -> tuple[Ints, Floats]:
    """A teacher's rows in order, and how many each stands for. Many teachers share one budget."""
    plan, members = learner.plan, learner.members
    room = max(2 * pool_size(plan) // teachers - len(members), LEAST_OTHER_ROWS)
    others, counts = learner.sample(learner.others, room)
    total = np.bincount(others, counts, len(plan.rows)).astype(float)
    total[members] = plan.survey.weights[members]
    return np.flatnonzero(total), total[total > 0]


def _shares(chances: Floats) -> Floats:
    """New rows per real row, so that the class's odds become the square of the teacher's."""
    return np.asarray(np.maximum(chances, 1e-12) ** 2 / (1 + SUREST - chances))


def _could_be_in_class(plan: Plan, label: int, rows: Ints) -> Flags:
    """False for a row with a value, a category or a null that the class clearly never has."""
    possible, in_class = np.ones(len(rows), bool), plan.survey.labels == label
    columns = list(plan.drawn.values())
    for place, low, _ in plan.room(label, rows):
        possible &= ~(columns[place].ticks[rows] < low)
    tests = sum(int(key.max()) + 1 for key in plan.keys)
    for key in plan.keys[1:]:
        possible &= ~never_in_class(key, in_class, tests)[rows]
    return possible


def _find_donors(plan: Plan, rows: Ints, members: Ints, rng: np.random.Generator) -> Ints:
    """For each row, the row of the class whose identity its new rows carry, or -1 if none can.

    A row of the class is its own donor. Any other needs one that agrees with it in the columns that
    a relation ties to an identity, or its new rows would break that relation.
    """
    keys = hash_rows(plan.survey.sample, plan.tied_to_identity)
    ordered = members[np.argsort(keys[members], kind="stable")]
    first, end = (np.searchsorted(keys[ordered], keys[rows], side) for side in ("left", "right"))
    picked = ordered.take(first + (rng.random(len(rows)) * (end - first)).astype(int), mode="clip")
    return np.where(np.isin(rows, members), rows, np.where(first < end, picked, -1))
