"""The statistics of a source and of its added rows, from a sample of each."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.columns.roles import MOST_CATEGORIES, Column, Role
from lvqfro.core.arrays import Ints
from lvqfro.records.statistics import ColumnStatistics, SourceStatistics
from lvqfro.table.blocks import Block, BlockTable, Mapper
from lvqfro.table.classes import Classes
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
    take_rows,
)

SAMPLE_ROWS = 50_000
QUANTILES = np.linspace(0, 1, 101)
# Of other columns only the nulls are counted, so a dropped column's values are never stored.
DESCRIBED_ROLES = (Role.DRAWN, Role.CATEGORY)


def measure_source(survey: Survey, columns: Sequence[Column], threads: Mapper) -> SourceStatistics:
    rows, classes = _unweighted_rows(survey), survey.classes

    def measure(column: Column) -> ColumnStatistics:
        values = survey.sample[column.name]
        return _measure(column, values.type, take(_needed(column, values), rows))

    return SourceStatistics(
        rows=survey.table_rows,
        sampled_rows=len(rows),
        classes=dict(zip(classes.names, classes.counts.tolist(), strict=True)),
        columns=list(threads(measure, columns)),
    )


def _unweighted_rows(survey: Survey) -> Ints:
    """Rows of a survey in the table's own class shares. Of a small table, all rows once each."""
    order = np.random.default_rng(0).permutation(len(survey.weights))
    weights = survey.weights[order]
    size = min(SAMPLE_ROWS, round(weights.sum() ** 2 / (weights**2).sum()))  # the effective size
    steps = (np.arange(size) + 0.5) * weights.sum() / size
    return np.sort(order[np.searchsorted(np.cumsum(weights), steps)])


def measure_added_rows(
    table: BlockTable,
    classes: Classes,
    columns: Sequence[Column],
    count: int,
    sampled: Ints,
    mapper: Mapper,
) -> SourceStatistics:
    """`sampled` holds the sorted row numbers of a sample of the `count` added rows."""
    by_block = np.split(sampled, np.searchsorted(sampled, table.starts[1:]))
    wanted = [
        (block, rows - start)
        for block, start, rows in zip(table.blocks, table.starts, by_block, strict=True)
        if len(rows)
    ]
    read = partial(_read_rows, [*columns, Column(classes.target, Role.CATEGORY, "the target")])
    sample = pa.concat_tables(mapper(read, wanted))
    counts = np.bincount(classes.of_rows(sample), minlength=len(classes.labels) + 1)
    return SourceStatistics(
        rows=count,
        sampled_rows=len(sample),
        classes=dict(zip(classes.names, counts[:-1].tolist(), strict=True)),
        columns=[_measure(c, table.schema.field(c.name).type, sample[c.name]) for c in columns],
    )


def _read_rows(columns: Sequence[Column], wanted: tuple[Block, Ints]) -> pa.Table:
    (block, rows), parts = wanted, []
    for batch in block.batches():
        picked = take_rows(batch, rows[(rows >= 0) & (rows < len(batch))])
        parts.append(pa.table({c.name: _needed(c, picked[c.name]) for c in columns}))
        rows = rows - len(batch)
    return pa.concat_tables(parts)


def _needed(column: Column, values: Values) -> Values:
    """The values, or just where they are null, which keeps long texts out of the sample."""
    if column.role in DESCRIBED_ROLES:
        return plain(values)
    return pc.if_else(pc.is_null(values, nan_is_null=True), None, True)


def _measure(column: Column, dtype: pa.DataType, cells: Values) -> ColumnStatistics:
    values = cells.drop_null()
    stored = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
    kinds = {"number": is_number, "time": is_time, "text": is_text}
    fields = {
        "name": column.name,
        "type": str(dtype),
        "kind": next((kind for kind, holds in kinds.items() if holds(stored)), "other"),
        "seconds_per_unit": seconds_per_unit(stored),
        "null_share": cells.null_count / len(cells),
    }
    if len(values) and is_ordered(values.type):
        numbers = np.sort(as_numbers(values))
        fields["distinct"] = 1 + np.count_nonzero(numbers[1:] != numbers[:-1])
        fields["quantiles"] = np.quantile(numbers, QUANTILES, method="inverted_cdf").tolist()
    if column.role is Role.CATEGORY:
        names, counts = pc.value_counts(values).flatten()
        commonest = pc.array_sort_indices(counts, "descending")[:MOST_CATEGORIES]
        shares = counts.take(commonest).to_numpy() / max(len(values), 1)
        fields["distinct"] = len(names)
        fields["categories"] = dict(
            zip(map(as_text, names.take(commonest).to_pylist()), shares.tolist(), strict=True)
        )
    return ColumnStatistics.model_validate(fields)
