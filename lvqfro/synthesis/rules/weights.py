"""Rules (Eq. 2) and their weights (Eq. 3)."""

from dataclasses import dataclass
from typing import NamedTuple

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
    # The codes are read as bytes, so that they fit in one matrix with the terms, of a byte each.
    crisp_bytes = np.ascontiguousarray(crisp).view(np.int8)
    of_row = number_distinct_rows(np.hstack([first, last, crisp_bytes]))

    # A rule's first row is where the highest number so far goes up.
    highest_so_far = np.maximum.accumulate(of_row)
    example = np.flatnonzero(np.diff(highest_so_far, prepend=-1))
    return Antecedents(first[example], last[example], example, of_row)


def span_terms(terms: Ints, neighbours: Ints) -> tuple[Ints, Ints]:
    """The lowest and highest term in each row's neighbourhood. Nulls stay null.

    `terms` is (rows, drawn columns), and `neighbours` has positions among those rows.
    """
    first = terms.view(np.uint8).copy()  # unsigned, a null's -1 is never lowest
    last = terms.copy()
    for others in neighbours.T:
        theirs = terms.take(others, axis=0)
        np.minimum(first, theirs.view(np.uint8), out=first)
        np.maximum(last, theirs, out=last)
    is_null = terms < 0
    return np.where(is_null, terms, first.view(np.int8)), np.where(is_null, terms, last)


@dataclass(frozen=True)
class Reference:
    """The rows that rules are matched against: all rows, or a sample that stands for them."""

    rows: EncodedRows
    in_class: Flags
    counts: Floats  # how many real rows each one counts as
    rule: Ints  # the rule that each row belongs to, or -1


class Shape(NamedTuple):
    """The rules' membership functions. Each array is (rules, drawn columns)."""

    left: Floats  # the centre of the first term
    rise: Floats  # its 1 / 2σ², or 0 for a null, which matches everything
    right: Floats  # the same two, of the last term
    fall: Floats


def weigh_rules(
    rules: Antecedents, members: EncodedRows, terms: Terms, reference: Reference, chosen: slice
) -> Floats:
    """Eq. 3 for the `chosen` rules: the class's share of the match over all rows.

    A rule's own rows match it best by far, so they count exactly even when `reference` is a sample.
    A span of terms has membership 1 between its outer centres, and their tails beyond.
    """
    rule_numbers = np.arange(len(rules))[chosen]
    shape = _shape(rules.first[chosen], rules.last[chosen], terms)
    codes = members.crisp[rules.example[chosen]]

    lowest_rule = rule_numbers[0]
    highest_rule = rule_numbers[-1]
    own_rows = np.flatnonzero((rules.of_row >= lowest_rule) & (rules.of_row <= highest_rule))
    own_matches = _own_matches(shape, members.fuzzy[own_rows], rules.of_row[own_rows] - lowest_rule)
    return _weights(
        rule_numbers,
        shape,
        codes,
        own_matches,
        np.ascontiguousarray(reference.rows.fuzzy.T),
        np.ascontiguousarray(reference.rows.crisp.T),
        reference.in_class,
        reference.counts,
        reference.rule,
    )


def _shape(first: Ints, last: Ints, terms: Terms) -> Shape:
    is_null = first < 0
    first_terms = np.where(is_null, 0, first) + terms.offsets
    last_terms = np.where(is_null, 0, last) + terms.offsets
    steepness = 0.5 / terms.sigmas**2
    return Shape(
        left=terms.centres[first_terms],
        rise=np.where(is_null, 0.0, steepness[first_terms]),
        right=terms.centres[last_terms],
        fall=np.where(is_null, 0.0, steepness[last_terms]),
    )


@kernel
def _log_membership(value: float, left: float, rise: float, right: float, fall: float) -> float:
    """The logarithm of Eq. 1, as products underflow on wide tables. A null gives 0."""
    below = left - value if left > value else 0.0
    above = value - right if value > right else 0.0
    return -(rise * below * below + fall * above * above)


@kernel
def _own_matches(shape: Shape, values: Floats, rule_of: Ints) -> Floats:
    """The logarithm of each rule's total match with its own rows. `rule_of` indexes `shape`."""
    totals = np.full(len(shape.left), -np.inf)
    for row, rule in enumerate(rule_of):
        match = 0.0
        for column in range(values.shape[1]):
            left = shape.left[rule, column]
            rise = shape.rise[rule, column]
            right = shape.right[rule, column]
            fall = shape.fall[rule, column]
            match += _log_membership(values[row, column], left, rise, right, fall)
        totals[rule] = np.logaddexp(totals[rule], match)
    return totals


@kernel
def _weights(
    rule_numbers: Ints,
    shape: Shape,
    codes: Ints,
    own_matches: Floats,
    fuzzy: Floats,
    crisp: Ints,
    in_class: Flags,
    counts: Floats,
    rule_of: Ints,
) -> Floats:
    """The first four arguments describe the rules, and the others the reference's rows.

    `fuzzy` and `crisp` are (columns, rows). All matches are logarithms.
    """
    rows = len(in_class)
    weights = np.empty(len(rule_numbers))
    match = np.empty(rows)
    for rule, number in enumerate(rule_numbers):
        # The rule's own rows are left out, since `own_matches` counts them.
        for row in range(rows):
            match[row] = -np.inf if rule_of[row] == number else 0.0
        for column in range(len(fuzzy)):
            left = shape.left[rule, column]
            rise = shape.rise[rule, column]
            right = shape.right[rule, column]
            fall = shape.fall[rule, column]
            values = fuzzy[column]
            for row in range(rows):
                match[row] += _log_membership(values[row], left, rise, right, fall)

        # A row with another crisp term does not match at all. A null on either side is left out.
        for column in range(len(crisp)):
            code = codes[rule, column]
            if code < 0:
                continue
            row_codes = crisp[column]
            for row in range(rows):
                differs = (row_codes[row] != code) & (row_codes[row] >= 0)
                match[row] += -np.inf if differs else 0.0

        # Matches are added up relative to the best one, so that they do not all underflow.
        best = own_matches[rule]
        for row in range(rows):
            best = max(best, match[row])
        inside = np.exp(own_matches[rule] - best)
        outside = 0.0
        for row in range(rows):
            if match[row] > best - NEGLIGIBLE:
                share = counts[row] * np.exp(match[row] - best)
                inside += share * in_class[row]
                outside += share * (not in_class[row])
        weights[rule] = max(inside / (inside + outside), LEAST_WEIGHT)
    return weights
