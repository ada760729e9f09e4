"""Choosing one candidate for each new row.

Each should be about as likely to be rare as its parent. Together they should be distributed as the
parents are: a model would take any drift, such as towards rare categories, for a sign of the class.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lvqfro.synthesis.guided.candidates import Recipes, Recombiner
from lvqfro.synthesis.guided.herding import herd
from lvqfro.synthesis.guided.judge import Judge
from lvqfro.synthesis.guided.screening import Screen
from lvqfro.synthesis.model import Options
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.draft import Draft
from lvqfro.table.mappers import thread_map

CANDIDATES = 8  # per new row and try
TRIES = 3  # per parent
OWN_CLASS_FACTOR = 0.8  # a parent of the class is no one else's row, so fewer of its cells move
TAUGHT_CANDIDATES = 5_000  # that the judge learns from, beside their parents
SLOTS_AT_ONCE = 3_000
CELLS_AT_ONCE = 2_000_000  # of a batch of candidates, which bounds the memory
# The costs of a choice, beside the chi-squared distance between new rows' bins and their parents'.
LOGIT_COST = 0.2
COPY_COST = 1e6  # a parent of the class is repeated only if nothing else fits
PRIOR_ROWS = 10  # added to each bin, so that nearly empty ones do not decide


@dataclass(frozen=True)
class ChosenRows:
    recipes: Recipes
    ticks: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.recipes.parents)

    def __getitem__(self, rows: Ints | Flags) -> "ChosenRows":
        return ChosenRows(self.recipes[rows], {n: own[rows] for n, own in self.ticks.items()})

    @classmethod
    def join(cls, parts: "list[ChosenRows]") -> "ChosenRows":
        ticks = {name: np.concatenate([p.ticks[name] for p in parts]) for name in parts[0].ticks}
        return cls(Recipes.join([part.recipes for part in parts]), ticks)


class _Offer(NamedTuple):
    """The fit candidates of some parents, in their order."""

    rows: ChosenRows
    counts: Ints  # per parent
    costs: Floats
    bins: Ints


class Chooser:
    def __init__(self, recombiner: Recombiner, screen: Screen, options: Options) -> None:
        self.recombiner = recombiner
        self.screen = screen
        self.around = recombiner.neighbourhoods
        self.options = options
        self.threads = thread_map(options.n_jobs)

    def choose(self, wanted: Ints, rng: np.random.Generator) -> ChosenRows:
        """A row for each wanted parent, in the order of the parents that they end up with."""
        around = self.around
        wanted = rng.permutation(wanted)
        judge = self._train_judge(wanted[:TAUGHT_CANDIDATES], rng)
        found = list[ChosenRows]()
        distinct, of_slot = np.unique(wanted, return_inverse=True)
        logits, bins = judge(around.X[distinct], around.points[distinct])
        logits = logits[of_slot]
        bins = bins[of_slot]
        weights = judge.bin_weights
        weights = weights / (np.bincount(bins.ravel(), minlength=len(weights)) + PRIOR_ROWS)
        excess = np.zeros(len(weights))
        slots = np.arange(len(wanted))
        size = np.clip(CELLS_AT_ONCE // CANDIDATES // around.X.shape[1], 1, SLOTS_AT_ONCE)
        for attempt in range(2 * TRIES):
            # A parent that gives no fit row makes way for its donor, which can be repeated.
            parents = wanted if attempt < TRIES else self.recombiner.donors_of(wanted, rng)
            batches = np.array_split(slots, math.ceil(len(slots) / size))
            jobs = [(parents[b], logits[b], rng.spawn(1)[0]) for b in batches]
            offers = self.threads(partial(self._offer, judge, attempt % TRIES), jobs)
            left = []
            for batch, (rows, counts, costs, own) in zip(batches, offers, strict=True):
                starts = np.append(0, np.cumsum(counts[counts > 0]))
                found.append(
                    rows[herd(own, costs, starts, bins[batch[counts > 0]], excess, weights)]
                )
                left.append(batch[counts == 0])
            slots = np.concatenate(left)
            if not len(slots):
                break
        chosen = ChosenRows.join(found)
        return chosen[np.argsort(chosen.recipes.parents, kind="stable")]

    def _train_judge(self, parents: Ints, rng: np.random.Generator) -> Judge:
        around = self.around
        made = self.recombiner.matrix(self._candidates(parents, 0, rng)[1])
        pieces = [made[start : start + 1_000] for start in range(0, len(made), 1_000)]
        real = np.union1d(parents, around.nearest[parents, 1])  # with each one's nearest row
        logits = [around.logits[real], *self.threads(around.teacher, pieces)]
        X = np.vstack([around.X[real], made])
        return Judge(around, X, np.concatenate(logits), self.options.seed)

    def _candidates(
        self, parents: Ints, attempt: int, rng: np.random.Generator
    ) -> tuple[Recipes, Draft, Flags]:
        # A later try moves further from a parent of another class, and less from one of its own.
        own = self.around.in_class[parents]
        redraw = self.options.redraw
        shares = np.where(
            own, redraw * OWN_CLASS_FACTOR / 2**attempt, 1 - (1 - redraw) ** 2**attempt
        )
        recipes, complete = self.recombiner.recipes(parents, shares, rng)
        return recipes, self.recombiner.draw(recipes, rng, widening=4**attempt), complete

    def _offer(
        self, judge: Judge, attempt: int, job: tuple[Ints, Floats, np.random.Generator]
    ) -> _Offer:
        asked, wanted_logits, rng = job
        parents = np.repeat(asked, CANDIDATES)
        recipes, draft, complete = self._candidates(parents, attempt, rng)
        copies = self.around.in_class[parents] & (np.arange(len(parents)) % CANDIDATES == 0)
        copies &= attempt == TRIES - 1
        recipes.sources[copies] = parents[copies, np.newaxis]
        for name, ticks in draft.ticks.items():
            ticks[copies] = draft.columns[name].ticks[parents[copies]]
        matrix = self.recombiner.matrix(draft)
        points = self.around.ranks(matrix)
        fit = np.flatnonzero(complete & self.screen.passes(draft, matrix, points) | copies)
        logits, bins = judge(matrix[fit], points[fit])
        costs = (
            LOGIT_COST * np.abs(logits - wanted_logits[fit // CANDIDATES]) + COPY_COST * copies[fit]
        )
        counts = np.bincount(fit // CANDIDATES, minlength=len(asked))
        return _Offer(ChosenRows(recipes, draft.ticks)[fit], counts, costs, bins)


@dataclass(frozen=True, repr=False)
class ChosenDraw:
    """Hands out the chosen rows. Where each stands for several, their numbers are drawn afresh."""

    recombiner: Recombiner
    screen: Screen
    chosen: ChosenRows
    repeated: bool

    def __call__(self, places: Ints, rng: np.random.Generator) -> Draft:
        rows = self.chosen[places]
        plan = self.recombiner.plan
        ticks = rows.ticks
        parents = rows.recipes.parents
        if self.repeated and ticks:
            fresh = self.recombiner.draw(rows.recipes, rng)
            matrix = self.recombiner.matrix(fresh)
            fit = self.screen.passes(fresh, matrix, self.recombiner.neighbourhoods.ranks(matrix))
            ticks = {name: np.where(fit, fresh.ticks[name], own) for name, own in ticks.items()}
        # An unmoved cell is copied, so that it is the parent's to the last digit.
        ticks = {
            name: np.where(own == plan.drawn[name].ticks[parents], np.nan, own)
            for name, own in ticks.items()
        }
        plan, sampled = plan.part_of or (plan, np.arange(len(plan.survey.rows)))
        sources = {n: sampled[own] for n, own in self.recombiner.source_rows(rows.recipes).items()}
        return Draft(plan.survey.sample, plan.drawn, sampled[parents], ticks, {}, sources)
