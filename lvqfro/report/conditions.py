"""Making a rule's conditions, and counting the rows that meet them."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.records.rules import Condition, ReadableRule
from lvqfro.report.units import Units
from lvqfro.synthesis.rules.records import EMPTY_TERM
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.mappers import Mapper
from lvqfro.table.target import Target
from lvqfro.table.values import as_codes, as_numbers, as_text
from lvqfro.wording import inline

NO_SUCH_CODE = -2  # no cell has it, as a null's code is -1


class UncountedRule(NamedTuple):
    label: str
    conditions: list[Condition]


class RuleCounts(NamedTuple):
    matching_class_rows: int  # those of the rule's class that meet all its conditions
    matching_rows: int  # those of any class that do
    class_rows: int
    rows_per_condition: list[int]  # those that meet each condition alone


def is_null(column: str) -> Condition:
    return Condition(column=column, kind="null", term=EMPTY_TERM, text="is empty")


def is_category(column: str, name: str) -> Condition:
    unclear = name in ("", "empty", "not empty") or name != name.strip()
    text = f'is "{inline(name)}"' if unclear else f"is {inline(name)}"
    return Condition(column=column, kind="category", term=name, text=text)


def in_range(
    column: str, term: str, low: float, high: float, units: Units, ends: tuple[float, float]
) -> Condition:
    """A condition on a range, whose bounds are rounded outwards.

    `ends` are the column's least and greatest value in the whole source. The text leaves out a
    bound that reaches one of them.
    """
    first, last = units.bounds(low, high)
    from_least = first.value <= float(ends[0])
    to_most = last.value >= float(ends[1])
    if first == last:
        text = f"is {first.text}"
    elif from_least and to_most:
        text = "is not empty"
    elif from_least:
        text = f"<= {last.text}"
    elif to_most:
        text = f">= {first.text}"
    else:
        text = f"is {first.text} to {last.text}"
    return Condition(
        column=column, kind="range", term=term, low=first.value, high=last.value, text=text
    )


def count_rules(
    rules: Sequence[UncountedRule], target: Target, source: BlockTable, mapper: Mapper
) -> list[ReadableRule]:
    """The rules with their counts over all of the source's rows, from one pass."""
    counted = []
    for rule, counts in zip(rules, count_matches(rules, target, source, mapper), strict=True):
        conditions = [
            condition.model_copy(update={"source_share": rows / source.rows})
            for condition, rows in zip(rule.conditions, counts.rows_per_condition, strict=True)
        ]
        counted.append(
            ReadableRule(
                target=target.column,
                label=rule.label,
                conditions=conditions,
                counted_rows=source.rows,
                matching_rows=counts.matching_rows,
                real_rows=counts.matching_class_rows,
                base_rate=counts.class_rows / source.rows,
                new_rows=0,
                weight=counts.matching_class_rows / max(counts.matching_rows, 1),
            )
        )
    return counted


def count_matches(
    rules: Sequence[UncountedRule], target: Target, table: BlockTable, mapper: Mapper
) -> list[RuleCounts]:
    if not rules:
        return []
    per_block = mapper(partial(_count_block, rules, target), table.blocks)
    counts = []
    for of_one_rule in zip(*per_block, strict=True):
        totals = np.sum(of_one_rule, axis=0).tolist()
        matching_class_rows, matching_rows, class_rows, *per_condition = totals
        counts.append(RuleCounts(matching_class_rows, matching_rows, class_rows, per_condition))
    return counts


def _count_block(rules: Sequence[UncountedRule], target: Target, block: Block) -> list[Ints]:
    """For each rule, the numbers of its `RuleCounts` in one flat array."""
    totals: list[Ints] = [np.zeros(3 + len(rule.conditions), np.int64) for rule in rules]
    tested = {condition.column for rule in rules for condition in rule.conditions}
    for batch in block.batches(sorted({target.column, *tested})):
        meets = _tester(batch)
        labels = target.of_rows(batch)
        for total, rule in zip(totals, rules, strict=True):
            in_class = labels == target.names.index(rule.label)
            meets_each = [meets(condition) for condition in rule.conditions]
            meets_all = np.logical_and.reduce(meets_each)
            masks = [in_class & meets_all, meets_all, in_class, *meets_each]
            total += [np.count_nonzero(mask) for mask in masks]
    return totals


def _tester(batch: pa.Table) -> Callable[[Condition], Flags]:
    """A function that finds the batch's rows that meet a condition. It converts a column once."""

    @cache
    def numbers(column: str) -> Floats:
        return as_numbers(batch[column])

    @cache
    def categories(column: str) -> tuple[Ints, dict[str, int]]:
        codes, values = as_codes(batch[column])
        return codes, {as_text(value): code for code, value in enumerate(values.to_pylist())}

    def meets(condition: Condition) -> Flags:
        if condition.kind == "null":
            return np.asarray(pc.is_null(batch[condition.column], nan_is_null=True))
        if condition.kind == "category":
            codes, code_of = categories(condition.column)
            return np.asarray(codes == code_of.get(condition.term, NO_SUCH_CODE))
        values = numbers(condition.column)
        low, high = np.array([condition.low, condition.high])
        return np.asarray((low <= values) & (values <= high))

    return meets
