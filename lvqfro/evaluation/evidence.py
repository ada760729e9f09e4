"""Does rebalancing help a model, and by which method? Cross-validation answers both."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lvqfro.errors import InputError, quoted
from lvqfro.evaluation.cross_validation import CrossValidation
from lvqfro.evaluation.folds import Fold, Splitter, tested_rows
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
from lvqfro.table.survey import Survey, affordable_rows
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


class _Choice(NamedTuple):
    candidate: Candidate  # the one to publish
    picked_from: int  # how many were tried, or 1 if the first of them stayed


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

    # Draw a sample that bounds the time and the memory, and split it into folds.
    if not model.as_given:
        table = narrow(table, _needed_columns(plan))
    counted_columns = np.clip(len(features), LEAST_COLUMNS, MOST_COLUMNS)
    training_rows = int(TRAINING_CELLS / counted_columns / model.cost)
    affordable = affordable_rows(plan.survey.sample.select(table.schema.names))
    sample_rows = min(TESTED_PER_TRAINED * training_rows, affordable)
    survey = draw_sample(table, target, sample_rows, settings, mapper)
    relative_size = len(survey.rows) / training_rows
    splitter = _splitter(survey, plan, plan.group, settings)
    folds = _choose_folds(splitter, relative_size, plan)

    # Only the rare classes that the folds test enough of are scored.
    thin = _thin_classes(splitter, tested_rows(folds), model.classes)
    scored = np.setdiff1d(np.arange(model.classes), [target.largest, *thin])
    too_few = _describe_thin(plan, thin)
    if target.largest in thin or not plan.missing[scored].any():
        return Evidence(outcome="not measured", verdict=f"Too few rare rows to tell: {too_few}.")

    effort = LEAST_EFFORT if model.classes > MANY_CLASSES else FOLD_EFFORT
    options = replace(method_options(settings), effort=effort)
    experiment = Experiment(survey, plan, features, options, model, training_rows, splitter)
    threads = watched(thread_map(settings.n_jobs), progress)
    goal = _goal(target, settings, custom)
    flagged = _flagged_before(previous, goal.metric)
    with _quietly():
        validation = _validation(experiment, folds, scored, goal, flagged, threads)
        model_and_metric = (model.name, validation.judge.metric)
        candidates = list_candidates(plan, settings, previous, model_and_metric)
        chosen, picked_from = _choose(validation, candidates)
        on_holdout = validation.test_on(holdout, chosen, settings, mapper) if holdout else {}
        judge = validation.judge
        outcome, finding = judge.verdict(chosen.name, picked_from)
        gain = judge.full_size_gain(chosen.name, judge.baseline)
        caveats = judge.doubts(chosen.name, picked_from)

        # Nobody said that the rows to come are of new groups, so the others must not lose either.
        if plan.group and not settings.group_column and outcome != "worse":
            ungrouped = _splitter(survey, plan, None, settings)
            mixed_folds = _choose_folds(ungrouped, relative_size, plan)
            experiment = replace(experiment, splitter=ungrouped)
            mixed = _validation(experiment, mixed_folds, scored, goal, flagged, threads)
            mixed.run([chosen, UNTOUCHED])
            if loss := mixed.judge.loss_in_known_groups(chosen.name, plan.group):
                outcome = loss.outcome
                gain = loss.gain
                caveats.append(f"{loss.finding} The scores here are for new ones.")
                finding = f"{loss.finding} For new ones: {finding}"

    split_notes = [_describe_folds(plan, len(folds)), *validation.shortcuts()]
    if len(thin):
        split_notes.append(f"the metrics leave out a class where {too_few}")
    evidence = Evidence(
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
        split="; ".join(split_notes),
        rows=len(survey.rows),
        holdout=on_holdout,
    )
    return validation.conclude(evidence)


def _needed_columns(plan: Plan) -> list[str | None]:
    features = [column.name for column in plan.features]
    related = [name for relation in plan.all_relations for name in relation.columns]
    return [*features, *related, plan.group, plan.time, plan.weight, plan.survey.target.column]


def _splitter(survey: Survey, plan: Plan, group: str | None, settings: Settings) -> Splitter:
    features = [column.name for column in plan.features]
    return Splitter.of(
        survey, features, group, plan.time, settings.seed, settings.gap, plan.date_format
    )


def _choose_folds(splitter: Splitter, relative_size: float, plan: Plan) -> list[Fold]:
    """`relative_size` is the sample's rows divided by those that a model may be trained on."""
    target = plan.survey.target
    if relative_size <= MEDIUM_SHARE and target.strata <= MANY_CLASSES:
        return splitter.folds(FOLDS)
    if len(plan.raised) > MOST_TEACHERS:
        return splitter.folds(FEWER_FOLDS)[-1:]
    if relative_size <= LARGE_SHARE:
        return splitter.folds(FEWER_FOLDS)

    # A gain shrinks as rows grow, so each fold tests only a fifth. Over time, the latest ones do.
    over_time = splitter.times is not None
    folds = splitter.folds(FEWER_FOLDS if over_time else FOLDS)[-FEWER_FOLDS:]
    least_folds = 2 if over_time else 1
    for count in range(least_folds, len(folds)):
        last_folds = folds[-count:]
        tested_labels = splitter.labels[tested_rows(last_folds)]
        if np.bincount(tested_labels, minlength=target.strata).min() >= ENOUGH_RARE_ROWS:
            return last_folds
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
    tested = tested_rows(folds)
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
    if isinstance(target, NumericTarget):
        regressor = find_regressor(settings.model, settings.model_parameters)
        return Regressor(regressor, target.strata, settings.seed, target.column)
    labels = class_codes(target.names, target.counts)
    classifier = find_model(settings.model, settings.model_parameters)
    return Classifier(classifier, target.strata, settings.seed, labels)


def _goal(target: Target, settings: Settings, custom: tuple[str, CustomMetric] | None) -> Goal:
    goal = Goal.of(settings, target.counts.sum())
    if not custom:
        return goal
    name, function = custom
    return replace(goal, metric=name, custom=function)


def _choose(validation: Validation, candidates: Candidates) -> _Choice:
    """Try the first candidates, and the others only where they could do better."""
    tried: list[Candidate] = []

    def best_with(more: list[Candidate], remedies: list[str]) -> _Choice:
        validation.run([*more, *remedies])
        tried.extend(more)
        names = [candidate.name for candidate in tried]
        incumbent = names[0]
        best = validation.judge.choose(names, incumbent)
        picked_from = 1 if best == incumbent else len(tried)
        return _Choice(tried[names.index(best)], picked_from)

    chosen, picked_from = best_with(candidates.first, validation.remedies())
    if validation.judge.helps(chosen.name, picked_from):
        return _Choice(chosen, picked_from)
    # Guided's only fallback acts like class weights, so it can win only where those do.
    if chosen.method != "guided" or validation.judge.trails_weights(chosen.name):
        chosen, picked_from = best_with(candidates.other_methods, [])
    if validation.judge.leads(validation.judge.plain, chosen.name):
        chosen, picked_from = best_with(candidates.other_sizes, [])
    return _Choice(chosen, picked_from)


def _flagged_before(previous: Evidence | None, metric: str) -> float | None:
    """The share of rows that the last version's advice flagged, if it had the same metric."""
    if not previous or previous.metric != metric or not previous.advice:
        return None
    return sum(flagged.share for flagged in previous.advice.flagged.values())


def _thin_classes(splitter: Splitter, tested: Ints, classes: int) -> Ints:
    """The classes that have too few units among the tested rows to be scored."""
    units = splitter.units[tested]
    labels = splitter.labels[tested]
    units_by_class = [len(np.unique(units[labels == label])) for label in range(classes)]
    return np.flatnonzero(np.array(units_by_class) < LEAST_UNITS)


def _describe_thin(plan: Plan, thin: Ints) -> str:
    units = "groups" if plan.group else "distinct rows"
    names = quoted(plan.survey.target.names[label] for label in thin)
    return f"the folds can test fewer than {LEAST_UNITS} {units} of {names}"


def _describe_folds(plan: Plan, count: int) -> str:
    rules = []
    if plan.group:
        rules.append(f"keep each {plan.group!r} on one side")
    if plan.time:
        rules.append(f"test on later {plan.time!r} than they train on")
    folds = f"folds that {' and '.join(rules)}" if rules else "stratified folds"
    return f"{count} {folds}" if count > 1 else f"one of the {folds}"


@contextmanager
def _quietly() -> Iterator[None]:
    """Dozens of models' warnings about convergence or constant columns are of no use to anyone."""
    with warnings.catch_warnings(record=True, action="ignore"), one_blas_thread():
        yield


def _not_measured(reason: str) -> Evidence:
    return Evidence(outcome="not measured", verdict=f"The effect was not measured: {reason}.")
