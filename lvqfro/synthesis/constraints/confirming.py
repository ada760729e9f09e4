"""The relations to keep: declared and found ones, confirmed on every real row."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.synthesis.constraints.kinds import Dependency, Formula, KnownPairs, Relation, Tie
from lvqfro.synthesis.constraints.parsing import parse_relation
from lvqfro.synthesis.constraints.search import search
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.columns.axes import DrawnColumn, half_digit
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.mappers import Mapper
from lvqfro.table.values import SECONDS_PER_DAY, is_ordered, is_scalar


def confirm_relations(
    table: BlockTable,
    sample: pa.Table,
    columns: Sequence[Column],
    to_keep: Sequence[str],
    to_ignore: Sequence[str],
    mapper: Mapper,
) -> list[Relation]:
    kept = {c.name: c for c in columns if c.role not in (Role.EMPTY, Role.DROP)}
    declared = [_declare(text, sample, kept) for text in to_keep]
    found = []
    if "all" not in to_ignore:
        ignored = [parse_relation(text, sample.column_names) for text in to_ignore]
        skipped = [set(relation.columns) for relation in ignored]
        found = [r for r in search(sample, list(kept.values())) if set(r.columns) not in skipped]
    required = _exact(declared, sample)
    candidates = _exact(found, sample)
    # A strict order that the sample suggests may still hold with equal values.
    candidates += [replace(r, sign="<=") for r in found if isinstance(r, Formula) and r.sign == "<"]
    exceptions = np.zeros(len(required + candidates), np.int64)
    if len(exceptions):
        exceptions += sum(mapper(partial(_count_exceptions, required + candidates), table.blocks))
    for relation, count in zip(required, exceptions, strict=False):
        if count:
            raise _refuted(relation, f"{count:,}")
    exact = list(required)
    known = set(map(_identity, required))
    for candidate, count in zip(candidates, exceptions[len(required) :], strict=True):
        if not count and _identity(candidate) not in known:
            known.add(_identity(candidate))
            exact.append(candidate)
    inherited = {name for r in exact if isinstance(r, Dependency) for name in r.columns}
    free = {column.name for column in columns if isinstance(column, DrawnColumn)} - inherited
    ties = [r for r in declared + found if isinstance(r, Tie) and free & set(r.columns)]
    return [*exact, *(tie for tie in ties if not any(_covers(r, tie) for r in exact))]


def on_other_rows(relations: Sequence[Relation], sample: pa.Table) -> list[Relation]:
    """A dependency was confirmed for the first sample's keys, and other keys may break it."""
    kept = []
    for relation in relations:
        if isinstance(relation, KnownPairs):
            relation = relation.with_pairs(sample)
            if count := relation.broken(sample).sum():
                if relation.declared:
                    raise _refuted(relation, f"at least {count:,}")
                continue
        kept.append(relation)
    return kept


def _refuted(relation: Relation, rows: str) -> InputError:
    return InputError(
        f"The relation '{relation}' is broken by {rows} of the real rows, so new rows cannot be "
        "held to it. Correct the rows or the relation."
    )


def _exact(
    relations: Sequence[Formula | Dependency | Tie], sample: pa.Table
) -> list[Formula | KnownPairs]:
    return [
        r if isinstance(r, Formula) else r.with_pairs(sample)
        for r in relations
        if not isinstance(r, Tie)
    ]


def _identity(relation: Formula | KnownPairs) -> object:
    """Equal for two findings of one relation: a sum written two ways, or an order with ties."""
    if isinstance(relation, Formula) and relation.sign == "==":
        return frozenset(relation.columns)
    return str(relation).replace(" <= ", " < ")


def _covers(exact: Formula | KnownPairs, tie: Tie) -> bool:
    own = set(exact.columns)
    return (
        isinstance(exact, Formula)
        and exact.sign == "=="
        and (own >= set(tie.columns) or (tie.result in own and own <= set(tie.columns)))
    )


def _declare(text: str, sample: pa.Table, columns: dict[str, Column]) -> Formula | Dependency | Tie:
    relation = parse_relation(text, list(columns))
    suits = is_ordered if isinstance(relation, Formula) else is_scalar
    for name in relation.columns:
        if not suits(kind := sample[name].type):
            raise InputError(f"The relation {text!r} cannot use {name!r}, which holds {kind}.")
    if not isinstance(relation, Formula):
        return relation
    results = [side for side in (relation.left, relation.right) if isinstance(side, str)]
    if relation.sign == "==" and len(results) == 1:
        relation = replace(relation, rounding=half_digit(columns[results[0]]))
    # Times count in the unit that the real rows bear out. Between dates, days are the likelier.
    dates = any(pa.types.is_date(sample[name].type) for name in relation.columns)
    units = sorted([1, SECONDS_PER_DAY], reverse=dates)
    readings = [replace(relation, unit=unit) for unit in units]
    # A result may also be rounded down or up, as an age is. Leap days take it a little further.
    readings += [
        replace(reading, offset=side * reading.rounding, rounding=1.01 * reading.rounding)
        for reading in readings
        for side in (-1, 1)
    ]
    return min(readings, key=lambda reading: int(reading.broken(sample).sum()))


def _count_exceptions(relations: Sequence[Formula | KnownPairs], block: Block) -> Ints:
    names = list(dict.fromkeys(name for relation in relations for name in relation.columns))
    counts = np.zeros(len(relations), np.int64)
    for batch in block.batches(names):
        counts += [relation.broken(batch).sum() for relation in relations]
    return counts
