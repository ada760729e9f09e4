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
    redraw = options.redraw or default_redraw(plan.table_counts.sum())
    options = replace(options, redraw=redraw)
    return Model(plan, options, [fit_class(plan, options, label) for label in plan.raised])


def default_redraw(table_rows: float) -> float:
    """The share of a row's numbers that are drawn anew.

    It falls as tables grow: their trees learn fine borders, which a blur would hide.
    """
    share = np.sqrt(FULL_REDRAW_ROWS / table_rows)
    return round(float(np.clip(share, LEAST_REDRAW, 1)), 2)


def fit_class(plan: Plan, options: Options, label: int) -> ClassModel:
    learner = RuleLearner(plan, label, options.seed, options.n_jobs)
    partitions = learner.lvq_partitions(options.terms)
    members = plan.rows[learner.members]

    # The push is found among standardized rows, and then taken back to the normalized scale.
    inside = plan.rows.fuzzy[learner.inside]
    outside = plan.rows.fuzzy[learner.outside]
    standardize = Standardizer(np.vstack([inside, outside]))
    push = push_away(standardize(inside), standardize(outside)) * standardize.deviation

    neighbours = find_neighbours(
        standardize(members.fuzzy), members.crisp, NEIGHBOURS, thread_map(options.n_jobs)
    )
    if len(members) > EXACT_ROWS:
        learner.shortcuts.append("neighbours are sought within the leaves of a tree")

    equal_shares = np.ones(len(members))
    per_parent = apportion(equal_shares, int(plan.missing[label]), allocation_rng(options, label))

    # Every new row must move in one column. Those that a relation settles are given as nulls, so
    # that they cannot use up that move.
    is_settled = [name in plan.repair.settled for name in plan.drawn]
    values = members.fuzzy  # a copy of the plan's
    values[:, is_settled] = np.nan
    draw = partial(draw_jointly, values, neighbours, push, options.spread, options.redraw)
    rules = learner.rules(partitions, neighbours)
    return ClassModel(rules, per_parent, Denormalized(plan, rules, draw))
