"""The real rows around each parent: those that lend it cells, and those that could be its donor."""

import numpy as np

from lvqfro.synthesis.distances import nearest_of_all
from lvqfro.synthesis.guided.teacher import Estimates
from lvqfro.synthesis.neighbours import find_neighbours
from lvqfro.synthesis.rules.joint_draw import NEIGHBOURS
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.features import Features
from lvqfro.table.columns.ranks import Ranks
from lvqfro.table.mappers import Mapper

LEAST_IMPORTANCE = 0.003  # so that a column which the teacher ignores still counts a little
IMPORTANCE_POWER = 0.75
MOST_COORDINATES = 48  # on a wide table, the most important columns stand for the rest
DONORS = 4  # per parent, each the nearest in its own random part of the class
MOST_DONORS = 4_096


class Neighbourhoods:
    """Neighbours agree in what matters to the teacher, and differ in the rest."""

    def __init__(
        self,
        features: Features,
        X: Floats,
        in_class: Flags,
        estimates: Estimates,
        parents: Ints,
        threads: Mapper,
    ) -> None:
        self.features, self.X, self.in_class = features, X, in_class
        self.logits, importance = estimates.logits, estimates.importance
        self.teacher = estimates.predict
        self.ranks = Ranks(X, features.categorical)
        self.points = self.ranks(X)
        self.important = important = np.argsort(-importance, kind="stable")[:MOST_COORDINATES]
        coordinates = np.column_stack([self._coordinate(place) for place in important])
        weights = (importance[important] + LEAST_IMPORTANCE) ** IMPORTANCE_POWER
        self._weighted = (coordinates * weights / weights.max()).astype(np.float32)
        no_codes = np.empty((len(X), 0), np.int32)
        # Each row itself, and then its nearest rows of any class.
        self.rows = find_neighbours(self._weighted, no_codes, NEIGHBOURS, threads)
        self.donors = self._find_donors(parents, threads)

    def _coordinate(self, place: int) -> Floats:
        """On a common scale. A category stands at the mean logit of its rows."""
        column = self.points[:, place].astype(np.float64)
        if self.features.categorical[place]:
            codes = column.astype(np.int64) + 1
            column = (np.bincount(codes, self.logits) / np.bincount(codes).clip(1))[codes]
        else:
            column = np.maximum(column, -0.25)
        return np.asarray((column - column.mean()) / (column.std() or 1) / np.sqrt(12))

    def _find_donors(self, parents: Ints, threads: Mapper) -> Ints:
        """By row, a few near rows of the class. Only parents of another class need other donors."""
        members = np.flatnonzero(self.in_class)
        members = np.random.default_rng(0).permutation(members)[:MOST_DONORS]
        seeking = np.unique(parents[~self.in_class[parents]])
        points, nothing = self._weighted[seeking], np.full(len(seeking), -1)

        def nearest(part: Ints) -> Ints:
            columns = np.ascontiguousarray(self._weighted[part].T)
            return part[nearest_of_all(points, columns, nothing)[1]]

        parts = np.array_split(members, min(DONORS, len(members)))
        donors = np.repeat(self.rows[:, :1], len(parts), axis=1)
        donors[seeking] = np.column_stack(list(threads(nearest, parts)))
        return donors
