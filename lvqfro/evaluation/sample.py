"""The bounded sample that the evidence is measured on, and its folds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lvqfro.core.arrays import Floats, Ints
from lvqfro.core.picking import scramble
from lvqfro.engine.plan import Plan
from lvqfro.evaluation.models import Classifier
from lvqfro.evaluation.units import (
    duplicate_units,
    group_units,
    positions,
    stratified_positions,
)
from lvqfro.settings import Settings
from lvqfro.table.blocks import BlockTable, Mapper, narrow
from lvqfro.table.features import Features
from lvqfro.table.roles import Column, Role
from lvqfro.table.survey import Survey, survey_table
from lvqfro.table.values import as_numbers

# Testing is cheap, so the sample is larger than what a model is trained on.
SAMPLE_ROWS, SAMPLE_CELLS, LEAST_ROWS_PER_CLASS = 120_000, 8_000_000, 100
CLUSTERS, TIME_CLUSTERS = 2_000, 100
FIRST_TRAINING_SHARE = 0.4  # with a time column: the earliest rows, which are never tested


class Fold(NamedTuple):
    train: Ints
    test: Ints


@dataclass(frozen=True, repr=False)
class Sample:
    survey: Survey
    features: Features
    X: Floats
    labels: Ints
    weights: Floats  # how many of the table's rows each row stands for
    keys: Ints  # of each row's unit
    group: str | None
    time: str | None

    def folds(self, rows: Ints, count: int) -> list[Fold]:
        """Split these rows. No unit is on both sides, and no training row follows a test row."""
        if self.time is None:
            places = stratified_positions(self.keys[rows], self.labels[rows], self.weights[rows])
            own = (places * count).astype(int)
            folds = [Fold(rows[own != number], rows[own == number]) for number in range(count)]
        else:
            rows, places = self._in_time(rows)
            cuts = pairwise(np.linspace(FIRST_TRAINING_SHARE, 1, count + 1))
            folds = [Fold(rows[places < a], rows[(places >= a) & (places < b)]) for a, b in cuts]
            if self.group is not None:
                folds = [self._part_groups(fold, number) for number, fold in enumerate(folds)]
        return [f for f in folds if len(f.test) and len(np.unique(self.labels[f.train])) > 1]

    def clusters(self, rows: Ints) -> Ints:
        """Numbered sets of these tested rows that are about independent of each other."""
        if self.time is not None and self.group is None:
            clusters = (self._in_time(rows)[1] * TIME_CLUSTERS).astype(int)
        else:
            clusters = np.unique(self.keys[rows], return_inverse=True)[1] % CLUSTERS
        return np.unique(clusters, return_inverse=True)[1]

    def _in_time(self, rows: Ints) -> tuple[Ints, Floats]:
        """The rows that have a time, and their places in it."""
        times = as_numbers(self.survey.sample[self.time])
        rows = rows[~np.isnan(times[rows])]
        return rows, positions(times[rows], self.weights[rows])

    def _part_groups(self, fold: Fold, number: int) -> Fold:
        """Of the groups on both sides, a third leave the training rows, and the rest the test."""
        train, test = self.keys[fold.train], self.keys[fold.test]
        tested = ~np.isin(test, train) | (scramble(test, 0) % 3 == number % 3)
        return Fold(fold.train[~np.isin(train, test[tested])], fold.test[tested])

    def describe(self, folds: int) -> str:
        if self.time is None and self.group is None:
            return f"{folds} stratified folds"
        rules = [f"keep each {self.group!r} on one side"] if self.group is not None else []
        rules += [f"test on later {self.time!r} than they train on"] * (self.time is not None)
        return f"{folds} folds that {' and '.join(rules)}"


def feature_columns(plan: Plan) -> list[Column]:
    learnable = (Role.DRAWN, Role.CATEGORY)
    return [c for c in plan.columns if c.role in learnable and c.name != plan.group]


def draw_sample(
    table: BlockTable,
    plan: Plan,
    classifier: Classifier,
    settings: Settings,
    mapper: Mapper,
) -> Sample:
    classes, columns = plan.survey.classes, feature_columns(plan)
    group, time = plan.group, plan.time
    names = [column.name for column in columns]
    related = [name for relation in plan.relations for name in relation.columns]
    table = narrow(table, [*names, *related, classes.target, group, time])
    most = int(min(SAMPLE_ROWS / classifier.cost, SAMPLE_CELLS / len(table.schema)))
    sizes = np.append(share_rows(classes.counts, most), 0)
    found = survey_table(table, classes, sizes, settings.seed, settings.max_cell_bytes, mapper)
    if group is not None:
        units = group_units(group, settings.seed)
    else:
        units = duplicate_units(found, names, settings.seed)
    features = Features(found.sample, columns)
    return Sample(
        survey=found,
        features=features,
        X=features.matrix(found.sample, names),
        labels=found.labels,
        weights=found.weights,
        keys=units.keys(found.sample, found.rows),
        group=group,
        time=time,
    )


def share_rows(counts: Ints, most: int) -> Ints:
    """Rows to take per class: small classes whole, and equal parts of the larger ones."""
    ordered = np.sort(counts)
    room = (most - (np.cumsum(ordered) - ordered)) // np.arange(len(counts), 0, -1)
    return np.asarray(np.minimum(counts, max(room.max(), LEAST_ROWS_PER_CLASS)))
