"""A sampler's `y`, in each form that imbalanced-learn accepts, and its sample weights."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from lvqfro.errors import InputError
from lvqfro.estimators.containers.base import select_rows
from lvqfro.estimators.containers.frames import append_cells, series_to_arrow
from lvqfro.table.arrays import Ints
from lvqfro.table.values import as_array, refuse_masked_cells


def labels_to_arrow(y: Any) -> pa.Array:
    if y is None:
        raise InputError("Rebalancing needs the labels, but y is None.")
    refuse_masked_cells(y)
    if sparse.issparse(y):
        raise InputError("y is a sparse matrix. Make it dense, with y.toarray().")
    if isinstance(y, pa.Array | pa.ChunkedArray):
        return as_array(y)
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return as_array(series_to_arrow(pd.Series(y)))
    if len(np.shape(y)) == 2:
        cells = np.asarray(y)
        if cells.shape[1] == 1:
            return labels_to_arrow(cells[:, 0])
        is_one_hot = np.isin(cells, (0, 1)).all() and (cells.sum(axis=1) == 1).all()
        if not is_one_hot:
            raise InputError("Multilabel and multioutput targets are not supported.")
        return pa.array(cells.argmax(axis=1))
    try:
        return as_array(y.to_arrow() if hasattr(y, "to_arrow") else pa.array(y, from_pandas=True))
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"The labels must all have one type: {error}") from None


def extend_labels(y: Any, donor_rows: Ints) -> Any:
    """A new row has the label of its donor, which is a real row of its class."""
    if isinstance(y, np.ndarray):
        return np.concatenate([y, y[donor_rows]])
    return select_rows(y, np.concatenate([np.arange(len(y)), donor_rows]))


def extend_values(y: Any, new: pa.ChunkedArray) -> Any:
    """A numeric `y` and then the new rows' values, as the same kind of object and type."""
    if isinstance(y, pd.DataFrame):
        return extend_values(y.iloc[:, 0], new).to_frame().set_axis(y.columns, axis=1)
    if isinstance(y, pd.Series):
        return append_cells(y.reset_index(drop=True), new).rename(y.name)
    if isinstance(y, pa.Array | pa.ChunkedArray):
        joined = pa.chunked_array([as_array(y), *new.chunks])
        return as_array(joined) if isinstance(y, pa.Array) else joined
    if type(y).__module__.startswith("polars"):
        import polars as pl

        real = y.to_series() if isinstance(y, pl.DataFrame) else y
        series = pl.concat([real, pl.Series(real.name, new).cast(real.dtype)])
        return series.to_frame() if isinstance(y, pl.DataFrame) else series
    real = np.asarray(y)
    row_shape = real.shape[1:]  # y may be a matrix of one column
    appended = new.to_numpy().astype(real.dtype).reshape(-1, *row_shape)
    joined = np.concatenate([real, appended])
    return joined.tolist() if isinstance(y, list | tuple) else joined


def weights_to_arrow(sample_weight: Any, rows: int) -> pa.Array:
    refuse_masked_cells(sample_weight)
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers.") from None
    if weights.shape != (rows,):
        raise InputError(f"sample_weight must have the shape ({rows},), not {weights.shape}.")
    return pa.array(weights)
