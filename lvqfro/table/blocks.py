"""A table as references to blocks of rows, so that no stage holds more than a batch of it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

import pyarrow as pa

BATCH_CELLS = 4_000_000
BATCH_ROWS = 65_536
LEAST_BATCH_ROWS = 256


def batch_rows(columns: int) -> int:
    """How many rows of a table this wide a stage handles at once."""
    affordable = BATCH_CELLS // max(columns, 1)
    return max(LEAST_BATCH_ROWS, min(BATCH_ROWS, affordable))


class Block(Protocol):
    """A run of rows that one worker reads from start to end."""

    @property
    def rows(self) -> int: ...

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The rows in order, a bounded number at a time."""


class MemoryBlock:
    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.rows: int = table.num_rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        yield self.table if columns is None else self.table.select(columns)


class BlockTable:
    """Blocks in row order. A plain class, which Prefect passes on without walking it."""

    def __init__(self, schema: pa.Schema, blocks: Iterable[Block]) -> None:
        self.schema = schema
        self.blocks = [block for block in blocks if block.rows]
        edges = list(accumulate((block.rows for block in self.blocks), initial=0))
        self.starts = edges[:-1]  # the number of each block's first row
        self.rows = edges[-1]

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "BlockTable":
        size = batch_rows(table.num_columns)
        starts = range(0, table.num_rows, size)
        return cls(table.schema, (MemoryBlock(table.slice(start, size)) for start in starts))

    def cut(self, rows: int) -> tuple["BlockTable", "BlockTable"]:
        """The blocks that begin within the first `rows` rows, and the others."""
        count = bisect_left(self.starts, rows)
        before = self.blocks[:count]
        after = self.blocks[count:]
        return BlockTable(self.schema, before), BlockTable(self.schema, after)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (batch for block in self.blocks for batch in block.batches(columns))

    def to_arrow(self) -> pa.Table:
        """All rows at once: for tables known to be small."""
        batches = list(self.batches())
        return pa.concat_tables(batches) if batches else self.schema.empty_table()


@dataclass(frozen=True)
class _NarrowBlock:
    block: Block
    names: list[str]

    @property
    def rows(self) -> int:
        return self.block.rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return self.block.batches(self.names if columns is None else columns)


def narrow(table: BlockTable, names: Sequence[str | None]) -> BlockTable:
    """The table with only these columns, so that the others are never read."""
    wanted = set(names)
    schema = pa.schema(field for field in table.schema if field.name in wanted)
    return BlockTable(schema, (_NarrowBlock(block, schema.names) for block in table.blocks))
