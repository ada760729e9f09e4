"""Find a few short rules that set a class apart, by sequential covering on a sample.

A condition is a run of the class's fuzzy terms, a common value or category, or a null. A rule
grows one condition at a time, and the next rule is grown on the rows that it leaves.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from heapq import nlargest
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from lvqfro.outputs.profile import in_rules
from lvqfro.records.profile import ColumnProfile
from lvqfro.records.rules import Condition, ReadableRule
from lvqfro.report.conditions import (
    UncountedRule,
    count_matches,
    count_rules,
    in_range,
    is_category,
    is_null,
)
from lvqfro.report.units import Units
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Ranges, Survey
from lvqfro.table.values import Values, as_codes, as_numbers, as_text, take

MOST_CONDITIONS = 3
LEAST_LIFT = 1.5  # the class's share of a rule's rows, over its share of all rows
LEAST_COVER = 0.02  # the share of the class that a rule must add
COMMON_VALUE = 0.1  # the share of the class from which one number is a condition, as 0 often is
MOST_CUTS = 7  # per column
MOST_COLUMNS = 30  # the most telling ones of each class
SEARCHED_CELLS = 3_000_000  # over all classes, which bounds the search's time
LEAST_ROWS = 1_000  # searched per class
MOST_ROWS = 15_000


class _Options(NamedTuple):
    """One column's possible conditions. They are made on demand, as wording them is slow."""

    conditions: list[Callable[[], Condition]]
    masks: Flags  # (conditions, rows)


@dataclass(frozen=True)
class RuleSearch:
    survey: Survey  # a random sample of each class, from which the conditions are chosen
    columns: list[ColumnProfile]
    units: Mapping[str, Units]
    ranges: Ranges  # of the whole source

    def main_rules(
        self, labels: list[str], source: BlockTable, new: BlockTable, mapper: Mapper
    ) -> list[ReadableRule]:
        """Each class's rules, best first, with exact counts of the source's and the new rows."""
        columns = list(filter(in_rules, self.columns))
        target = self.survey.target
        if not columns or not labels:
            return []
        rows = int(np.clip(SEARCHED_CELLS / len(labels) / MOST_COLUMNS, LEAST_ROWS, MOST_ROWS))
        most = 10 if len(labels) < 10 else 3
        found = [
            UncountedRule(label, conditions)
            for label in labels
            for conditions in islice(self._cover(label, columns, rows), most)
        ]
        counted = count_rules(found, target, source, mapper)
        return [
            rule.model_copy(update={"new_rows": int(counts[0])})
            for rule, counts in zip(counted, count_matches(found, target, new, mapper), strict=True)
            if rule.rate >= LEAST_LIFT * rule.base_rate
        ]

    def _cover(
        self, label: str, columns: list[ColumnProfile], size: int
    ) -> Iterator[list[Condition]]:
        survey = self.survey
        rng = np.random.default_rng(0)
        of_class = survey.labels == survey.target.names.index(label)
        sides = [np.flatnonzero(of_class), np.flatnonzero(~of_class)]
        members = rng.permutation(sides[0])[: size // 4]
        others = rng.permutation(sides[1])[: size - len(members)]
        rows = np.concatenate([members, others])
        member = of_class[rows]
        thinning = np.where(member, len(sides[0]) / len(members), len(sides[1]) / len(others))
        weights = survey.weights[rows] * thinning
        left = np.ones(len(rows), bool)

        telling = nlargest(MOST_COLUMNS, columns, lambda c: _contrast(c, label, len(sides[0])))
        options = [
            self._options(column, label, take(survey.sample[column.name], rows), member)
            for column in telling
        ]
        conditions = [make for each in options for make in each.conditions]
        masks = np.concatenate([each.masks for each in options])
        owners = np.repeat(np.arange(len(options)), [len(each.masks) for each in options])
        # The best of many conditions looks good by luck, so the bar rises with their number.
        least_surprise = np.log(len(masks) / len(options) * len(columns)) + 1
        while chosen := _grow(masks, owners, member, weights, left, least_surprise):
            yield [conditions[place]() for place in chosen]
            left &= ~masks[chosen].all(axis=0)

    def _options(self, column: ColumnProfile, label: str, cells: Values, member: Flags) -> _Options:
        name = column.name
        conditions: list[Callable[[], Condition]] = [partial(is_null, name)]
        if column.role == "category":
            codes, values = as_codes(cells)
            shares = np.bincount(codes[member] + 1)[1:] / member.sum()
            common = np.flatnonzero(shares >= LEAST_COVER)
            conditions += [partial(is_category, name, as_text(values[c].as_py())) for c in common]
            return _Options(conditions, codes == np.append(-1, common)[:, np.newaxis])

        numbers = as_numbers(cells)
        ends = self.ranges[name]
        spans = _term_spans(column, label, float(ends[0]), float(ends[1]))
        values, counts = np.unique(numbers[member & ~np.isnan(numbers)], return_counts=True)
        spans += [("value", v, v) for v in values[counts >= max(COMMON_VALUE * member.sum(), 3)]]
        conditions += [partial(in_range, name, *span, self.units[name], ends) for span in spans]
        lows, highs = np.array([span[1:] for span in spans]).T[:, :, np.newaxis]
        inside = (lows <= numbers) & (numbers <= highs)
        return _Options(conditions, np.vstack([np.isnan(numbers), inside]))


def _contrast(column: ColumnProfile, label: str, class_rows: int) -> float:
    """How well a column sets the class apart, by its values or by its nulls."""
    if not (bins := column.histogram) or label not in bins.real:
        return 0.0
    filled = bins.real_rows.get(label, class_rows) / class_rows
    return max(filled * bins.contrast(label), abs(1 - filled - column.empty_share))


def _term_spans(
    column: ColumnProfile, label: str, least: float, most: float
) -> list[tuple[str, float, float]]:
    """Runs of neighbouring terms. Those open at one end come first, to win ties."""
    terms = [term for term in column.terms.get(label, []) if term.low <= term.high]
    if not terms:
        return [("any", least, most)]
    step = -(-len(terms) // MOST_CUTS)
    lows = [(terms[0].name, least), *((term.name, term.low) for term in terms[step::step])]
    highs = [(terms[-1].name, most), *((t.name, t.high) for t in terms[step - 1 : -1 : step])]
    spans = [
        (first if first == last else f"{first} to {last}", low, high)
        for (first, low), (last, high) in product(lows, highs)
        if low <= high
    ]
    return sorted(spans, key=lambda span: span[1] > least and span[2] < most)


def _grow(
    masks: Flags, owners: Ints, member: Flags, weights: Floats, left: Flags, least_surprise: float
) -> list[int]:
    """The conditions that hold many of the class's rows and few others (FOIL's gain)."""
    chosen: list[int] = []
    inside = left
    best = 0.0
    base_rate = weights[left & member].sum() / weights[left].sum() if left.any() else 0
    # One unseen row of the other classes is assumed, or a small sample would promise purity.
    unseen = weights[~member].mean()
    least_held = LEAST_COVER * weights[member].sum()
    while base_rate and len(chosen) < MOST_CONDITIONS:
        sides = inside & member, inside & ~member
        met = [masks.compress(rows, axis=1) for rows in sides]
        held, others = (
            np.einsum("cr,r->c", m, weights[rows]) for m, rows in zip(met, sides, strict=True)
        )
        scores = xlogy(held, held / (held + others + unseen) / base_rate)
        usable = (_surprise(*met) >= least_surprise) & (held >= least_held)
        scores[~usable | np.isin(owners, owners[chosen])] = 0
        if scores.max() <= best:
            break
        chosen.append(int(scores.argmax()))
        inside = inside & masks[chosen[-1]]
        best = scores.max()
    return chosen


def _surprise(of_class: Flags, of_others: Flags) -> Floats:
    """How significant each condition's excess of the class is: half the G-test's statistic."""

    def log_likelihood(ours: ArrayLike, others: ArrayLike) -> Floats:
        both = np.add(ours, others)
        return np.asarray(xlogy(ours, ours) + xlogy(others, others) - xlogy(both, both))

    ours, others = (np.array(list(map(np.count_nonzero, met))) for met in (of_class, of_others))
    all_ours = of_class.shape[1]
    all_others = of_others.shape[1]
    split = log_likelihood(ours, others) + log_likelihood(all_ours - ours, all_others - others)
    excess = ours * all_others > others * all_ours
    return np.where(excess, split - log_likelihood(all_ours, all_others), 0)
