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

LEAP_DAY_MARGIN = 1.01  # leap days take an age a little further from a count of years


def confirm_relations(
    table: BlockTable,
    sample: pa.Table,
    columns: Sequence[Column],
    to_keep: Sequence[str],
    to_ignore: Sequence[str],
    mapper: Mapper,
) -> list[Relation]:
    usable = {c.name: c for c in columns if c.role not in (Role.EMPTY, Role.DROP)}
    declared = [_declare(text, sample, usable) for text in to_keep]
    found = _search_except(sample, list(usable.values()), to_ignore)

    required = _exact(declared, sample)
    candidates = _exact(found, sample)
    # A strict order that the sample suggests may still hold with equal values.
    for relation in found:
        if isinstance(relation, Formula) and relation.sign == "<":
            candidates.append(replace(relation, sign="<="))
    exact = _confirm_exact(required, candidates, table, mapper)

    # A tie matters only if one of its columns is drawn anew, and no equation does its work.
    inherited = {name for r in exact if isinstance(r, Dependency) for name in r.columns}
    free = {column.name for column in columns if isinstance(column, DrawnColumn)} - inherited
    ties = [r for r in declared + found if isinstance(r, Tie) and free & set(r.columns)]
    ties = [tie for tie in ties if not any(_covers(relation, tie) for relation in exact)]
    return [*exact, *ties]


def _search_except(
    sample: pa.Table, columns: Sequence[Column], to_ignore: Sequence[str]
) -> list[Formula | Dependency | Tie]:
    """To ignore a relation is to ignore every relation between exactly its columns."""
    if "all" in to_ignore:
        return []
    ignored = [set(parse_relation(text, sample.column_names).columns) for text in to_ignore]
    return [
        relation for relation in search(sample, columns) if set(relation.columns) not in ignored
    ]


def _confirm_exact(
    required: list[Formula | KnownPairs],
    candidates: list[Formula | KnownPairs],
    table: BlockTable,
    mapper: Mapper,
) -> list[Formula | KnownPairs]:
    """The relations that no real row breaks. A required one that is broken raises an error."""
    relations = required + candidates
    if not relations:
        return []
    exceptions = np.zeros(len(relations), np.int64)
    exceptions += sum(mapper(partial(_count_exceptions, relations), table.blocks))

    for relation, count in zip(required, exceptions[: len(required)], strict=True):
        if count:
            raise _refuted(relation, f"{count:,}")

    confirmed = list(required)
    known = set(map(_identity, required))
    for candidate, count in zip(candidates, exceptions[len(required) :], strict=True):
        if not count and _identity(candidate) not in known:
            known.add(_identity(candidate))
            confirmed.append(candidate)
    return confirmed


def on_other_rows(relations: Sequence[Relation], sample: pa.Table) -> list[Relation]:
    """The relations that hold in another sample, whose keys may break a confirmed dependency."""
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
    """The relations other than ties, in the form that can tell which rows break them."""
    exact: list[Formula | KnownPairs] = []
    for relation in relations:
        if isinstance(relation, Formula):
            exact.append(relation)
        elif isinstance(relation, Dependency):
            exact.append(relation.with_pairs(sample))
    return exact


def _identity(relation: Formula | KnownPairs) -> object:
    """Equal for two findings of one relation: a sum written two ways, or < and <=."""
    if isinstance(relation, Formula) and relation.sign == "==":
        return frozenset(relation.columns)
    return str(relation).replace(" <= ", " < ")


def _covers(exact: Formula | KnownPairs, tie: Tie) -> bool:
    """Whether the relation is an equation that makes the tie needless."""
    if not isinstance(exact, Formula) or exact.sign != "==":
        return False
    in_equation = set(exact.columns)
    in_tie = set(tie.columns)
    return in_tie <= in_equation or (tie.result in in_equation and in_equation <= in_tie)


def _declare(text: str, sample: pa.Table, columns: dict[str, Column]) -> Formula | Dependency | Tie:
    """Read a relation that the user wrote, and check that its columns' types suit it."""
    relation = parse_relation(text, list(columns))
    suits = is_ordered if isinstance(relation, Formula) else is_scalar
    for name in relation.columns:
        kind = sample[name].type
        if not suits(kind):
            raise InputError(f"The relation {text!r} cannot use {name!r}, which holds {kind}.")
    if isinstance(relation, Formula):
        return _best_variant(relation, sample, columns)
    return relation


def _best_variant(formula: Formula, sample: pa.Table, columns: dict[str, Column]) -> Formula:
    """The formula with the time unit and the rounding that the fewest real rows break."""
    results = [side for side in (formula.left, formula.right) if isinstance(side, str)]
    if formula.sign == "==" and len(results) == 1:
        formula = replace(formula, rounding=half_digit(columns[results[0]]))

    # The first of equally good variants wins. Between dates, days are the likelier unit.
    has_dates = any(pa.types.is_date(sample[name].type) for name in formula.columns)
    units = [SECONDS_PER_DAY, 1] if has_dates else [1, SECONDS_PER_DAY]
    variants = [replace(formula, unit=unit) for unit in units]

    # A result may also be rounded down or up, as an age is.
    rounding = LEAP_DAY_MARGIN * formula.rounding
    for unit in units:
        for direction in (-1, 1):
            offset = direction * formula.rounding
            variants.append(replace(formula, unit=unit, offset=offset, rounding=rounding))
    return min(variants, key=lambda variant: int(variant.broken(sample).sum()))


def _count_exceptions(relations: Sequence[Formula | KnownPairs], block: Block) -> Ints:
    names = list(dict.fromkeys(name for relation in relations for name in relation.columns))
    counts = np.zeros(len(relations), np.int64)
    for batch in block.batches(names):
        counts += [relation.broken(batch).sum() for relation in relations]
    return counts
