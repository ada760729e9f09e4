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
from lvqfro.table.values import take_rows

BLOCKS_PER_PART = 8
PROFILED_CELLS = 1_000_000  # of new rows, kept to describe them


@dataclass(frozen=True)
class Part:
    name: str
    real: Block | None = None  # the source rows that it copies
    new: Sequence[NewBlock] = ()


def plan_parts(real: Sequence[Block], new: Sequence[NewBlock]) -> list[Part]:
    groups = [new[at : at + BLOCKS_PER_PART] for at in range(0, len(new), BLOCKS_PER_PART)]
    digits = max(5, len(str(len(real) + len(groups))))
    names = (f"part-{number:0{digits}}.parquet" for number in range(len(real) + len(groups)))
    return [Part(next(names), real=block) for block in real] + [
        Part(next(names), new=group) for group in groups
    ]


def write_real_part(
    folder: Location, schema: pa.Schema, target: Target, weights: Floats, part: Part
) -> None:
    """Real rows are copied as Arrow data, so they never pass through floats."""
    lineage = []

    def batches() -> Iterator[pa.Table]:
        for batch in part.real.batches(schema.names) if part.real else ():
            lineage.append(target.codes(batch[target.column]))
            yield batch

    write_parquet(folder / "data" / part.name, schema, batches())
    tables = (real_lineage(weights[codes]) for codes in lineage)
    write_parquet(folder / "lineage" / part.name, LINEAGE_SCHEMA, tables)


def write_all_real_part(folder: Location, schema: pa.Schema, part: Part) -> None:
    """A block of the training rows, for a version whose balanced table has only some."""
    assert part.real
    write_parquet(folder / ALL_REAL_ROWS / part.name, schema, part.real.batches(schema.names))


def write_new_part(folder: Location, model: Model, part: Part) -> list[tuple[int, Example]]:
    """Returns a few of the rows, with their class, for the profile."""
    plan = model.plan
    schema = plan.output_schema
    weights = lineage_weights(plan)
    most = min(20_000, PROFILED_CELLS // len(schema), plan.survey.affordable_rows)
    per_class = most / len(model.classes)
    lineage = []
    examples = []

    def batches() -> Iterator[pa.Table]:
        for block in part.new:
            rows = generate(model, block)
            fitted = model.classes[block.place]
            parents = fitted.parents_of(block.start, block.stop)
            found = origins(model, block.place, parents)
            lineage.append(new_lineage(found, plan.survey.target.names, weights[fitted.label]))
            stride = int(plan.missing[fitted.label] / per_class) + 1
            chosen = np.arange(-block.start % stride, len(rows), stride)
            example = Example(take_rows(rows, chosen), fitted.rules.parents[parents[chosen]])
            examples.append((fitted.label, example))
            yield rows

    write_parquet(folder / "data" / part.name, schema, batches())
    write_parquet(folder / "lineage" / part.name, LINEAGE_SCHEMA, lineage)
    return examples
