"""The kinds of relation, and how to tell which rows break one.

A row with a null in one of a relation's columns never breaks it.
"""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.core.arrays import Flags, Floats
from lvqfro.table.values import as_codes, as_numbers, is_time, plain, seconds_per_unit

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
DAY = 86_400
FAR = 3  # times a tie's reach, past which a real row is an exception to it
ORDERS = {"<": "less", "<=": "less_equal", "!=": "not_equal"}


@dataclass(frozen=True)
class Operation:
    left: "Expression"
    sign: str
    right: "Expression"


Expression = Operation | str | float  # a text is a column's name


def names_in(expression: Expression) -> Iterator[str]:
    if isinstance(expression, Operation):
        yield from names_in(expression.left)
        yield from names_in(expression.right)
    elif isinstance(expression, str):
        yield expression


def evaluate(expression: Expression, numbers: Mapping[str, Floats], size: bool = False) -> Floats:
    """The expression's value or, with `size`, the magnitude that its rounding error grows with."""
    if isinstance(expression, Operation):
        left, right = (evaluate(e, numbers, size) for e in (expression.left, expression.right))
        sign = "+" if size and expression.sign == "-" else expression.sign
        with np.errstate(all="ignore"):
            return np.asarray(ARITHMETIC[sign](left, right))
    value = numbers[expression] if isinstance(expression, str) else np.array(expression)
    return np.abs(value) if size else value


def show(expression: Expression, nested: bool = False) -> str:
    if isinstance(expression, Operation):
        chained = isinstance(expression.left, Operation) and expression.left.sign == expression.sign
        text = (
            f"{show(expression.left, not chained)} {expression.sign} {show(expression.right, True)}"
        )
        return f"({text})" if nested else text
    if isinstance(expression, str):
        return expression if expression.isidentifier() else f"`{expression}`"
    return f"{expression:.15g}"


def float_error(kind: pa.DataType) -> float:
    """The relative error to allow in arithmetic on a type. Text files often keep 12 digits."""
    return {pa.float16(): 1e-3, pa.float32(): 2e-7, pa.float64(): 1e-11}.get(kind, 4e-16)


def time_factor(kind: pa.DataType, unit: float) -> float:
    """What brings a column of times to a unit of so many seconds."""
    return seconds_per_unit(kind) / unit if is_time(kind) else 1


@dataclass(frozen=True)
class Formula:
    left: Expression
    sign: str  # ==, or one of ORDERS
    right: Expression
    rounding: float = 0.0  # how far the sides of == may differ because one was rounded
    offset: float = 0.0  # what rounding down or up adds to left - right, on average
    unit: float = 1  # the seconds that a time counts in: 1, or DAY

    def __str__(self) -> str:
        return f"{show(self.left)} {self.sign} {show(self.right)}"

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*names_in(self.left), *names_in(self.right)]))

    def factors(self, table: pa.Table) -> dict[str, float]:
        return {name: time_factor(table[name].type, self.unit) for name in self.columns}

    def numbers(self, table: pa.Table) -> dict[str, Floats]:
        return {name: as_numbers(table[name]) * f for name, f in self.factors(table).items()}

    def broken(self, table: pa.Table) -> Flags:
        if isinstance(self.left, str) and isinstance(self.right, str):
            left, right = table[self.left], table[self.right]
            if left.type == right.type:  # compare exactly, which floats cannot do past 2^53
                name = ORDERS.get(self.sign, "equal")
                return _is_false(pc.call_function(name, [plain(left), plain(right)]))
        numbers = self.numbers(table)
        gap = evaluate(Operation(self.left, "-", self.right), numbers) - self.offset
        error = 0.0
        if isinstance(self.left, Operation) or isinstance(self.right, Operation):
            error = max(float_error(table[name].type) for name in numbers)
        slack = error * evaluate(Operation(self.left, "+", self.right), numbers, size=True)
        slack = np.where(np.isfinite(slack), slack, 0) + self.rounding
        breaks = {"==": abs(gap) > slack, "<=": gap > slack, "<": gap >= 0, "!=": gap == 0}
        return np.asarray(breaks[self.sign])


@dataclass(frozen=True)
class Dependency:
    """One column determines another."""

    key: str
    value: str
    declared: bool = field(default=False, kw_only=True)  # by the user, and not found

    def __str__(self) -> str:
        return f"{show(self.key)} -> {show(self.value)}"

    @property
    def columns(self) -> list[str]:
        return [self.key, self.value]

    def with_pairs(self, sample: pa.Table) -> "KnownPairs":
        codes, keys = as_codes(sample[self.key])
        values = plain(sample[self.value])
        rows = np.flatnonzero((codes >= 0) & values.is_valid().to_numpy(zero_copy_only=False))
        row_of_key = np.full(len(keys), -1)
        row_of_key[codes[rows]] = rows
        partners = values.take(pa.array(row_of_key, mask=row_of_key < 0))
        return KnownPairs(self.key, self.value, keys, partners, declared=self.declared)


@dataclass(frozen=True)
class KnownPairs(Dependency):
    """A dependency with the pairs of the sampled rows, from which every parent comes."""

    keys: pa.Array
    values: pa.Array

    def broken(self, table: pa.Table) -> Flags:
        expected = self.values.take(pc.index_in(plain(table[self.key]), self.keys))
        return _is_false(pc.equal(plain(table[self.value]), expected))

    def unseen(self, table: pa.Table) -> Flags:
        keys = plain(table[self.key])
        return _is_false(pc.or_(keys.is_null(), pc.is_in(keys, self.keys)))


@dataclass(frozen=True)
class Tie:
    """Other columns nearly determine one. Real rows may stray, so a new row is held to its parent.

    With `slopes`, a row's residual is result - intercept - Σ slope × input, and nine in ten real
    rows have one within `reach` of zero. Without, the columns take their parent's values.
    """

    result: str
    inputs: tuple[str, ...]
    looseness: float  # the residuals' spread as a share of the result's; 0 if the user declared it
    slopes: tuple[float, ...] = ()
    logarithmic: bool = False  # whether the sum is of the columns' logarithms
    rounded: bool = False  # whether the residual is only the result's rounding
    intercept: float = 0.0
    reach: float = 0.0

    def __str__(self) -> str:
        return f"{show(self.result)} ~ {', '.join(map(show, self.inputs))}"

    @property
    def columns(self) -> list[str]:
        return [self.result, *self.inputs]

    def residuals(self, table: pa.Table) -> Floats:
        numbers = np.array([as_numbers(table[name]) for name in self.columns])
        with np.errstate(all="ignore"):
            values = np.log(numbers) if self.logarithmic else numbers
            return np.asarray(
                values[0] - np.einsum("c,cr->r", self.slopes, values[1:]) - self.intercept
            )

    def distances(self, table: pa.Table) -> Floats:
        """Each row's residual, in multiples of the reach."""
        residuals = self.residuals(table)
        with np.errstate(all="ignore"):
            if self.logarithmic and self.rounded:  # rounding moves small and large numbers alike
                residuals = as_numbers(table[self.result]) * np.expm1(-residuals)
            return np.asarray(np.abs(residuals) / self.reach)

    def exceptions(self, parents: pa.Table) -> Flags:
        """Real rows that follow another formula, or lie where rounding could go either way."""
        known = ~np.isnan([as_numbers(parents[name]) for name in self.columns]).any(axis=0)
        return np.asarray(known & ~(self.distances(parents) <= (1 if self.rounded else FAR)))

    def solve(self, name: str, table: pa.Table, parents: pa.Table) -> Floats:
        """The values of one column that give the rows their parents' residuals."""
        slope = (1.0, *np.negative(self.slopes))[self.columns.index(name)]
        now = as_numbers(table[name])
        with np.errstate(all="ignore"):
            wanted = 0 if self.rounded else self.residuals(parents)
            step = (self.residuals(table) - wanted) / slope
            solved = now * np.exp(-step) if self.logarithmic else now - step
        return np.where(np.isfinite(solved), solved, np.nan)

    def strays(self, table: pa.Table, parents: pa.Table) -> Flags:
        """The moved rows that are further out than most real rows, and than their parent."""
        new, old = (np.array([as_numbers(t[n]) for n in self.columns]) for t in (table, parents))
        moved = ~np.isclose(new, old, rtol=1e-12, atol=0)
        allowed = 1 if self.rounded else np.fmax(self.distances(parents) * 1.02, 1)
        fits = self.distances(table) <= allowed
        return np.asarray(~np.isnan(new).any(axis=0) & moved.any(axis=0) & ~fits)


Relation = Formula | KnownPairs | Tie


def _is_false(truths: pa.Array) -> Flags:
    return np.asarray(~truths.fill_null(True).to_numpy(zero_copy_only=False))
