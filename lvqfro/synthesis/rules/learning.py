"""Learning one class's terms, rules and rule weights. Every method builds on this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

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
    """One class's rules. Each parent has one, which other parents may share."""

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
        """These parents' safety intervals in ticks, up to any gap, as (drawn columns, parents).

        `parents` are positions in `self.parents`.
        """
        rules = self.antecedents.of_row[parents]
        offsets = self.terms.offsets
        term_lows, term_highs = self.tick_bounds
        lows = term_lows.take((self.antecedents.first[rules] + offsets).T)
        highs = term_highs.take((self.antecedents.last[rules] + offsets).T)
        for place, low, high in plan.room(self.label, self.parents[parents]):
            lows[place] = np.maximum(lows[place], low)
            highs[place] = np.minimum(highs[place], high)
        return lows, highs

    @cached_property
    def weights(self) -> Floats:
        """The rules' weights wait for first use, as they cost much and not all methods use them."""
        return self.weigh()


@dataclass(frozen=True, repr=False)
class Spans:
    """The terms that some rows' neighbourhoods span. Matrices are (rows, columns)."""

    rows: Ints  # of the sample
    row_terms: Ints  # the term that holds the row's own value
    first: Ints
    last: Ints
    offsets: Ints  # as in `Terms`
    tick_bounds: Floats  # as in `ClassRules`

    def of_column(self, place: int, rows: Ints) -> tuple[Floats, Floats]:
        """One column's safety intervals in ticks. `rows` are positions in `self.rows`."""
        lows, highs = self.tick_bounds
        # The offset stays an array. NumPy 1 would keep a scalar's sum with the terms in one byte.
        offset = self.offsets[[place]]
        first = self.first[:, place].take(rows)
        last = self.last[:, place].take(rows)
        return lows[offset + first], highs[offset + last]


class CountedRows(NamedTuple):
    rows: Ints  # of the plan's sample
    counts: Floats  # how many of the table's rows each stands for


class RuleLearner:
    """Learns the terms and rules that tell one class from the rest."""

    def __init__(self, plan: Plan, label: int, seed: int, n_jobs: int) -> None:
        survey = plan.survey
        self.plan = plan
        self.label = label
        self.n_jobs = n_jobs
        self.rng = np.random.default_rng([seed, label])

        # All four hold rows of the plan's sample. The last two are bounded samples of the first.
        is_labelled = survey.labels < len(plan.missing)
        self.members = np.flatnonzero(survey.labels == label)
        self.others = np.flatnonzero((survey.labels != label) & is_labelled)
        self.inside = self.sample(self.members, PARTITION_ROWS).rows
        self.outside = self.sample(self.others, PARTITION_ROWS).rows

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
        row_terms, bounds = self._place_on_grids(partitions, self.members)
        if neighbours is None:
            first = last = row_terms
        else:
            first, last = span_terms(row_terms, neighbours)
        antecedents = form_rules(first, last, self.plan.rows.crisp[self.members])
        reference = self._reference_rows(antecedents)
        terms = Terms.of(partitions)
        weigh = partial(self._weigh, antecedents, terms, reference.rows, reference.counts)
        return ClassRules(
            self.label, self.members, partitions, bounds, antecedents, weigh, self.shortcuts
        )

    def spans(self, partitions: list[Partition], rows: Ints, neighbours: Ints) -> Spans:
        """The spans of these rows of the sample, whose `neighbours` are positions among them."""
        row_terms, bounds = self._place_on_grids(partitions, rows)
        first, last = span_terms(row_terms, neighbours)
        offsets = Terms.of(partitions).offsets
        # They are read a column at a time.
        return Spans(
            rows, row_terms, np.asfortranarray(first), np.asfortranarray(last), offsets, bounds
        )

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
        # A donor may lie outside the neighbourhood, so a span grows to hold a copied number's term.
        first = spans.first[parents]
        last = spans.last[parents]
        for place, name in enumerate(self.plan.drawn):
            if name in sources:
                copied = spans.row_terms[sources[name], place]
                first[:, place] = np.minimum(first[:, place], copied)
                last[:, place] = np.maximum(last[:, place], copied)

        real_crisp = self.plan.rows.crisp[spans.rows]
        crisp = real_crisp[parents]
        for place, name in enumerate(self.plan.crisp_columns):
            crisp[:, place] = real_crisp[sources.get(name, parents), place]
        antecedents = form_rules(first, last, crisp)

        # A rule's weight is the mean probability of its rows, so weighing has only to hand it over.
        weights = np.bincount(antecedents.of_row, probabilities) / np.bincount(antecedents.of_row)
        rows = spans.rows[parents]
        bounds = spans.tick_bounds
        return ClassRules(
            self.label, rows, partitions, bounds, antecedents, weights.copy, self.shortcuts
        )

    def sample(self, rows: Ints, most: int) -> CountedRows:
        """At most `most` of `rows`, in the table's proportions, and what each stands for."""
        weights = self.plan.survey.weights[rows]
        if len(rows) <= most:
            return CountedRows(rows, weights)

        # The total weight is cut into equal stretches, and a random mark in each picks a row.
        running = np.cumsum(weights)
        total = running[-1]
        marks = (np.arange(most) + self.rng.random(most)) * total / most
        chosen = rows.take(np.searchsorted(running, marks), mode="clip")
        return CountedRows(chosen, np.full(most, total / most))

    def _place_on_grids(self, partitions: list[Partition], rows: Ints) -> tuple[Ints, Floats]:
        """The rows' terms as (rows, drawn columns), and the safety intervals as (2, terms) ticks.

        Both come from the same edges, so no rounding can put a parent outside its interval.
        """
        terms = np.empty((len(partitions), len(rows)), np.int8)
        intervals: list[Floats] = [np.empty((2, 0))]
        for place, column in enumerate(self.plan.drawn.values()):
            edges = column.axis.tick_edges(partitions[place].edges)
            terms[place] = assign_terms(column.ticks[rows], edges)
            lows, highs = column.axis.snap_inwards(edges[:-1], edges[1:])
            intervals.append(np.array([lows, highs]))
        return np.ascontiguousarray(terms.T), np.hstack(intervals)

    def _reference_rows(self, antecedents: Antecedents) -> CountedRows:
        """The rows to match the rules against, and how many real rows each counts as."""
        rows = self.plan.rows
        columns = max(rows.fuzzy.shape[1] + rows.crisp.shape[1], 1)
        matches_per_row = len(antecedents) * columns
        if matches_per_row * len(rows) <= EXACT_MATCHES and self.plan.survey.weights.max() == 1:
            most = len(rows)
        else:
            # The class and the rest get half of the matches each.
            most = max(SAMPLED_MATCHES // matches_per_row // 2, LEAST_MATCHED_ROWS)

        members = self.sample(self.members, most)
        others = self.sample(self.others, most)
        chosen = np.concatenate([members.rows, others.rows])
        counts = np.concatenate([members.counts, others.counts])
        if counts.max() > 1:
            self.shortcuts.append(f"rule weights are estimated from {len(chosen):,} sampled rows")
        return CountedRows(chosen, counts)

    def _weigh(
        self, antecedents: Antecedents, terms: Terms, chosen: Ints, counts: Floats
    ) -> Floats:
        rows = self.plan.rows
        rule_of = np.full(len(rows), -1)
        rule_of[self.members] = antecedents.of_row
        in_class = rule_of[chosen] >= 0
        reference = Reference(rows[chosen], in_class, counts, rule_of[chosen])
        weigh = partial(weigh_rules, antecedents, rows[self.members], terms, reference)
        starts = range(0, len(antecedents), RULES_AT_ONCE)
        chunks = [slice(start, start + RULES_AT_ONCE) for start in starts]
        threads = thread_map(self.n_jobs)
        return np.concatenate(list(threads(weigh, chunks)))
