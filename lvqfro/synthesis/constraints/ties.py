"""Finding columns that others nearly determine, whatever the formula.

Where a sum of columns or of their logarithms fits, a new row keeps its parent's residual. Where
only a curve or a category fits, the columns are left to the parent.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.constraints import regression
from lvqfro.synthesis.constraints.kinds import Expression, Formula, Operation, Tie
from lvqfro.synthesis.constraints.regression import Linear, correlations, select_inputs, spread
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.axes import DrawnColumn, half_digit
from lvqfro.table.columns.calendars import as_minutes, is_clock
from lvqfro.table.columns.roles import Column
from lvqfro.table.picking import positions
from lvqfro.table.threads import one_blas_thread
from lvqfro.table.values import as_codes, as_numbers, is_number, is_ordered

TIGHT = 0.2  # a looseness below which a column is nearly determined: a correlation of about 0.98
TIGHT_CURVE = 0.3  # a polynomial is only near most formulas
CLOSER = 0.5  # a curve or a category must leave at most this share of what a line leaves
EXACT = 1e-7  # a looseness that is only the floats' rounding
WORTH_FITTING = 0.15  # the share of a column's variance that a quick screen must explain
REFUND_SHARE = 0.25  # of an amount's values may be negative, and a product is still tried
MOST_CURVE_INPUTS = 4  # more would need too many terms
MOST_KEYS = 32  # categories that are tried for each column
MOST_PAIRED_COLUMNS = 64  # trying each product of two is cubic in this
COLUMNS_AT_ONCE = 256  # the work is quadratic in this, so a tie's columns must lie near each other


def find_ties(probe: pa.Table, columns: Sequence[Column]) -> list[Tie | Formula]:
    """Tightest first. An exact sum is given as a formula as well, which all rows may yet refute."""
    ordered = [column for column in columns if is_ordered(probe[column.name].type)]
    named = [column.name for column in columns if not isinstance(column, DrawnColumn)]
    keys = {name: as_codes(probe[name])[0] + 1 for name in named[:MOST_KEYS]}
    found: list[Tie] = []
    for start in range(0, len(ordered), COLUMNS_AT_ONCE):
        with np.errstate(all="ignore"), one_blas_thread():
            search = _Search(probe, ordered[start : start + COLUMNS_AT_ONCE], keys)
            found += filter(None, map(search.explain, range(len(search.names))))
    drawn = {column.name for column in columns if isinstance(column, DrawnColumn)}
    kept: list[Tie] = []
    for tie in sorted(found, key=_preference):
        if drawn & set(tie.columns) and not any(_repeats(tie, other) for other in kept):
            kept.append(tie)
    return [*(formula for tie in kept for formula in _exact_sum(tie, probe)), *kept]


def _preference(tie: Tie) -> tuple[float, bool, int]:
    """A tie is found from each of its columns. Prefer the rounded one, or the plain sum."""
    looseness = tie.looseness / 2 if tie.rounded else tie.looseness
    return max(looseness, EXACT), min(tie.slopes, default=0) < 0, len(tie.inputs)


def _repeats(tie: Tie, other: Tie) -> bool:
    own = set(tie.columns)
    theirs = set(other.columns)
    if other.slopes and not tie.slopes:  # a line does not keep what only a curve fits
        return other.looseness < EXACT and theirs <= own
    return own <= theirs or (theirs <= own and tie.result in theirs)


class _Search:
    def __init__(self, probe: pa.Table, columns: Sequence[Column], keys: dict[str, Ints]) -> None:
        self.names = [column.name for column in columns]
        self.keys = keys
        self.columns = columns
        self.clocks = [is_clock(probe[name]) for name in self.names]
        plain = np.array([_amounts(probe, column) for column in columns]).T
        plain[:, self.clocks] = as_minutes(plain[:, self.clocks])
        amounts = np.array([is_number(probe[name].type) for name in self.names])
        positive = amounts & ((plain < 0).mean(axis=0) <= REFUND_SHARE)
        logs = np.where(positive & (plain > 0), np.log(plain), np.nan)
        # Each column as it is, and its logarithm, with their correlations.
        self.spaces = [(values, correlations(values)) for values in (plain, logs)]
        # Ranks show any rising curve. Here they have mean 0 and variance 1, and a null is 0.
        self.ranks = np.zeros_like(plain)
        for ranks, values in zip(self.ranks.T, plain.T, strict=True):
            known = ~np.isnan(values)
            ranks[known] = (positions(values[known], np.ones(known.sum())) - 0.5) * np.sqrt(12)
        self.rank_gram = correlations(self.ranks)

    def explain(self, result: int) -> Tie | None:
        lines = [self._line(values, gram, result) for values, gram in self.spaces]
        fitted = [(line.looseness, space) for space, line in enumerate(lines) if line]
        looseness, space = min(fitted, default=(np.inf, 0))
        if looseness > EXACT:
            options = [*self._curves(result, lines), *self._categories(result, lines)]
            closest, inputs = min(options, default=(np.inf, []))
            if closest < min(TIGHT_CURVE, CLOSER * looseness):
                return Tie(self.names[result], tuple(inputs), max(closest, EXACT))
        if (line := lines[space]) is None or looseness >= TIGHT:
            return None
        tie = Tie(
            self.names[result], tuple(self.names[n] for n in line.inputs), max(looseness, 1e-300)
        )
        if any(self.clocks[n] for n in (result, *line.inputs)):
            return tie  # a clock time cannot be computed on its column's grid
        return self._with_slopes(tie, result, line, bool(space))

    def _with_slopes(self, tie: Tie, result: int, line: Linear, logarithmic: bool) -> Tie:
        values = self.spaces[logarithmic][0][:, [result, *line.inputs]]
        values = values[~np.isnan(values).any(axis=1)]
        y = values[:, 0]
        X = values[:, 1:]
        digit = 2 * half_digit(self.columns[result])
        # First, whether the result is exact but for its rounding.
        sizes = np.exp(y) if logarithmic else np.ones(len(y))
        slopes, intercept = regression.fit_absolute(X, y, sizes, line.slopes)
        residuals = (y - X @ slopes - intercept) * sizes
        if not (rounded := bool(spread(residuals) < digit)):
            slopes = line.slopes
            sizes = np.ones(len(y))
            intercept = np.quantile(y - X @ slopes, [regression.TAIL, 1 - regression.TAIL]).mean()
            residuals = y - X @ slopes - intercept
        noise = (EXACT * y.std() * (not rounded) + 1e-12 * np.abs(y).max()) * np.median(sizes)
        reach = float(np.quantile(np.abs(residuals), 1 - 2 * regression.TAIL) + noise)
        return replace(
            tie,
            slopes=tuple(slopes.tolist()),
            logarithmic=logarithmic,
            rounded=rounded,
            intercept=float(intercept),
            reach=reach,
        )

    def _line(self, values: Floats, gram: Floats, result: int) -> Linear | None:
        inputs, explained = select_inputs(gram, result, len(values))
        if explained <= WORTH_FITTING:
            return None
        return regression.fit_linear(values, result, sorted(inputs))

    def _curves(self, result: int, lines: list[Linear | None]) -> Iterator[tuple[float, list[str]]]:
        screened, explained = select_inputs(self.rank_gram, result, len(self.ranks))
        screened = self._interacting(result) + (screened if explained > 2 * WORTH_FITTING else [])
        for (values, _), line in zip(self.spaces, lines, strict=True) if screened else ():
            proposed = dict.fromkeys(screened + (line.inputs if line else []))
            inputs = list(proposed)[:MOST_CURVE_INPUTS]
            looseness = regression.polynomial_looseness(values, result, inputs)
            for spare in reversed(inputs[1:]) if looseness < TIGHT_CURVE else ():
                fewer = [n for n in inputs if n != spare]
                if regression.polynomial_looseness(values, result, fewer) < 1.2 * looseness + EXACT:
                    inputs = fewer
            yield looseness, [self.names[n] for n in inputs]

    def _interacting(self, result: int) -> list[int]:
        """The two columns whose product follows the result, as in a * b or |a - b|, if any do."""
        if len(self.names) > MOST_PAIRED_COLUMNS:
            return []
        strengths = np.abs(self.ranks.T @ (self.ranks * self.ranks[:, [result]])) / len(self.ranks)
        strengths[result] = strengths[:, result] = 0
        pair = np.unravel_index(strengths.argmax(), strengths.shape)
        return [int(place) for place in pair] if strengths.max() ** 2 > WORTH_FITTING else []

    def _categories(
        self, result: int, lines: list[Linear | None]
    ) -> Iterator[tuple[float, list[str]]]:
        """The column alone, and what each line leaves of it, by one key or by the best two."""
        keys = {name: codes for name, codes in self.keys.items() if name != self.names[result]}
        alone = self.spaces[0][0], Linear([], np.zeros(0), 1)
        trials = [alone] if isinstance(self.columns[result], DrawnColumn) else []
        trials += [
            (values, line) for (values, _), line in zip(self.spaces, lines, strict=True) if line
        ]
        for values, line in trials if keys else ():
            inputs = [self.names[n] for n in line.inputs]
            residuals = values[:, result] - values[:, line.inputs] @ line.slopes
            for looseness, chosen in _fit_keys(residuals, values[:, result], keys):
                yield looseness, list(dict.fromkeys([*inputs, *chosen]))


def _fit_keys(
    residuals: Floats, column: Floats, keys: dict[str, Ints]
) -> Iterator[tuple[float, list[str]]]:
    """The looseness that is left by the best key, alone and with each other one."""
    errors = {name: regression.error_within_codes(residuals, codes) for name, codes in keys.items()}
    best = min(keys, key=errors.__getitem__)
    known = ~np.isnan(residuals)
    if not (known.any() and errors[best] < (1 - WORTH_FITTING) * residuals[known].var()):
        return
    own = spread(column[known])
    least_rows = max(known.sum() / 2, 30)
    for chosen in [[best], *([best, name] for name in keys if name != best)] if own else []:
        joined = keys[best] * (keys[chosen[-1]].max() + 1) + keys[chosen[-1]]
        if joined.max() > 4 * len(joined):  # most pairs never occur, and would only take room
            joined = np.unique(joined, return_inverse=True)[1].astype(joined.dtype)
        rest = regression.within_codes(residuals, joined)
        rest = rest[~np.isnan(rest)]
        if len(rest) > least_rows:
            # A second key must earn its place.
            yield spread(rest) / own * len(chosen) + EXACT * len(chosen), chosen


def _amounts(probe: pa.Table, column: Column) -> Floats:
    """Zero stays, as a part of a sum may often be zero. Other placeholders are no amounts."""
    numbers = as_numbers(probe[column.name])
    placeholders = column.axis.placeholders if isinstance(column, DrawnColumn) else np.zeros(0)
    unusable = np.isin(numbers, placeholders[placeholders != 0]) | ~(np.abs(numbers) < 1e100)
    return np.where(unusable, np.nan, numbers)


def _exact_sum(tie: Tie, probe: pa.Table) -> Iterator[Formula]:
    plain = all(is_number(probe[name].type) for name in tie.columns) and not tie.logarithmic
    if not (plain and tie.slopes and tie.looseness < EXACT and np.allclose(np.abs(tie.slopes), 1)):
        return
    place = probe.column_names.index
    signed = sorted(zip(tie.inputs, tie.slopes, strict=True), key=lambda term: place(term[0]))
    left: list[Expression] = [tie.result, *(name for name, slope in signed if slope < 0)]
    right: list[Expression] = [name for name, slope in signed if slope > 0]
    if constant := round(tie.intercept, 4):
        (right if constant > 0 else left).append(abs(constant))
    first, second = (
        reduce(lambda a, b: Operation(a, "+", b), side or [0.0]) for side in (left, right)
    )
    yield Formula(first, "==", second)
