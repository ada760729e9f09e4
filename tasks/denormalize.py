"""Stage 5: write the real rows, then the new ones in the source's units and types."""

from collections import defaultdict
from functools import partial

import pyarrow as pa

from lvqfro.pipeline.job import Job
from lvqfro.pipeline.parts import Part, plan_parts, write_new_part, write_real_part
from lvqfro.synthesis.drawing import Allocation
from lvqfro.synthesis.records import class_weights
from lvqfro.tasks.learn import Learned
from lvqfro.tasks.synthesize import Synthesized


class Written:
    def __init__(
        self,
        learned: Learned,
        allocation: Allocation,
        parts: list[Part],
        examples: dict[int, pa.Table],
    ) -> None:
        self.learned, self.allocation, self.parts = learned, allocation, parts
        self.examples = examples  # some new rows of each raised class


def denormalize(job: Job, synthesized: Synthesized) -> Written:
    allocation, folder = synthesized.allocation, job.run.folder
    normalized, source = allocation.model.normalized, synthesized.learned.profiled.ingested
    parts = plan_parts(source.table.blocks, allocation.blocks)
    copy = partial(
        write_real_part, folder, normalized.output_schema, source.classes, class_weights(normalized)
    )
    job.progress.message("copying real rows")
    list(job.map(copy, [part for part in parts if part.real]))

    job.progress.message("writing new rows")
    examples = defaultdict(list)
    write = partial(write_new_part, folder, allocation, synthesized.ready)
    for found in job.map(write, [part for part in parts if part.new]):
        for label, rows in found:
            examples[label].append(rows)
    synthesized.ready.clear()
    for file in folder.files():
        if file.path.endswith(".draft"):  # left by a Dask worker that died
            (folder / file.path).delete()
    joined = {label: pa.concat_tables(tables) for label, tables in examples.items()}
    return Written(synthesized.learned, allocation, parts, joined)
