"""The rules as a table, for a version's files and a sampler's attribute alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.model import ClassModel, Model
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.learning import ClassRules
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.axes import DrawnColumn
from lvqfro.table.values import Values, as_codes, as_numbers, as_text, is_ordered, take

RULES_SCHEMA = pa.schema(
    {
        "rule": pa.int64(),
        "class": pa.string(),
        "column": pa.string(),
        "term": pa.string(),
        "low": pa.float64(),
        "high": pa.float64(),
        "weight": pa.float64(),
    }
)
EMPTY_TERM = "(empty)"
ZERO_TERM = "zero"
PLACEHOLDER_TERM = "placeholder"
RULE_CELLS_AT_ONCE = 250_000
LEAST_RULES_AT_ONCE = 1_000

_TERM_NAMES = {
    1: ["any"],
    2: ["low", "high"],
    3: ["low", "medium", "high"],
    4: ["very low", "low", "high", "very high"],
    5: ["very low", "low", "medium", "high", "very high"],
    6: ["very low", "low", "medium low", "medium high", "high", "very high"],
    7: ["very low", "low", "medium low", "medium", "medium high", "high", "very high"],
}


class _Conditions(NamedTuple):
    """What some rules say about one column. The arrays have an entry per rule."""

    texts: list[str]
    codes: Ints  # positions in `texts`
    lows: Floats  # NaN where there is no number
    highs: Floats

    def table(self) -> pa.Table:
        return pa.table(
            {
                "term": pa.array(self.texts).take(self.codes),
                "low": pa.array(self.lows, from_pandas=True),
                "high": pa.array(self.highs, from_pandas=True),
            }
        )


def term_names(count: int) -> list[str]:
    return _TERM_NAMES.get(count) or [f"level {level + 1}" for level in range(count)]


def term_bounds(learned: ClassRules, place: int, column: DrawnColumn) -> tuple[Floats, Floats]:
    """The safety intervals of a column's terms, in the source's units."""
    start = learned.terms.offsets[place]
    stop = start + len(learned.partitions[place].centres)
    lows, highs = learned.tick_bounds[:, start:stop]
    return column.axis.grid.bounds(lows, highs)


def rule_batches(model: Model) -> Iterator[pa.Table]:
    """One row per rule and column, ordered by rule."""
    plan = model.plan
    names = [column.name for column in plan.features]
    if not names:
        return
    size = max(RULE_CELLS_AT_ONCE // len(names), LEAST_RULES_AT_ONCE)
    for first_rule, fitted in zip(model.first_rules, model.classes, strict=True):
        rule_count = len(fitted.rules)
        for start in range(0, rule_count, size):
            rules = np.arange(start, min(start + size, rule_count))
            yield _rule_batch(plan, fitted, names, rules, first_rule)


def _rule_batch(
    plan: Plan, fitted: ClassModel, names: list[str], rules: Ints, first_rule: int
) -> pa.Table:
    """`rules` are numbered within the class, whose numbers in the table begin at `first_rule`."""
    # The conditions come column by column, and are put in the order of their rules.
    by_column = pa.concat_tables(_conditions(plan, fitted, names, rules)).combine_chunks()
    order = np.arange(by_column.num_rows).reshape(len(names), -1).T.ravel()
    conditions = by_column.take(order)
    rule_of_row = np.repeat(rules, len(names))
    column_of_row = order // len(rules)

    class_name = plan.survey.target.names[fitted.label]
    columns = [
        first_rule + rule_of_row,
        pa.repeat(class_name, len(rule_of_row)),
        pa.array(names).take(column_of_row),
        conditions["term"],
        conditions["low"],
        conditions["high"],
        fitted.rules.weights[rule_of_row],
    ]
    return pa.Table.from_arrays(columns, schema=RULES_SCHEMA)


def _conditions(
    plan: Plan, fitted: ClassModel, names: list[str], rules: Ints
) -> Iterator[pa.Table]:
    """Per column, the term and interval of each of these rules."""
    places = {name: place for place, name in enumerate(plan.drawn)}
    example_parents = fitted.rules.antecedents.example[rules]
    for name in names:
        # A rule's crisp terms are read from one of its rows.
        examples = fitted.source_of(name)[example_parents]
        cells = plan.survey.sample[name]
        if name in places:
            numbers = as_numbers(cells.take(examples))
            column = plan.drawn[name]
            yield _drawn_conditions(fitted.rules, rules, places[name], column, numbers).table()
        else:
            yield _category_conditions(take(cells, examples)).table()


def _drawn_conditions(
    learned: ClassRules, rules: Ints, place: int, column: DrawnColumn, numbers: Floats
) -> _Conditions:
    """`numbers` has the column's value in one row of each rule."""
    first = learned.antecedents.first[rules, place]
    last = learned.antecedents.last[rules, place]
    lows, highs = term_bounds(learned, place, column)

    # Every pair of a first and a last term has a text.
    terms = term_names(len(lows))
    span_texts = [low if low == high else f"{low} to {high}" for low in terms for high in terms]
    span_codes = first.astype(np.int64) * len(terms) + last

    # A rule that spans no terms here has a null, a zero or another placeholder.
    has_span = first >= 0
    crisp_texts = [EMPTY_TERM, ZERO_TERM, PLACEHOLDER_TERM]
    crisp_codes = np.select([np.isnan(numbers), numbers == 0], [0, 1], default=2)
    return _Conditions(
        texts=span_texts + crisp_texts,
        codes=np.where(has_span, span_codes, len(span_texts) + crisp_codes),
        lows=np.where(has_span, lows[first], numbers),
        highs=np.where(has_span, highs[last], numbers),
    )


def _category_conditions(cells: Values) -> _Conditions:
    """`cells` has each rule's category."""
    codes, categories = as_codes(cells)
    texts = [as_text(category) for category in categories.to_pylist()]
    if is_ordered(categories.type):
        numbers = as_numbers(categories)
    else:
        numbers = np.full(len(categories), np.nan)

    # A null's code of -1 wraps round to an entry after the categories.
    texts.append(EMPTY_TERM)
    codes = codes % len(texts)
    bounds = np.append(numbers, np.nan)[codes]
    return _Conditions(texts, codes, lows=bounds, highs=bounds)
