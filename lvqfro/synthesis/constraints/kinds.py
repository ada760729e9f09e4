"""The kinds of relation, and how to tell which rows break one.

- A `Formula` holds exactly, as `net + tax == gross` or `start <= end` do.
- A `Dependency` says that one column determines another, as in `city -> country`.
- A `Tie` holds nearly, as `bmi ~ weight, height` does.

A row with a null in one of a relation's columns never breaks it.
"""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.reading import Reading
from lvqfro.table.values import as_codes, is_number, is_time, plain, seconds_per_unit

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
FALSE_ALARMS = 0.01  # chance findings to expect per table, over all the candidates of a kind
FAR = 3  # times a tie's reach, past which a real row is an exception to it
PARENT_MARGIN = 1.02  # a new row may be this many times as far from a tie as its parent
# By sign, the comparison that breaks it, as NumPy and Arrow both name it.
BREAKING = {"==": "not_equal", "!=": "equal", "<": "greater_equal", "<=": "greater"}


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


def comparable_family(kind: pa.DataType) -> int:
    """Columns are comparable within a family. Dates and timestamps make up the last."""
    families = (is_number, pa.types.is_duration, pa.types.is_time)
    for number, is_in_family in enumerate(families):
        if is_in_family(kind):
            return number
    return len(families)


def evaluate(expression: Expression, numbers: Mapping[str, Floats], size: bool = False) -> Floats:
    """The expression's value or, with `size`, the magnitude that its rounding error grows with."""
    if isinstance(expression, Operation):
        left = evaluate(expression.left, numbers, size)
        right = evaluate(expression.right, numbers, size)
        sign = "+" if size and expression.sign == "-" else expression.sign
        with np.errstate(all="ignore"):
            return np.asarray(ARITHMETIC[sign](left, right))
    value = numbers[expression] if isinstance(expression, str) else np.array(expression)
    return np.abs(value) if size else value


def show(expression: Expression, nested: bool = False) -> str:
    if isinstance(expression, Operation):
        # A chain of one operation, such as a + b + c, needs no parentheses.
        chained = isinstance(expression.left, Operation) and expression.left.sign == expression.sign
        left = show(expression.left, nested=not chained)
        right = show(expression.right, nested=True)
        text = f"{left} {expression.sign} {right}"
        return f"({text})" if nested else text
    if isinstance(expression, str):
        return expression if expression.isidentifier() else f"`{expression}`"
    return f"{expression:.15g}"


def float_error(kind: pa.DataType) -> float:
    """The relative error to allow in arithmetic on a type. Text files often keep 12 digits."""
    return {pa.float16(): 1e-3, pa.float32(): 2e-7, pa.float64(): 1e-11}.get(kind, 4e-16)


def time_factor(kind: pa.DataType, unit: float) -> float:
    """The factor that converts a column of times to units of `unit` seconds. 1 for others."""
    return seconds_per_unit(kind) / unit if is_time(kind) else 1


@dataclass(frozen=True)
class Formula:
    left: Expression
    sign: str  # one of BREAKING
    right: Expression
    rounding: float = 0.0  # how far the sides of == may differ because one was rounded
    offset: float = 0.0  # what rounding down or up adds to left - right, on average
    unit: float = 1  # the seconds that a time counts in: 1, or a day's

    def __str__(self) -> str:
        return f"{show(self.left)} {self.sign} {show(self.right)}"

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*names_in(self.left), *names_in(self.right)]))

    def numbers(self, rows: Reading) -> dict[str, Floats]:
        return {
            name: rows.numbers(name) * time_factor(rows.type(name), self.unit)
            for name in self.columns
        }

    def broken(self, table: pa.Table | Reading) -> Flags:
        rows = Reading.of(table)
        left = self.left
        right = self.right
        if isinstance(left, str) and isinstance(right, str) and rows.type(left) == rows.type(right):
            return _compare_exactly(rows, left, BREAKING[self.sign], right)

        numbers = self.numbers(rows)
        difference = evaluate(Operation(left, "-", right), numbers) - self.offset
        if self.sign == "<":
            return np.asarray(difference >= 0)
        if self.sign == "!=":
            return np.asarray(difference == 0)

        # Sides that may be equal are allowed the error of float arithmetic, and of rounding.
        error = 0.0
        if isinstance(left, Operation) or isinstance(right, Operation):
            error = max(float_error(rows.type(name)) for name in numbers)
        slack = error * evaluate(Operation(left, "+", right), numbers, size=True)
        slack = np.where(np.isfinite(slack), slack, 0) + self.rounding
        if self.sign == "==":
            return np.asarray(abs(difference) > slack)
        return np.asarray(difference > slack)


def _compare_exactly(rows: Reading, left: str, comparison: str, right: str) -> Flags:
    """Compare two columns of one type. A row with a null gives False."""
    if pa.types.is_floating(rows.type(left)):
        left_numbers = rows.numbers(left)
        right_numbers = rows.numbers(right)
        compare = getattr(np, comparison)
        has_null = np.isnan(np.maximum(left_numbers, right_numbers))
        return np.asarray(compare(left_numbers, right_numbers) & ~has_null)
    # Floats would round whole numbers past 2^53.
    sides = [plain(rows.cells(left)), plain(rows.cells(right))]
    return _is_true(pc.call_function(comparison, sides))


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
        has_value = values.is_valid().to_numpy(zero_copy_only=False)
        rows = np.flatnonzero((codes >= 0) & has_value)
        # A key that never has a value keeps -1, and so gets a null partner.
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
        return _is_true(pc.not_equal(plain(table[self.value]), expected))

    def unseen(self, table: pa.Table) -> Flags:
        """Whether each row has a key that no sampled row has."""
        keys = plain(table[self.key])
        return _is_true(pc.and_not(keys.is_valid(), pc.is_in(keys, self.keys)))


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

    def residuals(self, rows: Reading) -> Floats:
        read = rows.logarithms if self.logarithmic else rows.numbers
        with np.errstate(all="ignore"):
            terms = zip(self.slopes, self.inputs, strict=True)
            fitted = sum(slope * read(name) for slope, name in terms)
            return np.asarray(read(self.result) - fitted - self.intercept)

    def distances(self, rows: Reading) -> Floats:
        """Each row's residual, in multiples of the reach."""
        residuals = self.residuals(rows)
        with np.errstate(all="ignore"):
            if self.logarithmic and self.rounded:  # rounding moves small and large numbers alike
                residuals = rows.numbers(self.result) * np.expm1(-residuals)
            return np.asarray(np.abs(residuals) / self.reach)

    def exceptions(self, parents: Reading) -> Ints:
        """The real rows that follow another formula, or lie where rounding could go either way."""
        allowed = 1 if self.rounded else FAR
        far = np.flatnonzero(~(parents.once(self.distances) <= allowed))
        has_null = np.isnan(self._numbers(parents, far)).any(axis=0)
        return far[~has_null]

    def solve(self, name: str, rows: Reading, parents: Reading) -> Floats:
        """The values of one column that give the rows their parents' residuals."""
        # The residual rises with the result, and falls with each input by its slope.
        slope = 1.0 if name == self.result else -self.slopes[self.inputs.index(name)]
        current = rows.numbers(name)
        with np.errstate(all="ignore"):
            wanted = 0 if self.rounded else parents.once(self.residuals)
            step = (self.residuals(rows) - wanted) / slope
            solved = current * np.exp(-step) if self.logarithmic else current - step
        return np.where(np.isfinite(solved), solved, np.nan)

    def strays(self, table: pa.Table | Reading, parent_table: pa.Table | Reading) -> Flags:
        """The moved rows that are further out than most real rows, and than their parent."""
        rows = Reading.of(table)
        parents = Reading.of(parent_table)
        allowed = 1 if self.rounded else np.fmax(parents.once(self.distances) * PARENT_MARGIN, 1)
        strays: Flags = ~(self.distances(rows) <= allowed)

        # A far row is excused if it has its parent's values, or a null.
        far = np.flatnonzero(strays)
        numbers = self._numbers(rows, far)
        parent_numbers = self._numbers(parents, far)
        is_moved = ~np.isclose(numbers, parent_numbers, rtol=1e-12, atol=0)
        strays[far] = is_moved.any(axis=0) & ~np.isnan(numbers).any(axis=0)
        return strays

    def _numbers(self, rows: Reading, chosen: Ints) -> Floats:
        """The shape is (the tie's columns, chosen rows)."""
        return np.array([rows.numbers(name)[chosen] for name in self.columns])


Relation = Formula | KnownPairs | Tie


def _is_true(truths: pa.Array) -> Flags:
    return np.asarray(truths.fill_null(False).to_numpy(zero_copy_only=False))
