"""Does rebalancing help a model, and by which method? Cross-validation answers both."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from lvqfro.errors import InputError, quoted
from lvqfro.evaluation.cross_validation import CrossValidation
from lvqfro.evaluation.folds import Fold, Splitter
from lvqfro.evaluation.regression import RegressionValidation
from lvqfro.evaluation.scoring.errors import ErrorScorer
from lvqfro.evaluation.scoring.metrics import CustomMetric, Goal, Scorer, Tested
from lvqfro.evaluation.scoring.models import Classifier, Predictor, Regressor
from lvqfro.evaluation.scoring.sample import MOST_COLUMNS, draw_sample
from lvqfro.evaluation.trials import (
    Candidate,
    Candidates,
    Experiment,
    list_candidates,
    user_weights,
)
from lvqfro.evaluation.validation import Validation
from lvqfro.records.evidence import UNTOUCHED, Evidence
from lvqfro.settings import Settings
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.planning import method_options
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable, narrow
from lvqfro.table.mappers import Mapper, Watcher, thread_map, watched
from lvqfro.table.models.frames import class_codes
from lvqfro.table.models.lookup import find_model, find_regressor
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.survey import affordable_rows
from lvqfro.table.target import Target
from lvqfro.table.threads import one_blas_thread
from lvqfro.table.values import as_numbers

TRAINING_CELLS = 4_000_000  # what one model is trained on
LEAST_COLUMNS = 20  # narrower tables count as this wide, since rows cost time too
TESTED_PER_TRAINED = 2  # testing is cheap, so the sample is this many times as large
FOLDS = 5
FEWER_FOLDS = 3  # for a medium sample, or many classes
# Shares of the rows that a model may be trained on, from which a sample is medium, and large.
MEDIUM_SHARE = 0.05
LARGE_SHARE = 0.25
ENOUGH_RARE_ROWS = 1_500  # once a large sample's folds test so many, no further one is run
MANY_CLASSES = 5
# Each raised class has a teacher in each fold.
FOLD_EFFORT = 0.6
LEAST_EFFORT = 0.4  # for many classes
MOST_TEACHERS = 10  # with more, a single fold is run
LEAST_UNITS = 5  # distinct rows, or groups, that a class needs among the tested rows
NO_METRIC_FOR_NUMBERS = "A numeric target is compared by balanced error. Leave metric unset."


def weigh_evidence(
    table: BlockTable,
    plan: Plan,
    settings: Settings,
    mapper: Mapper,
    *,
    previous: Evidence | None = None,
    holdout: BlockTable | None = None,
    model: Predictor | None = None,
    custom: tuple[str, CustomMetric] | None = None,
    progress: Watcher | None = None,
) -> Evidence:
    """Score the candidates and the simpler remedies on the same folds, and choose a candidate.

    `mapper` reads the table's blocks. The models are fitted here, on `settings.n_jobs` threads.
    `model` and `custom`, a metric with its name, replace those of the settings.
    """
    target = plan.survey.target
    features = plan.features
    if plan.value and settings.metric != Settings().metric:
        raise InputError(NO_METRIC_FOR_NUMBERS)
    if not plan.missing.any():
        return _not_measured("no rows need to be added")
    if not features:
        return _not_measured("the table has no column that a model could learn from")
    model = model or _named_model(target, settings)
    names = [column.name for column in features]
    related = [name for relation in plan.all_relations for name in relation.columns]
    if not model.as_given:
        table = narrow(table, [*names, *related, plan.group, plan.time, plan.weight, target.column])
    rows = int(TRAINING_CELLS / np.clip(len(names), LEAST_COLUMNS, MOST_COLUMNS) / model.cost)
    affordable = affordable_rows(plan.survey.sample.select(table.schema.names))
    survey = draw_sample(
        table, target, min(TESTED_PER_TRAINED * rows, affordable), settings, mapper
    )
    splitter = Splitter.of(
        survey, names, plan.group, plan.time, settings.seed, settings.gap, plan.date_format
    )
    folds = _choose_folds(splitter, len(survey.rows) / rows, plan)

    tested = np.concatenate([np.arange(0), *(fold.test for fold in folds)])
    thin = _thin_classes(splitter, tested, model.classes)
    largest = target.largest
    scored = np.setdiff1d(np.arange(model.classes), [largest, *thin])
    few = (
        f"the folds can test fewer than {LEAST_UNITS} {'groups' if plan.group else 'distinct rows'}"
        f" of {quoted(target.names[label] for label in thin)}"
    )
    if largest in thin or not plan.missing[scored].any():
        return Evidence(outcome="not measured", verdict=f"Too few rare rows to tell: {few}.")

    effort = LEAST_EFFORT if model.classes > MANY_CLASSES else FOLD_EFFORT
    options = replace(method_options(settings), effort=effort)
    experiment = Experiment(survey, plan, features, options, model, rows, splitter)
    threads = watched(thread_map(settings.n_jobs), progress)
    goal = _goal(target, settings, custom)
    flagged = _flagged_before(previous, goal.metric)
    with _quietly():
        validation = _validation(experiment, folds, scored, goal, flagged, threads)
        candidates = list_candidates(
            plan, settings, previous, (model.name, validation.judge.metric)
        )
        chosen, picked_from = _choose(validation, candidates)
        on_holdout = validation.test_on(holdout, chosen, settings, mapper) if holdout else {}
        judge = validation.judge
        outcome, finding = judge.verdict(chosen.name, picked_from)
        gain = judge.full_size_gain(chosen.name, judge.baseline)
        caveats = judge.doubts(chosen.name, picked_from)

        # Nobody said that the rows to come are of new groups, so the others must not lose either.
        if plan.group and not settings.group_column and outcome != "worse":
            splitter = Splitter.of(
                survey, names, None, plan.time, settings.seed, settings.gap, plan.date_format
            )
            mixed = _choose_folds(splitter, len(survey.rows) / rows, plan)
            experiment = replace(experiment, splitter=splitter)
            known = _validation(experiment, mixed, scored, goal, flagged, threads)
            known.run([chosen, UNTOUCHED])
            if loss := known.judge.loss_in_known_groups(chosen.name, plan.group):
                outcome = loss.outcome
                gain = loss.gain
                caveats.append(f"{loss.finding} The scores here are for new ones.")
                finding = f"{loss.finding} For new ones: {finding}"

    limits = [f"the metrics leave out a class where {few}"] if len(thin) else []
    found = Evidence(
        outcome=outcome,
        verdict=finding,
        chosen=chosen.name,
        baseline=judge.baseline,
        gain=gain,
        needed_gain=judge.needed_gain(chosen.name, picked_from),
        caveats=caveats,
        size_share=validation.size_share,
        model=model.name,
        metric=judge.metric,
        split="; ".join([_describe(plan, len(folds)), *validation.shortcuts(), *limits]),
        rows=len(survey.rows),
        holdout=on_holdout,
    )
    return validation.conclude(found)


def _choose_folds(splitter: Splitter, size: float, plan: Plan) -> list[Fold]:
    """`size` is the sample's rows over those that a model may be trained on."""
    target = plan.survey.target
    if size <= MEDIUM_SHARE and target.strata <= MANY_CLASSES:
        return splitter.folds(FOLDS)
    if len(plan.raised) > MOST_TEACHERS:
        return splitter.folds(FEWER_FOLDS)[-1:]
    if size <= LARGE_SHARE:
        return splitter.folds(FEWER_FOLDS)
    # A gain shrinks as rows grow, so each fold tests only a fifth. Over time, the latest ones do.
    over_time = splitter.times is not None
    folds = splitter.folds(FEWER_FOLDS if over_time else FOLDS)[-FEWER_FOLDS:]
    for count in range(2 if over_time else 1, len(folds)):
        tested = np.concatenate([fold.test for fold in folds[-count:]])
        rows = np.bincount(splitter.labels[tested], minlength=target.strata)
        if rows.min() >= ENOUGH_RARE_ROWS:
            return folds[-count:]
    return folds


def _validation(
    experiment: Experiment,
    folds: list[Fold],
    scored: Ints,
    goal: Goal,
    flagged_before: float | None,
    threads: Mapper,
) -> Validation:
    survey = experiment.survey
    seed = experiment.options.seed
    target = experiment.plan.survey.target
    tested = np.concatenate([fold.test for fold in folds])
    weights = survey.weights * user_weights(experiment.plan, survey)
    clusters = experiment.splitter.clusters(tested)
    pooled = Tested(survey.rows[tested], survey.labels[tested], weights[tested], clusters)
    if isinstance(target, NumericTarget):
        values = as_numbers(survey.sample[target.column])[tested]
        errors = ErrorScorer(pooled, values, scored, target, seed)
        return RegressionValidation(experiment, folds, errors, threads)
    scorer = Scorer(pooled, scored, target.largest, goal, seed)
    return CrossValidation(experiment, folds, scorer, threads, flagged_before)


def _named_model(target: Target, settings: Settings) -> Predictor:
    named = settings.model, settings.model_parameters
    if isinstance(target, NumericTarget):
        return Regressor(find_regressor(*named), target.strata, settings.seed, target.column)
    labels = class_codes(target.names, target.counts)
    return Classifier(find_model(*named), target.strata, settings.seed, labels)


def _goal(target: Target, settings: Settings, custom: tuple[str, CustomMetric] | None) -> Goal:
    goal = Goal.of(settings, target.counts.sum())
    return replace(goal, metric=custom[0], custom=custom[1]) if custom else goal


def _choose(validation: Validation, candidates: Candidates) -> tuple[Candidate, int]:
    """The candidate to publish, and how many it was picked from. The incumbent comes first."""
    tried = list[Candidate]()

    def best_with(more: list[Candidate], remedies: list[str]) -> tuple[Candidate, int]:
        validation.run([*more, *remedies])
        tried.extend(more)
        names = [candidate.name for candidate in tried]
        place = names.index(validation.judge.choose(names, names[0]))
        return tried[place], len(tried) if place else 1

    chosen, picked_from = best_with(candidates.first, validation.remedies())
    if validation.judge.helps(chosen.name, picked_from):
        return chosen, picked_from
    # Guided's only fallback acts like class weights, so it can win only where those do.
    if chosen.method != "guided" or validation.judge.trails_weights(chosen.name):
        chosen, picked_from = best_with(candidates.other_methods, [])
    if validation.judge.leads(validation.judge.plain, chosen.name):
        chosen, picked_from = best_with(candidates.other_sizes, [])
    return chosen, picked_from


def _flagged_before(previous: Evidence | None, metric: str) -> float | None:
    advice = previous.advice if previous and previous.metric == metric else None
    return sum(flagged.share for flagged in advice.flagged.values()) if advice else None


def _thin_classes(splitter: Splitter, tested: Ints, classes: int) -> Ints:
    units = splitter.units[tested]
    labels = splitter.labels[tested]
    return np.flatnonzero(
        [len(np.unique(units[labels == c])) < LEAST_UNITS for c in range(classes)]
    )


def _describe(plan: Plan, folds: int) -> str:
    rules = [f"keep each {plan.group!r} on one side"] if plan.group else []
    rules += [f"test on later {plan.time!r} than they train on"] if plan.time else []
    made = f"folds that {' and '.join(rules)}" if rules else "stratified folds"
    return f"{folds} {made}" if folds > 1 else f"one of the {made}"


@contextmanager
def _quietly() -> Iterator[None]:
    """Dozens of models' warnings about convergence or constant columns are of no use to anyone."""
    with warnings.catch_warnings(record=True, action="ignore"), one_blas_thread():
        yield


def _not_measured(reason: str) -> Evidence:
    return Evidence(outcome="not measured", verdict=f"The effect was not measured: {reason}.")
