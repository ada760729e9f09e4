"""FRO: the published method's forerunner, whose terms are evenly spaced."""

from lvqfro.synthesis.model import AllRows, Model, Options
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.learning import RuleLearner
from lvqfro.synthesis.rules.lvqfro import from_rules
from lvqfro.synthesis.rules.partitions import even_partition


def fit(plan: Plan, options: Options, all_rows: AllRows | None = None) -> Model:
    plan = plan.as_published()
    partitions = [even_partition(options.terms)] * len(plan.drawn)
    per_class = []
    for label in plan.raised:
        learner = RuleLearner(plan, label, options.seed, options.n_jobs)
        per_class.append(learner.rules(partitions))
    return from_rules(plan, options, per_class)
