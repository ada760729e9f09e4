"""Which candidates could be real rows of the class, and are really new."""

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
CLOSEST_SHARE = 0.1
LEAST_SHARE = 0.02


class Screen:
    def __init__(self, recombiner: Recombiner, label: int) -> None:
        self.plan, self.around, self.label = recombiner.plan, recombiner.around, label
        plan, around, sample = self.plan, self.around, self.plan.survey.sample
        self.telling = np.array([recombiner.telling[name][0] for name in around.features.names]).T

        # A time that is no feature comes from the donor, and must still fit the other columns.
        self.times = [name for name in plan.named(Role.PARENT) if is_time(sample[name].type)]
        self.real = np.vstack([around.X.T, *(as_numbers(sample[name]) for name in self.times)])
        is_category = [name not in plan.drawn for name in around.features.names]
        is_category += [False] * len(self.times)
        self.regions = Regions.learn(self.real, np.array(is_category))
        tests = sum(int(key.codes.max()) + 1 for key in plan.keys)
        foreign = [never_in_class(key.codes, around.in_class, tests) for key in plan.keys[1:]]
        self.foreign = [(key, f) for key, f in zip(plan.keys[1:], foreign, strict=True) if f.any()]

        members = np.flatnonzero(around.in_class)
        members = members[:: len(members) // MEASURED_ROWS + 1]
        others = np.ascontiguousarray(around.points[~around.in_class].T)
        real = nearest_of_all(around.points[members], others, np.full(len(members), -1))[0]
        self.guards = np.where(around.in_class[around.rows], -1, around.rows)
        # A row must lie as far out as nine in ten real ones do. Where real rows crowd, it is enough
        # to come no closer to another class than its parent does.
        least, limit = np.quantile(real, [LEAST_SHARE, CLOSEST_SHARE])
        own = nearest_of_some(around.points, around.points, self.guards[:, 1:].copy())
        own = np.where(around.in_class, own, np.maximum(own, least))
        self.least = np.minimum(own, limit * 1.001 + 1e-6)

    def passes(self, draft: Draft, matrix: Floats, points: Floats) -> Flags:
        """`matrix` and `points` hold the same rows, as features and as coordinates."""
        passes = self._is_new(draft.parents, matrix, points) & self._could_be_real(draft)
        rows = np.flatnonzero(passes)
        columns = np.vstack([matrix.T, *(as_numbers(draft.cells(name)) for name in self.times)])
        parents = self.real.take(draft.parents[rows], axis=1)
        passes[rows] = self.regions.contain(columns.take(rows, axis=1), parents)
        return passes

    def _is_new(self, parents: Ints, matrix: Floats, points: Floats) -> Flags:
        """Unlike its parent, with nothing that leads back to it, and far from other classes."""
        around = self.around
        changed = (matrix != around.X[parents]) & ~(np.isnan(matrix) & np.isnan(around.X[parents]))
        new = changed.sum(axis=1) >= np.where(around.in_class[parents], 1, min(matrix.shape[1], 2))
        new &= ~(self.telling[parents] & ~changed).any(axis=1)
        distances = nearest_of_some(points, around.points, self.guards[parents])
        return np.asarray(new & (distances >= self.least[parents]))

    def _could_be_real(self, draft: Draft) -> Flags:
        """False for a row that leaves what real rows show: a relation or a gap."""
        plan, parents = self.plan, draft.parents
        possible = keep_relations(plan.repair, draft)

        for key, foreign in self.foreign:
            possible &= ~foreign[draft.source_of(key.column)]
        names, ticks = list(plan.drawn), {}
        for gaps in plan.gaps:
            name, key = names[gaps.place], plan.keys[gaps.key]
            if name not in ticks:
                ticks[name] = draft.all_ticks(name)
            codes = key.codes[draft.source_of(key.column)] if gaps.key else self.label
            possible &= ~gaps.hold(np.broadcast_to(codes, len(parents)), ticks[name])
        return possible
