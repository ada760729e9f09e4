"""A few numbers per row that say which row it is, in this source or in an earlier version."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.columns.names import ColumnName
from lvqfro.columns.roles import Column, Role
from lvqfro.core.arrays import Floats, Ints
from lvqfro.planning import holds_keys
from lvqfro.records.evidence import SetAside
from lvqfro.table.blocks import Block, BlockTable, Mapper
from lvqfro.table.classes import Classes
from lvqfro.table.hashing import hash_rows
from lvqfro.table.survey import Survey
from lvqfro.table.values import as_numbers, is_time, plain


class RowKeys(NamedTuple):
    """Hashes, but for the first and last. An array is empty where there is no such column."""

    labels: Ints
    contents: Ints
    ids: Ints
    groups: Ints
    times: Floats


def read_keys(
    table: BlockTable, by: SetAside, schema: pa.Schema, classes: Classes, mapper: Mapper
) -> RowKeys:
    """Cells are hashed in the types of `schema`, so a column whose type changed still matches."""
    read = partial(_block_keys, by, schema, classes, set(table.schema.names))
    return join_keys(list(mapper(read, table.blocks)))


def join_keys(parts: list[RowKeys]) -> RowKeys:
    return RowKeys(*map(np.concatenate, zip(*parts, strict=True)))


def _block_keys(
    by: SetAside, schema: pa.Schema, classes: Classes, present: set[str], block: Block
) -> RowKeys:
    singles = by.id_column, by.group_column, by.time_column
    names = sorted(present & {*by.key_columns, *singles, classes.target})
    parts = []
    for batch in block.batches(names):
        rows = pa.table({name: _cast(batch[name], schema.field(name).type) for name in names})
        ids, groups = (
            hash_rows(rows, [name]) if name in present else np.empty(0, np.uint64)
            for name in singles[:2]
        )
        times = as_numbers(rows[by.time_column]) if by.time_column in present else np.empty(0)
        labels = classes.of_rows(rows).astype(np.min_scalar_type(len(classes.labels)))
        parts.append(RowKeys(labels, hash_rows(rows, by.key_columns), ids, groups, times))
    return join_keys(parts)


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    try:
        return cells if cells.type == kind else plain(cells).cast(kind)
    except pa.ArrowException:
        return pa.nulls(len(cells), kind)  # no row can be recognized by these


def find_id_column(survey: Survey, roles: list[Column], taken: set[str | None]) -> str | None:
    """A column that no model uses, with a value of its own in every sampled row."""

    def identifies(name: str) -> bool:
        cells = survey.sample[name]
        # A stored index counts the rows, so it changes with their order.
        return (
            not {"index", "unnamed"} & set(ColumnName(name).words)
            and holds_keys(cells.type)
            and not (is_time(cells.type) or cells.null_count)
            and len(pd.unique(hash_rows(survey.sample, [name]))) == len(cells)
        )

    names = [c.name for c in roles if c.role is Role.PARENT and c.name not in taken]
    names.sort(key=lambda name: "id" not in ColumnName(name).words)
    return next(filter(identifies, names), None)
