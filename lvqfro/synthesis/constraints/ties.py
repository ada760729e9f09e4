"""Finding columns that others nearly determine, whatever the formula.

Where a sum of columns or of their logarithms fits, a new row keeps its parent's residual. Where
only a curve or a category fits, the columns are left to the parent.

A fit's *looseness* is the spread of its residuals, as a share of the result's own spread. A *key*
is a column that is not drawn, such as a category.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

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
SPARE_INPUT_MARGIN = 1.2  # a curve drops an input if its looseness rises by less than this factor
LEAST_KEYED_ROWS = 30  # that share their key with another row
LARGEST_AMOUNT = 1e100


class _Space(NamedTuple):
    """The columns as they are, or their logarithms."""

    values: Floats  # (probe rows, columns)
    gram: Floats  # their correlations


class _Fit(NamedTuple):
    """How closely a curve or keys determine a column. The tightest sorts first."""

    looseness: float
    inputs: list[str]


def find_ties(probe: pa.Table, columns: Sequence[Column]) -> list[Tie | Formula]:
    """Tightest first. An exact sum is given as a formula as well, which all rows may yet refute."""
    ordered = [column for column in columns if is_ordered(probe[column.name].type)]
    key_names = [column.name for column in columns if not isinstance(column, DrawnColumn)]
    keys = {name: as_codes(probe[name])[0] + 1 for name in key_names[:MOST_KEYS]}  # a null is 0

    candidates = []
    for start in range(0, len(ordered), COLUMNS_AT_ONCE):
        with np.errstate(all="ignore"), one_blas_thread():
            search = _Search(probe, ordered[start : start + COLUMNS_AT_ONCE], keys)
            for result in range(len(search.names)):
                if tie := search.explain(result):
                    candidates.append(tie)

    drawn = {column.name for column in columns if isinstance(column, DrawnColumn)}
    ties: list[Tie] = []
    for tie in sorted(candidates, key=_preference):
        if drawn & set(tie.columns) and not any(_repeats(tie, other) for other in ties):
            ties.append(tie)
    sums = [_as_formula(tie, probe) for tie in ties if _is_exact_sum(tie, probe)]
    return [*sums, *ties]


def _preference(tie: Tie) -> tuple[float, bool, int]:
    """A tie is found from each of its columns. Prefer the rounded one, or the plain sum."""
    looseness = tie.looseness / 2 if tie.rounded else tie.looseness
    subtracts = min(tie.slopes, default=0) < 0
    return max(looseness, EXACT), subtracts, len(tie.inputs)


def _repeats(tie: Tie, other: Tie) -> bool:
    """Whether `tie` adds nothing to `other`, which is already kept."""
    columns = set(tie.columns)
    other_columns = set(other.columns)
    if other.slopes and not tie.slopes:  # a line does not keep what only a curve fits
        return other.looseness < EXACT and other_columns <= columns
    return columns <= other_columns or (other_columns <= columns and tie.result in other_columns)


class _Search:
    """Explains each of some columns by the others. `result` is a place among those columns."""

    def __init__(self, probe: pa.Table, columns: Sequence[Column], keys: dict[str, Ints]) -> None:
        self.names = [column.name for column in columns]
        self.keys = keys
        self.columns = columns
        self.clocks = [is_clock(probe[name]) for name in self.names]

        amounts = np.array([_amounts(probe, column) for column in columns]).T
        amounts[:, self.clocks] = as_minutes(amounts[:, self.clocks])
        self.plain = _Space(amounts, correlations(amounts))

        # A product of columns is a sum of their logarithms.
        holds_numbers = np.array([is_number(probe[name].type) for name in self.names])
        is_mostly_positive = holds_numbers & ((amounts < 0).mean(axis=0) <= REFUND_SHARE)
        logarithms = np.where(is_mostly_positive & (amounts > 0), np.log(amounts), np.nan)
        self.logarithms = _Space(logarithms, correlations(logarithms))
        self.spaces = [self.plain, self.logarithms]

        # Ranks show any rising curve. Here they have mean 0 and variance 1, and a null is 0.
        self.ranks = np.zeros_like(amounts)
        for ranks, values in zip(self.ranks.T, amounts.T, strict=True):
            known = ~np.isnan(values)
            uniform = positions(values[known], np.ones(known.sum()))
            ranks[known] = (uniform - 0.5) * np.sqrt(12)
        self.rank_gram = correlations(self.ranks)

    def explain(self, result: int) -> Tie | None:
        name = self.names[result]
        lines = [self._line(space, result) for space in self.spaces]
        fitted = [(line.looseness, place) for place, line in enumerate(lines) if line]
        looseness, best = min(fitted, default=(np.inf, 0))

        # A curve or a category wins only if it is much tighter than the best line.
        if looseness > EXACT:
            fits = [*self._curves(result, lines), *self._categories(result, lines)]
            closest = min(fits, default=_Fit(np.inf, []))
            if closest.looseness < min(TIGHT_CURVE, CLOSER * looseness):
                return Tie(name, tuple(closest.inputs), max(closest.looseness, EXACT))

        line = lines[best]
        if line is None or looseness >= TIGHT:
            return None
        # A looseness of 0 would say that the user declared the tie.
        tie = Tie(name, tuple(self._names_of(line.inputs)), max(looseness, 1e-300))
        if any(self.clocks[place] for place in (result, *line.inputs)):
            return tie  # a clock time cannot be computed on its column's grid
        logarithmic = self.spaces[best] is self.logarithms
        return self._with_slopes(tie, result, line, logarithmic)

    def _names_of(self, places: list[int]) -> list[str]:
        return [self.names[place] for place in places]

    def _with_slopes(self, tie: Tie, result: int, line: Linear, logarithmic: bool) -> Tie:
        space = self.logarithms if logarithmic else self.plain
        values = space.values[:, [result, *line.inputs]]
        values = values[~np.isnan(values).any(axis=1)]
        y = values[:, 0]
        X = values[:, 1:]

        # The result may be exact but for its rounding. That shows in the result's own units, and
        # `sizes` converts the residuals of logarithms to those.
        last_digit = 2 * half_digit(self.columns[result])
        sizes = np.exp(y) if logarithmic else np.ones(len(y))
        slopes, intercept = regression.fit_absolute(X, y, sizes, line.slopes)
        residuals = (y - X @ slopes - intercept) * sizes
        rounded = bool(spread(residuals) < last_digit)

        # `noise` allows for the error of floats, so that an exact tie has some reach too.
        noise = 1e-12 * np.abs(y).max()
        if rounded:
            noise *= np.median(sizes)
        else:
            slopes = line.slopes
            uncentred = y - X @ slopes
            intercept = np.quantile(uncentred, [regression.TAIL, 1 - regression.TAIL]).mean()
            residuals = uncentred - intercept
            noise += EXACT * y.std()
        reach = float(np.quantile(np.abs(residuals), 1 - 2 * regression.TAIL) + noise)
        return replace(
            tie,
            slopes=tuple(slopes.tolist()),
            logarithmic=logarithmic,
            rounded=rounded,
            intercept=float(intercept),
            reach=reach,
        )

    def _line(self, space: _Space, result: int) -> Linear | None:
        selection = select_inputs(space.gram, result, len(space.values))
        if selection.explained <= WORTH_FITTING:
            return None
        return regression.fit_linear(space.values, result, sorted(selection.inputs))

    def _curves(self, result: int, lines: list[Linear | None]) -> Iterator[_Fit]:
        """A polynomial in each space, if the ranks suggest any inputs for it."""
        suggested = self._interacting(result)
        by_rank = select_inputs(self.rank_gram, result, len(self.ranks))
        if by_rank.explained > 2 * WORTH_FITTING:
            suggested += by_rank.inputs
        if not suggested:
            return
        for space, line in zip(self.spaces, lines, strict=True):
            proposed = suggested + line.inputs if line else suggested
            inputs = list(dict.fromkeys(proposed))[:MOST_CURVE_INPUTS]
            looseness = regression.polynomial_looseness(space.values, result, inputs)
            if looseness < TIGHT_CURVE:
                inputs = _without_spare_inputs(space.values, result, inputs, looseness)
            yield _Fit(looseness, self._names_of(inputs))

    def _interacting(self, result: int) -> list[int]:
        """The two columns whose product follows the result, as in a * b or |a - b|, if any do."""
        if len(self.names) > MOST_PAIRED_COLUMNS:
            return []
        times_result = self.ranks * self.ranks[:, [result]]
        strengths = np.abs(self.ranks.T @ times_result) / len(self.ranks)  # (columns, columns)
        strengths[result] = 0
        strengths[:, result] = 0
        if strengths.max() ** 2 > WORTH_FITTING:
            first, second = np.unravel_index(strengths.argmax(), strengths.shape)
            return [int(first), int(second)]
        return []

    def _categories(self, result: int, lines: list[Linear | None]) -> Iterator[_Fit]:
        """Fit the column itself, and then each line's residuals, by one key or by two."""
        keys = {name: codes for name, codes in self.keys.items() if name != self.names[result]}
        if not keys:
            return
        trials = []
        if isinstance(self.columns[result], DrawnColumn):
            no_line = Linear(inputs=[], slopes=np.zeros(0), looseness=1)
            trials.append((self.plain.values, no_line))
        for space, line in zip(self.spaces, lines, strict=True):
            if line:
                trials.append((space.values, line))

        for values, line in trials:
            residuals = values[:, result] - values[:, line.inputs] @ line.slopes
            for fit in _fit_keys(residuals, values[:, result], keys):
                inputs = self._names_of(line.inputs) + fit.inputs
                yield _Fit(fit.looseness, list(dict.fromkeys(inputs)))


def _without_spare_inputs(
    values: Floats, result: int, inputs: list[int], looseness: float
) -> list[int]:
    """Drop each input that the polynomial hardly needs, from the last. The first always stays."""
    acceptable = SPARE_INPUT_MARGIN * looseness + EXACT
    for spare in reversed(inputs[1:]):
        fewer = [place for place in inputs if place != spare]
        if regression.polynomial_looseness(values, result, fewer) < acceptable:
            inputs = fewer
    return inputs


def _fit_keys(residuals: Floats, column: Floats, keys: dict[str, Ints]) -> Iterator[_Fit]:
    """The looseness that is left by the best key, alone and with each other one."""
    errors = {name: regression.error_within_codes(residuals, codes) for name, codes in keys.items()}
    best = min(keys, key=lambda name: errors[name])
    known = ~np.isnan(residuals)
    is_promising = known.any() and errors[best] < (1 - WORTH_FITTING) * residuals[known].var()
    if not is_promising:
        return
    column_spread = spread(column[known])
    if not column_spread:
        return

    least_rows = max(known.sum() / 2, LEAST_KEYED_ROWS)
    with_second_key = [[best, name] for name in keys if name != best]
    for chosen in [[best], *with_second_key]:
        joined = _pair_codes(keys[best], keys[chosen[-1]])
        remainders = regression.within_codes(residuals, joined)
        remainders = remainders[~np.isnan(remainders)]
        if len(remainders) > least_rows:
            # A second key must earn its place, so it doubles the looseness.
            looseness = spread(remainders) / column_spread + EXACT
            yield _Fit(looseness * len(chosen), chosen)


def _pair_codes(first: Ints, second: Ints) -> Ints:
    """A code per row, equal for the rows that agree in both."""
    joined: Ints = first * (second.max() + 1) + second
    if joined.max() > 4 * len(joined):  # most pairs never occur, and would only take room
        joined = np.unique(joined, return_inverse=True)[1].astype(joined.dtype)
    return joined


def _amounts(probe: pa.Table, column: Column) -> Floats:
    """The column's numbers, with NaN for placeholders and for huge values.

    Zero stays even if it is a placeholder, as a part of a sum may often be zero.
    """
    numbers = as_numbers(probe[column.name])
    placeholders = column.axis.placeholders if isinstance(column, DrawnColumn) else np.zeros(0)
    is_placeholder = np.isin(numbers, placeholders[placeholders != 0])
    is_amount = ~is_placeholder & (np.abs(numbers) < LARGEST_AMOUNT)
    return np.where(is_amount, numbers, np.nan)


def _is_exact_sum(tie: Tie, probe: pa.Table) -> bool:
    """Whether the tie only adds and subtracts plain numbers, and leaves no residual."""
    if tie.logarithmic or not tie.slopes:
        return False
    holds_numbers = all(is_number(probe[name].type) for name in tie.columns)
    return holds_numbers and tie.looseness < EXACT and np.allclose(np.abs(tie.slopes), 1)


def _as_formula(tie: Tie, probe: pa.Table) -> Formula:
    """An exact sum as an equation. What it subtracts is added to the result's side instead."""
    slopes = dict(zip(tie.inputs, tie.slopes, strict=True))
    inputs = sorted(tie.inputs, key=probe.column_names.index)
    left: list[Expression] = [tie.result]
    left += [name for name in inputs if slopes[name] < 0]
    right: list[Expression] = [name for name in inputs if slopes[name] > 0]

    constant = round(tie.intercept, 4)
    if constant > 0:
        right.append(constant)
    elif constant:
        left.append(abs(constant))
    return Formula(_sum_of(left), "==", _sum_of(right))


def _sum_of(terms: list[Expression]) -> Expression:
    if not terms:
        return 0.0
    total = terms[0]
    for term in terms[1:]:
        total = Operation(total, "+", term)
    return total
