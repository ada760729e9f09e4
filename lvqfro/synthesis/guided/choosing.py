"""Choosing one candidate for each synthetic row.

The screen favours odd candidates, such as those with rare categories, because they lie far from all
real rows. A model would take that for a sign of the class. So among each parent's candidates, we
choose the one that keeps the synthetic rows distributed most like their parents. The `judge`
says what distributed means: it sorts rows into bins. `herding` then balances those bins.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lvqfro.synthesis.guided.candidates import Recipes, Recombiner
from lvqfro.synthesis.guided.herding import herd
from lvqfro.synthesis.guided.judge import Judge
from lvqfro.synthesis.guided.screening import Screen
from lvqfro.synthesis.model import Options
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.draft import Draft
from lvqfro.table.mappers import thread_map

CANDIDATES = 8  # per synthetic row and try
TRIES = 3  # per parent
OWN_CLASS_FACTOR = 0.8  # a parent of the class is no one else's row, so fewer of its cells move
JUDGE_CANDIDATES = 3_000  # that the judge learns from, beside their parents
PARENTS_AT_ONCE = 3_000
CELLS_AT_ONCE = 2_000_000  # of a batch of candidates, which bounds the memory
COPY_COST = 1e6  # a parent of the class is repeated only if nothing else fits
PRIOR_ROWS = 10  # added to each bin, so that nearly empty ones do not decide


@dataclass(frozen=True)
class ChosenRows:
    recipes: Recipes
    ticks: dict[str, Floats]  # by column, for those that are drawn

    def __len__(self) -> int:
        return len(self.recipes.parents)

    def __getitem__(self, rows: Ints | Flags) -> "ChosenRows":
        ticks = {name: column[rows] for name, column in self.ticks.items()}
        return ChosenRows(self.recipes[rows], ticks)

    @classmethod
    def join(cls, parts: "list[ChosenRows]") -> "ChosenRows":
        ticks = {name: np.concatenate([p.ticks[name] for p in parts]) for name in parts[0].ticks}
        return cls(Recipes.join([part.recipes for part in parts]), ticks)


class _Passed(NamedTuple):
    """The candidates of some parents that passed the screen, in the parents' order."""

    rows: ChosenRows
    counts: Ints  # per parent
    costs: Floats  # per candidate
    bins: Ints  # (candidates, histograms)


class Chooser:
    def __init__(self, recombiner: Recombiner, screen: Screen, options: Options) -> None:
        self.recombiner = recombiner
        self.screen = screen
        self.options = options
        self.neighbourhoods = recombiner.neighbourhoods
        self.threads = thread_map(options.n_jobs)

    def choose(self, planned_parents: Ints, rng: np.random.Generator) -> ChosenRows:
        """A row for each planned parent, in the order of the parents that they end up with."""
        planned_parents = rng.permutation(planned_parents)
        # Each of these two keeps one core busy, so they run side by side.
        train_judge = partial(self._train_judge, planned_parents[:JUDGE_CANDIDATES], rng)
        preparations: list[Callable[[], Any]] = [train_judge, lambda: self.screen.regions]
        judge, _ = self.threads(lambda job: job(), preparations)
        features = self.neighbourhoods.X.shape[1]
        batch_size = np.clip(CELLS_AT_ONCE // CANDIDATES // features, 1, PARENTS_AT_ONCE)

        # With these weights, `herd` lowers the chi-squared distance from the parents' histograms.
        distinct, places = np.unique(planned_parents, return_inverse=True)
        real = self.neighbourhoods
        parent_bins = judge.bins(real.X[distinct], real.points[distinct])[places]
        parent_counts = np.bincount(parent_bins.ravel(), minlength=len(judge.bin_weights))
        bin_weights = judge.bin_weights / (parent_counts + PRIOR_ROWS)
        excess = np.zeros(len(bin_weights))

        found = []
        waiting = np.arange(len(planned_parents))  # places in `planned_parents` with no row yet
        for attempt in range(2 * TRIES):
            # A parent that gives no fit row makes way for its donor, which can be repeated.
            parents = planned_parents
            if attempt >= TRIES:
                parents = self.recombiner.donors_of(planned_parents, rng)

            # Batches are screened side by side, each with its own random stream.
            batches = np.array_split(waiting, math.ceil(len(waiting) / batch_size))
            jobs = [(parents[batch], rng.spawn(1)[0]) for batch in batches]
            results = self.threads(partial(self._screened_candidates, judge, attempt % TRIES), jobs)
            unserved = []
            for batch, passed in zip(batches, results, strict=True):
                is_served = passed.counts > 0
                starts = np.append(0, np.cumsum(passed.counts[is_served]))
                owed = parent_bins[batch[is_served]]
                best = herd(passed.bins, passed.costs, starts, owed, excess, bin_weights)
                found.append(passed.rows[best])
                unserved.append(batch[~is_served])
            waiting = np.concatenate(unserved)
            if not len(waiting):
                break

        chosen = ChosenRows.join(found)
        return chosen[np.argsort(chosen.recipes.parents, kind="stable")]

    def _train_judge(self, parents: Ints, rng: np.random.Generator) -> Judge:
        """On what the teacher says of some candidates, their parents and those parents' nearest."""
        neighbourhoods = self.neighbourhoods
        _, draft, _ = self._candidates(parents, 0, rng)
        made = self.recombiner.matrix(draft)
        pieces = [made[start : start + 1_000] for start in range(0, len(made), 1_000)]
        real = np.union1d(parents, neighbourhoods.nearest[parents, 1])
        X = np.vstack([neighbourhoods.X[real], made])
        logits = [neighbourhoods.logits[real], *self.threads(neighbourhoods.teacher, pieces)]
        return Judge(neighbourhoods, X, np.concatenate(logits), self.options.seed)

    def _candidates(
        self, parents: Ints, attempt: int, rng: np.random.Generator
    ) -> tuple[Recipes, Draft, Flags]:
        """One for each parent. The flags are false where it keeps something that it may not."""
        # A later try moves further from a parent of another class, and less from one of its own.
        redraw = self.options.redraw
        gentler = redraw * OWN_CLASS_FACTOR / 2**attempt
        bolder = 1 - (1 - redraw) ** 2**attempt
        shares = np.where(self.neighbourhoods.in_class[parents], gentler, bolder)
        recipes, is_complete = self.recombiner.recipes(parents, shares, rng)
        draft = self.recombiner.draw(recipes, rng, widening=4**attempt)
        return recipes, draft, is_complete

    def _screened_candidates(
        self, judge: Judge, attempt: int, job: tuple[Ints, np.random.Generator]
    ) -> _Passed:
        batch, rng = job
        parents = np.repeat(batch, CANDIDATES)
        recipes, draft, is_complete = self._candidates(parents, attempt, rng)

        # In the last try, the first candidate of a parent of the class is that parent itself.
        is_first = np.arange(len(parents)) % CANDIDATES == 0
        is_copy = self.neighbourhoods.in_class[parents] & is_first & (attempt == TRIES - 1)
        recipes.sources[is_copy] = parents[is_copy, np.newaxis]
        for name, ticks in draft.ticks.items():
            ticks[is_copy] = draft.columns[name].ticks[parents[is_copy]]

        matrix = self.recombiner.matrix(draft)
        points = self.neighbourhoods.ranks(matrix)
        passes = is_complete & self.screen.passes(draft, matrix, points)
        kept = np.flatnonzero(passes | is_copy)
        return _Passed(
            rows=ChosenRows(recipes, draft.ticks)[kept],
            counts=np.bincount(kept // CANDIDATES, minlength=len(batch)),
            costs=COPY_COST * is_copy[kept],
            bins=judge.bins(matrix[kept], points[kept]),
        )


@dataclass(frozen=True, repr=False)
class ChosenDraw:
    """Hands out the chosen rows, block by block, when the table is written."""

    recombiner: Recombiner
    screen: Screen
    chosen: ChosenRows
    repeated: bool  # whether each chosen row stands for several synthetic ones

    def __call__(self, places: Ints, rng: np.random.Generator) -> Draft:
        """`places` index the chosen rows. The draft is in sample rows again."""
        rows = self.chosen[places]
        plan = self.recombiner.plan
        parents = rows.recipes.parents
        ticks = rows.ticks

        # So that repeats differ, their numbers are drawn afresh, where that passes the screen too.
        if self.repeated and ticks:
            fresh = self.recombiner.draw(rows.recipes, rng)
            matrix = self.recombiner.matrix(fresh)
            passes = self.screen.passes(fresh, matrix, self.recombiner.neighbourhoods.ranks(matrix))
            ticks = {name: np.where(passes, fresh.ticks[name], ticks[name]) for name in ticks}

        # NaN means "copy the parent's cell", which keeps an unmoved one exact to the last digit.
        for_draft = {}
        for name, column in ticks.items():
            for_draft[name] = np.where(column == plan.drawn[name].ticks[parents], np.nan, column)

        whole, sample_rows = plan.part_of or (plan, np.arange(len(plan.survey.rows)))
        sources = self.recombiner.source_rows(rows.recipes)
        sources = {name: sample_rows[teacher_rows] for name, teacher_rows in sources.items()}
        return Draft(whole.survey.sample, whole.drawn, sample_rows[parents], for_draft, {}, sources)
