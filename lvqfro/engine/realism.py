"""How real the new rows look, measured on some of them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from lvqfro.columns.axes import DrawnColumn
from lvqfro.columns.features import Features
from lvqfro.columns.roles import Role
from lvqfro.core.arrays import Flags, Floats
from lvqfro.engine.generate import generate_from
from lvqfro.engine.model import Model
from lvqfro.engine.plan import Plan
from lvqfro.table.blocks import Mapper
from lvqfro.table.hashing import rows_among
from lvqfro.table.values import Values, as_numbers, take_rows

# Some new rows of each raised class, evenly spread over all of them.
Examples = Mapping[int, pa.Table]

EXAMPLE_ROWS = 500
TESTED_ROWS, LEAST_TESTED_ROWS, TESTED_COLUMNS, MOST_INPUTS = 4_000, 400, 12, 40
FALSE_ALARMS = 0.02  # the share of real rows that the test of plausibility is set to fail
SHOWN_SHIFTS = 5
PREDICTOR = {
    "verbose": -1,
    "num_threads": 1,
    "force_col_wise": True,
    "learning_rate": 0.3,
    "num_leaves": 24,
    "min_data_in_leaf": 5,
    "max_bin": 127,
}


def make_examples(model: Model) -> Examples:
    """Rows like the model's, for a caller that has not kept any."""
    rng, examples = np.random.default_rng([model.options.seed, 6]), {}
    for fitted in model.classes:
        running = np.cumsum(fitted.per_parent)
        marks = np.linspace(0, running[-1] - 1, min(EXAMPLE_ROWS, running[-1]))
        parents = np.searchsorted(running, marks, "right")
        examples[fitted.label] = generate_from(model.plan, fitted, parents, rng)
    return examples


def other_class_share(model: Model) -> float:
    """Of all new rows, those whose parent is of another class."""
    labels = model.plan.survey.labels
    rows = sum(c.per_parent[labels[c.rules.parents] != c.label].sum() for c in model.classes)
    return float(rows / max(model.plan.missing.sum(), 1))


def copied_share(plan: Plan, examples: Examples) -> float:
    """Of the new rows, those that equal a sampled real row in every column of the rules."""
    names = [*plan.drawn, *plan.named(Role.CATEGORY)]
    if not examples:
        return 0.0
    shares = []
    for rows in examples.values():
        # Two columns rule out nearly all real rows, which spares hashing the rest of them.
        alike = rows_among(plan.survey.sample, rows, names[:2])
        real = take_rows(plan.survey.sample.select(names), np.flatnonzero(alike))
        shares.append(rows_among(rows, real, names).mean() if names else 1)
    return float(np.average(shares, weights=plan.missing[list(examples)]))


def mean_shifts(plan: Plan, examples: Examples) -> dict[str, float]:
    """The columns whose mean within a class moved furthest, in that class's standard deviations."""
    shifts = dict.fromkeys(plan.drawn, 0.0)
    for label, rows in examples.items():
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
    real, new = real / size, new / size  # or their squares could overflow
    return round(float((new.mean() - real.mean()) / real.std()), 3) if real.std() else 0.0


def implausible_shares(
    plan: Plan, examples: Examples, threads: Mapper
) -> tuple[float, float] | None:
    """Of the new rows, and of held-out real rows of their classes: those that fail one test.

    Boosted trees predict each number from the rest of its row. A row fails where a number is
    further from that than nearly all real rows' are. Synthesis uses no such model.
    """
    survey, rng = plan.survey, np.random.default_rng(0)
    columns = [c for c in plan.features if c.role is not Role.PARENT][:MOST_INPUTS]
    tested = [place for place, c in enumerate(columns) if c.role is Role.DRAWN]
    if len(survey.rows) < LEAST_TESTED_ROWS or len(columns) < 2 or not tested or not examples:
        return None
    features = Features(survey.sample, columns)
    # Rows of raised classes come first, so that the test knows them well.
    rare = np.isin(survey.labels, plan.raised)
    chosen = rng.permutation(np.argsort(rng.random(len(rare)) - 0.5 * rare)[:TESTED_ROWS])
    new = pa.concat_tables(examples.values())
    new = take_rows(new, rng.permutation(len(new))[:TESTED_ROWS])
    X = np.vstack([features.matrix(t) for t in (take_rows(survey.sample, chosen), new)])
    fitted, calibrated = len(chosen) // 2, len(chosen) * 3 // 4
    categorical = features.categorical
    tested = tested[:: -(-len(tested) // TESTED_COLUMNS)]

    def surprise(place: int) -> Floats:
        errors = _errors(X, place, categorical, fitted)
        usual = np.quantile(errors[fitted:calibrated], 0.9)
        return errors / usual if usual else np.zeros(len(X))

    worst = np.max(list(threads(surprise, tested)), axis=0)
    failed = worst > np.quantile(worst[fitted:calibrated], 1 - FALSE_ALARMS)
    held_out = failed[calibrated : len(chosen)]
    alike = held_out[rare[chosen][calibrated:]]
    real = alike if len(alike) >= 30 else held_out
    return float(failed[len(chosen) :].mean()), float(real.mean())


def _errors(X: Floats, place: int, categorical: Flags, fitted: int) -> Floats:
    """Each row's distance from the prediction of one column, in ranks. 0 for a null."""
    from lvqfro.core.boosting import lightgbm  # slow to import

    known, others = ~np.isnan(X[:, place]), np.delete(X, place, axis=1)
    train = np.flatnonzero(known[:fitted])
    if len(train) < LEAST_TESTED_ROWS // 4:
        return np.zeros(len(X))
    ranks = np.searchsorted(np.sort(X[train, place]), X[:, place]) / len(train)
    codes = np.flatnonzero(np.delete(categorical, place)).tolist()
    booster = lightgbm.train(
        PREDICTOR, lightgbm.Dataset(others[train], ranks[train], categorical_feature=codes), 25
    )
    return np.where(known, np.abs(ranks - booster.predict(others, num_threads=1)), 0)
