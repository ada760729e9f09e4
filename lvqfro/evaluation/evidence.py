"""Does rebalancing help this table, and by which method? Cross-validation answers both."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from lvqfro.core.arrays import Ints
from lvqfro.engine.plan import Plan
from lvqfro.errors import quoted
from lvqfro.evaluation.metrics import Scorer, estimate
from lvqfro.evaluation.models import Classifier
from lvqfro.evaluation.sample import Fold, Sample, draw_sample, feature_columns
from lvqfro.evaluation.trials import MOST_COLUMNS, Candidate, Experiment, FoldTrials, Outcome
from lvqfro.evaluation.verdict import Judge
from lvqfro.methods import first_choice
from lvqfro.methods.joint import LEAST_REDRAW, default_redraw
from lvqfro.planning import method_options
from lvqfro.settings import Settings
from lvqfro.table.blocks import BlockTable, Mapper
from lvqfro.versions.evidence import Evidence, Trial

FOLDS, FEWER_FOLDS, MANY_CLASSES = 5, 3, 20
SPREADS = (0.02, 0.25)
LEAST_UNITS = 5  # distinct rows, or groups, that a class needs among the tested rows


def weigh_evidence(
    table: BlockTable,
    plan: Plan,
    settings: Settings,
    previous: Evidence | None,
    mapper: Mapper,
) -> Evidence:
    """Score the candidates and the simpler remedies on the same folds, and choose a candidate.

    `mapper` reads the table's blocks. The models are fitted here, on `settings.n_jobs` threads.
    """
    classes = plan.survey.classes
    if not settings.evaluate:
        return _not_measured("evaluation is switched off")
    if not plan.missing.any():
        return _not_measured("no rows need to be added")
    if not feature_columns(plan):
        return _not_measured("the table has no column that a model could learn from")
    classifier = Classifier(settings.model, len(classes.labels), settings.seed)
    sample = draw_sample(table, plan, classifier, settings, mapper)
    count = FEWER_FOLDS if classifier.classes > MANY_CLASSES else FOLDS
    folds = sample.folds(np.arange(len(sample.labels)), count)
    tested = np.concatenate([np.arange(0), *(fold.test for fold in folds)])
    thin, largest = _thin_classes(sample, tested, classifier.classes), classes.counts.argmax()
    scored = np.setdiff1d(np.arange(classifier.classes), [largest, *thin])
    units = "groups" if sample.group else "distinct rows"
    few = (
        f"the folds can test fewer than {LEAST_UNITS} {units} "
        f"of {quoted(classes.names[label] for label in thin)}"
    )
    if largest in thin or not plan.missing[scored].any():
        return _not_measured(few)

    candidates, incumbent = _candidates(plan, settings, previous)
    experiment = Experiment(
        sample, plan, method_options(settings), settings.metric, classifier, candidates, scored
    )
    outcomes = _cross_validate(experiment, folds)
    labels, weights = sample.labels[tested], sample.weights[tested]
    scorer = Scorer(labels, weights, sample.clusters(tested), scored, settings.seed)
    draws = {name: scorer.score(o.margins, o.predicted) for name, o in outcomes.items()}
    judge = Judge(scorer, draws, settings.metric)
    chosen = judge.choose([candidate.name for candidate in candidates], incumbent.name)
    outcome, verdict = judge.verdict(chosen, 1 if chosen == incumbent.name else len(candidates))

    limits = [f"the metrics leave out a class where {few}"] if len(thin) else []
    by_name = {candidate.name: candidate._asdict() for candidate in candidates}
    return Evidence(
        outcome=outcome,
        verdict=verdict,
        chosen=chosen,
        model=settings.model,
        metric=settings.metric,
        split="; ".join([sample.describe(len(folds)), *_shortcuts(experiment, folds), *limits]),
        rows=len(sample.labels),
        trials=[
            Trial(
                name=name,
                **by_name.get(name, {}),
                metrics={metric: estimate(values) for metric, values in draws[name].items()},
                gain=estimate(judge.gain(name)),
                copied_share=found.copied_rows / found.new_rows if found.new_rows else None,
            )
            for name, found in outcomes.items()
        ],
    )


def chosen_candidate(evidence: Evidence | None) -> Candidate | None:
    chosen = [t for t in evidence.trials if t.name == evidence.chosen] if evidence else []
    return Candidate(chosen[0].method, chosen[0].spread, chosen[0].redraw) if chosen else None


def _candidates(
    plan: Plan, settings: Settings, previous: Evidence | None
) -> tuple[list[Candidate], Candidate]:
    """What to try, and which of those stays unless another is clearly better."""
    default = Candidate(first_choice(settings.method), settings.spread, settings.redraw)
    if settings.method != "auto":
        return [default], default
    candidates = [default, Candidate("lvqfro")]
    if default == Candidate("joint"):
        # The end of the range of shares that is farther from this table's default.
        high = default_redraw(plan.survey.table_rows) > 0.5
        candidates += [Candidate("joint", spread) for spread in SPREADS]
        candidates.append(Candidate("joint", redraw=LEAST_REDRAW if high else 1.0))
    incumbent = next((c for c in candidates if c == chosen_candidate(previous)), default)
    return candidates, incumbent


def _thin_classes(sample: Sample, tested: Ints, classes: int) -> Ints:
    keys, labels = sample.keys[tested], sample.labels[tested]
    return np.flatnonzero([len(np.unique(keys[labels == c])) < LEAST_UNITS for c in range(classes)])


def _cross_validate(experiment: Experiment, folds: list[Fold]) -> dict[str, Outcome]:
    """Each trial's outcome for the test rows of all folds, in the folds' order."""
    # Dozens of models' warnings about convergence or constant columns are of no use to anyone.
    with warnings.catch_warnings(record=True, action="ignore"), threadpool_limits(1, "blas"):
        per_fold = [FoldTrials(experiment, fold).run() for fold in folds]
    pooled = {}
    for name in per_fold[0]:
        margins, predicted, new, copied = zip(*(fold[name] for fold in per_fold), strict=True)
        pooled[name] = Outcome(np.vstack(margins), np.hstack(predicted), sum(new), sum(copied))
    return pooled


def _shortcuts(experiment: Experiment, folds: list[Fold]) -> list[str]:
    sample, most = experiment.sample, experiment.rows_per_class
    shortcuts = []
    if sample.weights.max() > 1 or any(
        np.bincount(sample.labels[fold.train]).max() > most for fold in folds
    ):
        shortcuts.append(f"models train on at most {most:,} real rows per class, weighted back")
    if len(sample.features.names) > MOST_COLUMNS:
        shortcuts.append(f"each fold uses its {MOST_COLUMNS} most telling columns")
    return shortcuts


def _not_measured(reason: str) -> Evidence:
    return Evidence(outcome="not measured", verdict=f"The effect was not measured: {reason}.")
