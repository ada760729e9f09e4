"""Writing each side's rows to its own files."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.monitoring.splits.sides import Side
from lvqfro.storage import Location
from lvqfro.synthesis.plan import without_dropped
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import Block, BlockTable
from lvqfro.table.columns.roles import Column
from lvqfro.table.mappers import Mapper
from lvqfro.table.parquet import parquet_table, write_parquet
from lvqfro.table.survey import Ranges, Survey, find_ranges, merge_ranges
from lvqfro.table.values import take_rows

PARTS = {Side.HOLDOUT: "holdout", Side.VALIDATION: "validation"}


def write_sides(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    sides: Ints,
    staging: Location,
    folder: Location,
    mapper: Mapper,
) -> tuple[BlockTable, Survey]:
    """Write the rows that are set aside under `folder`, and the training rows under `staging`.

    Returns the training rows and their survey. `sides` has an entry for each row of `table`.
    """
    parts = {side: folder / name for side, name in PARTS.items() if (sides == side).any()}
    digits = max(5, len(str(len(table.blocks))))
    jobs = []
    for number, (block, start) in enumerate(zip(table.blocks, table.starts, strict=True)):
        block_sides = sides[start : start + block.rows]
        jobs.append(_Job(block, block_sides, f"part-{number:0{digits}}.parquet"))
    published = without_dropped(table.schema, roles)
    write = partial(_write_block, table.schema, published, staging, parts)
    ranges = merge_ranges(list(mapper(write, jobs)))
    training = parquet_table([staging / job.name for job in jobs])
    target = survey.target.counted_in(training, mapper).without_empty_strata()

    # The survey keeps its training rows, and numbers them by their place in the training table.
    kept = np.flatnonzero(sides[survey.rows] == Side.TRAINING)
    rows = np.searchsorted(np.flatnonzero(sides == Side.TRAINING), survey.rows[kept])
    sample = take_rows(survey.sample, kept)
    return training, Survey.of_random_rows(target, sample, rows, ranges)


@dataclass(frozen=True)
class _Job:
    block: Block
    sides: Ints
    name: str


def _write_block(
    schema: pa.Schema,
    published: pa.Schema,
    staging: Location,
    parts: dict[Side, Location],
    job: _Job,
) -> Ranges:
    """Write a block's file of each side, and give the ranges of its training rows."""
    ranges = []
    with ExitStack() as stack:
        files = {}
        for side, part in parts.items():
            files[side] = stack.enter_context((part / job.name).create())
        writers = {}
        for side, file in files.items():
            writers[side] = stack.enter_context(pq.ParquetWriter(file, published))

        def training() -> Iterator[pa.Table]:
            """Give each batch's training rows, and write its other rows on the way."""
            pending = job.sides
            for batch in job.block.batches():
                sides = pending[: len(batch)]
                pending = pending[len(batch) :]
                shown = batch.select(published.names)
                for side, writer in writers.items():
                    writer.write_table(take_rows(shown, np.flatnonzero(sides == side)))
                rows = take_rows(batch, np.flatnonzero(sides == Side.TRAINING))
                ranges.append(find_ranges(rows))
                yield rows

        write_parquet(staging / job.name, schema, training())
    return merge_ranges(ranges)
