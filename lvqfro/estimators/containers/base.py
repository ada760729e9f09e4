"""What every kind of input offers to the samplers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import _safe_indexing

from lvqfro.synthesis.in_memory import GeneratedRows
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable, batch_rows
from lvqfro.table.values import take, take_rows


class Container(Protocol):
    rows: int
    schema: pa.Schema

    def read(self, start: int, stop: int, names: Sequence[str]) -> list[pa.Array]: ...

    def extend(self, added: GeneratedRows) -> Any:
        """The input's rows, untouched, and then the new ones."""


@dataclass(frozen=True)
class _Slice:
    """One block: a stretch of the input's rows, with the extra columns beside them."""

    container: Container
    extras: dict[str, pa.Array]
    schema: pa.Schema
    start: int
    rows: int

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        names = list(columns or self.schema.names)
        cells = {name: array.slice(self.start, self.rows) for name, array in self.extras.items()}
        input_names = [name for name in names if name not in self.extras]
        if input_names:
            arrays = self.container.read(self.start, self.start + self.rows, input_names)
            cells.update(zip(input_names, arrays, strict=True))
        yield pa.table([cells[name] for name in names], names)


def as_blocks(container: Container, extras: dict[str, pa.Array]) -> BlockTable:
    """The input, and after its columns the labels and any weights."""
    extra_fields = [(name, array.type) for name, array in extras.items()]
    schema = pa.schema([*container.schema, *extra_fields])
    size = batch_rows(len(schema))
    blocks = (
        _Slice(container, extras, schema, start, min(size, container.rows - start))
        for start in range(0, container.rows, size)
    )
    return BlockTable(schema, blocks)


def unused_name(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name += "_"
    return name


def select_rows(rows: Any, chosen: Ints) -> Any:
    """Some rows of an X or a y, as the same kind of object."""
    if isinstance(rows, pa.Table | pa.RecordBatch):
        return take_rows(rows, chosen)
    if isinstance(rows, pa.Array | pa.ChunkedArray):
        return take(rows, chosen)
    if sparse.issparse(rows):
        return type(rows)(rows.tocsr()[chosen])
    selected = _safe_indexing(rows, chosen)
    if isinstance(rows, pd.Series | pd.DataFrame):
        return selected.reset_index(drop=True)
    return selected
