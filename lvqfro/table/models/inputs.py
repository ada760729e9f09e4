"""The rows to score, in whichever container they come, as Arrow columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.errors import InputError, quoted
from lvqfro.table.text import trim
from lvqfro.table.values import plain


def has_column_names(rows: Any) -> bool:
    # A sparse matrix may be a mapping too, but it has a shape.
    is_dict = isinstance(rows, Mapping) and not hasattr(rows, "shape")
    return hasattr(rows, "columns") or is_dict or _is_list_of_dicts(rows)


def as_named_table(rows: Any) -> pd.DataFrame | pa.Table:
    """From a pandas, Polars or Arrow table, a list of dicts, or a dict of lists or of cells."""
    if isinstance(rows, pd.DataFrame | pa.Table):
        return rows
    if isinstance(rows, Mapping) and all(np.ndim(cell) == 0 for cell in rows.values()):
        rows = [rows]
    try:
        if isinstance(rows, Mapping) or _is_list_of_dicts(rows):
            return pd.DataFrame(rows)
        return pa.table(rows)
    except (TypeError, ValueError):
        raise InputError(
            "Give the rows as a table with named columns of one length: a data frame, a dict, "
            f"or a list of dicts. This {type(rows).__name__} is none of those."
        ) from None


def find_labels(table: pd.DataFrame | pa.Table, *namings: Sequence[str]) -> list[Any]:
    """The table's own labels for the wanted columns.

    Each naming lists the same columns under other names. The first that the table has in full wins.
    """
    labels = table.column_names if isinstance(table, pa.Table) else table.columns.tolist()
    # The readers trim a file's header, and pandas does not. An exact name comes first.
    by_name = {trim(str(label)): label for label in labels}
    by_name.update((str(label), label) for label in labels)
    complete = [names for names in namings if by_name.keys() >= set(names)]
    if not complete:
        missing = [name for name in namings[0] if name not in by_name]
        raise InputError(f"The rows lack the columns {quoted(missing)}.")
    wanted = [by_name[name] for name in complete[0]]
    if len(set(labels)) < len(labels):
        repeated = [label for label in wanted if labels.count(label) > 1]
        if repeated:
            raise InputError(f"Several columns are named {quoted(repeated)}. Keep one of each.")
    return wanted


def as_arrow(column: Any) -> pa.Array:
    if isinstance(column, pd.Series):
        try:
            column = pa.array(column, from_pandas=True)
        except pa.ArrowException:  # numbers and text in one column
            column = pa.array(column.map(str, na_action="ignore"), from_pandas=True)
    return plain(column)


def _is_list_of_dicts(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and bool(rows) and isinstance(rows[0], Mapping)
