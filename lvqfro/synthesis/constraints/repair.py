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

    # These relations cannot be computed, so their columns are copied together from one real row.
    # A drawn key would be new, with no known partner, and a tie without slopes has no formula.
    copied = [r for r in relations if r not in formulas and r not in lines]
    # Floats cannot add very long numbers.
    for equation in equations:
        if any(_too_long(drawn[name]) for name in equation.columns if name in drawn):
            copied.append(equation)
    # What is related to a column of the donor comes from the donor too.
    copied += [relation for relation in relations if set(relation.columns) & set(donated)]
    inherited = {name for relation in copied for name in relation.columns if name in drawn}
    movable = set(drawn) - inherited

    # Any other relation is checked, unless none of its columns can move.
    computable: list[Formula | Tie] = [*formulas, *lines]
    checked = []
    for relation in computable:
        if movable & set(relation.columns):
            checked.append(relation)
        else:
            copied.append(relation)

    computed = _order_computing(equations, lines, drawn, movable)
    free = movable - {name for name, _ in computed}
    bonds = [relation.columns for relation in copied]
    return Repair(inherited, _equalities(formulas, free), computed, checked, bonds)


def _equalities(formulas: list[Formula], free: set[str]) -> list[tuple[str, Formula]]:
    """For each `a <= b`, a column to move and the equation `a == b`.

    Such an order often holds with equality, as for a bill that is paid in full.
    """
    equalities = []
    for formula in formulas:
        compares_two_columns = [formula.left, formula.right] == formula.columns
        free_names = [name for name in formula.columns if name in free]
        if formula.sign == "<=" and compares_two_columns and free_names:
            equalities.append((free_names[0], replace(formula, sign="==")))
    return equalities


def _order_computing(
    equations: list[Formula], lines: list[Tie], drawn: Mapping[str, DrawnColumn], movable: set[str]
) -> list[tuple[str, Formula | Tie]]:
    """A column to compute for each relation that has one which no earlier relation uses."""
    results = {name for equation in equations for name in _lone_sides(equation)}

    # Inputs come before what is computed from them. Rounding hides a product's factors, so where
    # a sum and a product share a result, the product gives it.
    def turn(equation: Formula) -> tuple[int, bool]:
        return len(results.intersection(equation.columns)), not _has_product(equation)

    ordered: list[Formula | Tie] = [*sorted(equations, key=turn), *lines]
    unused = set(movable)
    computed = []
    for relation in ordered:
        by_preference = _lone_sides(relation) + relation.columns
        unknowns = [name for name in by_preference if name in unused]
        if not unknowns:
            continue
        # A computed value would often miss a column's few seen values.
        if not _has_product(relation):
            unknowns.sort(key=lambda name: drawn[name].axis.seen is not None)
        computed.append((unknowns[0], relation))
        unused -= set(relation.columns)
    return computed


def _lone_sides(relation: Formula | Tie) -> list[str]:
    """The columns that are a whole side of a formula, as c is in `a + b == c`."""
    if isinstance(relation, Tie):
        return []
    return [side for side in (relation.left, relation.right) if isinstance(side, str)]


def _has_product(relation: Formula | Tie) -> bool:
    return "*" in str(relation)


def _too_long(column: DrawnColumn) -> bool:
    """Whether the column's numbers have too many digits for exact sums in floats."""
    grid = column.axis.grid
    if not isinstance(grid, Lattice):
        return False
    steps_from_zero = abs(grid.origin) / grid.step + grid.high
    return steps_from_zero > EXACT / 4


def repair_rows(repair: Repair, draft: Draft, quickly: bool = False) -> None:
    """`quickly` may leave some rows broken, for a caller that discards those."""
    if not repair.checked:
        return
    parents = draft.read_parents(repair.related)
    parents_differ = [equation.broken(parents) for _, equation in repair.equal]
    _copy_exceptions(repair, draft, parents)

    # Late rounds compute nothing. Each leaves at least one more of a row's columns to its parent.
    rounds = QUICK_ROUNDS if quickly else ROUNDS
    late_rounds = 0 if quickly else len(repair.related) + 2
    rows = np.arange(len(draft.parents))  # those of the draft that may still break a relation
    for attempt in range(rounds + late_rounds):
        reading = DraftReading(draft, rows, parents.take(rows))
        if attempt < rounds:
            _compute_columns(repair, reading, parents_differ)

        broken = _broken(repair, reading)
        retreat = draft.halve_way_to_parent if attempt < rounds - 1 else draft.copy_parent
        for relation, is_broken in zip(repair.checked, broken, strict=True):
            broken_rows = rows[is_broken]
            if len(broken_rows):
                for name in relation.columns:
                    retreat(name, broken_rows)
        rows = rows[np.any(broken, axis=0)]
        if not len(rows):
            return


def _copy_exceptions(repair: Repair, draft: Draft, parents: Reading) -> None:
    """An exception to a tie may owe its class to being one, so its new rows keep its values."""
    for relation in repair.checked:
        if isinstance(relation, Tie):
            exceptions = relation.exceptions(parents)
            for name in relation.columns:
                draft.copy_parent(name, exceptions)


def _compute_columns(repair: Repair, reading: DraftReading, parents_differ: list[Flags]) -> None:
    """For each of `repair.equal`, `parents_differ` has a flag per row of the whole draft."""
    for (name, equation), differs in zip(repair.equal, parents_differ, strict=True):
        # A NaN leaves the cell where it is.
        wanted = np.where(differs[reading.rows], np.nan, solve_for(equation, name, reading))
        reading.move(name, wanted)
    for name, relation in repair.computed:
        reading.move(name, _solve(relation, name, reading))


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

    # The difference of the sides is a line in the column, so two points show where it is zero.
    difference = Operation(equation.left, "-", equation.right)
    start = numbers[name]
    step = np.abs(start) + 1
    at_start = evaluate(difference, numbers)
    after_step = evaluate(difference, {**numbers, name: start + step})
    with np.errstate(all="ignore"):
        excess = (at_start - equation.offset) * step / (after_step - at_start)
        return np.asarray((start - excess) / factor)
