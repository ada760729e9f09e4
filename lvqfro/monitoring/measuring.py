"""The statistics of a source, and of some of its rows."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.monitoring.sample import RowSample
from lvqfro.records.statistics import ColumnStatistics, SourceStatistics
from lvqfro.table.arrays import Ints
from lvqfro.table.clocks import as_times, holds_dates
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Survey
from lvqfro.table.values import (
    Values,
    as_numbers,
    as_text,
    is_number,
    is_ordered,
    is_text,
    is_time,
    plain,
    seconds_per_unit,
    take,
)

MOST_CATEGORIES = 1_000  # the commonest, whose shares are stored
SAMPLE_ROWS = 50_000  # sampling noise is then far below any drift that matters
QUANTILES = np.linspace(0, 1, 101)


def described_columns(
    survey: Survey, roles: Sequence[Column], earlier: SourceStatistics | None
) -> set[str]:
    """The columns whose values are measured. In IDs, free text and dropped ones, only nulls are."""
    # A broken column of numbers can come to look like an ID, and must still be judged.
    earlier_columns = earlier.columns if earlier else []
    held_numbers = {column.name for column in earlier_columns if column.quantiles}

    def is_described(column: Column) -> bool:
        cells = survey.sample[column.name]
        if column.role in (Role.PARENT, Role.EMPTY):
            return holds_dates(cells) or (column.name in held_numbers and is_ordered(cells.type))
        return column.role is not Role.DROP

    return {column.name for column in roles if is_described(column)}


def measure_source(
    survey: Survey, roles: Sequence[Column], described: Collection[str], threads: Mapper
) -> SourceStatistics:
    rows = _unweighted_rows(survey)
    target = survey.target

    def measure(column: Column) -> ColumnStatistics:
        values = survey.sample[column.name]
        shown = plain(values) if column.name in described else _only_nulls(values)
        cells = take(shown, rows)
        return _measure(column.name, values.type, cells, column.role is Role.CATEGORY)

    return SourceStatistics(
        rows=survey.table_rows,
        sampled_rows=len(rows),
        classes=dict(zip(target.names, target.counts.tolist(), strict=True)),
        columns=list(threads(measure, roles)),
    )


def measure_rows(
    sample: RowSample, rows: Ints, like: Sequence[ColumnStatistics], count: int | None = None
) -> SourceStatistics:
    """Measure these rows of the sample, which stand for `count` rows of the table.

    `like` gives the columns to measure, and tells which of them are categorical.
    """
    count = count or len(rows)
    rows = bounded(rows)

    def measure(column: ColumnStatistics) -> ColumnStatistics:
        cells = sample.cells(column.name).take(rows)
        shown = cells if sample.has_values(column.name) else _only_nulls(cells)
        measured = _measure(column.name, shown.type, shown, bool(column.categories))
        return measured.model_copy(update={"type": column.type})

    labels = sample.labels.take(rows).drop_null()
    names, counts = pc.value_counts(labels).flatten()
    present = set(sample.layout.columns)
    return SourceStatistics(
        rows=count,
        sampled_rows=len(rows),
        classes=dict(zip(names.to_pylist(), counts.to_pylist(), strict=True)),
        columns=[measure(column) for column in like if column.name in present],
    )


def bounded(rows: Ints) -> Ints:
    if len(rows) <= SAMPLE_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, SAMPLE_ROWS, replace=False))


def shared_columns(
    old: SourceStatistics, new: SourceStatistics
) -> list[tuple[ColumnStatistics, ColumnStatistics]]:
    earlier = {column.name: column for column in old.columns}
    return [(earlier[column.name], column) for column in new.columns if column.name in earlier]


def _unweighted_rows(survey: Survey) -> Ints:
    """Rows of a survey in the table's own class shares. Of a small table, all rows once each."""
    order = np.random.default_rng(0).permutation(len(survey.weights))
    weights = survey.weights[order]
    effective_size = round(weights.sum() ** 2 / (weights**2).sum())
    size = min(SAMPLE_ROWS, effective_size)
    # This is systematic sampling: even steps along the running total of the weights pick the rows.
    steps = (np.arange(size) + 0.5) * weights.sum() / size
    picked = np.searchsorted(np.cumsum(weights), steps)
    return np.sort(order[picked])


def _only_nulls(values: Values) -> Values:
    return pc.if_else(pc.is_null(values, nan_is_null=True), None, True)


def _measure(name: str, dtype: pa.DataType, cells: Values, is_category: bool) -> ColumnStatistics:
    values = cells.drop_null()
    value_type = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
    # Dates that are written as text are measured as times.
    if is_text(value_type) and holds_dates(values):
        seconds = as_times(values)
        values = pa.array(seconds[~np.isnan(seconds)])
        value_type = pa.timestamp("s")
        is_category = False

    fields = {
        "name": name,
        "type": str(dtype),
        "kind": _kind(value_type),
        "seconds_per_unit": seconds_per_unit(value_type),
        "null_share": cells.null_count / len(cells),
    }
    if len(values) and is_ordered(values.type):
        numbers = np.sort(as_numbers(values))
        fields["distinct"] = 1 + np.count_nonzero(numbers[1:] != numbers[:-1])
        # Ranks count from 1. The margin keeps a rounding error from raising one.
        ranks = np.ceil(QUANTILES * len(numbers) - 1e-9).astype(int).clip(1)
        fields["quantiles"] = numbers[ranks - 1].tolist()
    if is_category:
        categories, counts = pc.value_counts(values).flatten()
        commonest = pc.array_sort_indices(counts, "descending")[:MOST_CATEGORIES]
        texts = [as_text(category) for category in categories.take(commonest).to_pylist()]
        shares = counts.take(commonest).to_numpy() / max(len(values), 1)
        fields["distinct"] = len(categories)
        fields["categories"] = dict(zip(texts, shares.tolist(), strict=True))
    return ColumnStatistics.model_validate(fields)


def _kind(dtype: pa.DataType) -> str:
    if is_number(dtype):
        return "number"
    if is_time(dtype):
        return "time"
    return "text" if is_text(dtype) else "other"
