"""A version's tables for Python users."""

import os
from typing import TYPE_CHECKING, Any, Literal

from lvqfro.errors import InputError
from lvqfro.outputs.catalog import Catalog, Version

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def read(
    output: str | os.PathLike[str],
    version: int | None = None,
    *,
    part: Literal["data", "lineage", "rules", "holdout", "validation", "teacher"] = "data",
    rows: Literal["all", "real", "new"] = "all",
    arrow: bool = False,
) -> Any:
    """Read a part of a published version. To train on it, see `load`.

    Parameters
    ----------
    output : str or path
        A run's output folder or `s3://bucket/key` address.
    version : int, optional
        By default, the latest.
    part : str, default="data"
        The balanced table, its "lineage", the "rules", the real rows that were set aside
        ("holdout" and "validation"), or the "teacher" as a fitted `TeacherClassifier`.
    rows : str, default="all"
        Of the table or its lineage, only the "real" rows or only the "new" ones. The real rows
        include those that `majority_share="auto"` left out of the table.
    arrow : bool, default=False
        Give an Arrow table with exactly the written schema, in place of a DataFrame.
    """
    if rows not in ("all", "real", "new"):
        raise InputError(f"rows must be 'all', 'real' or 'new', not {rows!r}.")
    has_new_rows = part in ("data", "lineage")
    has_real_rows = part not in ("rules", "teacher")
    if (rows == "new" and not has_new_rows) or (rows == "real" and not has_real_rows):
        raise InputError(f"The part {part!r} has no {rows} rows. Leave rows out.")

    stored = Catalog(output).get(version)
    if part == "teacher":
        from lvqfro.outputs.teacher import read_teacher  # which loads LightGBM

        return read_teacher(stored)
    if part == "data" and rows == "real":
        table = stored.read_real_rows()
    elif part == "lineage" and rows == "real" and stored.manifest.stores_all_rows:
        table = _lineage_of_all_real_rows(stored)
    else:
        table = stored.read(part)
        if has_new_rows and rows != "all":
            # Real rows come first, so a slice parts them from the new ones without a copy.
            real = stored.manifest.real_rows
            table = table[:real] if rows == "real" else table[real:]
    return table if arrow else to_pandas(table)


def _lineage_of_all_real_rows(version: Version) -> "pa.Table":
    """All real rows together have the source's class shares, so each weighs 1."""
    import pyarrow as pa

    manifest = version.manifest
    rows = sum(manifest.held_rows) + manifest.source.unlabelled_rows
    # The stored lineage begins with a real row, whose entry is repeated for all of them.
    lineage = version.read("lineage")[:1].take(pa.repeat(0, rows))
    weight_place = lineage.column_names.index("weight")
    return lineage.set_column(weight_place, "weight", pa.repeat(1.0, rows))


def to_pandas(table: "pa.Table") -> "pd.DataFrame":
    """As Arrow converts it, except where that would change or refuse values."""
    import pandas as pd
    import pyarrow as pa

    nanoseconds = pa.time64("ns")  # Python's times of day stop at microseconds
    frame = table.to_pandas(
        integer_object_nulls=True,  # not floats, which cannot hold large IDs
        types_mapper={nanoseconds: pd.ArrowDtype(nanoseconds)}.get,
    )
    # A stored index would match neither the lineage's rows nor `parent_row`.
    named = [level for level in frame.index.names if level in table.column_names]
    if named:
        frame = frame.reset_index(named)
    frame = frame.reset_index(drop=True)

    # Integers and booleans with nulls have come as objects. They get pandas' nullable types.
    for field in table.schema:
        if field.name in frame and frame[field.name].dtype == object:
            if pa.types.is_integer(field.type):
                sign = "UInt" if pa.types.is_unsigned_integer(field.type) else "Int"
                dtype = pd.api.types.pandas_dtype(f"{sign}{field.type.bit_width}")
                frame[field.name] = dtype.__from_arrow__(table[field.name])
            elif pa.types.is_boolean(field.type):
                frame[field.name] = frame[field.name].astype("boolean")
    return frame
