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
REFERENCE_CELLS = 1_200_000  # of the real rows that they are measured to
CLOSEST_SHARE = 0.1  # right beside means as close as this share of real rows is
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
    rng = np.random.default_rng([model.options.seed, 6])
    examples = {}
    for fitted in model.classes:
        running = np.cumsum(fitted.per_parent)
        marks = np.linspace(0, running[-1] - 1, min(EXAMPLE_ROWS, running[-1]))
        parents = np.searchsorted(running, marks, "right")
        rows = generate_from(model.plan, fitted, parents, rng)
        examples[fitted.label] = Example(rows, fitted.rules.parents[parents])
    return examples


def measure_new_rows(model: Model, examples: Examples, copies: Copies) -> NewRowsRecord:
    plan = model.plan
    if not examples or not plan.features:
        return NewRowsRecord(copied_share=copies.exact)
    names = [column.name for column in plan.features]
    shares = plan.missing[list(examples)]
    labels = plan.survey.labels
    borrowed = sum(c.per_parent[labels[c.rules.parents] != c.label].sum() for c in model.classes)
    # A parent's rows lie side by side, so a run of rows shows repeats that the examples would miss.
    firsts = (generate(model, block) for block in model.blocks if not block.start)
    repeats = [pd.Series(hash_rows(rows, names)).duplicated().mean() for rows in firsts]
    changed = [_changed_cells(plan, example, names) for example in examples.values()]
    beside_others, beside_any = _closeness(plan, examples)
    return NewRowsRecord(
        other_class_share=borrowed / shares.sum(),
        features=len(names),
        changed_cells=np.average(changed, weights=shares),
        copied_share=copies.exact,
        near_copy_share=copies.near,
        repeated_share=np.average(repeats, weights=shares),
        beside_other_class=beside_others,
        beside_any_row=beside_any,
        mean_shifts=_mean_shifts(plan, examples),
        inherited_columns=[name for name in plan.drawn if name in plan.repair.inherited],
        value_ranges=_value_ranges(plan, examples),
    )


def _value_ranges(plan: Plan, examples: Examples) -> dict[str, ValueRanges]:
    if not plan.value:
        return {}
    survey = plan.survey
    name = plan.value.name
    found = {}
    for label, example in examples.items():
        new = as_numbers(example.rows[name])
        real = as_numbers(survey.sample[name])[survey.labels == label]
        new_span, real_span = (np.ptp(np.quantile(own, [0.05, 0.95])) for own in (new, real))
        found[survey.target.names[label]] = ValueRanges(
            new=(new.min(), new.max()),
            real=(real.min(), real.max()),
            spread_share=new_span / real_span if real_span else 1.0,
        )
    return found


def count_copies(plan: Plan, examples: Examples) -> Copies:
    names = [column.name for column in plan.features]
    if not examples or not names:
        return Copies(float(bool(examples)), float(bool(examples)))
    sample = plan.survey.sample.select(names)
    shares = []
    # A near copy equals its row in one of any two sets of columns. That rules out nearly all real
    # rows, which spares hashing the rest of their cells. Drawn columns rule out the most.
    telling = sorted(names, key=lambda name: name not in plan.drawn)[: 2 * SIEVE_COLUMNS]
    for rows, _ in examples.values():
        alike = rows_among(sample, rows, telling[::2]) | rows_among(sample, rows, telling[1::2])
        real = take_rows(sample, np.flatnonzero(alike))
        if not len(real):  # which spares a wide table many calls
            shares.append([0.0, 0.0])
            continue
        keys = zip(_keys(rows, names), _keys(real, names), strict=True)
        found = [pc.is_in(new_keys, pa.array(real_keys)) for new_keys, real_keys in keys]
        shares.append([np.mean(found[0]), np.any(found, axis=0).mean()])
    return Copies(*np.average(shares, axis=0, weights=plan.missing[list(examples)]).tolist())


def real_near_copy_share(plan: Plan) -> float:
    """Of the raised classes' real rows, those that equal another row in all features but one."""
    keys = _keys(plan.survey.sample, [column.name for column in plan.features])
    repeated = np.any([pd.Series(key).duplicated(keep=False) for key in keys], axis=0)
    return float(repeated[np.isin(plan.survey.labels, plan.raised)].mean())


def _keys(rows: pa.Table, names: Sequence[str]) -> list[Ints]:
    """A hash of each row, and then its hashes without each column in turn."""
    cells = [pd.util.hash_array(hash_rows(rows, [name]) + n) for n, name in enumerate(names)]
    total = sum(cells, np.zeros(len(rows), np.uint64))
    return [total, *(total - own for own in cells)]


def _changed_cells(plan: Plan, example: Example, names: Sequence[str]) -> float:
    parents = take_rows(plan.survey.sample.select(names), example.parents)
    return float(
        sum((hash_rows(example.rows, [n]) != hash_rows(parents, [n])).mean() for n in names)
    )


def _closeness(plan: Plan, examples: Examples) -> tuple[Closeness, Closeness]:
    """Beside the real rows of other classes, and beside any real row."""
    survey = plan.survey
    size = max(MEASURED_ROWS // len(examples), 50)

    def spread(count: int, most: int) -> Ints:
        return np.linspace(0, count - 1, min(most, count)).astype(np.int64)

    shown = {label: spread(len(example.rows), size) for label, example in examples.items()}
    members = {label: np.flatnonzero(survey.labels == label) for label in examples}
    members = {label: rows[spread(len(rows), size)] for label, rows in members.items()}
    # A sample of the real rows must hold the parents, which new rows are most likely to lie beside.
    parents = [example.parents[shown[label]] for label, example in examples.items()]
    others = spread(len(survey.rows), REFERENCE_CELLS // len(plan.features))
    reference = np.unique(np.concatenate([others, *parents, *members.values()]))
    real = take_rows(survey.sample.select([column.name for column in plan.features]), reference)
    features = Features(real, plan.features, most_levels=None)
    X = features.matrix(real)
    ranks = Ranks(X, features.categorical)
    points = ranks(X)
    shares = []
    for label, example in examples.items():
        new = ranks(features.matrix(take_rows(example.rows, shown[label])))
        own = np.searchsorted(reference, members[label])
        nothing = np.full(max(len(new), len(own)), -1)
        other = survey.labels[reference] != label
        found = []
        for rows, skipped in ((points[other], nothing), (points, own)):
            columns = np.ascontiguousarray(rows.T)
            # A real row is measured to all the others, so it stands for an unseen one.
            unseen = nearest_of_all(points[own], columns, skipped)[0]
            limit = np.quantile(unseen, CLOSEST_SHARE, method="lower")
            made = nearest_of_all(new, columns, nothing)[0]
            found.append([(made <= limit).mean(), (unseen <= limit).mean()])
        shares.append(found)
    first, second = np.average(shares, axis=0, weights=plan.missing[list(examples)])
    return Closeness(new=first[0], real=first[1]), Closeness(new=second[0], real=second[1])


def _mean_shifts(plan: Plan, examples: Examples) -> dict[str, float]:
    """The columns whose mean within a class moved furthest, in that class's standard deviations."""
    shifts = dict.fromkeys(plan.drawn, 0.0)
    for label, (rows, _) in examples.items():
        members = np.flatnonzero(plan.survey.labels == label)
        for name, column in plan.drawn.items():
            real = _amounts(plan.survey.sample[name].take(members), column)
            shift = _mean_shift(real, _amounts(rows[name], column))
            shifts[name] = max(shifts[name], shift, key=abs)
    return dict(sorted(shifts.items(), key=lambda item: -abs(item[1]))[:SHOWN_SHIFTS])


def _amounts(cells: Values, column: DrawnColumn) -> Floats:
    numbers = as_numbers(cells)
    return numbers[~np.isnan(numbers) & ~np.isin(numbers, column.axis.placeholders)]


def _mean_shift(real: Floats, new: Floats) -> float:
    if len(real) < 2 or not len(new) or not (size := np.abs(real).max()):
        return 0.0
    real = real / size
    new = new / size  # or their squares could overflow
    return round(float((new.mean() - real.mean()) / real.std()), 3) if real.std() else 0.0
