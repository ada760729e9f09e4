"""Step 3: allocate the missing rows to rules and parents, and draw them block by block."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lvqfro.core.allocation import allocate_by_weight, apportion, share_among_rows
from lvqfro.core.arrays import Floats, Ints
from lvqfro.core.draws import draw_independently, draw_jointly
from lvqfro.settings import Settings
from lvqfro.synthesis.learning import ClassRules, Model

# Part of what a seed means: each block has its own random stream.
BLOCK_ROWS, BLOCK_CELLS = 30_000, 1_000_000


class NewBlock(NamedTuple):
    """A run of one class's new rows."""

    place: int  # of the class in the model
    start: int
    stop: int


@dataclass(frozen=True, repr=False)
class Allocation:
    model: Model
    seed: int
    spreads: list[float]  # per class of the model
    running: list[Ints]  # per class of the model: the running total of new rows over its parents
    blocks: list[NewBlock]

    def members(self, block: NewBlock) -> Ints:
        """Each new row's parent, as a position among the class's members."""
        running = self.running[block.place]
        first, last = np.searchsorted(running, [block.start, block.stop - 1], "right")
        ends = np.minimum(running[first : last + 1], block.stop)
        return np.repeat(np.arange(first, last + 1), np.diff(ends, prepend=block.start))


def default_spread(rows: int) -> float:
    return min(1.0, 200 / rows)


def allocate(model: Model, settings: Settings) -> Allocation:
    normalized = model.normalized
    size = max(min(BLOCK_ROWS, BLOCK_CELLS // max(len(normalized.drawn), 1)), 256)
    running, spreads, blocks = [], [], []
    for place, learned in enumerate(model.classes):
        total = int(normalized.missing[learned.label])
        rng = np.random.default_rng([settings.seed, learned.label, 1])
        running.append(np.cumsum(_per_parent(model, learned, total, rng)))
        rows = int(normalized.survey.classes.counts[learned.label])
        spreads.append(settings.spread or default_spread(rows))
        blocks += [NewBlock(place, at, min(at + size, total)) for at in range(0, total, size)]
    return Allocation(model, settings.seed, spreads, running, blocks)


def _per_parent(model: Model, learned: ClassRules, total: int, rng: np.random.Generator) -> Ints:
    if model.method == "joint":
        return apportion(np.ones(len(learned.members)), total, rng)
    per_rule = allocate_by_weight(learned.weights, total, rng)
    return share_among_rows(per_rule, learned.rules.of_row, rng)


def draw(allocation: Allocation, block: NewBlock) -> Floats:
    """A block's drawn columns on the normalized scale, as (columns, rows)."""
    learned, members = allocation.model.classes[block.place], allocation.members(block)
    rng = np.random.default_rng([allocation.seed, learned.label, 2, block.start])
    if allocation.model.method == "joint":
        normals = rng.standard_normal((len(members), learned.neighbours.shape[1]), np.float32)
        spread = allocation.spreads[block.place]
        return draw_jointly(learned.rows.fuzzy, learned.neighbours, members, normals, spread)
    chosen = np.ascontiguousarray(learned.rules.first[learned.rules.of_row[members]].T)
    return draw_independently(learned.terms, chosen, rng.random(chosen.shape))
