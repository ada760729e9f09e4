"""Writing a version's rows: one pair of data and lineage files per part, real rows first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lvqfro.records.manifest import ALL_REAL_ROWS
from lvqfro.storage import Location
from lvqfro.synthesis.generate import generate, origins
from lvqfro.synthesis.lineage import LINEAGE_SCHEMA, lineage_weights, new_lineage, real_lineage
from lvqfro.synthesis.model import Model, NewBlock
from lvqfro.synthesis.novelty import Example
from lvqfro.table.arrays import Floats
from lvqfro.table.blocks import Block
from lvqfro.table.parquet import write_parquet
from lvqfro.table.target import Target
from lvqfro.table.thinning import ThinnedBlock
from lvqfro.table.values import take_rows

BLOCKS_PER_PART = 8
LEAST_NAME_DIGITS = 5
# At most so many new rows, and so many of their cells, are kept to describe them.
PROFILED_ROWS = 20_000
PROFILED_CELLS = 1_000_000


@dataclass(frozen=True)
class Part:
    name: str
    real: Block | None = None  # the source rows that it copies
    new: Sequence[NewBlock] = ()

    @property
    def relative_weights(self) -> Floats | None:
        """Of its rows of the largest class, if thinning favoured some."""
        return self.real.relative_weights if isinstance(self.real, ThinnedBlock) else None


def plan_parts(real: Sequence[Block], new: Sequence[NewBlock]) -> list[Part]:
    starts = range(0, len(new), BLOCKS_PER_PART)
    part_count = len(real) + len(starts)
    digits = max(LEAST_NAME_DIGITS, len(str(part_count)))

    def name(number: int) -> str:
        return f"part-{number:0{digits}}.parquet"

    parts = [Part(name(number), real=block) for number, block in enumerate(real)]
    for number, start in enumerate(starts, len(real)):
        parts.append(Part(name(number), new=new[start : start + BLOCKS_PER_PART]))
    return parts


def write_real_part(
    folder: Location, schema: pa.Schema, target: Target, weights: Floats, part: Part
) -> None:
    """Real rows are copied as Arrow data, so they never pass through floats."""
    labels_per_batch = []

    def batches() -> Iterator[pa.Table]:
        if not part.real:
            return
        for batch in part.real.batches(schema.names):
            labels_per_batch.append(target.codes(batch[target.column]))
            yield batch

    write_parquet(folder / "data" / part.name, schema, batches())

    # A row that thinning favoured stands for fewer of the source's rows than the others do.
    labels = np.concatenate(labels_per_batch)
    row_weights = weights[labels]
    if part.relative_weights is not None:
        row_weights[labels == target.largest] *= part.relative_weights
    ends = np.cumsum([len(batch_labels) for batch_labels in labels_per_batch])
    lineage = map(real_lineage, np.split(row_weights, ends[:-1]))
    write_parquet(folder / "lineage" / part.name, LINEAGE_SCHEMA, lineage)


def write_all_real_part(folder: Location, schema: pa.Schema, part: Part) -> None:
    """Write a block of the training rows, for a version whose balanced table has only some."""
    assert part.real
    write_parquet(folder / ALL_REAL_ROWS / part.name, schema, part.real.batches(schema.names))


def write_new_part(folder: Location, model: Model, part: Part) -> list[tuple[int, Example]]:
    """Write a part's new rows. Return a few of each block's, with their class, for the profile."""
    plan = model.plan
    schema = plan.output_schema
    weights = lineage_weights(plan)
    profiled_rows = min(PROFILED_ROWS, PROFILED_CELLS // len(schema), plan.survey.affordable_rows)
    profiled_per_class = profiled_rows / len(model.classes)
    lineage = []
    examples = []

    def batches() -> Iterator[pa.Table]:
        for block in part.new:
            rows = generate(model, block)
            fitted = model.classes[block.place]
            parents = fitted.parents_of(block.start, block.stop)
            of_block = origins(model, block.place, parents)
            lineage.append(new_lineage(of_block, plan.survey.target.names, weights[fitted.label]))

            # The examples are evenly spaced over the whole class, wherever its blocks begin.
            stride = int(plan.missing[fitted.label] / profiled_per_class) + 1
            first = -block.start % stride
            chosen = np.arange(first, len(rows), stride)
            example = Example(take_rows(rows, chosen), fitted.rules.parents[parents[chosen]])
            examples.append((fitted.label, example))
            yield rows

    write_parquet(folder / "data" / part.name, schema, batches())
    write_parquet(folder / "lineage" / part.name, LINEAGE_SCHEMA, lineage)
    return examples
