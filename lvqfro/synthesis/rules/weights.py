"""Rules (Eq. 2) and their weights (Eq. 3)."""

from dataclasses import dataclass

import numpy as np

from lvqfro.synthesis.rules.partitions import Terms
from lvqfro.table.arrays import Flags, Floats, Ints, kernel, number_distinct_rows

# A match this far below the best one, in log space, adds nothing that a float can hold.
NEGLIGIBLE = 37.0
LEAST_WEIGHT = 1e-300


@dataclass(frozen=True)
class EncodedRows:
    """Real rows as the method sees them."""

    fuzzy: Floats  # (rows, drawn columns) on [0, 1]; NaN for a null
    crisp: Ints  # (rows, crisp columns) of category codes; -1 for a null

    def __len__(self) -> int:
        return len(self.fuzzy)

    def __getitem__(self, rows: Ints) -> "EncodedRows":
        return EncodedRows(
            np.ascontiguousarray(self.fuzzy[rows]), np.ascontiguousarray(self.crisp[rows])
        )


@dataclass(frozen=True)
class Antecedents:
    """The antecedents of one class. In each drawn column a rule spans terms `first` to `last`."""

    first: Ints  # (rules, drawn columns); -1 for a null
    last: Ints
    example: Ints  # (rules,) a row of each rule, which holds its crisp terms
    of_row: Ints  # (rows,) each row's rule

    def __len__(self) -> int:
        return len(self.example)


def form_rules(first: Ints, last: Ints, crisp: Ints) -> Antecedents:
    """Merge the rows that have one antecedent, and number the rules by their first row."""
    of_row = number_distinct_rows(
        np.hstack([first, last, np.ascontiguousarray(crisp).view(np.int8)])
    )
    example = np.flatnonzero(np.diff(np.maximum.accumulate(of_row), prepend=-1))
    return Antecedents(first[example], last[example], example, of_row)


def span_terms(terms: Ints, neighbours: Ints) -> tuple[Ints, Ints]:
    """The lowest and highest term in each row's neighbourhood. Nulls stay null."""
    first = terms.view(np.uint8).copy()
    last = terms.copy()  # unsigned, a null's -1 is never lowest
    for others in neighbours.T:
        theirs = terms.take(others, axis=0)
        np.minimum(first, theirs.view(np.uint8), out=first)
        np.maximum(last, theirs, out=last)
    return np.where(terms < 0, terms, first.view(np.int8)), np.where(terms < 0, terms, last)


@dataclass(frozen=True)
class Reference:
    """The rows that rules are matched against: all rows, or a sample that stands for them."""

    rows: EncodedRows
    in_class: Flags
    counts: Floats  # how many real rows each one counts as
    rule: Ints  # the rule that each row belongs to, or -1


def weigh_rules(
    rules: Antecedents, members: EncodedRows, terms: Terms, reference: Reference, chosen: slice
) -> Floats:
    """Eq. 3 for the `chosen` rules: the class's share of the match over all rows.

    A rule's own rows match it best by far, so they count exactly even when `reference` is a sample.
    A span of terms has membership 1 between its outer centres, and their tails beyond.
    """
    numbers = np.arange(len(rules))[chosen]
    null = rules.first[chosen] < 0
    first = np.where(null, 0, rules.first[chosen]) + terms.offsets
    last = np.where(null, 0, rules.last[chosen]) + terms.offsets
    steepness = 0.5 / terms.sigmas**2
    shape = (
        terms.centres[first],
        np.where(null, 0.0, steepness[first]),
        terms.centres[last],
        np.where(null, 0.0, steepness[last]),
    )
    own = np.flatnonzero((rules.of_row >= numbers[0]) & (rules.of_row <= numbers[-1]))
    return _weights(
        numbers,
        shape,
        members.crisp[rules.example[chosen]],
        _own_matches(shape, members.fuzzy[own], rules.of_row[own] - numbers[0]),
        np.ascontiguousarray(reference.rows.fuzzy.T),
        np.ascontiguousarray(reference.rows.crisp.T),
        reference.in_class,
        reference.counts,
        reference.rule,
    )


Shape = tuple[Floats, Floats, Floats, Floats]


@kernel
def _log_membership(value: float, left: float, rise: float, right: float, fall: float) -> float:
    """The logarithm of Eq. 1, as products underflow on wide tables. A null gives 0."""
    below = left - value if left > value else 0.0
    above = value - right if value > right else 0.0
    return -(rise * below * below + fall * above * above)


@kernel
def _own_matches(shape: Shape, values: Floats, rule_of: Ints) -> Floats:
    left, rise, right, fall = shape
    totals = np.full(len(left), -np.inf)
    for row, r in enumerate(rule_of):
        match = 0.0
        for c in range(values.shape[1]):
            match += _log_membership(
                values[row, c], left[r, c], rise[r, c], right[r, c], fall[r, c]
            )
        totals[r] = np.logaddexp(totals[r], match)
    return totals


@kernel
def _weights(
    numbers: Ints,
    shape: Shape,
    codes: Ints,
    own: Floats,
    fuzzy: Floats,
    crisp: Ints,
    in_class: Flags,
    counts: Floats,
    rule_of: Ints,
) -> Floats:
    left, rise, right, fall = shape
    rows = len(in_class)
    weights = np.empty(len(numbers))
    match = np.empty(rows)
    for r, number in enumerate(numbers):
        for row in range(rows):
            match[row] = -np.inf if rule_of[row] == number else 0.0
        for c in range(len(fuzzy)):
            a = left[r, c]
            b = rise[r, c]
            d = right[r, c]
            e = fall[r, c]
            values = fuzzy[c]
            for row in range(rows):
                match[row] += _log_membership(values[row], a, b, d, e)
        for c in range(len(crisp)):
            code = codes[r, c]
            others = crisp[c]
            for row in range(rows if code >= 0 else 0):
                match[row] += -np.inf if (others[row] != code) & (others[row] >= 0) else 0.0
        best = own[r]
        for row in range(rows):
            best = max(best, match[row])
        inside = np.exp(own[r] - best)
        outside = 0.0
        for row in range(rows):
            if match[row] > best - NEGLIGIBLE:
                share = counts[row] * np.exp(match[row] - best)
                inside += share * in_class[row]
                outside += share * (not in_class[row])
        weights[r] = max(inside / (inside + outside), LEAST_WEIGHT)
    return weights
