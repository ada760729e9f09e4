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
    container: Container
    extras: dict[str, pa.Array]
    schema: pa.Schema
    start: int
    rows: int

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        names = list(columns or self.schema.names)
        own = [name for name in names if name not in self.extras]
        arrays = self.container.read(self.start, self.start + self.rows, own) if own else []
        cells = dict(zip(own, arrays, strict=True))
        cells |= {name: array.slice(self.start, self.rows) for name, array in self.extras.items()}
        yield pa.table([cells[name] for name in names], names)


def as_blocks(container: Container, extras: dict[str, pa.Array]) -> BlockTable:
    """The input, and after its columns the labels and any weights."""
    schema = pa.schema([*container.schema, *((name, a.type) for name, a in extras.items())])
    size = batch_rows(len(schema))
    return BlockTable(
        schema,
        (
            _Slice(container, extras, schema, start, min(size, container.rows - start))
            for start in range(0, container.rows, size)
        ),
    )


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
    return (
        selected.reset_index(drop=True) if isinstance(rows, pd.Series | pd.DataFrame) else selected
    )
