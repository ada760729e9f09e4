"""Find a few short rules that set a class apart, by sequential covering on a sample.

A condition is a run of the class's fuzzy terms, a common value or category, or a null. A rule
grows one condition at a time, and the next rule is grown on the rows that it leaves.
"""

import math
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
LEAST_COMMON_ROWS = 3  # of the class, that must hold such a number
MOST_CUTS = 7  # per column
MOST_COLUMNS = 30  # for each class, those that best set it apart
SEARCHED_CELLS = 3_000_000  # over all classes, which bounds the search's time
LEAST_ROWS = 1_000  # searched per class
MOST_ROWS = 15_000
MOST_RULES = 10  # per class
MANY_CLASSES = 10
MOST_RULES_OF_MANY_CLASSES = 3


class _Searched(NamedTuple):
    """The rows on which one class's rules are grown. Each array has an entry per searched row."""

    sample_rows: Ints  # places in the survey's sample
    in_class: Flags
    weights: Floats  # how many of the table's rows each stands for


class _Options(NamedTuple):
    """One column's possible conditions. They are made on demand, as wording them is slow."""

    conditions: list[Callable[[], Condition]]
    masks: Flags  # (conditions, searched rows)


class _Span(NamedTuple):
    """A range of one column's values, with both ends included."""

    term: str
    low: float
    high: float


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
        size = int(np.clip(SEARCHED_CELLS / len(labels) / MOST_COLUMNS, LEAST_ROWS, MOST_ROWS))
        most_rules = MOST_RULES if len(labels) < MANY_CLASSES else MOST_RULES_OF_MANY_CLASSES
        rules = [
            UncountedRule(label, conditions)
            for label in labels
            for conditions in islice(self._cover(label, columns, size), most_rules)
        ]
        in_source = count_rules(rules, target, source, mapper)
        in_new_rows = count_matches(rules, target, new, mapper)
        return [
            rule.model_copy(update={"new_rows": counts.matching_class_rows})
            for rule, counts in zip(in_source, in_new_rows, strict=True)
            if rule.rate >= LEAST_LIFT * rule.base_rate
        ]

    def _cover(
        self, label: str, columns: list[ColumnProfile], size: int
    ) -> Iterator[list[Condition]]:
        """The conditions of one rule after another, found on at most `size` rows."""
        survey = self.survey
        in_class = survey.labels == survey.target.names.index(label)
        class_rows = int(np.count_nonzero(in_class))
        searched = _pick_rows(in_class, survey.weights, size)

        # All columns' conditions go into one list.
        best = nlargest(MOST_COLUMNS, columns, lambda column: _contrast(column, label, class_rows))
        by_column = [self._options(column, label, searched) for column in best]
        conditions = [make for options in by_column for make in options.conditions]
        masks = np.concatenate([options.masks for options in by_column])
        sizes = [len(options.masks) for options in by_column]
        column_of = np.repeat(np.arange(len(by_column)), sizes)

        # The best of many conditions looks good by luck, so the bar rises with their number.
        # That number includes an estimate for the columns that were not searched.
        least_surprise = np.log(len(masks) / len(by_column) * len(columns)) + 1
        uncovered = np.ones(len(searched.sample_rows), bool)
        while chosen := _grow(masks, column_of, searched, uncovered, least_surprise):
            yield [conditions[place]() for place in chosen]
            uncovered &= ~masks[chosen].all(axis=0)

    def _options(self, column: ColumnProfile, label: str, searched: _Searched) -> _Options:
        cells = take(self.survey.sample[column.name], searched.sample_rows)
        if column.role == "category":
            return _category_options(column.name, cells, searched.in_class)
        return self._number_options(column, label, as_numbers(cells), searched.in_class)

    def _number_options(
        self, column: ColumnProfile, label: str, numbers: Floats, in_class: Flags
    ) -> _Options:
        """A null, each run of terms, and each number that is common in the class."""
        name = column.name
        ends = self.ranges[name]
        spans = _term_spans(column, label, float(ends[0]), float(ends[1]))
        values, counts = np.unique(numbers[in_class & ~np.isnan(numbers)], return_counts=True)
        is_common = counts >= max(COMMON_VALUE * in_class.sum(), LEAST_COMMON_ROWS)
        spans += [_Span("value", value, value) for value in values[is_common]]

        conditions: list[Callable[[], Condition]] = [partial(is_null, name)]
        for term, low, high in spans:
            conditions.append(partial(in_range, name, term, low, high, self.units[name], ends))
        lows = np.array([span.low for span in spans])[:, np.newaxis]
        highs = np.array([span.high for span in spans])[:, np.newaxis]
        inside = (lows <= numbers) & (numbers <= highs)
        return _Options(conditions, np.vstack([np.isnan(numbers), inside]))


def _category_options(name: str, cells: Values, in_class: Flags) -> _Options:
    """A null, whose code is -1, and each category that is common in the class."""
    codes, values = as_codes(cells)
    shares = np.bincount(codes[in_class] + 1)[1:] / in_class.sum()
    common_codes = np.flatnonzero(shares >= LEAST_COVER)
    conditions: list[Callable[[], Condition]] = [partial(is_null, name)]
    for code in common_codes:
        conditions.append(partial(is_category, name, as_text(values[code].as_py())))
    tested_codes = np.append(-1, common_codes)
    return _Options(conditions, codes == tested_codes[:, np.newaxis])


def _pick_rows(in_class: Flags, weights: Floats, size: int) -> _Searched:
    """Up to `size` random rows of the survey's sample. The class gets a quarter of that at most."""
    rng = np.random.default_rng(0)
    all_members = np.flatnonzero(in_class)
    all_others = np.flatnonzero(~in_class)
    members = rng.permutation(all_members)[: size // 4]
    others = rng.permutation(all_others)[: size - len(members)]
    rows = np.concatenate([members, others])
    is_member = in_class[rows]
    thinning = np.where(is_member, len(all_members) / len(members), len(all_others) / len(others))
    return _Searched(rows, is_member, weights[rows] * thinning)


def _contrast(column: ColumnProfile, label: str, class_rows: int) -> float:
    """How well a column sets the class apart, by its values or by its nulls."""
    bins = column.histogram
    if not bins or label not in bins.real:
        return 0.0
    filled_share = bins.real_rows.get(label, class_rows) / class_rows
    by_values = filled_share * bins.contrast(label)
    by_nulls = abs(1 - filled_share - column.empty_share)
    return max(by_values, by_nulls)


def _term_spans(column: ColumnProfile, label: str, least: float, most: float) -> list[_Span]:
    """Runs of neighbouring terms. Those open at one end come first, to win ties."""
    terms = [term for term in column.terms.get(label, []) if term.low <= term.high]
    if not terms:
        return [_Span("any", least, most)]

    # A run starts and ends at an end of the column, or at a cut after every `step` terms.
    step = math.ceil(len(terms) / MOST_CUTS)
    starts = [(terms[0].name, least)]
    ends = [(terms[-1].name, most)]
    for cut in range(step, len(terms), step):
        starts.append((terms[cut].name, terms[cut].low))
        ends.append((terms[cut - 1].name, terms[cut - 1].high))
    spans = [
        _Span(first if first == last else f"{first} to {last}", low, high)
        for (first, low), (last, high) in product(starts, ends)
        if low <= high
    ]
    return sorted(spans, key=lambda span: span.low > least and span.high < most)


def _grow(
    masks: Flags, column_of: Ints, searched: _Searched, uncovered: Flags, least_surprise: float
) -> list[int]:
    """One rule's conditions, which hold many of the class's rows and few others (FOIL's gain).

    `masks` is (conditions, searched rows), and the result has places along its first axis.
    `column_of` numbers each condition's column, since a rule tests a column only once.
    """
    in_class = searched.in_class
    weights = searched.weights
    base_rate = 0.0
    if uncovered.any():
        base_rate = weights[uncovered & in_class].sum() / weights[uncovered].sum()
    # One unseen row of the other classes is assumed, or a small sample would promise purity.
    unseen_weight = weights[~in_class].mean()
    least_class_weight = LEAST_COVER * weights[in_class].sum()

    chosen: list[int] = []
    in_rule = uncovered
    best_gain = 0.0
    while base_rate and len(chosen) < MOST_CONDITIONS:
        # For each condition, we weigh the rows that the rule would still hold with it.
        members = in_rule & in_class
        others = in_rule & ~in_class
        met_by_members = masks.compress(members, axis=1)
        met_by_others = masks.compress(others, axis=1)
        class_weight = np.einsum("cr,r->c", met_by_members, weights[members])
        other_weight = np.einsum("cr,r->c", met_by_others, weights[others])
        precision = class_weight / (class_weight + other_weight + unseen_weight)
        gains = xlogy(class_weight, precision / base_rate)

        is_significant = _surprise(met_by_members, met_by_others) >= least_surprise
        is_usable = is_significant & (class_weight >= least_class_weight)
        repeats_column = np.isin(column_of, column_of[chosen])
        gains[~is_usable | repeats_column] = 0
        if gains.max() <= best_gain:
            break
        chosen.append(int(gains.argmax()))
        in_rule = in_rule & masks[chosen[-1]]
        best_gain = gains.max()
    return chosen


def _surprise(met_by_members: Flags, met_by_others: Flags) -> Floats:
    """How significant each condition's excess of the class is: half the G-test's statistic.

    The masks are (conditions, rows of the class) and (conditions, other rows).
    """

    def log_likelihood(members: ArrayLike, others: ArrayLike) -> Floats:
        both = np.add(members, others)
        return np.asarray(xlogy(members, members) + xlogy(others, others) - xlogy(both, both))

    members = np.array([np.count_nonzero(mask) for mask in met_by_members])
    others = np.array([np.count_nonzero(mask) for mask in met_by_others])
    all_members = met_by_members.shape[1]
    all_others = met_by_others.shape[1]
    inside = log_likelihood(members, others)
    outside = log_likelihood(all_members - members, all_others - others)
    undivided = log_likelihood(all_members, all_others)
    has_excess = members * all_others > others * all_members
    return np.where(has_excess, inside + outside - undivided, 0)
