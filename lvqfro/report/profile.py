"""Each column's profile, from the sampled rows weighted back to the table."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.records.profile import ColumnProfile, Distribution, Histogram, Term
from lvqfro.report.bins import choose_bins
from lvqfro.synthesis.model import Model
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.learning import ClassRules
from lvqfro.synthesis.rules.records import term_bounds, term_names
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.axes import DrawnColumn
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.mappers import thread_map
from lvqfro.table.values import Values, as_codes, as_numbers, as_text

MOST_CATEGORIES = 1_000


def profile_source(plan: Plan, n_jobs: int) -> list[ColumnProfile]:
    survey = plan.survey
    weights = plan.survey.weights
    members = {c: np.flatnonzero(survey.labels == c) for c in np.unique(survey.labels).tolist()}
    raised = {survey.target.names[label]: members[label] for label in plan.raised}

    def profile(column: Column) -> ColumnProfile:
        cells = survey.sample[column.name]
        null = pc.is_null(cells, nan_is_null=True).to_numpy()
        described = ColumnProfile(
            name=column.name,
            type=str(cells.type),
            role=column.role,
            reason=column.reason,
            empty_share=round(np.average(null, weights=weights), 6),
        )
        details: dict[str, object] = {}
        if isinstance(column, DrawnColumn):
            numbers = as_numbers(cells)
            histogram = choose_bins([numbers[rows[~null[rows]]] for rows in members.values()])
            low, high = survey.ranges[column.name]
            details = {
                "minimum": float(low),
                "maximum": float(high),
                "log_scale": bool(column.axis.scale.knee),
            }
        elif column.role is Role.CATEGORY:
            histogram = _choose_categories(cells, weights, list(raised.values()))
        else:
            return described
        bins = _bins_of(histogram, cells)
        counted = {
            "source": _shares(histogram, bins, weights),
            "real": {c: _shares(histogram, bins[at], weights[at]) for c, at in raised.items()},
            "real_nulls": {label: round(float(null[at].mean()), 6) for label, at in raised.items()},
            "real_rows": {label: int((~null[rows]).sum()) for label, rows in raised.items()},
        }
        details["histogram"] = histogram.model_copy(update=counted)
        return described.model_copy(update=details)

    return list(thread_map(n_jobs)(profile, plan.columns))


def add_new_rows(
    profiles: list[ColumnProfile], model: Model, new_rows: Mapping[int, pa.Table]
) -> list[ColumnProfile]:
    """The profiles with each raised class's terms, and the shares among its new rows."""
    plan = model.plan
    names = model.plan.survey.target.names
    places = {name: place for place, name in enumerate(plan.drawn)}

    def completed(profile: ColumnProfile) -> ColumnProfile:
        name = profile.name
        histogram = profile.histogram
        if not histogram:
            return profile
        bins = {names[label]: _bins_of(histogram, rows[name]) for label, rows in new_rows.items()}
        new = {label: _shares(histogram, own) for label, own in bins.items()}
        nulls = {label: round(float(np.mean(own < 0)), 6) for label, own in bins.items()}
        terms = {
            names[fitted.label]: _terms(fitted.rules, places[name], plan.drawn[name])
            for fitted in model.classes
            if name in places
        }
        histogram = histogram.model_copy(update={"new": new, "new_nulls": nulls})
        return profile.model_copy(update={"histogram": histogram, "terms": terms})

    return list(map(completed, profiles))


def profile_target(plan: Plan, new_rows: Mapping[int, pa.Table]) -> Distribution | None:
    """A numeric target's values before and after. None for classes."""
    if not plan.value:
        return None
    survey = plan.survey
    name = plan.value.name
    cells = survey.sample[name]
    counts = survey.target.counts
    numbers = as_numbers(cells)
    histogram = choose_bins([numbers[survey.labels == label] for label in range(len(counts))])
    bins = _bins_of(histogram, cells)
    kept = survey.weights * np.append(plan.kept / counts, 0)[survey.labels]
    new_bins = [_bins_of(histogram, rows[name]) for rows in new_rows.values()]
    made = [np.full(len(rows), plan.missing[label] / len(rows)) for label, rows in new_rows.items()]
    return Distribution(
        histogram=histogram.model_copy(update={"source": _shares(histogram, bins, survey.weights)}),
        after=_shares(histogram, np.concatenate([bins, *new_bins]), np.concatenate([kept, *made])),
    )


def _choose_categories(cells: Values, weights: Floats, raised: list[Ints]) -> Histogram:
    """Commonest first. Of too many, those with a large share of the source or of a raised class."""
    codes, values = as_codes(cells)
    shares = [
        np.bincount(codes[rows] + 1, weights[rows], len(values) + 1)[1:] / weights[rows].sum()
        for rows in (np.arange(len(codes)), *raised)
    ]
    kept = np.argsort(-np.max(shares, axis=0), kind="stable")[:MOST_CATEGORIES]
    kept = kept[np.argsort(-shares[0][kept], kind="stable")]
    return Histogram(categories=list(map(as_text, values.take(kept).to_pylist())), source=[])


def _bins_of(histogram: Histogram, cells: Values) -> Ints:
    """Each cell's bin: -1 for a null, and one past the last for a category that is not listed."""
    if histogram.edges:
        numbers = as_numbers(cells)
        edges = np.array(histogram.edges[1:-1])
        edges = edges.astype(np.float32) if cells.type == pa.float32() else edges
        return np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, "right"))
    codes, values = as_codes(cells)
    listed = {name: place for place, name in enumerate(histogram.categories)}
    places = [listed.get(as_text(value), len(histogram.categories)) for value in values.to_pylist()]
    return np.array([*places, -1])[codes]


def _shares(histogram: Histogram, bins: Ints, weights: Floats | None = None) -> list[float]:
    count = len(histogram.edges[1:] or histogram.categories)
    totals = np.bincount(bins + 1, weights, count + 1)[1:]
    return list(np.round(totals[:count] / (totals.sum() or 1), 6).tolist())


def _terms(learned: ClassRules, place: int, column: DrawnColumn) -> list[Term]:
    partition = learned.partitions[place]
    axis = column.axis
    ticks = np.clip(axis.scale.denormalize(partition.centres), axis.scale.low, axis.scale.high)
    centres = axis.grid.bounds(axis.snap(ticks), axis.snap(ticks))[0]
    lows, highs = term_bounds(learned, place, column)
    terms = zip(
        term_names(len(lows)),
        lows,
        centres,
        highs,
        partition.centres,
        partition.sigmas,
        strict=True,
    )
    return [
        Term(name=name, low=low, centre=centre, high=high, position=position, sigma=sigma)
        for name, low, centre, high, position, sigma in terms
    ]
