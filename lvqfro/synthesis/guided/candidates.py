"""Candidates for new rows: parents recombined with their neighbours, with numbers drawn anew."""

from dataclasses import dataclass

import numpy as np

from lvqfro.synthesis.constraints.bundles import bundle_columns, one_hot_groups
from lvqfro.synthesis.constraints.repair import repair_rows
from lvqfro.synthesis.guided.neighbourhoods import Neighbourhoods
from lvqfro.synthesis.guided.rank_draw import TELLING_ROWS, RankDraw
from lvqfro.synthesis.guided.recombination import Bundles, Levels, recombine
from lvqfro.synthesis.model import Options
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.learning import Spans
from lvqfro.table.arrays import Flags, Floats, Ints, number_distinct_rows
from lvqfro.table.columns.draft import Draft
from lvqfro.table.columns.roles import Role
from lvqfro.table.mappers import thread_map
from lvqfro.table.values import as_codes, as_numbers, is_time

TELLING_TIMES = 400  # a time that is rarer than a day in a year leads back to its rows


@dataclass(frozen=True)
class Recipes:
    """For each new row, the real rows that it is made from."""

    parents: Ints
    donors: Ints
    sources: Ints  # (rows, bundles)

    def __getitem__(self, rows: Ints | Flags) -> "Recipes":
        return Recipes(self.parents[rows], self.donors[rows], self.sources[rows])

    @classmethod
    def join(cls, parts: "list[Recipes]") -> "Recipes":
        fields = zip(*((part.parents, part.donors, part.sources) for part in parts), strict=True)
        return cls(*map(np.concatenate, fields))


class Recombiner:
    def __init__(self, plan: Plan, around: Neighbourhoods, spans: Spans, options: Options) -> None:
        self.plan, self.around, self.spans, self.spread = plan, around, spans, options.spread
        sample, inherited = plan.survey.sample, plan.repair.inherited
        codes = {c.name: as_codes(sample[c.name])[0] + 1 for c in plan.features}
        self.telling = {name: self._telling(name, own) for name, own in codes.items()}

        def rank_draw(name: str) -> tuple[str, RankDraw]:
            return name, RankDraw(plan.drawn[name], around.rows, self.telling[name][0])

        moving = [name for name in plan.drawn if name not in inherited]
        self._draws = dict(thread_map(options.n_jobs)(rank_draw, moving))

        categories = {name: codes[name] for name in plan.named(Role.CATEGORY)}
        donated = plan.named(Role.PARENT)
        bonds = [*plan.repair.bonds, *one_hot_groups(categories), *filter(None, [donated])]
        # The donor's bundle comes first, so that the others fit in with it.
        groups = bundle_columns([*donated, *codes], bonds)
        self.bundle_of = {name: n for n, group in enumerate(groups) for name in group}
        ordered = [[categories[name] for name in group if name in categories] for group in groups]
        by_bundle = np.array([own for bundle in ordered for own in bundle], np.int64)
        self._levels = Levels.of(by_bundle.reshape(-1, len(sample)).T)

        barred, must_move = np.zeros((2, len(sample), len(groups)), bool)
        for name in set(codes) - set(self._draws):
            barred[:, self.bundle_of[name]] |= self.telling[name][1]
            must_move[:, self.bundle_of[name]] |= self.telling[name][0]
        self._bundles = Bundles(
            np.column_stack([self._states(group) for group in groups]),
            must_move,
            barred,
            np.array([group[0] in donated for group in groups]),
            np.cumsum([0, *map(len, ordered)]),
        )

    def _telling(self, name: str, codes: Ints) -> tuple[Flags, Flags]:
        """The rows of other classes whose value a new row may not keep, and may not borrow."""
        in_class, counts = self.around.in_class, np.bincount(codes)
        rare = (counts <= TELLING_ROWS) & (np.bincount(codes, in_class) == 0)
        exact = rare.copy()
        if is_time(self.plan.survey.sample[name].type):
            exact |= counts * TELLING_TIMES < len(codes)
        others = ~in_class & (codes > 0)
        return others & exact[codes], others & rare[codes]

    def _states(self, names: list[str]) -> Ints:
        """Equal for rows with the same nulls and placeholders among these columns' numbers."""
        sample, drawn = self.plan.survey.sample, self.plan.drawn
        states = [
            np.where(np.isnan(drawn[name].ticks), as_codes(sample[name])[0], -2)
            for name in names
            if name in drawn and np.isnan(drawn[name].ticks).any()
        ]
        return number_distinct_rows(np.reshape(states, (-1, len(sample))).T).astype(np.int32)

    def recipes(
        self, parents: Ints, shares: Floats, rng: np.random.Generator
    ) -> tuple[Recipes, Flags]:
        """`shares` are the probabilities that a bundle comes from a neighbour.

        The flags are false where a recipe keeps something that it may not.
        """
        donors = self.donors_of(parents, rng)
        shape = len(parents), len(self._bundles.donated)
        tickets = rng.random(shape, np.float32) < shares[:, np.newaxis]
        options = np.column_stack([self.around.rows[parents], donors])
        picks = rng.integers(0, 250, shape, np.uint8)
        sources, complete = recombine(options, tickets, picks, self._bundles, self._levels)
        return Recipes(parents, donors, sources), complete

    def donors_of(self, parents: Ints, rng: np.random.Generator) -> Ints:
        near = self.around.donors
        return near[parents, rng.integers(near.shape[1], size=len(parents))]

    def source_rows(self, recipes: Recipes) -> dict[str, Ints]:
        """By column, for those that are copied."""
        copied = (name for name in self.bundle_of if name not in self._draws)
        return {name: recipes.sources[:, self.bundle_of[name]] for name in copied}

    def draw(self, recipes: Recipes, rng: np.random.Generator, widening: float = 1) -> Draft:
        """The rows, with numbers drawn inside the safety intervals, and relations kept."""
        plan, parents = self.plan, recipes.parents
        draft = Draft(plan.survey.sample, plan.drawn, parents, {}, {}, self.source_rows(recipes))
        for place, name in enumerate(plan.drawn):
            if draw := self._draws.get(name):
                bounds = self.spans.of_column(place, parents)
                sources = recipes.sources[:, self.bundle_of[name]]
                draft.ticks[name] = draw(parents, sources, bounds, self.spread, widening, rng)
                draft.bounds[name] = bounds
        repair_rows(plan.repair, draft, quickly=True)
        return draft

    def matrix(self, draft: Draft) -> Floats:
        """The rows as a model takes them."""
        X, names = self.around.X, self.around.features.names
        matrix = np.empty((len(names), len(draft.parents)))
        for place, name in enumerate(names):
            if name in draft.ticks:
                unmoved = draft.ticks[name] == draft.columns[name].ticks[draft.parents]
                kept = X[:, place].take(draft.parents)  # which the grid may have rounded
                matrix[place] = np.where(unmoved, kept, as_numbers(draft.cells(name)))
            else:
                matrix[place] = X[:, place].take(draft.sources[name])
        return matrix.T
