"""LVQFRO as published: terms by LVQ, rows by inverse weight, and each column drawn alone."""

from functools import partial

import numpy as np

from lvqfro.synthesis.allocation import allocate_by_weight, share_among_rows
from lvqfro.synthesis.denormalize import Denormalized
from lvqfro.synthesis.model import AllRows, ClassModel, Model, Options, allocation_rng
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.draws import draw_independently
from lvqfro.synthesis.rules.learning import ClassRules, RuleLearner
from lvqfro.table.arrays import Floats, Ints


def fit(plan: Plan, options: Options, all_rows: AllRows | None = None) -> Model:
    plan = plan.as_published()
    per_class = []
    for label in plan.raised:
        learner = RuleLearner(plan, label, options.seed, options.n_jobs)
        partitions = learner.lvq_partitions(options.terms)
        per_class.append(learner.rules(partitions))
    return from_rules(plan, options, per_class)


def from_rules(plan: Plan, options: Options, per_class: list[ClassRules]) -> Model:
    """Share each class's new rows among its rules by Eq. 4, to be drawn by Eq. 9."""
    classes = []
    for rules in per_class:
        rng = allocation_rng(options, rules.label)
        per_rule = allocate_by_weight(rules.weights, int(plan.missing[rules.label]), rng)
        per_parent = share_among_rows(per_rule, rules.antecedents.of_row, rng)
        draw = Denormalized(plan, rules, partial(_draw, rules))
        classes.append(ClassModel(rules, per_parent, draw))
    return Model(plan, options, classes)


def _draw(rules: ClassRules, parents: Ints, rng: np.random.Generator) -> Floats:
    # These rules have one term in each column, so the first is also the last.
    rule_of_row = rules.antecedents.of_row[parents]
    chosen = np.ascontiguousarray(rules.antecedents.first[rule_of_row].T)
    return draw_independently(rules.terms, chosen, rng.random(chosen.shape))
