"""Stage 4: allocate the missing rows to rules, and draw them on the normalized scale."""

from functools import partial

from lvqfro.core.arrays import Floats
from lvqfro.pipeline.job import Job
from lvqfro.synthesis.drawing import Allocation, NewBlock, allocate, draw
from lvqfro.tasks.learn import Learned

BLOCKS_HELD = 8  # each is at most 24 MB


class Synthesized:
    def __init__(
        self, learned: Learned, allocation: Allocation, ready: dict[NewBlock, Floats]
    ) -> None:
        self.learned, self.allocation, self.ready = learned, allocation, ready


def synthesize(job: Job, learned: Learned) -> Synthesized:
    """A block's seed fixes its draws, so those that memory cannot hold wait until it is written."""
    allocation = allocate(learned.model, learned.settings)
    held = [] if job.settings.dask_scheduler else allocation.blocks[:BLOCKS_HELD]
    ready = dict(zip(held, job.map(partial(draw, allocation), held), strict=True))
    return Synthesized(learned, allocation, ready)
