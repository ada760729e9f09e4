"""A sampler's input as blocks of Arrow rows, and its output as the same kind of object."""

import sys
from collections.abc import Collection
from typing import Any

import pandas as pd
import pyarrow as pa
from scipy import sparse

from lvqfro.estimators.containers.base import Container
from lvqfro.estimators.containers.frames import ArrowTable, PandasFrame, PolarsFrame
from lvqfro.estimators.containers.matrices import DenseMatrix, SparseMatrix, object_matrix
from lvqfro.table.mappers import Mapper
from lvqfro.table.values import refuse_masked_cells


def wrap(X: Any, labels: pa.Array, named: Collection[str], threads: Mapper) -> Container:
    """`named` are the columns that the user gave a role."""
    refuse_masked_cells(X)
    polars = sys.modules.get("polars")
    if isinstance(X, pd.DataFrame):
        return PandasFrame(X, threads)
    if isinstance(X, pa.Table | pa.RecordBatch):
        return ArrowTable(X)
    if polars and isinstance(X, polars.DataFrame):
        return PolarsFrame(X)
    if sparse.issparse(X):
        return SparseMatrix(X, labels, named)
    return DenseMatrix(X) if DenseMatrix.holds(X) else object_matrix(X)
