"""FRO: the published method's forerunner, whose terms are evenly spaced."""

from lvqfro.core.partitions import even_partition
from lvqfro.engine.model import AllRows, Model, Options
from lvqfro.engine.plan import Plan
from lvqfro.engine.rules import RuleLearner
from lvqfro.methods.lvqfro import from_rules


def fit(plan: Plan, options: Options, all_rows: AllRows | None = None) -> Model:
    plan = plan.as_published()
    partitions = [even_partition(options.terms)] * len(plan.drawn)
    learners = (RuleLearner(plan, label, options.seed, options.n_jobs) for label in plan.raised)
    return from_rules(plan, options, [learner.rules(partitions) for learner in learners])
