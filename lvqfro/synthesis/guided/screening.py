"""Which candidates could be real rows of the class, and are really new."""

from functools import cached_property

import numpy as np

from lvqfro.synthesis.constraints.gaps import never_in_class
from lvqfro.synthesis.constraints.regions import Regions
from lvqfro.synthesis.constraints.repair import keep_relations
from lvqfro.synthesis.distances import nearest_of_all, nearest_of_some
from lvqfro.synthesis.guided.candidates import Recombiner
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.draft import Draft
from lvqfro.table.columns.roles import Role
from lvqfro.table.values import as_numbers, is_time

MEASURED_ROWS = 500  # of the class, for how far real rows lie from other classes
CLOSEST_SHARE = 0.1  # of the class's real rows may lie closer to another class than a synthetic one
LEAST_SHARE = 0.02  # the same, where real rows crowd together


class Screen:
    """Row numbers here are teacher rows."""

    def __init__(self, recombiner: Recombiner, label: int) -> None:
        self.plan = plan = recombiner.plan
        self.neighbourhoods = neighbourhoods = recombiner.neighbourhoods
        self.label = label
        sample = plan.survey.sample
        names = neighbourhoods.features.names

        # (rows, features)
        self.must_not_keep = np.array([recombiner.identifying[n].must_not_keep for n in names]).T

        # A time that is no feature comes from the donor, and must still fit the other columns.
        self.times = [name for name in plan.named(Role.PARENT) if is_time(sample[name].type)]
        time_columns = [as_numbers(sample[name]) for name in self.times]
        self.real_columns = neighbourhoods.columns
        if time_columns:
            self.real_columns = np.vstack([neighbourhoods.columns, *time_columns])
        is_category = [name not in plan.drawn for name in names] + [False] * len(self.times)
        self._is_category = np.array(is_category)

        # For each categorical column: the rows whose category the class clearly never has.
        # The first of the plan's keys is the class itself.
        tests = sum(int(key.codes.max()) + 1 for key in plan.keys)
        self.foreign_rows = []
        for key in plan.keys[1:]:
            is_foreign = never_in_class(key.codes, neighbourhoods.in_class, tests)
            if is_foreign.any():
                self.foreign_rows.append((key, is_foreign))

        # For each row: itself and its neighbours, with -1 in place of those of the class.
        nearest = neighbourhoods.nearest
        self.outsiders = np.where(neighbourhoods.in_class[nearest], -1, nearest)
        self.least_distances = self._least_distances()

    @cached_property
    def regions(self) -> Regions:
        return Regions.learn(self.real_columns, self._is_category)

    def _least_distances(self) -> Floats:
        """For each parent, how far its candidates must stay from the outsiders around it."""
        points = self.neighbourhoods.points
        in_class = self.neighbourhoods.in_class

        # They must lie as far out as nine in ten real rows of the class do.
        members = np.flatnonzero(in_class)
        members = members[:: len(members) // MEASURED_ROWS + 1]
        others = np.ascontiguousarray(points[~in_class].T)
        real_distances, _ = nearest_of_all(points[members], others, np.full(len(members), -1))
        crowded, usual = np.quantile(real_distances, [LEAST_SHARE, CLOSEST_SHARE])

        # Where real rows crowd, it is enough to come no closer to another class than the parent.
        of_parents = nearest_of_some(points, points, self.outsiders[:, 1:].copy())
        of_parents = np.where(in_class, of_parents, np.maximum(of_parents, crowded))
        # The margin rejects a candidate at exactly the usual distance.
        return np.asarray(np.minimum(of_parents, usual * 1.001 + 1e-6))

    def passes(self, draft: Draft, matrix: Floats, points: Floats) -> Flags:
        """`matrix` and `points` hold the draft's rows, as features and as coordinates."""
        passes = self._is_new(draft.parents, matrix, points) & self._keeps_constraints(draft)

        # The regions cost most, so they see only what is left.
        left = np.flatnonzero(passes)
        columns = np.vstack([matrix.T, *(as_numbers(draft.cells(name)) for name in self.times)])
        of_parents = self.real_columns.take(draft.parents[left], axis=1)
        passes[left] = self.regions.contain(columns.take(left, axis=1), of_parents)
        return passes

    def _is_new(self, parents: Ints, matrix: Floats, points: Floats) -> Flags:
        """Unlike its parent, with nothing that leads back to it, and far from other classes."""
        of_parents = self.neighbourhoods.X[parents]
        is_changed = (matrix != of_parents) & ~(np.isnan(matrix) & np.isnan(of_parents))
        least_changes = np.where(self.neighbourhoods.in_class[parents], 1, min(matrix.shape[1], 2))
        differs = is_changed.sum(axis=1) >= least_changes
        identifies_parent = (self.must_not_keep[parents] & ~is_changed).any(axis=1)

        distances = nearest_of_some(points, self.neighbourhoods.points, self.outsiders[parents])
        is_far = distances >= self.least_distances[parents]
        return np.asarray(differs & ~identifies_parent & is_far)

    def _keeps_constraints(self, draft: Draft) -> Flags:
        """False for a row that breaks a relation, has a foreign category, or lies in a gap."""
        plan = self.plan
        is_possible = keep_relations(plan.repair, draft)
        for key, is_foreign in self.foreign_rows:
            is_possible &= ~is_foreign[draft.source_of(key.column)]

        # A gap is a range of one column that the class, or one category, never has.
        names = list(plan.drawn)
        ticks = {place: draft.all_ticks(names[place]) for place in {g.place for g in plan.gaps}}
        for gaps in plan.gaps:
            codes: Ints
            if gaps.key == 0:
                codes = np.full(len(draft.parents), self.label)
            else:
                key = plan.keys[gaps.key]
                codes = key.codes[draft.source_of(key.column)]
            is_possible &= ~gaps.hold(codes, ticks[gaps.place])
        return is_possible
