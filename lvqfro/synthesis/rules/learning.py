"""Learning one class's terms, rules and rule weights. Every method builds on this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.partitions import Partition, Terms, assign_terms, learn_partition
from lvqfro.synthesis.rules.weights import (
    Antecedents,
    Reference,
    form_rules,
    span_terms,
    weigh_rules,
)
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.mappers import thread_map

PARTITION_ROWS = 2_048  # of the class, and as many of the other classes
# Weights are exact up to this many rules × rows × columns. Past it, a sample stands for the rows.
EXACT_MATCHES = 1_000_000_000
SAMPLED_MATCHES = 150_000_000
LEAST_MATCHED_ROWS = 64
RULES_AT_ONCE = 1_024


@dataclass(frozen=True, repr=False)
class ClassRules:
    label: int  # the class's number
    parents: Ints  # the rows of the plan's sample that form the rules
    partitions: list[Partition]
    # (2, terms): each term's lowest and highest tick that the column can hold, as in `terms`.
    tick_bounds: Floats
    antecedents: Antecedents
    weigh: Callable[[], Floats]
    shortcuts: list[str]

    def __len__(self) -> int:
        return len(self.antecedents)

    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.partitions)

    def intervals(self, plan: Plan, parents: Ints) -> tuple[Floats, Floats]:
        """These parents' safety intervals in ticks, up to any gap, as (drawn columns, parents)."""
        rules = self.antecedents.of_row[parents]
        offsets = self.terms.offsets
        lows = self.tick_bounds[0].take((self.antecedents.first[rules] + offsets).T)
        highs = self.tick_bounds[1].take((self.antecedents.last[rules] + offsets).T)
        for place, low, high in plan.room(self.label, self.parents[parents]):
            lows[place] = np.maximum(lows[place], low)
            highs[place] = np.minimum(highs[place], high)
        return lows, highs

    @cached_property
    def weights(self) -> Floats:
        """Computed on first use: they cost rules × rows, and only some methods draw by them."""
        return self.weigh()


@dataclass(frozen=True, repr=False)
class Spans:
    """The terms that some rows' neighbourhoods span. Matrices are (rows, columns)."""

    rows: Ints  # of the sample
    own: Ints
    first: Ints
    last: Ints
    offsets: Ints
    tick_bounds: Floats

    def of_column(self, place: int, rows: Ints) -> tuple[Floats, Floats]:
        """The safety intervals in ticks."""
        # An array, as NumPy 1 would keep the sum of a scalar and the terms in one byte.
        lows, highs = self.tick_bounds
        offset = self.offsets[[place]]
        first = self.first[:, place].take(rows)
        last = self.last[:, place].take(rows)
        return lows[offset + first], highs[offset + last]


class RuleLearner:
    """One class against the rest."""

    def __init__(self, plan: Plan, label: int, seed: int, n_jobs: int) -> None:
        survey = plan.survey
        self.plan = plan
        self.label = label
        self.n_jobs = n_jobs
        self.rng = np.random.default_rng([seed, label])
        self.members = np.flatnonzero(survey.labels == label)
        self.others = np.flatnonzero((survey.labels != label) & (survey.labels < len(plan.missing)))
        # Bounded samples of the two, in the table's proportions.
        self.inside, self.outside = (
            self.sample(rows, PARTITION_ROWS)[0] for rows in (self.members, self.others)
        )
        self.shortcuts = []
        if len(self.members) < survey.target.counts[label]:
            self.shortcuts.append(f"rules and parents come from {len(self.members):,} sampled rows")
        if max(len(self.members), len(self.others)) > PARTITION_ROWS:
            rows = len(self.inside) + len(self.outside)
            self.shortcuts.append(f"terms are learned from {rows:,} sampled rows")

    def lvq_partitions(self, terms: int) -> list[Partition]:
        return [
            learn_partition(values[self.inside], values[self.outside], terms, self.rng)
            for values in self.plan.rows.fuzzy.T
        ]

    def rules(self, partitions: list[Partition], neighbours: Ints | None = None) -> ClassRules:
        """A rule for each real row of the class, weighted by Eq. 3.

        With `neighbours`, as positions among those rows, a rule spans their terms too.
        """
        cells, bounds = self._place_on_grids(partitions, self.members)
        first, last = (cells, cells) if neighbours is None else span_terms(cells, neighbours)
        antecedents = form_rules(first, last, self.plan.rows.crisp[self.members])
        reference = self._reference_rows(antecedents)
        weigh = partial(self._weigh, antecedents, Terms.of(partitions), *reference)
        return ClassRules(
            self.label, self.members, partitions, bounds, antecedents, weigh, self.shortcuts
        )

    def spans(self, partitions: list[Partition], rows: Ints, neighbours: Ints) -> Spans:
        """Of these rows of the sample, whose `neighbours` are positions among them."""
        cells, bounds = self._place_on_grids(partitions, rows)
        offsets = Terms.of(partitions).offsets
        return Spans(rows, cells, *span_terms(cells, neighbours), offsets, bounds)

    def rules_of(
        self,
        parents: Ints,
        sources: Mapping[str, Ints],
        partitions: list[Partition],
        spans: Spans,
        probabilities: Floats,
    ) -> ClassRules:
        """A rule for each recombined row, weighted by its parent's probability of the class.

        `sources` are the rows that its copied columns come from. Like the parents, they are
        positions in `spans.rows`.
        """
        first = spans.first[parents]
        last = spans.last[parents]
        real = self.plan.rows.crisp[spans.rows]
        crisp = real[parents]
        for place, name in enumerate(self.plan.drawn):
            if name in sources:  # a donor may lie outside the neighbourhood
                copied = spans.own[sources[name], place]
                first[:, place] = np.minimum(first[:, place], copied)
                last[:, place] = np.maximum(last[:, place], copied)
        for place, name in enumerate(self.plan.crisp_columns):
            crisp[:, place] = real[sources.get(name, parents), place]
        antecedents = form_rules(first, last, crisp)
        means = np.bincount(antecedents.of_row, probabilities) / np.bincount(antecedents.of_row)
        rows = spans.rows[parents]
        bounds = spans.tick_bounds
        return ClassRules(
            self.label, rows, partitions, bounds, antecedents, means.copy, self.shortcuts
        )

    def sample(self, rows: Ints, most: int) -> tuple[Ints, Floats]:
        """At most `most` of `rows`, in the table's proportions, and what each stands for."""
        weights = self.plan.survey.weights[rows]
        if len(rows) <= most:
            return rows, weights
        running = np.cumsum(weights)
        marks = (np.arange(most) + self.rng.random(most)) * running[-1] / most
        chosen = rows.take(np.searchsorted(running, marks), mode="clip")
        return chosen, np.full(most, running[-1] / most)

    def _place_on_grids(self, partitions: list[Partition], rows: Ints) -> tuple[Ints, Floats]:
        """Each row's terms, and each term's safety interval in ticks.

        Both come from the same edges, so no rounding can put a parent outside its interval.
        """
        terms = np.empty((len(partitions), len(rows)), np.int8)
        intervals: list[Floats] = [np.empty((2, 0))]
        for own, column, partition in zip(terms, self.plan.drawn.values(), partitions, strict=True):
            edges = column.axis.tick_edges(partition.edges)
            own[:] = assign_terms(column.ticks[rows], edges)
            intervals.append(np.array(column.axis.snap_inwards(edges[:-1], edges[1:])))
        return np.ascontiguousarray(terms.T), np.hstack(intervals)

    def _reference_rows(self, antecedents: Antecedents) -> tuple[Ints, Floats]:
        """The rows to match the rules against, and how many real rows each counts as."""
        rows = self.plan.rows
        per_row = len(antecedents) * max(rows.fuzzy.shape[1] + rows.crisp.shape[1], 1)
        exact = per_row * len(rows) <= EXACT_MATCHES and self.plan.survey.weights.max() == 1
        most = len(rows) if exact else max(SAMPLED_MATCHES // per_row // 2, LEAST_MATCHED_ROWS)
        sides = [self.sample(side, most) for side in (self.members, self.others)]
        chosen, counts = (np.concatenate(parts) for parts in zip(*sides, strict=True))
        if counts.max() > 1:
            self.shortcuts.append(f"rule weights are estimated from {len(chosen):,} sampled rows")
        return chosen, counts

    def _weigh(
        self, antecedents: Antecedents, terms: Terms, chosen: Ints, counts: Floats
    ) -> Floats:
        rows = self.plan.rows
        rule_of = np.full(len(rows), -1)
        rule_of[self.members] = antecedents.of_row
        reference = Reference(rows[chosen], rule_of[chosen] >= 0, counts, rule_of[chosen])
        weigh = partial(weigh_rules, antecedents, rows[self.members], terms, reference)
        chunks = [slice(at, at + RULES_AT_ONCE) for at in range(0, len(antecedents), RULES_AT_ONCE)]
        return np.concatenate(list(thread_map(self.n_jobs)(weigh, chunks)))
