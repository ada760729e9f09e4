"""Candidates for new rows: parents recombined with their neighbours, with numbers drawn anew."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lvqfro.synthesis.constraints.bundles import bundle_columns, one_hot_groups
from lvqfro.synthesis.constraints.repair import repair_rows
from lvqfro.synthesis.guided.neighbourhoods import Neighbourhoods
from lvqfro.synthesis.guided.rank_draw import IDENTIFYING_ROWS, RankDraw
from lvqfro.synthesis.guided.recombination import Bundles, Levels, recombine
from lvqfro.synthesis.model import Options
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.learning import Spans
from lvqfro.table.arrays import Flags, Floats, Ints, number_distinct_rows
from lvqfro.table.columns.draft import Draft
from lvqfro.table.columns.roles import Role
from lvqfro.table.mappers import thread_map
from lvqfro.table.values import as_codes, as_numbers, is_time

# A time that under one in so many rows have, which is rarer than a day in a year, identifies them.
IDENTIFYING_TIMES = 400
PICKS = 250  # a random number below this picks a neighbour. It fits a byte, and divides evenly


@dataclass(frozen=True)
class Recipes:
    """For each synthetic row, the teacher rows that it is made from.

    A *bundle* is a group of columns that must come from one row, such as a city and its country.
    """

    parents: Ints
    donors: Ints
    sources: Ints  # (synthetic rows, bundles)

    def __getitem__(self, rows: Ints | Flags) -> "Recipes":
        return Recipes(self.parents[rows], self.donors[rows], self.sources[rows])

    @classmethod
    def join(cls, parts: "list[Recipes]") -> "Recipes":
        return cls(
            np.concatenate([part.parents for part in parts]),
            np.concatenate([part.donors for part in parts]),
            np.concatenate([part.sources for part in parts]),
        )


class Identifying(NamedTuple):
    """Per teacher row: whether its value in one column would identify a row of another class."""

    must_not_keep: Flags  # when it is the parent
    must_not_borrow: Flags  # when it is a neighbour


class Recombiner:
    """Makes candidates. Its `plan` has the teacher rows as its sample."""

    def __init__(
        self, plan: Plan, neighbourhoods: Neighbourhoods, spans: Spans, options: Options
    ) -> None:
        self.plan = plan
        self.neighbourhoods = neighbourhoods
        self.spans = spans
        self.spread = options.spread

        # A code numbers a column's distinct values from 1, and a null is 0.
        sample = plan.survey.sample
        codes = {column.name: as_codes(sample[column.name])[0] + 1 for column in plan.features}
        self.identifying = {name: self._identifying(name, codes[name]) for name in codes}

        # Numbers are drawn anew, unless a relation forces them to be copied.
        def rank_draw(name: str) -> RankDraw:
            must_move = self.identifying[name].must_not_keep
            return RankDraw(plan.drawn[name], neighbourhoods.nearest, must_move)

        moving = [name for name in plan.drawn if name not in plan.repair.inherited]
        draws = thread_map(options.n_jobs)(rank_draw, moving)
        self._draws = dict(zip(moving, draws, strict=True))

        # The donor's bundle comes first, so that the others fit in with it.
        categories = {name: codes[name] for name in plan.named(Role.CATEGORY)}
        donated = plan.named(Role.PARENT)
        bonds = [*plan.repair.bonds, *one_hot_groups(categories), *filter(None, [donated])]
        bundles = bundle_columns([*donated, *codes], bonds)
        self.bundle_of = {name: number for number, names in enumerate(bundles) for name in names}

        # The kernel takes the categories in the order of their bundles.
        by_bundle = [[categories[n] for n in names if n in categories] for names in bundles]
        category_codes = np.array([column for bundle in by_bundle for column in bundle], np.int64)
        self._levels = Levels.of(category_codes.reshape(-1, len(sample)).T)

        # A copied value cannot be blurred, so one that identifies a row rules out its whole bundle.
        must_move = np.zeros((len(sample), len(bundles)), bool)
        barred = np.zeros_like(must_move)
        for name in set(codes) - set(self._draws):
            must_move[:, self.bundle_of[name]] |= self.identifying[name].must_not_keep
            barred[:, self.bundle_of[name]] |= self.identifying[name].must_not_borrow
        self._bundles = Bundles(
            states=np.column_stack([self._null_patterns(names) for names in bundles]),
            must_move=must_move,
            barred=barred,
            donated=np.array([names[0] in donated for names in bundles]),
            starts=np.cumsum([0, *map(len, by_bundle)]),
        )

    def _identifying(self, name: str, codes: Ints) -> Identifying:
        in_class = self.neighbourhoods.in_class
        rows_by_code = np.bincount(codes)
        class_rows_by_code = np.bincount(codes, in_class)
        is_rare = (rows_by_code <= IDENTIFYING_ROWS) & (class_rows_by_code == 0)

        # A rare time points at the parent that it stands beside, but not at a neighbour. Rows of
        # the class need no protection, since being shown in it tells nothing false about them.
        is_rare_or_exact_time = is_rare.copy()
        if is_time(self.plan.survey.sample[name].type):
            is_rare_or_exact_time |= rows_by_code * IDENTIFYING_TIMES < len(codes)
        is_at_risk = ~in_class & (codes > 0)
        return Identifying(is_at_risk & is_rare_or_exact_time[codes], is_at_risk & is_rare[codes])

    def _null_patterns(self, names: list[str]) -> Ints:
        """Equal for rows with the same nulls and missing-value codes in these columns' numbers."""
        sample = self.plan.survey.sample
        patterns = []
        for name in filter(self.plan.drawn.__contains__, names):
            has_no_amount = np.isnan(self.plan.drawn[name].ticks)
            if has_no_amount.any():
                patterns.append(np.where(has_no_amount, as_codes(sample[name])[0], -2))
        return number_distinct_rows(np.reshape(patterns, (-1, len(sample))).T).astype(np.int32)

    def recipes(
        self, parents: Ints, shares: Floats, rng: np.random.Generator
    ) -> tuple[Recipes, Flags]:
        """For each parent, `shares` has the probability that a bundle comes from a neighbour.

        The flags are false where a recipe keeps something that it may not.
        """
        donors = self.donors_of(parents, rng)
        shape = len(parents), len(self._bundles.donated)
        borrows = rng.random(shape, np.float32) < shares[:, np.newaxis]
        lenders = np.column_stack([self.neighbourhoods.nearest[parents], donors])
        picks = rng.integers(0, PICKS, shape, np.uint8)
        sources, is_complete = recombine(lenders, borrows, picks, self._bundles, self._levels)
        return Recipes(parents, donors, sources), is_complete

    def donors_of(self, parents: Ints, rng: np.random.Generator) -> Ints:
        donors = self.neighbourhoods.donors
        return donors[parents, rng.integers(donors.shape[1], size=len(parents))]

    def source_rows(self, recipes: Recipes) -> dict[str, Ints]:
        """By column, for those that are copied."""
        copied = (name for name in self.bundle_of if name not in self._draws)
        return {name: recipes.sources[:, self.bundle_of[name]] for name in copied}

    def draw(self, recipes: Recipes, rng: np.random.Generator, widening: float = 1) -> Draft:
        """The rows, with numbers drawn inside the safety intervals, and relations kept."""
        plan = self.plan
        parents = recipes.parents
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
        """The rows as a model takes them: (rows, features)."""
        real = self.neighbourhoods.columns
        names = self.neighbourhoods.features.names
        columns = np.empty((len(names), len(draft.parents)))
        for place, name in enumerate(names):
            if name in draft.ticks:
                # The grid may have rounded the parent's value, so an unmoved one is taken as it is.
                is_unmoved = draft.ticks[name] == draft.columns[name].ticks[draft.parents]
                of_parents = real[place].take(draft.parents)
                columns[place] = np.where(is_unmoved, of_parents, as_numbers(draft.cells(name)))
            else:
                columns[place] = real[place].take(draft.sources[name])
        return columns.T
