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
from lvqfro.table.arrays import Flags, Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.mappers import Mapper
from lvqfro.table.target import Target
from lvqfro.table.values import as_codes, as_numbers, as_text
from lvqfro.wording import inline


class UncountedRule(NamedTuple):
    label: str
    conditions: list[Condition]


def is_null(column: str) -> Condition:
    return Condition(column=column, kind="null", term=EMPTY_TERM, text="is empty")


def is_category(column: str, name: str) -> Condition:
    unclear = name in ("", "empty", "not empty") or name != name.strip()
    text = f'is "{inline(name)}"' if unclear else f"is {inline(name)}"
    return Condition(column=column, kind="category", term=name, text=text)


def in_range(
    column: str, term: str, low: float, high: float, units: Units, ends: tuple[float, float]
) -> Condition:
    """Rounded outwards. `ends` are the column's least and greatest value in the whole source."""
    first, last = units.bounds(low, high)
    from_least = first.value <= float(ends[0])
    to_most = last.value >= float(ends[1])
    if first == last:
        text = f"is {first.text}"
    elif from_least:
        text = "is not empty" if to_most else f"<= {last.text}"
    else:
        text = f">= {first.text}" if to_most else f"is {first.text} to {last.text}"
    return Condition(
        column=column, kind="range", term=term, low=first.value, high=last.value, text=text
    )


def count_rules(
    rules: Sequence[UncountedRule], target: Target, source: BlockTable, mapper: Mapper
) -> list[ReadableRule]:
    """The rules with their counts over all of the source's rows, from one pass."""
    counted = []
    for rule, counts in zip(rules, count_matches(rules, target, source, mapper), strict=True):
        real_rows, matching_rows, class_rows, *alone = counts.tolist()
        counted.append(
            ReadableRule(
                target=target.column,
                label=rule.label,
                conditions=[
                    condition.model_copy(update={"source_share": rows / source.rows})
                    for condition, rows in zip(rule.conditions, alone, strict=True)
                ],
                counted_rows=source.rows,
                matching_rows=matching_rows,
                real_rows=real_rows,
                base_rate=class_rows / source.rows,
                new_rows=0,
                weight=real_rows / max(matching_rows, 1),
            )
        )
    return counted


def count_matches(
    rules: Sequence[UncountedRule], target: Target, table: BlockTable, mapper: Mapper
) -> list[Ints]:
    """Per rule, the rows that meet: its class and conditions; its conditions; then each alone."""
    per_block = mapper(partial(_count_block, rules, target), table.blocks) if rules else ()
    return [np.sum(counts, axis=0) for counts in zip(*per_block, strict=True)]


def _count_block(rules: Sequence[UncountedRule], target: Target, block: Block) -> list[Ints]:
    totals: list[Ints] = [np.zeros(len(rule.conditions) + 3, np.int64) for rule in rules]
    names = {target.column, *(c.column for rule in rules for c in rule.conditions)}
    for batch in block.batches(sorted(names)):
        meets = _tester(batch)
        labels = target.of_rows(batch)
        for total, rule in zip(totals, rules, strict=True):
            of_class = labels == target.names.index(rule.label)
            alone = list(map(meets, rule.conditions))
            matching = np.logical_and.reduce(alone)
            total += [
                np.count_nonzero(f) for f in (of_class & matching, matching, of_class, *alone)
            ]
    return totals


def _tester(batch: pa.Table) -> Callable[[Condition], Flags]:
    numbers = cache(lambda column: as_numbers(batch[column]))

    @cache
    def categories(column: str) -> tuple[Ints, dict[str, int]]:
        codes, values = as_codes(batch[column])
        return codes, {as_text(value): code for code, value in enumerate(values.to_pylist())}

    def meets(condition: Condition) -> Flags:
        if condition.kind == "null":
            return np.asarray(pc.is_null(batch[condition.column], nan_is_null=True))
        if condition.kind == "category":
            codes, known = categories(condition.column)
            return np.asarray(codes == known.get(condition.term, -2))
        values = numbers(condition.column)
        low, high = np.array([condition.low, condition.high])
        return np.asarray((low <= values) & (values <= high))

    return meets
