"""Making new rows keep the relations.

A parent keeps every relation and lies inside its rule's safety intervals. So a row that breaks a
relation moves towards its parent, and at worst takes the parent's values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.constraints.kinds import (
    Formula,
    Operation,
    Relation,
    Tie,
    evaluate,
    time_factor,
)
from lvqfro.table.arrays import Flags, Floats
from lvqfro.table.columns.axes import DrawnColumn
from lvqfro.table.columns.draft import Draft, DraftReading
from lvqfro.table.columns.grids import EXACT, Lattice
from lvqfro.table.reading import Reading

ROUNDS = 6  # of computing and moving halfway back, before a row takes its parent's values
QUICK_ROUNDS = 3


@dataclass(frozen=True)
class Repair:
    """How each relation is kept."""

    inherited: set[str]  # drawn columns that take the parent's value after all
    equal: list[tuple[str, Formula]]  # equal in a new row where they are in its parent
    computed: list[tuple[str, Formula | Tie]]  # in the order of computing
    checked: list[Formula | Tie]
    bonds: list[list[str]]  # columns that must be copied from one real row

    @property
    def settled(self) -> set[str]:
        """The columns whose draws are thrown away."""
        return self.inherited.union(name for name, _ in self.computed)

    @property
    def related(self) -> set[str]:
        return {name for relation in self.checked for name in relation.columns}


def plan_repair(
    relations: Sequence[Relation], drawn: Mapping[str, DrawnColumn], donated: Sequence[str]
) -> Repair:
    formulas = [relation for relation in relations if isinstance(relation, Formula)]
    equations = [formula for formula in formulas if formula.sign == "=="]
    lines = [relation for relation in relations if isinstance(relation, Tie) and relation.slopes]
    # A drawn key would be new, with no known partner; and floats cannot add very long numbers.
    fixed = [r for r in relations if r not in formulas and r not in lines]
    fixed += [r for r in equations if any(_too_long(drawn[n]) for n in r.columns if n in drawn)]
    # What is related to a column of the donor comes from the donor too.
    fixed += [r for r in relations if set(r.columns) & set(donated)]
    inherited = {name for relation in fixed for name in relation.columns if name in drawn}
    movable = set(drawn) - inherited
    computed = _order_computing(equations, lines, drawn, set(movable))
    checked: list[Formula | Tie] = [*formulas, *lines]
    fixed += [relation for relation in checked if not movable & set(relation.columns)]
    checked = [relation for relation in checked if movable & set(relation.columns)]
    free = movable - {name for name, _ in computed}
    # Where a <= b often holds with equality, as for a bill that is paid in full.
    equal = [
        (names[0], replace(order, sign="=="))
        for order in formulas
        if order.sign == "<=" and [order.left, order.right] == order.columns
        if (names := [name for name in order.columns if name in free])
    ]
    return Repair(inherited, equal, computed, checked, [relation.columns for relation in fixed])


def _order_computing(
    equations: list[Formula], lines: list[Tie], drawn: Mapping[str, DrawnColumn], free: set[str]
) -> list[tuple[str, Formula | Tie]]:
    """A column to compute for each relation that has one which no earlier relation uses."""
    computed: list[tuple[str, Formula | Tie]] = []
    results = {side for r in equations for side in (r.left, r.right) if isinstance(side, str)}
    # Inputs come before what is computed from them. Rounding hides a product's factors, so where
    # a sum and a product share a result, the product gives it.
    equations = sorted(
        equations, key=lambda r: (len(results.intersection(r.columns)), "*" not in str(r))
    )
    ordered: list[Formula | Tie] = [*equations, *lines]
    for relation in ordered:
        sides = (relation.left, relation.right) if isinstance(relation, Formula) else ()
        alone = [side for side in sides if isinstance(side, str)]
        if unknowns := [name for name in alone + relation.columns if name in free]:
            # A computed value would often miss a column's few seen values.
            if "*" not in str(relation):
                unknowns.sort(key=lambda name: drawn[name].axis.seen is not None)
            computed.append((unknowns[0], relation))
            free -= set(relation.columns)
    return computed


def _too_long(column: DrawnColumn) -> bool:
    grid = column.axis.grid
    return isinstance(grid, Lattice) and abs(grid.origin) / grid.step + grid.high > EXACT / 4


def repair_rows(repair: Repair, draft: Draft, quickly: bool = False) -> None:
    """`quickly` may leave some rows broken, for a caller that discards those."""
    if not repair.checked:
        return
    parents = draft.read_parents(repair.related)
    rows = np.arange(len(draft.parents))
    apart = [equation.broken(parents) for _, equation in repair.equal]
    for tie in (relation for relation in repair.checked if isinstance(relation, Tie)):
        # An exception may owe its class to being one, so its new rows keep its values.
        exceptions = tie.exceptions(parents)
        for name in tie.columns:
            draft.copy_parent(name, exceptions)
    rounds = QUICK_ROUNDS if quickly else ROUNDS
    # Each late round leaves at least one more of a row's columns to its parent.
    for attempt in range(rounds if quickly else rounds + len(repair.related) + 2):
        reading = DraftReading(draft, rows, parents.take(rows))
        if attempt < rounds:
            for (name, equation), differed in zip(repair.equal, apart, strict=True):
                reading.move(
                    name, np.where(differed[rows], np.nan, solve_for(equation, name, reading))
                )
            for name, relation in repair.computed:
                reading.move(name, _solve(relation, name, reading))
        broken = _broken(repair, reading)
        retreat = draft.halve_way_to_parent if attempt < rounds - 1 else draft.copy_parent
        for relation, flags in zip(repair.checked, broken, strict=True):
            wrong = rows[flags]
            for name in relation.columns if len(wrong) else []:
                retreat(name, wrong)
        rows = rows[np.any(broken, axis=0)]
        if not len(rows):
            return


def keep_relations(repair: Repair, draft: Draft) -> Flags:
    """Whether each row keeps them all."""
    rows = np.arange(len(draft.parents))
    if not repair.checked:
        return np.ones(len(rows), bool)
    reading = DraftReading(draft, rows, draft.read_parents(repair.related))
    return np.asarray(~np.any(_broken(repair, reading), axis=0))


def _broken(repair: Repair, rows: DraftReading) -> list[Flags]:
    return [
        relation.strays(rows, rows.parents) if isinstance(relation, Tie) else relation.broken(rows)
        for relation in repair.checked
    ]


def _solve(relation: Formula | Tie, name: str, rows: DraftReading) -> Floats:
    if isinstance(relation, Tie):
        return relation.solve(name, rows, rows.parents)
    return solve_for(relation, name, rows)


def solve_for(equation: Formula, name: str, table: pa.Table | Reading) -> Floats:
    """The value of one column that makes the equation hold, if it appears linearly."""
    rows = Reading.of(table)
    numbers = equation.numbers(rows)
    factor = time_factor(rows.type(name), equation.unit)
    if name in (equation.left, equation.right):
        other = equation.right if name == equation.left else equation.left
        offset = equation.offset if name == equation.left else -equation.offset
        # Rounding down keeps a whole number, which the nearest to half less would not always.
        return (evaluate(other, numbers) + offset * (1 - 1e-9)) / factor
    gap = Operation(equation.left, "-", equation.right)
    start = numbers[name]
    step = np.abs(numbers[name]) + 1
    here = evaluate(gap, numbers)
    there = evaluate(gap, {**numbers, name: start + step})
    with np.errstate(all="ignore"):
        return np.asarray((start - (here - equation.offset) * step / (there - here)) / factor)
