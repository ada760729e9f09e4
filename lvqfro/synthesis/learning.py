"""Step 2: learn each raised class's terms, rules and weights."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lvqfro.core.arrays import Floats, Ints
from lvqfro.core.neighbours import EXACT_ROWS
from lvqfro.core.partitions import Partition, Terms, assign_terms, even_partition, learn_partition
from lvqfro.core.rules import Reference, Rows, Rules, form_rules, span_terms, weigh_rules
from lvqfro.settings import Method, Settings
from lvqfro.synthesis.neighbourhoods import Neighbourhoods, find_neighbourhoods
from lvqfro.synthesis.normalizing import Normalized, granularity
from lvqfro.table.blocks import thread_map

PARTITION_ROWS = 2_048  # per side
# Weights are exact up to this many rules × rows × columns. Past it, a sample stands for the rows.
EXACT_MATCHES, SAMPLED_MATCHES = 1_000_000_000, 150_000_000
LEAST_MATCHED_ROWS = 64  # per side
RULES_AT_ONCE = 1_024


@dataclass(frozen=True, repr=False)
class ClassRules:
    label: int  # the class's number
    first_rule: int  # rules are numbered through all classes
    members: Ints  # the class's rows of the sample: the parents
    rows: Rows
    partitions: list[Partition]
    terms: Terms
    # Each term's safety interval in ticks that the column can hold, laid out as in `terms`.
    tick_lows: Floats
    tick_highs: Floats
    rules: Rules
    weights: Floats
    neighbourhoods: Neighbourhoods | None  # for the joint method
    shortcuts: list[str]


@dataclass(frozen=True, repr=False)
class Model:
    normalized: Normalized
    method: Method
    classes: list[ClassRules]


def learn(normalized: Normalized, settings: Settings) -> Model:
    """`auto` means the joint method here: choosing another is the caller's business."""
    method: Method = "joint" if settings.method == "auto" else settings.method
    classes: list[ClassRules] = []
    for label in np.flatnonzero(normalized.missing).tolist():
        first_rule = sum(len(earlier.rules) for earlier in classes)
        classes.append(_learn_class(normalized, settings, method, label, first_rule))
    return Model(normalized, method, classes)


def _learn_class(
    normalized: Normalized, settings: Settings, method: Method, label: int, first_rule: int
) -> ClassRules:
    survey, threads = normalized.survey, thread_map(settings.n_jobs)
    rng = np.random.default_rng([settings.seed, label])
    members = np.flatnonzero(survey.labels == label)
    others = np.flatnonzero((survey.labels != label) & (survey.labels < len(normalized.wanted)))
    rows, shortcuts = normalized.rows[members], []
    if len(members) < survey.classes.counts[label]:
        shortcuts.append(f"rules and parents come from {len(members):,} sampled rows")

    stands_for = survey.stands_for
    inside, outside = (
        _choose(side, stands_for, PARTITION_ROWS, rng)[0] for side in (members, others)
    )
    if max(len(members), len(others)) > PARTITION_ROWS:
        shortcuts.append(f"terms are learned from {len(inside) + len(outside):,} sampled rows")
    partitions = _partition(normalized.rows, inside, outside, settings, rng)
    terms = Terms.of(partitions)
    first, tick_lows, tick_highs = _place_on_grids(normalized, partitions, members)

    last, neighbourhoods = first, None
    if method == "joint":
        fuzzy = normalized.rows.fuzzy
        neighbourhoods = find_neighbourhoods(rows, fuzzy[inside], fuzzy[outside], threads)
        first, last = span_terms(first, neighbourhoods.rows)
        if len(members) > EXACT_ROWS:
            shortcuts.append("neighbours are sought within the leaves of a tree")
    rules = form_rules(first, last, rows.crisp)

    reference = _reference(normalized, members, others, rules, rng)
    if reference.stands_for.max() > 1:
        shortcuts.append(f"rule weights are estimated from {len(reference.rows):,} sampled rows")
    chunks = [slice(start, start + RULES_AT_ONCE) for start in range(0, len(rules), RULES_AT_ONCE)]
    weights = np.concatenate(
        list(threads(partial(weigh_rules, rules, rows, terms, reference), chunks))
    )
    return ClassRules(
        label=label,
        first_rule=first_rule,
        members=members,
        rows=rows,
        partitions=partitions,
        terms=terms,
        tick_lows=tick_lows,
        tick_highs=tick_highs,
        rules=rules,
        weights=weights,
        neighbourhoods=neighbourhoods,
        shortcuts=shortcuts,
    )


def _choose(
    rows: Ints, stands_for: Floats, most: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """At most `most` of `rows`, in the table's proportions, and what each stands for."""
    if len(rows) <= most:
        return rows, stands_for[rows]
    running = np.cumsum(stands_for[rows])
    marks = (np.arange(most) + rng.random(most)) * running[-1] / most
    chosen = rows.take(np.searchsorted(running, marks), mode="clip")
    return chosen, np.full(most, running[-1] / most)


def _partition(
    rows: Rows, inside: Ints, outside: Ints, settings: Settings, rng: np.random.Generator
) -> list[Partition]:
    terms = granularity(settings)
    if settings.method == "fro":
        return [even_partition(terms)] * rows.fuzzy.shape[1]
    return [learn_partition(values[inside], values[outside], terms, rng) for values in rows.fuzzy.T]


def _place_on_grids(
    normalized: Normalized, partitions: list[Partition], members: Ints
) -> tuple[Ints, Floats, Floats]:
    """Each member's terms, and each term's safety interval in ticks.

    Both come from the same edges in ticks, so no rounding can put a parent outside its interval.
    """
    terms = np.empty((len(partitions), len(members)), np.int8)
    intervals: list[Floats] = [np.empty((2, 0))]
    for own, column, partition in zip(terms, normalized.drawn.values(), partitions, strict=True):
        edges = column.axis.tick_edges(partition.edges)
        own[:] = assign_terms(column.ticks[members], edges)
        intervals.append(np.array(column.axis.snap_inwards(edges[:-1], edges[1:])))
    lows, highs = np.hstack(intervals)
    return np.ascontiguousarray(terms.T), lows, highs


def _reference(
    normalized: Normalized, members: Ints, others: Ints, rules: Rules, rng: np.random.Generator
) -> Reference:
    rows, stands_for = normalized.rows, normalized.survey.stands_for
    per_row = len(rules) * max(rows.fuzzy.shape[1] + rows.crisp.shape[1], 1)
    exact = per_row * len(rows) <= EXACT_MATCHES and stands_for.max() == 1
    most = len(rows) if exact else max(SAMPLED_MATCHES // per_row // 2, LEAST_MATCHED_ROWS)
    sides = [_choose(side, stands_for, most, rng) for side in (members, others)]
    chosen, counts = (np.concatenate(parts) for parts in zip(*sides, strict=True))
    rule_of = np.full(len(rows), -1)
    rule_of[members] = rules.of_row
    return Reference(rows[chosen], rule_of[chosen] >= 0, counts, rule_of[chosen])
