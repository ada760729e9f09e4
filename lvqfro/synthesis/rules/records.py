"""The rules as a table, for a version's files and a sampler's attribute alike."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.model import ClassModel, Model
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.learning import ClassRules
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.axes import DrawnColumn
from lvqfro.table.values import as_codes, as_numbers, as_text, is_ordered, take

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

_TERM_NAMES = {
    1: ["any"],
    2: ["low", "high"],
    3: ["low", "medium", "high"],
    4: ["very low", "low", "high", "very high"],
    5: ["very low", "low", "medium", "high", "very high"],
    6: ["very low", "low", "medium low", "medium high", "high", "very high"],
    7: ["very low", "low", "medium low", "medium", "medium high", "high", "very high"],
}


def term_names(count: int) -> list[str]:
    return _TERM_NAMES.get(count) or [f"level {level + 1}" for level in range(count)]


def term_bounds(learned: ClassRules, place: int, column: DrawnColumn) -> tuple[Floats, Floats]:
    """The safety intervals of a column's terms, in the source's units."""
    start = learned.terms.offsets[place]
    own = slice(start, start + len(learned.partitions[place].centres))
    return column.axis.grid.bounds(*learned.tick_bounds[:, own])


def rule_batches(model: Model) -> Iterator[pa.Table]:
    """One row per rule and column, ordered by rule."""
    plan = model.plan
    names = [column.name for column in plan.features]
    if not names:
        return
    size = max(RULE_CELLS_AT_ONCE // len(names), 1_000)
    for first_rule, fitted in zip(model.first_rules, model.classes, strict=True):
        learned = fitted.rules
        for start in range(0, len(learned), size):
            rules = np.arange(start, min(start + size, len(learned)))
            parts = pa.concat_tables(_conditions(plan, fitted, names, rules)).combine_chunks()
            by_rule = np.arange(parts.num_rows).reshape(len(names), -1).T.ravel()
            rule = np.repeat(rules, len(names))
            columns = [
                first_rule + rule,
                pa.repeat(plan.survey.target.names[learned.label], len(rule)),
                pa.array(names).take(by_rule // len(rules)),
                *parts.take(by_rule).columns,
                learned.weights[rule],
            ]
            yield pa.Table.from_arrays(columns, schema=RULES_SCHEMA)


def _conditions(
    plan: Plan, fitted: ClassModel, names: list[str], rules: Ints
) -> Iterator[pa.Table]:
    """Per column, the term and interval of each of these rules."""
    learned = fitted.rules
    places = {name: place for place, name in enumerate(plan.drawn)}
    for name in names:
        examples = fitted.source_of(name)[learned.antecedents.example[rules]]
        if name in places:
            place = places[name]
            column = plan.drawn[name]
            first = learned.antecedents.first[rules, place]
            last = learned.antecedents.last[rules, place]
            lows, highs = term_bounds(learned, place, column)
            terms = term_names(len(lows))
            texts = [a if a == b else f"{a} to {b}" for a in terms for b in terms]
            numbers = as_numbers(plan.survey.sample[name].take(examples))
            spans = first.astype(np.int64) * len(terms) + last
            crisp = np.select([np.isnan(numbers), numbers == 0], [0, 1], 2)
            codes = np.where(first >= 0, spans, len(texts) + crisp)
            texts += [EMPTY_TERM, ZERO_TERM, PLACEHOLDER_TERM]
            low, high = (np.where(first >= 0, b, numbers) for b in (lows[first], highs[last]))
        else:
            codes, values = as_codes(take(plan.survey.sample[name], examples))
            texts = [*map(as_text, values.to_pylist()), EMPTY_TERM]
            numbers = (
                as_numbers(values) if is_ordered(values.type) else np.full(len(values), np.nan)
            )
            codes = codes % len(texts)
            low = high = np.append(numbers, np.nan)[codes]
        bounds = {"low": pa.array(low, from_pandas=True), "high": pa.array(high, from_pandas=True)}
        yield pa.table({"term": pa.array(texts).take(codes), **bounds})
