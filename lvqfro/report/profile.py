"""Each column's profile for the manifest, from the sampled rows weighted back to the table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.core.arrays import Floats, Ints
from lvqfro.engine.model import Model
from lvqfro.engine.plan import Plan
from lvqfro.engine.records import term_bounds, term_names
from lvqfro.engine.rules import ClassRules
from lvqfro.table.blocks import thread_map
from lvqfro.table.columns import DrawnColumn
from lvqfro.table.roles import Column, Role
from lvqfro.table.values import Values, as_codes, as_numbers, as_text, plain
from lvqfro.versions.profile import ColumnProfile, Histogram, Term

BINS = 24
CATEGORIES = 20


@dataclass(frozen=True)
class _Bins:
    edges: Floats
    categories: pa.Array | None = None

    def shares(self, cells: Values, weights: Floats | None = None) -> list[float]:
        """Each bin's share of the cells that are not empty."""
        if self.categories is None:
            numbers = as_numbers(cells)
            filled, count = ~np.isnan(numbers), len(self.edges) - 1
            bins: Ints = np.searchsorted(self.edges[1:-1], numbers, "right")
        else:
            values, count = plain(cells), len(self.categories)
            filled = values.is_valid().to_numpy(zero_copy_only=False)
            bins = pc.index_in(values, self.categories).fill_null(count).to_numpy()
        totals = np.bincount(bins, filled if weights is None else filled * weights, count + 1)
        return list(np.round(totals[:count] / (totals.sum() or 1), 6).tolist())


def _bins(plan: Plan, column: Column, weights: Floats) -> _Bins | None:
    cells = plan.survey.sample[column.name]
    if isinstance(column, DrawnColumn):
        scale, grid = column.axis.scale, column.axis.grid
        ticks = np.clip(scale.denormalize(np.linspace(0, 1, BINS + 1)), scale.low, scale.high)
        if grid.discrete and not scale.knee:  # equal numbers of ticks per bin, or it looks combed
            ticks = np.arange(scale.low, scale.high, np.ceil((scale.high - scale.low + 1) / BINS))
        ticks = np.concatenate(
            [[grid.low], np.rint(ticks) if grid.discrete else ticks, [grid.high]]
        )
        edges = np.unique(grid.bounds(ticks, ticks)[0])
        return _Bins(edges if len(edges) > 1 else edges.repeat(2))
    if column.role is not Role.CATEGORY:
        return None
    codes, values = as_codes(cells)
    commonest = np.argsort(-np.bincount(codes + 1, weights)[1:], kind="stable")[:CATEGORIES]
    return _Bins(np.empty(0), values.take(commonest))


def profile_source(plan: Plan, n_jobs: int) -> list[ColumnProfile]:
    sample, weights = plan.survey.sample, plan.survey.weights

    def profile(column: Column) -> ColumnProfile:
        cells, bins = sample[column.name], _bins(plan, column, weights)
        empty = pc.is_null(cells, nan_is_null=True).to_numpy()
        described = ColumnProfile(
            name=column.name,
            type=str(cells.type),
            role=column.role,
            reason=column.reason,
            empty_share=round(np.average(empty, weights=weights), 6),
        )
        if bins is None:
            return described
        histogram = Histogram(
            edges=bins.edges.tolist(),
            categories=[as_text(v) for v in bins.categories.to_pylist()] if bins.categories else [],
            source=bins.shares(cells, weights),
        )
        details: dict[str, object] = {"histogram": histogram}
        if isinstance(column, DrawnColumn):
            numbers, steps = as_numbers(cells)[~empty], np.linspace(0, 1, 101)
            quantiles = np.quantile(numbers, steps, weights=weights[~empty], method="inverted_cdf")
            low, high = plan.survey.ranges[column.name]
            details |= {
                "minimum": float(low),
                "maximum": float(high),
                "log_scale": bool(column.axis.scale.knee),
                "quantiles": quantiles.tolist(),
            }
        return described.model_copy(update=details)

    return list(thread_map(n_jobs)(profile, plan.columns))


def add_new_rows(
    profiles: list[ColumnProfile], model: Model, new_rows: Mapping[int, pa.Table]
) -> list[ColumnProfile]:
    """The profiles with each raised class's terms, and its real and new rows side by side."""
    plan, completed = model.plan, []
    names, weights = plan.survey.classes.names, plan.survey.weights
    places = {name: place for place, name in enumerate(plan.drawn)}
    for profile, column in zip(profiles, plan.columns, strict=True):
        bins, cells = _bins(plan, column, weights), plan.survey.sample[column.name]
        if bins and profile.histogram:
            real = {
                names[c.label]: bins.shares(
                    plain(cells).take(np.flatnonzero(plan.survey.labels == c.label))
                )
                for c in model.classes
            }
            new = {names[c]: bins.shares(rows[column.name]) for c, rows in new_rows.items()}
            histogram = profile.histogram.model_copy(update={"real": real, "new": new})
            terms = {
                names[learned.label]: _terms(learned.rules, places[column.name], column)
                for learned in model.classes
                if isinstance(column, DrawnColumn)
            }
            profile = profile.model_copy(update={"histogram": histogram, "terms": terms})
        completed.append(profile)
    return completed


def _terms(learned: ClassRules, place: int, column: DrawnColumn) -> list[Term]:
    partition, axis = learned.partitions[place], column.axis
    ticks = np.clip(axis.scale.denormalize(partition.centres), axis.scale.low, axis.scale.high)
    centres = axis.grid.bounds(axis.snap(ticks), axis.snap(ticks))[0]
    lows, highs = term_bounds(learned, place, column)
    return [
        Term(name=name, low=low, centre=centre, high=high, position=position, sigma=sigma)
        for name, low, centre, high, position, sigma in zip(
            term_names(len(lows)),
            lows,
            centres,
            highs,
            partition.centres,
            partition.sigmas,
            strict=True,
        )
    ]
