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
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.columns.axes import DrawnColumn
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.mappers import thread_map
from lvqfro.table.values import Values, as_codes, as_numbers, as_text

MOST_CATEGORIES = 1_000


def profile_source(plan: Plan, n_jobs: int) -> list[ColumnProfile]:
    survey = plan.survey
    weights = survey.weights
    # Both hold each class's places in the survey's sample.
    members = {
        label: np.flatnonzero(survey.labels == label) for label in np.unique(survey.labels).tolist()
    }
    raised = {survey.target.names[label]: members[label] for label in plan.raised}

    def profile(column: Column) -> ColumnProfile:
        cells = survey.sample[column.name]
        is_null = pc.is_null(cells, nan_is_null=True).to_numpy()
        described = ColumnProfile(
            name=column.name,
            type=str(cells.type),
            role=column.role,
            reason=column.reason,
            empty_share=round(np.average(is_null, weights=weights), 6),
        )
        details: dict[str, object] = {}
        if isinstance(column, DrawnColumn):
            numbers = as_numbers(cells)
            histogram = choose_bins([numbers[rows[~is_null[rows]]] for rows in members.values()])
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
        details["histogram"] = _with_real_rows(histogram, cells, is_null, weights, raised)
        return described.model_copy(update=details)

    return list(thread_map(n_jobs)(profile, plan.columns))


def _with_real_rows(
    histogram: Histogram, cells: Values, is_null: Flags, weights: Floats, raised: Mapping[str, Ints]
) -> Histogram:
    """The empty histogram, filled with the shares of the source and of each raised class."""
    bins = _bins_of(histogram, cells)
    real = {}
    real_nulls = {}
    real_rows = {}
    for label, rows in raised.items():
        real[label] = _shares(histogram, bins[rows], weights[rows])
        real_nulls[label] = round(float(is_null[rows].mean()), 6)
        real_rows[label] = int((~is_null[rows]).sum())
    source = _shares(histogram, bins, weights)
    return histogram.model_copy(
        update={"source": source, "real": real, "real_nulls": real_nulls, "real_rows": real_rows}
    )


def add_new_rows(
    profiles: list[ColumnProfile], model: Model, new_rows: Mapping[int, pa.Table]
) -> list[ColumnProfile]:
    """The profiles with each raised class's terms, and the shares among its new rows."""
    plan = model.plan
    class_names = plan.survey.target.names
    places = {name: place for place, name in enumerate(plan.drawn)}

    def completed(profile: ColumnProfile) -> ColumnProfile:
        name = profile.name
        histogram = profile.histogram
        if not histogram:
            return profile
        new = {}
        nulls = {}
        for label, rows in new_rows.items():
            bins = _bins_of(histogram, rows[name])
            new[class_names[label]] = _shares(histogram, bins)
            nulls[class_names[label]] = round(float(np.mean(bins < 0)), 6)
        terms = {
            class_names[fitted.label]: _terms(fitted.rules, places[name], plan.drawn[name])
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
    before = _shares(histogram, bins, survey.weights)

    # Each row is weighted by how many rows of the balanced table it stands for. The appended zero
    # is for the rows without a value.
    kept_shares = np.append(plan.kept / counts, 0)
    all_bins = [bins]
    all_weights = [survey.weights * kept_shares[survey.labels]]
    for label, rows in new_rows.items():
        all_bins.append(_bins_of(histogram, rows[name]))
        all_weights.append(np.full(len(rows), plan.missing[label] / len(rows)))
    after = _shares(histogram, np.concatenate(all_bins), np.concatenate(all_weights))
    return Distribution(histogram=histogram.model_copy(update={"source": before}), after=after)


def _choose_categories(cells: Values, weights: Floats, raised: list[Ints]) -> Histogram:
    """An empty histogram of the categories, commonest first.

    If there are too many, it keeps those with a large share of the source or of a raised class.
    """
    codes, values = as_codes(cells)

    def category_shares(rows: Ints) -> Floats:
        totals = np.bincount(codes[rows] + 1, weights[rows], len(values) + 1)[1:]  # without nulls
        return np.asarray(totals / weights[rows].sum())

    in_source = category_shares(np.arange(len(codes)))
    in_classes = [category_shares(rows) for rows in raised]
    largest_shares = np.max([in_source, *in_classes], axis=0)
    kept = np.argsort(-largest_shares, kind="stable")[:MOST_CATEGORIES]
    kept = kept[np.argsort(-in_source[kept], kind="stable")]
    categories = [as_text(value) for value in values.take(kept).to_pylist()]
    return Histogram(categories=categories, source=[])


def _bins_of(histogram: Histogram, cells: Values) -> Ints:
    """Each cell's bin: -1 for a null, and one past the last for a category that is not listed."""
    if histogram.edges:
        numbers = as_numbers(cells)
        inner_edges = np.array(histogram.edges[1:-1])
        if cells.type == pa.float32():  # so that a cell of 0.7 does not fall below the edge 0.7
            inner_edges = inner_edges.astype(np.float32)
        return np.where(np.isnan(numbers), -1, np.searchsorted(inner_edges, numbers, "right"))
    codes, values = as_codes(cells)
    listed = {name: place for place, name in enumerate(histogram.categories)}
    unlisted = len(histogram.categories)
    bin_by_code = [listed.get(as_text(value), unlisted) for value in values.to_pylist()]
    return np.array([*bin_by_code, -1])[codes]  # a null's code is -1, which takes the last entry


def _shares(histogram: Histogram, bins: Ints, weights: Floats | None = None) -> list[float]:
    """Each bin's share of the cells that are not null."""
    count = len(histogram.edges) - 1 if len(histogram.edges) > 1 else len(histogram.categories)
    totals = np.bincount(bins + 1, weights, count + 1)[1:]
    shares = totals[:count] / (totals.sum() or 1)
    return list(np.round(shares, 6).tolist())


def _terms(learned: ClassRules, place: int, column: DrawnColumn) -> list[Term]:
    partition = learned.partitions[place]
    axis = column.axis
    # The partition is on a scale from 0 to 1, and a term is shown in the source's units.
    ticks = np.clip(axis.scale.denormalize(partition.centres), axis.scale.low, axis.scale.high)
    snapped = axis.snap(ticks)
    centres = axis.grid.bounds(snapped, snapped)[0]
    lows, highs = term_bounds(learned, place, column)
    return [
        Term(
            name=name,
            low=lows[term],
            centre=centres[term],
            high=highs[term],
            position=partition.centres[term],
            sigma=partition.sigmas[term],
        )
        for term, name in enumerate(term_names(len(lows)))
    ]
