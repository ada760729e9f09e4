"""One fold: each way to treat its training rows, and what the resulting model says of its test."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.feature_selection import f_classif
from threadpoolctl import ThreadpoolController

from lvqfro.core.arrays import Floats, Ints
from lvqfro.core.picking import pick_ranks
from lvqfro.engine.in_memory import GeneratedRows
from lvqfro.engine.model import Options
from lvqfro.engine.plan import Plan
from lvqfro.evaluation.metrics import decision_quality
from lvqfro.evaluation.models import Classifier, Training
from lvqfro.evaluation.sample import LEAST_ROWS_PER_CLASS, Fold, Sample
from lvqfro.methods import find_method
from lvqfro.table.blocks import thread_map
from lvqfro.table.hashing import hash_rows

UNTOUCHED, THRESHOLD, WEIGHTS, COPIES = (
    "untouched table",
    "tuned threshold",
    "class weights",
    "random copies",
)
# What one model is trained on. Narrow tables count as this wide, since rows cost time too.
TRAINING_CELLS, LEAST_COLUMNS, MOST_COLUMNS = 800_000, 16, 80
INNER_FOLDS = 3
# A threshold is tried as a multiple of the shift that would make the classes equally likely.
SHIFTS = np.append(0, np.geomspace(0.02, 5, 60))


class Candidate(NamedTuple):
    method: str
    spread: float = 1.0
    redraw: float = 0.0  # 0 is the default for the table's size

    def adjust(self, options: Options) -> Options:
        return replace(options, spread=self.spread, redraw=self.redraw)

    @property
    def name(self) -> str:
        spread = f", spread {self.spread:g}" if self.spread < 1 else ""
        return self.method + spread + (f", redraw {self.redraw:g}" if self.redraw else "")


class Outcome(NamedTuple):
    margins: Floats  # (test rows, classes)
    predicted: Ints
    new_rows: int = 0
    copied_rows: int = 0


@dataclass(frozen=True, repr=False)
class Experiment:
    """What all folds share."""

    sample: Sample
    plan: Plan  # the whole table's
    options: Options
    metric: str
    classifier: Classifier
    candidates: list[Candidate]
    scored: Ints  # the classes that the metrics cover

    @property
    def rows_per_class(self) -> int:
        columns = np.clip(len(self.sample.features.names), LEAST_COLUMNS, MOST_COLUMNS)
        rows = TRAINING_CELLS / columns / self.classifier.cost / self.classifier.classes
        return max(int(rows), LEAST_ROWS_PER_CLASS)


class FoldTrials:
    def __init__(self, experiment: Experiment, fold: Fold) -> None:
        self.experiment, sample = experiment, experiment.sample
        self.rows, weights = _thin(experiment, fold.train)
        labels = sample.labels[self.rows]
        columns = _strongest_columns(sample.X[self.rows], labels)
        self.names = [sample.features.names[column] for column in columns]
        self.real = Training(sample.X[np.ix_(self.rows, columns)], labels, weights)
        self.X_test = sample.X[np.ix_(fold.test, columns)]

        # Here, counts are in rows of the table, and `made` is how many rows stand for `missing`.
        whole, classes = experiment.plan, experiment.classifier.classes
        self.counts = np.bincount(labels, weights, classes)
        wanted = whole.wanted / whole.wanted.max() * self.counts.max()
        raised = (whole.missing > 0) & (self.counts > 0)
        self.missing = np.where(raised, np.maximum(wanted - self.counts, 0), 0)
        self.held = np.bincount(labels, minlength=classes)
        # New rows carry most of a class's weight, so each real row needs at least one.
        room = np.maximum(experiment.rows_per_class - self.held, self.held)
        self.made = np.minimum(self.missing.round(), room).astype(np.int64)

    def run(self) -> dict[str, Outcome]:
        experiment = self.experiment
        plan = self._plan()
        jobs: dict[str, Callable[[], Outcome]] = {THRESHOLD: self._tuned_threshold}
        if experiment.classifier.takes_weights:
            jobs[WEIGHTS] = self._class_weights
        jobs[COPIES] = self._random_copies
        for candidate in experiment.candidates:
            jobs[candidate.name] = partial(self._synthesis, plan, candidate)
        run = partial(_on_one_thread, ThreadpoolController().select(user_api="openmp"))
        outcomes = list(thread_map(experiment.options.n_jobs)(run, jobs.values()))
        margins = outcomes[0].margins  # the tuned threshold is the untouched table's model
        untouched = Outcome(margins, margins.argmax(axis=1))
        return {UNTOUCHED: untouched, **dict(zip(jobs, outcomes, strict=True))}

    def _margins(self, training: Training, X_test: Floats) -> Floats:
        categorical = self.experiment.sample.features.categorical(self.names)
        return self.experiment.classifier.margins(training, X_test, categorical)

    def _outcome(self, training: Training, new_rows: int = 0, copied_rows: int = 0) -> Outcome:
        margins = self._margins(training, self.X_test)
        return Outcome(margins, margins.argmax(axis=1), new_rows, copied_rows)

    def _tuned_threshold(self) -> Outcome:
        """Tuned by a cross-validation of its own, inside the training rows."""
        experiment, real = self.experiment, self.real
        rarity = np.log(self.counts.max() / np.where(self.counts, self.counts, self.counts.max()))
        tested, margins, shift = [], [], 0.0
        for inner in experiment.sample.folds(self.rows, INNER_FOLDS):
            train, test = (np.searchsorted(self.rows, rows) for rows in inner)
            tested.append(test)
            margins.append(self._margins(real[train], real.X[test]))
        if tested:
            rows, pooled = np.concatenate(tested), np.concatenate(margins)
            truth = real.labels[rows], real.weights[rows], experiment.scored
            metric = experiment.metric
            shift = max(
                SHIFTS,
                key=lambda s: decision_quality((pooled + s * rarity).argmax(1), *truth, metric),
            )
        final = self._margins(real, self.X_test)
        return Outcome(final, (final + shift * rarity).argmax(axis=1))

    def _class_weights(self) -> Outcome:
        labels = self.real.labels
        factors = 1 + self.missing[labels] / self.counts[labels]
        return self._outcome(replace(self.real, weights=self.real.weights * factors))

    def _random_copies(self) -> Outcome:
        rng, labels = np.random.default_rng([self.experiment.options.seed, 4]), self.real.labels
        # Spread evenly, as the whole output's many copies would be.
        members = [rng.permutation(np.flatnonzero(labels == c)) for c in range(len(self.made))]
        rows = np.concatenate(list(map(np.resize, members, self.made)))
        return self._outcome(self._extended(self.real.X[rows], labels[rows]), len(rows), len(rows))

    def _synthesis(self, plan: Plan, candidate: Candidate) -> Outcome:
        options = replace(candidate.adjust(self.experiment.options), n_jobs=1)
        new = GeneratedRows(find_method(candidate.method)(plan, options)).table()
        sample = self.experiment.sample
        copied = np.isin(hash_rows(new, self.names), hash_rows(sample.survey.sample, self.names))
        X, labels = sample.features.matrix(new, self.names), plan.survey.classes.of_rows(new)
        return self._outcome(self._extended(X, labels), len(copied), int(copied.sum()))

    def _extended(self, X: Floats, labels: Ints) -> Training:
        """Real and new rows, each with the weight that it would have in the whole output."""
        return Training(
            np.concatenate([self.real.X, X]),
            np.concatenate([self.real.labels, labels]),
            np.concatenate([self.real.weights, (self.missing.round() / self.made.clip(1))[labels]]),
        )

    def _plan(self) -> Plan:
        """Ranges and grids come from the training rows; roles and relations are the table's."""
        whole, survey, names = self.experiment.plan, self.experiment.sample.survey, set(self.names)
        relations = [r for r in whole.relations if names.intersection(r.columns)]
        names.update(name for relation in relations for name in relation.columns)
        names.update(filter(None, [survey.classes.target, whole.group, whole.time]))
        columns = [name for name in survey.sample.column_names if name in names]
        return whole.on(
            survey.subset(self.rows, self.real.weights, columns), self.made, thread_map(1)
        )


def _on_one_thread(openmp: ThreadpoolController, job: Callable[[], Outcome]) -> Outcome:
    """OpenMP's threads spin while they wait on a busy machine. Its limit is per calling thread."""
    with openmp.limit(limits=1):
        return job()


def _thin(experiment: Experiment, rows: Ints) -> tuple[Ints, Floats]:
    """The training rows that a model gets, in order, and what each then stands for."""
    sample, most, seed = experiment.sample, experiment.rows_per_class, experiment.options.seed
    counts = np.bincount(sample.labels[rows])
    kept = [
        rows[sample.labels[rows] == label][pick_ranks(count, most, seed, 0, count)]
        for label, count in enumerate(counts.tolist())
    ]
    rows = np.sort(np.concatenate(kept))
    return rows, sample.weights[rows] * np.maximum(counts / most, 1)[sample.labels[rows]]


def _strongest_columns(X: Floats, labels: Ints) -> Ints:
    """On a wide table, the columns whose means differ most between the training rows' classes."""
    if X.shape[1] <= MOST_COLUMNS:
        return np.arange(X.shape[1])
    strength = f_classif(np.nan_to_num(X - np.nanmean(X, axis=0)), labels)[0]
    return np.sort(np.argsort(-strength, kind="stable")[:MOST_COLUMNS])
