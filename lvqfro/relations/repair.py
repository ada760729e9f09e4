"""Making new rows keep the relations.

A parent keeps every relation and lies inside its rule's safety intervals. So a row that breaks a
relation moves towards its parent, and at worst takes the parent's values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Floats, Ints
from lvqfro.relations.kinds import Dependency, Formula, Operation, Relation, evaluate
from lvqfro.table.columns import DrawnColumn
from lvqfro.table.draft import Draft
from lvqfro.table.grids import EXACT, Lattice

ROUNDS = 6


@dataclass(frozen=True)
class Repair:
    """How each relation is kept."""

    inherited: set[str]  # drawn columns that take the parent's value after all
    ties: list[tuple[str, Formula]]  # equal in a new row where they are in its parent
    computed: list[tuple[str, Formula]]  # in the order of computing
    checked: list[Formula]

    @property
    def related(self) -> set[str]:
        return {name for relation in self.checked for name in relation.columns}


def plan_repair(
    relations: Sequence[Relation], drawn: Mapping[str, DrawnColumn], identities: Sequence[str]
) -> Repair:
    equations = [r for r in relations if isinstance(r, Formula) and r.sign == "=="]
    # A drawn key would be new, with no known partner; and floats cannot add very long numbers.
    tied: list[Relation] = [r for r in relations if isinstance(r, Dependency)]
    tied += [r for r in equations if any(_too_long(drawn[n]) for n in r.columns if n in drawn)]
    # An identity may come from another row than the parent, which agrees with it in these columns.
    tied += [r for r in relations if set(r.columns) & set(identities)]
    inherited = {name for relation in tied for name in relation.columns if name in drawn}
    computed, free = [], set(drawn) - inherited
    results = {side for r in equations for side in (r.left, r.right) if isinstance(side, str)}
    # Inputs come before what is computed from them. Rounding hides a product's factors, so where
    # a sum and a product share a result, the product gives it.
    equations.sort(key=lambda r: (len(results.intersection(r.columns)), "*" not in str(r)))
    for equation in equations:
        alone = [side for side in (equation.left, equation.right) if isinstance(side, str)]
        if unknowns := [name for name in alone + equation.columns if name in free]:
            # A computed value would often miss a column's few seen values.
            if "*" not in str(equation):
                unknowns.sort(key=lambda name: drawn[name].axis.seen is not None)
            computed.append((unknowns[0], equation))
            free -= set(equation.columns)
    checked = [
        r for r in relations if isinstance(r, Formula) and set(r.columns) & (set(drawn) - inherited)
    ]
    settled = inherited.union(name for name, _ in computed)
    ties = [
        (movable[0], replace(order, sign="=="))
        for order in checked
        if order.sign == "<=" and [order.left, order.right] == order.columns
        if (movable := [name for name in order.columns if name in drawn and name not in settled])
    ]
    return Repair(inherited, ties, computed, checked)


def _too_long(column: DrawnColumn) -> bool:
    grid = column.axis.grid
    return isinstance(grid, Lattice) and abs(grid.origin) / grid.step + grid.high > EXACT / 4


def repair_rows(repair: Repair, draft: Draft) -> None:
    if not repair.checked:
        return
    names = list(dict.fromkeys(name for relation in repair.checked for name in relation.columns))
    rows: Ints = np.arange(len(draft.parents))
    apart = [tie.broken(draft.parent_cells(tie.columns)) for _, tie in repair.ties]
    for _ in range(ROUNDS):
        for (name, equation), untied in zip(repair.ties, apart, strict=True):
            _compute(draft, name, equation, rows[~untied[rows]])
        for name, equation in repair.computed:
            _compute(draft, name, equation, rows)
        table = draft.table(names, rows)
        broken = [relation.broken(table) for relation in repair.checked]
        for relation, wrong in zip(repair.checked, broken, strict=True):
            for name in relation.columns if wrong.any() else []:
                draft.halve_way_to_parent(name, rows[wrong])
        rows = rows[np.any(broken, axis=0)]
        if not len(rows):
            return
    for name in names:
        draft.copy_parent(name, rows)


def _compute(draft: Draft, name: str, equation: Formula, rows: Ints) -> None:
    numbers = _solve(equation, name, draft.table(equation.columns, rows))
    draft.move(name, rows, draft.columns[name].axis.grid.ticks_of(numbers))


def _solve(equation: Formula, name: str, table: pa.Table) -> Floats:
    """The value of one column that makes the equation hold, if it appears linearly."""
    numbers, factor = equation.numbers(table), equation.factors(table)[name]
    if name in (equation.left, equation.right):
        other = equation.right if name == equation.left else equation.left
        return evaluate(other, numbers) / factor
    gap = Operation(equation.left, "-", equation.right)
    start, step = numbers[name], np.abs(numbers[name]) + 1
    here, there = evaluate(gap, numbers), evaluate(gap, {**numbers, name: start + step})
    with np.errstate(all="ignore"):
        return np.asarray((start - here * step / (there - here)) / factor)
