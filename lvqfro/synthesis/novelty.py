"""How new the new rows are: beside their parents, the real rows and each other."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.records.new_rows import Closeness, NewRowsRecord, ValueRanges
from lvqfro.synthesis.distances import nearest_of_all
from lvqfro.synthesis.generate import generate, generate_from
from lvqfro.synthesis.model import Model
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.axes import DrawnColumn
from lvqfro.table.columns.features import Features
from lvqfro.table.columns.ranks import Ranks
from lvqfro.table.hashing import hash_rows, rows_among
from lvqfro.table.values import Values, as_numbers, take_rows

EXAMPLE_ROWS = 500
MEASURED_ROWS = 1_000  # new rows, and as many real ones, whose distances are measured
LEAST_MEASURED_ROWS = 50  # per class
REFERENCE_CELLS = 1_200_000  # of the real rows that they are measured to
CLOSEST_SHARE = 0.1  # a row is "beside" another if it is as close as this share of real rows are
SPAN_QUANTILES = (0.05, 0.95)  # between which the spread of a numeric target is measured
EXAMPLE_STREAM = 6  # sets the examples' random numbers apart from others of the same seed
SHOWN_SHIFTS = 5
SIEVE_COLUMNS = 4  # in each of the two sets that find the real rows that may have been copied


class Example(NamedTuple):
    """Some of a class's new rows, evenly spread over all of them."""

    rows: pa.Table
    parents: Ints  # as rows of the plan's sample


Examples = Mapping[int, Example]


class Copies(NamedTuple):
    """The shares of new rows that equal a sampled real row in all features, and in all but one."""

    exact: float
    near: float


def make_examples(model: Model) -> Examples:
    """Rows like the model's, for a caller that has not kept any."""
    rng = np.random.default_rng([model.options.seed, EXAMPLE_STREAM])
    examples = {}
    for fitted in model.classes:
        running = np.cumsum(fitted.per_parent)
        new_rows = running[-1]
        marks = np.linspace(0, new_rows - 1, min(EXAMPLE_ROWS, new_rows))
        parents = np.searchsorted(running, marks, "right")
        rows = generate_from(model.plan, fitted, parents, rng)
        examples[fitted.label] = Example(rows, fitted.rules.parents[parents])
    return examples


def measure_new_rows(model: Model, examples: Examples, copies: Copies) -> NewRowsRecord:
    plan = model.plan
    if not examples or not plan.features:
        return NewRowsRecord(copied_share=copies.exact)
    names = [column.name for column in plan.features]
    new_rows = plan.missing[list(examples)]  # per class
    repeats = _repeated_shares(model, names)
    changed = [_changed_cells(plan, example, names) for example in examples.values()]
    beside_others, beside_any = _closeness(plan, examples)
    return NewRowsRecord(
        other_class_share=_count_from_other_classes(model) / new_rows.sum(),
        features=len(names),
        changed_cells=np.average(changed, weights=new_rows),
        copied_share=copies.exact,
        near_copy_share=copies.near,
        repeated_share=np.average(repeats, weights=new_rows),
        beside_other_class=beside_others,
        beside_any_row=beside_any,
        mean_shifts=_mean_shifts(plan, examples),
        inherited_columns=[name for name in plan.drawn if name in plan.repair.inherited],
        value_ranges=_value_ranges(plan, examples),
    )


def _count_from_other_classes(model: Model) -> int:
    """How many new rows have a parent of another class than their own."""
    count = 0
    for fitted in model.classes:
        parent_labels = model.plan.survey.labels[fitted.rules.parents]
        count += fitted.per_parent[parent_labels != fitted.label].sum()
    return count


def _repeated_shares(model: Model, names: Sequence[str]) -> list[float]:
    """For each class, the share of the rows in its first block that repeat an earlier one."""
    # A parent's rows lie side by side, so a run of rows shows repeats that the examples would miss.
    shares = []
    for block in model.blocks:
        if block.start == 0:
            hashes = hash_rows(generate(model, block), names)
            shares.append(pd.Series(hashes).duplicated().mean())
    return shares


def _value_ranges(plan: Plan, examples: Examples) -> dict[str, ValueRanges]:
    if not plan.value:
        return {}
    survey = plan.survey
    name = plan.value.name
    ranges = {}
    for label, example in examples.items():
        new = as_numbers(example.rows[name])
        real = as_numbers(survey.sample[name])[survey.labels == label]
        new_span = np.ptp(np.quantile(new, SPAN_QUANTILES))
        real_span = np.ptp(np.quantile(real, SPAN_QUANTILES))
        ranges[survey.target.names[label]] = ValueRanges(
            new=(new.min(), new.max()),
            real=(real.min(), real.max()),
            spread_share=new_span / real_span if real_span else 1.0,
        )
    return ranges


def count_copies(plan: Plan, examples: Examples) -> Copies:
    if not examples:
        return Copies(exact=0.0, near=0.0)
    names = [column.name for column in plan.features]
    if not names:
        return Copies(exact=1.0, near=1.0)
    sample = plan.survey.sample.select(names)

    # A near copy equals its row in one of any two sets of columns. That rules out nearly all real
    # rows, which spares hashing the rest of their cells. Drawn columns rule out the most.
    drawn_first = sorted(names, key=lambda name: name not in plan.drawn)
    sieve = drawn_first[: 2 * SIEVE_COLUMNS]
    per_class = []
    for example in examples.values():
        may_be_copied = rows_among(sample, example.rows, sieve[::2])
        may_be_copied = may_be_copied | rows_among(sample, example.rows, sieve[1::2])
        real = take_rows(sample, np.flatnonzero(may_be_copied))
        per_class.append(_copies_among(example.rows, real, names))
    exact, near = np.average(per_class, axis=0, weights=plan.missing[list(examples)]).tolist()
    return Copies(exact, near)


def _copies_among(new: pa.Table, real: pa.Table, names: Sequence[str]) -> Copies:
    if not len(real):  # which spares a wide table many calls
        return Copies(exact=0.0, near=0.0)
    pairs = zip(_copy_hashes(new, names), _copy_hashes(real, names), strict=True)
    matches = [pc.is_in(of_new, pa.array(of_real)) for of_new, of_real in pairs]
    return Copies(exact=np.mean(matches[0]), near=np.any(matches, axis=0).mean())


def real_near_copy_share(plan: Plan) -> float:
    """Of the raised classes' real rows, those that equal another row in all features but one."""
    names = [column.name for column in plan.features]
    all_hashes = _copy_hashes(plan.survey.sample, names)
    repeats = [pd.Series(hashes).duplicated(keep=False) for hashes in all_hashes]
    is_near_copy = np.any(repeats, axis=0)
    is_raised = np.isin(plan.survey.labels, plan.raised)
    return float(is_near_copy[is_raised].mean())


def _copy_hashes(rows: pa.Table, names: Sequence[str]) -> list[Ints]:
    """A hash of each row, and then its hashes without each column in turn."""
    # A row's hash is the sum of its cells', so a subtraction leaves a column out. The column's
    # place is mixed in, or two cells could swap unnoticed.
    by_column = [
        pd.util.hash_array(hash_rows(rows, [name]) + place) for place, name in enumerate(names)
    ]
    whole = sum(by_column, np.zeros(len(rows), np.uint64))
    return [whole, *(whole - of_column for of_column in by_column)]


def _changed_cells(plan: Plan, example: Example, names: Sequence[str]) -> float:
    """In how many cells a new row differs from its parent, on average."""
    parents = take_rows(plan.survey.sample.select(names), example.parents)
    changed = 0.0
    for name in names:
        differs = hash_rows(example.rows, [name]) != hash_rows(parents, [name])
        changed += differs.mean()
    return float(changed)


def _closeness(plan: Plan, examples: Examples) -> tuple[Closeness, Closeness]:
    """How many rows lie beside a real row of another class, and how many beside any real row."""
    survey = plan.survey
    per_class = max(MEASURED_ROWS // len(examples), LEAST_MEASURED_ROWS)

    # Some of each class's new and real rows are measured, to a reference of real rows. That must
    # hold the parents, which new rows are most likely to lie beside.
    measured_new = {}  # positions in the class's example
    measured_real = {}  # rows of the sample
    reference_parts = [_evenly_spaced(len(survey.rows), REFERENCE_CELLS // len(plan.features))]
    for label, example in examples.items():
        members = np.flatnonzero(survey.labels == label)
        measured_new[label] = _evenly_spaced(len(example.rows), per_class)
        measured_real[label] = members[_evenly_spaced(len(members), per_class)]
        reference_parts += [example.parents[measured_new[label]], measured_real[label]]
    reference = np.unique(np.concatenate(reference_parts))

    names = [column.name for column in plan.features]
    reference_table = take_rows(survey.sample.select(names), reference)
    features = Features(reference_table, plan.features, most_levels=None)
    X = features.matrix(reference_table)
    ranks = Ranks(X, features.categorical)
    points = ranks(X)

    shares = []  # (classes, beside another class or any row, new or real)
    for label, example in examples.items():
        new_rows = take_rows(example.rows, measured_new[label])
        new = ranks(features.matrix(new_rows))
        real_places = np.searchsorted(reference, measured_real[label])
        real = points[real_places]
        is_other_class = survey.labels[reference] != label
        beside_others = _shares_beside(points[is_other_class], new, real, np.full(len(real), -1))
        beside_any = _shares_beside(points, new, real, real_places)
        shares.append([beside_others, beside_any])
    others, any_row = np.average(shares, axis=0, weights=plan.missing[list(examples)])
    return Closeness(new=others[0], real=others[1]), Closeness(new=any_row[0], real=any_row[1])


def _evenly_spaced(count: int, most: int) -> Ints:
    """At most `most` of the positions below `count`."""
    return np.linspace(0, count - 1, min(most, count)).astype(np.int64)


def _shares_beside(
    reference: Floats, new: Floats, real: Floats, real_places: Ints
) -> tuple[float, float]:
    """The shares of the new and of the real points that lie beside a point of the reference.

    `real_places` has each real point's own position in the reference, or -1.
    """
    columns = np.ascontiguousarray(reference.T)
    # A real row is measured to all the others, so it stands for an unseen one.
    real_distances, _ = nearest_of_all(real, columns, real_places)
    new_distances, _ = nearest_of_all(new, columns, np.full(len(new), -1))
    limit = np.quantile(real_distances, CLOSEST_SHARE, method="lower")
    return (new_distances <= limit).mean(), (real_distances <= limit).mean()


def _mean_shifts(plan: Plan, examples: Examples) -> dict[str, float]:
    """The columns whose mean within a class moved furthest, in that class's standard deviations."""
    shifts = dict.fromkeys(plan.drawn, 0.0)
    for label, example in examples.items():
        members = np.flatnonzero(plan.survey.labels == label)
        for name, column in plan.drawn.items():
            real = _amounts(plan.survey.sample[name].take(members), column)
            new = _amounts(example.rows[name], column)
            shifts[name] = max(shifts[name], _mean_shift(real, new), key=abs)
    furthest_first = sorted(shifts, key=lambda name: -abs(shifts[name]))
    return {name: shifts[name] for name in furthest_first[:SHOWN_SHIFTS]}


def _amounts(cells: Values, column: DrawnColumn) -> Floats:
    """The cells' numbers, without nulls and placeholders."""
    numbers = as_numbers(cells)
    return numbers[~np.isnan(numbers) & ~np.isin(numbers, column.axis.placeholders)]


def _mean_shift(real: Floats, new: Floats) -> float:
    if len(real) < 2 or not len(new):
        return 0.0
    largest = np.abs(real).max()
    if not largest:
        return 0.0

    # The values are scaled down, or their squares could overflow.
    real = real / largest
    new = new / largest
    deviation = real.std()
    if not deviation:
        return 0.0
    shift = (new.mean() - real.mean()) / deviation
    return round(float(shift), 3)
