"""Step 3: allocate the missing rows to rules and parents, and draw them block by block."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lvqfro.core.allocation import allocate_by_weight, apportion, share_among_rows
from lvqfro.core.arrays import Floats, Ints
from lvqfro.core.draws import draw_independently
from lvqfro.core.joint import draw_jointly
from lvqfro.settings import Settings
from lvqfro.synthesis.learning import ClassRules, Model

# Part of what a seed means: each block has its own random stream.
BLOCK_ROWS, BLOCK_CELLS = 30_000, 3_000_000
FULL_REDRAW_ROWS, LEAST_REDRAW = 1_200, 0.25


class NewBlock(NamedTuple):
    """A run of one class's new rows."""

    place: int  # of the class in the model
    start: int
    stop: int


@dataclass(frozen=True, repr=False)
class Allocation:
    model: Model
    seed: int
    spread: float
    redraw: float
    running: list[Ints]  # per class of the model: the running total of new rows over its parents
    blocks: list[NewBlock]

    def members(self, block: NewBlock) -> Ints:
        """Each new row's parent, as a position among the class's members."""
        running = self.running[block.place]
        first, last = np.searchsorted(running, [block.start, block.stop - 1], "right")
        ends = np.minimum(running[first : last + 1], block.stop)
        return np.repeat(np.arange(first, last + 1), np.diff(ends, prepend=block.start))


def redraw_share(settings: Settings, table_rows: int) -> float:
    """By default it falls as tables grow: their trees learn fine borders, which a blur hides."""
    default = np.clip(np.sqrt(FULL_REDRAW_ROWS / table_rows), LEAST_REDRAW, 1)
    return settings.redraw or round(float(default), 2)


def allocate(model: Model, settings: Settings) -> Allocation:
    normalized = model.normalized
    size = max(min(BLOCK_ROWS, BLOCK_CELLS // max(len(normalized.drawn), 1)), 256)
    running, blocks = [], []
    for place, learned in enumerate(model.classes):
        total = int(normalized.missing[learned.label])
        rng = np.random.default_rng([settings.seed, learned.label, 1])
        running.append(np.cumsum(_per_parent(model, learned, total, rng)))
        blocks += [NewBlock(place, at, min(at + size, total)) for at in range(0, total, size)]
    redraw = redraw_share(settings, normalized.survey.table_rows)
    return Allocation(model, settings.seed, settings.spread, redraw, running, blocks)


def _per_parent(model: Model, learned: ClassRules, total: int, rng: np.random.Generator) -> Ints:
    if model.method == "joint":
        return apportion(np.ones(len(learned.members)), total, rng)
    per_rule = allocate_by_weight(learned.weights, total, rng)
    return share_among_rows(per_rule, learned.rules.of_row, rng)


def draw(allocation: Allocation, block: NewBlock) -> Floats:
    """A block's drawn columns on the normalized scale, as (columns, rows)."""
    learned, members = allocation.model.classes[block.place], allocation.members(block)
    rng = np.random.default_rng([allocation.seed, learned.label, 2, block.start])
    if near := learned.neighbourhoods:
        shares = allocation.spread, allocation.redraw
        return draw_jointly(learned.rows.fuzzy, near.rows, near.push, members, *shares, rng)
    chosen = np.ascontiguousarray(learned.rules.first[learned.rules.of_row[members]].T)
    return draw_independently(learned.terms, chosen, rng.random(chosen.shape))
