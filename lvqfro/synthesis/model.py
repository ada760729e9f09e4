"""What a method must learn from a plan, for the engine to generate its rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.rules.learning import ClassRules
from lvqfro.table.arrays import Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.columns.draft import Draft
from lvqfro.table.favours import Favours
from lvqfro.table.mappers import Mapper, Watcher
from lvqfro.table.values import Values

# Each block has its own random stream, so a change to these sizes changes the rows of a seed.
BLOCK_ROWS = 30_000
BLOCK_CELLS = 3_000_000
LEAST_BLOCK_ROWS = 256  # however many columns are drawn
AFFORDABLE_BLOCKS = 4  # so many blocks together hold at most the survey's affordable rows

ALLOCATION_STREAM = 1  # sets the allocation's random numbers apart from others of the same seed

# Makes a new row for each parent, given as sorted positions in `ClassRules.parents`. It must
# pickle, to reach Dask's workers.
Draw = Callable[[Ints, np.random.Generator], Draft]
# Gives the target's cells for some new rows, from the rows and their donors. It may take rows back
# to their parents' values, and must pickle too.
NewValues = Callable[[Draft, Ints], Values]


@dataclass(frozen=True)
class Options:
    """The settings that reach a method."""

    seed: int = 0
    terms: int = 6
    spread: float = 1.0
    redraw: float = 0.0  # 0 leaves the share to the method
    n_jobs: int = 1
    effort: float = 1.0  # below 1, a method may learn more quickly and less well, as for a fold
    teacher: Any = None  # the user's own classifier, not fitted
    teacher_rows: int = 20_000  # the most that it is fitted to


class AllRows(NamedTuple):
    """The table itself, for a method that wants more rows than the plan's sample holds."""

    table: BlockTable
    mapper: Mapper
    progress: Watcher | None = None  # hears of each model that the method fits


@dataclass(frozen=True, repr=False)
class ClassModel:
    """What a method has learned about one class. Its parents are those in `rules.parents`."""

    rules: ClassRules
    per_parent: Ints  # how many new rows each parent has
    draw: Draw
    # Per parent, rows of the sample: its donor, and by column the row that the cell is copied from.
    # Both are the parent itself unless given.
    other_donors: Ints | None = None
    sources: Mapping[str, Ints] = field(default_factory=dict)
    values: NewValues | None = None  # without them, a new row has its donor's target

    @property
    def donors(self) -> Ints:
        return self.rules.parents if self.other_donors is None else self.other_donors

    def source_of(self, column: str | None) -> Ints:
        """For each parent, the row of the sample that this column's cell is copied from."""
        return self.sources.get(column or "", self.rules.parents)

    @property
    def label(self) -> int:
        return self.rules.label

    @cached_property
    def _running(self) -> Ints:
        """Where each parent's run of new rows ends."""
        return np.cumsum(self.per_parent)

    def parents_of(self, start: int, stop: int) -> Ints:
        """The parents of a run of the class's new rows, as positions in `rules.parents`."""
        first, last = np.searchsorted(self._running, [start, stop - 1], "right")
        ends = np.minimum(self._running[first : last + 1], stop)
        new_rows = np.diff(ends, prepend=start)
        return np.repeat(np.arange(first, last + 1), new_rows)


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
    teacher: Any = None  # the guided method's, as a fitted TeacherClassifier
    favours: Favours | None = None  # without them, thinning treats all rows alike

    @cached_property
    def first_rules(self) -> list[int]:
        """Rules are numbered through all classes. This is where each class's begin."""
        rule_counts = [len(fitted.rules) for fitted in self.classes]
        return list(accumulate(rule_counts, initial=0))[:-1]

    @cached_property
    def blocks(self) -> list[NewBlock]:
        drawn_columns = max(len(self.plan.drawn), 1)
        size = min(BLOCK_ROWS, BLOCK_CELLS // drawn_columns)
        size = max(size, LEAST_BLOCK_ROWS)
        affordable = max(self.plan.survey.affordable_rows // AFFORDABLE_BLOCKS, 1)
        size = min(size, affordable)

        blocks = []
        for place, fitted in enumerate(self.classes):
            total = int(self.plan.missing[fitted.label])
            for start in range(0, total, size):
                blocks.append(NewBlock(place, start, min(start + size, total)))
        return blocks


class Method(Protocol):
    """Learns, for each raised class: its rules, each parent's share of the rows, and a draw."""

    def __call__(self, plan: Plan, options: Options, all_rows: AllRows | None = None) -> Model: ...


def allocation_rng(options: Options, label: int) -> np.random.Generator:
    return np.random.default_rng([options.seed, label, ALLOCATION_STREAM])
