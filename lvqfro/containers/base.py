"""What every kind of input offers to the samplers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from lvqfro.engine.in_memory import GeneratedRows
from lvqfro.table.blocks import BlockTable, batch_rows


class Container(Protocol):
    rows: int
    schema: pa.Schema

    def read(self, start: int, stop: int, names: Sequence[str]) -> list[pa.Array]: ...

    def extend(self, added: GeneratedRows) -> Any:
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
