"""A sampler's `y`, in each form that imbalanced-learn accepts."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import _safe_indexing

from lvqfro.containers.frames import series_to_arrow
from lvqfro.core.arrays import Ints
from lvqfro.errors import InputError
from lvqfro.table.values import take, whole


def labels_to_arrow(y: Any) -> pa.Array:
    if y is None:
        raise InputError("Rebalancing needs the labels, but y is None.")
    if isinstance(y, pa.Array | pa.ChunkedArray):
        return whole(y)
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return whole(series_to_arrow(pd.Series(y)))
    if len(np.shape(y)) == 2:
        cells = np.asarray(y)
        if cells.shape[1] == 1:
            return labels_to_arrow(cells[:, 0])
        if not np.isin(cells, (0, 1)).all() or (cells.sum(axis=1) != 1).any():
            raise InputError("Multilabel and multioutput targets are not supported.")
        return pa.array(cells.argmax(axis=1))
    try:
        return whole(y.to_arrow() if hasattr(y, "to_arrow") else pa.array(y, from_pandas=True))
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"The labels must all have one type: {error}") from None


def extend_labels(y: Any, parent_rows: Ints) -> Any:
    """A new row has its parent's label."""
    if isinstance(y, np.ndarray):
        return np.concatenate([y, y[parent_rows]])
    rows = np.concatenate([np.arange(len(y)), parent_rows])
    if isinstance(y, pa.Array | pa.ChunkedArray):
        return take(y, rows)
    extended = _safe_indexing(y, rows)
    return extended.reset_index(drop=True) if isinstance(y, pd.Series | pd.DataFrame) else extended
