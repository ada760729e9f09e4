"""What a method must learn from a plan, for the engine to generate its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np

from lvqfro.core.arrays import Floats, Ints
from lvqfro.engine.plan import Plan
from lvqfro.engine.rules import ClassRules
from lvqfro.table.blocks import BlockTable, Mapper

# Part of what a seed means: each block has its own random stream.
BLOCK_ROWS, BLOCK_CELLS = 30_000, 3_000_000

# Given each new row's parent, as sorted positions in `ClassRules.parents`, the drawn columns on
# the normalized scale, as (columns, rows). It must pickle, to reach Dask's workers.
Draw = Callable[[Ints, np.random.Generator], Floats]


@dataclass(frozen=True)
class Options:
    """The settings that reach a method."""

    seed: int = 0
    terms: int = 6
    spread: float = 1.0
    redraw: float = 0.0  # 0 leaves the share to the method
    n_jobs: int = 1
    effort: float = 1.0  # below 1, a method may learn more quickly and less well, as for a fold


class WholeTable(NamedTuple):
    """For a method that wants more rows than the plan's sample holds."""

    table: BlockTable
    mapper: Mapper


@dataclass(frozen=True, repr=False)
class ClassModel:
    rules: ClassRules
    per_parent: Ints  # how many new rows each parent has
    draw: Draw
    # Per parent: the row of the class whose identity its new rows carry. By default, itself.
    borrowed_from: Ints | None = None

    @property
    def borrows(self) -> bool:
        return self.borrowed_from is not None

    @property
    def donors(self) -> Ints:
        return self.rules.parents if self.borrowed_from is None else self.borrowed_from

    @property
    def label(self) -> int:
        return self.rules.label

    @cached_property
    def _running(self) -> Ints:
        return np.cumsum(self.per_parent)

    def parents_of(self, start: int, stop: int) -> Ints:
        """The parents of a run of the class's new rows, as positions in `rules.parents`."""
        first, last = np.searchsorted(self._running, [start, stop - 1], "right")
        ends = np.minimum(self._running[first : last + 1], stop)
        return np.repeat(np.arange(first, last + 1), np.diff(ends, prepend=start))


class NewBlock(NamedTuple):
    """A run of one class's new rows."""

    place: int  # of the class in the model
    start: int
    stop: int


@dataclass(frozen=True, repr=False)
class Model:
    plan: Plan
    options: Options  # with the values that the method chose for itself
    classes: list[ClassModel]
    stand_in: str = ""  # the method that did the work, if the one that was asked for passed it on

    @cached_property
    def first_rules(self) -> list[int]:
        """Rules are numbered through all classes. This is where each class's begin."""
        return list(accumulate((len(c.rules) for c in self.classes), initial=0))[:-1]

    @cached_property
    def blocks(self) -> list[NewBlock]:
        size = max(min(BLOCK_ROWS, BLOCK_CELLS // max(len(self.plan.drawn), 1)), 256)
        size = min(size, max(self.plan.survey.affordable_rows // 4, 1))
        totals = [int(self.plan.missing[fitted.label]) for fitted in self.classes]
        return [
            NewBlock(place, start, min(start + size, total))
            for place, total in enumerate(totals)
            for start in range(0, total, size)
        ]


class Method(Protocol):
    """Learns, for each raised class: its rules, each parent's share of the rows, and a draw."""

    def __call__(self, plan: Plan, options: Options, whole: WholeTable | None = None) -> Model: ...


def allocation_rng(options: Options, label: int) -> np.random.Generator:
    return np.random.default_rng([options.seed, label, 1])
