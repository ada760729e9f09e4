"""What every kind of input offers to the samplers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from lvqfro.core.arrays import Ints
from lvqfro.table.blocks import BlockTable, Mapper, batch_rows


class Making(Protocol):
    """The new rows, not yet made. Only drawn columns need converting: the rest are the parents'."""

    @property
    def parent_rows(self) -> Ints: ...

    @property
    def drawn(self) -> list[str]: ...

    @property
    def emptied(self) -> list[str]: ...

    @property
    def dropped(self) -> list[str]: ...

    @property
    def mapper(self) -> Mapper: ...

    @property
    def blocks(self) -> int: ...

    def make(self, block: int) -> tuple[int, pa.Table]:
        """A block's rows, and how many new rows come before them."""


def make_all(making: Making, schema: pa.Schema) -> pa.Table:
    """The drawn columns of all new rows."""
    parts = [table for _, table in making.mapper(making.make, range(making.blocks))]
    return pa.concat_tables([t.select(making.drawn) for t in parts or [schema.empty_table()]])


class Container(Protocol):
    rows: int
    schema: pa.Schema

    def read(self, start: int, stop: int, names: Sequence[str]) -> list[pa.Array]: ...

    def extend(self, making: Making) -> Any:
        """The input's rows, untouched, and then the new ones."""


@dataclass(frozen=True)
class _Slice:
    container: Container
    labels: pa.Array
    schema: pa.Schema
    start: int
    rows: int

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        target = self.schema.names[-1]
        names = [name for name in columns or self.schema.names if name != target]
        arrays = self.container.read(self.start, self.start + self.rows, names) if names else []
        table = pa.table([*arrays, self.labels.slice(self.start, self.rows)], [*names, target])
        yield table.select(columns) if columns else table


def as_blocks(container: Container, labels: pa.Array, target: str) -> BlockTable:
    """The input with its labels as a last column."""
    schema = container.schema.append(pa.field(target, labels.type))
    size = batch_rows(len(schema))
    return BlockTable(
        schema,
        (
            _Slice(container, labels, schema, start, min(size, container.rows - start))
            for start in range(0, container.rows, size)
        ),
    )
