"""The joint method: a rule spans a rare row's neighbourhood, whose columns are drawn together."""

from dataclasses import replace
from functools import partial

import numpy as np

from lvqfro.synthesis.allocation import apportion
from lvqfro.synthesis.denormalize import Denormalized
from lvqfro.synthesis.model import AllRows, ClassModel, Model, Options, allocation_rng
from lvqfro.synthesis.neighbours import EXACT_ROWS, Standardizer, find_neighbours
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.joint_draw import NEIGHBOURS, draw_jointly
from lvqfro.synthesis.rules.learning import RuleLearner
from lvqfro.synthesis.rules.push import push_away
from lvqfro.table.mappers import thread_map

FULL_REDRAW_ROWS = 1_200  # up to so many rows, every number is drawn anew
LEAST_REDRAW = 0.25


def fit(plan: Plan, options: Options, all_rows: AllRows | None = None) -> Model:
    options = replace(options, redraw=options.redraw or default_redraw(plan.table_counts.sum()))
    return Model(plan, options, [fit_class(plan, options, label) for label in plan.raised])


def default_redraw(table_rows: float) -> float:
    """It falls as tables grow: their trees learn fine borders, which a blur would hide."""
    return round(float(np.clip(np.sqrt(FULL_REDRAW_ROWS / table_rows), LEAST_REDRAW, 1)), 2)


def fit_class(plan: Plan, options: Options, label: int) -> ClassModel:
    learner = RuleLearner(plan, label, options.seed, options.n_jobs)
    partitions = learner.lvq_partitions(options.terms)
    members = plan.rows[learner.members]
    inside = plan.rows.fuzzy[learner.inside]
    outside = plan.rows.fuzzy[learner.outside]
    standardize = Standardizer(np.vstack([inside, outside]))
    push = push_away(standardize(inside), standardize(outside)) * standardize.deviation
    neighbours = find_neighbours(
        standardize(members.fuzzy), members.crisp, NEIGHBOURS, thread_map(options.n_jobs)
    )
    if len(members) > EXACT_ROWS:
        learner.shortcuts.append("neighbours are sought within the leaves of a tree")
    per_parent = apportion(
        np.ones(len(members)), int(plan.missing[label]), allocation_rng(options, label)
    )
    # As nulls, columns that a relation settles cannot use up the move that every row must make.
    values = members.fuzzy  # a copy of the plan's
    values[:, [name in plan.repair.settled for name in plan.drawn]] = np.nan
    draw = partial(draw_jointly, values, neighbours, push, options.spread, options.redraw)
    rules = learner.rules(partitions, neighbours)
    return ClassModel(rules, per_parent, Denormalized(plan, rules, draw))
