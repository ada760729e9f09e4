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
    """Neighbours agree in what matters to the teacher, and differ in the rest.

    Every array has an entry per teacher row, and every row number in one is a teacher row.

    X: (rows, features), as a model takes them.
    columns: the same as (features, rows), since a column of X is slow to read.
    points: the same as coordinates for distances, with ranks in place of numbers.
    logits: the teacher's log odds of the class.
    nearest: (rows, 1 + NEIGHBOURS). Each row itself, and then its nearest rows of any class.
    donors: (rows, DONORS). Near rows of the class, which supply all that is no feature.
    """

    def __init__(
        self,
        features: Features,
        X: Floats,
        in_class: Flags,
        estimates: Estimates,
        parents: Ints,
        threads: Mapper,
    ) -> None:
        self.features = features
        self.X = X
        self.columns = np.ascontiguousarray(X.T)
        self.in_class = in_class
        self.logits = estimates.logits
        self.teacher = estimates.predict
        self.ranks = Ranks(X, features.categorical)
        self.points = self.ranks(X)

        # A column that matters more to the teacher is stretched, so neighbours differ less in it.
        importance = estimates.importance
        self.important_columns = np.argsort(-importance, kind="stable")[:MOST_COORDINATES]
        coordinates = np.column_stack([self._coordinate(c) for c in self.important_columns])
        weights = (importance[self.important_columns] + LEAST_IMPORTANCE) ** IMPORTANCE_POWER
        self._stretched = (coordinates * weights / weights.max()).astype(np.float32)

        no_categories = np.empty((len(X), 0), np.int32)
        self.nearest = find_neighbours(self._stretched, no_categories, NEIGHBOURS, threads)
        self.donors = self._find_donors(parents, threads)

    def _coordinate(self, column: int) -> Floats:
        """With the spread of a uniform rank. A category stands at the mean logit of its rows."""
        values = self.points[:, column].astype(np.float64)
        if self.features.categorical[column]:
            codes = values.astype(np.int64) + 1
            mean_logits = np.bincount(codes, self.logits) / np.bincount(codes).clip(1)
            values = mean_logits[codes]
        else:
            # A null lies at -1, which would outweigh the differences between all other values.
            values = np.maximum(values, -0.25)
        return np.asarray((values - values.mean()) / (values.std() or 1) / np.sqrt(12))

    def _find_donors(self, parents: Ints, threads: Mapper) -> Ints:
        """A row of the class is its own donor, so only parents of another class need a search."""
        members = np.flatnonzero(self.in_class)
        members = np.random.default_rng(0).permutation(members)[:MOST_DONORS]
        outsiders = np.unique(parents[~self.in_class[parents]])
        points = self._stretched[outsiders]
        none_skipped = np.full(len(outsiders), -1)

        def nearest_in(part: Ints) -> Ints:
            columns = np.ascontiguousarray(self._stretched[part].T)
            _, places = nearest_of_all(points, columns, none_skipped)
            return part[places]

        parts = np.array_split(members, min(DONORS, len(members)))
        donors = np.repeat(self.nearest[:, :1], len(parts), axis=1)
        donors[outsiders] = np.column_stack(list(threads(nearest_in, parts)))
        return donors
