"""New rows on their way from ticks to Arrow."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.axes import DrawnColumn
from lvqfro.table.reading import Reading
from lvqfro.table.values import Values, as_numbers, take, take_rows


@dataclass(frozen=True)
class Draft:
    """In its methods, `rows` are places among the new rows."""

    sample: pa.Table
    columns: Mapping[str, DrawnColumn]
    parents: Ints  # each new row's parent, as a row of the sample
    # Per drawn column. A NaN cell, like a column that is not here, comes from the parent.
    ticks: dict[str, Floats]
    bounds: dict[str, tuple[Floats, Floats]]  # each cell's safety interval, where it may yet move
    # By column, the rows of the sample that it is copied from, where those are not the parents.
    sources: Mapping[str, Ints] = field(default_factory=dict)

    def source_of(self, name: str) -> Ints:
        return self.sources.get(name, self.parents)

    def cells(self, name: str, rows: Ints | slice = slice(None)) -> Values:
        if name not in self.ticks:
            return take(self.sample[name], self.source_of(name)[rows])
        axis = self.columns[name].axis
        ticks = self.ticks[name][rows]
        inherited = np.isnan(ticks)
        if not inherited.any():
            return axis.to_arrow(ticks)
        # A NaN cannot be converted, so the lowest tick stands in until the parent's cell comes.
        drawn = axis.to_arrow(np.fmax(ticks, axis.grid.low))
        return pc.if_else(inherited, self.sample[name].take(self.parents[rows]), drawn)

    def all_ticks(self, name: str) -> Floats:
        """A drawn column's ticks, with those of its copied cells filled in."""
        copied = self.columns[name].ticks[self.source_of(name)]
        ticks = self.ticks.get(name, copied)
        return np.where(np.isnan(ticks), copied, ticks)

    def table(self, names: Sequence[str]) -> pa.Table:
        return pa.table({name: self.cells(name) for name in names})

    def read_parents(self, names: Collection[str]) -> Reading:
        """These columns of each new row's parent. A parent of many rows is read only once."""
        distinct, parent_of_row = np.unique(self.parents, return_inverse=True)
        parents = take_rows(self.sample.select(list(names)), distinct)
        return Reading(parents).take(parent_of_row)

    def move(self, name: str, rows: Ints, ticks: Floats) -> None:
        """Set drawn cells, as nearly as their grids and safety intervals allow."""
        current = self.ticks[name][rows]
        low, high = self.bounds[name]
        axis = self.columns[name].axis
        allowed = np.clip(axis.snap(ticks), low[rows], high[rows])
        allowed = axis.avoid_placeholders(allowed, current)
        stays = np.isnan(ticks) | np.isnan(current)
        self.ticks[name][rows] = np.where(stays, current, allowed)

    def halve_way_to_parent(self, name: str, rows: Ints) -> None:
        if name in self.ticks:
            column = self.columns[name]
            halfway = column.ticks[self.parents[rows]] / 2 + self.ticks[name][rows] / 2
            self.move(name, rows, halfway)

    def copy_parent(self, name: str, rows: Ints) -> None:
        if name in self.ticks:
            self.ticks[name][rows] = np.nan


class DraftReading(Reading):
    """Some of a draft's rows as they are now. `parents` has a row for each of them."""

    def __init__(self, draft: Draft, rows: Ints, parents: Reading) -> None:
        super().__init__(draft.sample)  # for its types
        self.draft = draft
        self.rows = rows
        self.parents = parents

    def cells(self, name: str) -> Values:
        return self.draft.cells(name, self.rows)

    def convert(self, name: str) -> Floats:
        """As for any rows, but far quicker where nulls and placeholders mix with drawn cells."""
        if name not in self.draft.ticks:
            return super().convert(name)
        axis = self.draft.columns[name].axis
        ticks = self.draft.ticks[name][self.rows]
        numbers = as_numbers(axis.to_arrow(np.fmax(ticks, axis.grid.low)))
        return np.where(np.isnan(ticks), self.parents.numbers(name), numbers)

    def move(self, name: str, numbers: Floats) -> None:
        grid = self.draft.columns[name].axis.grid
        self.draft.move(name, self.rows, grid.ticks_of(numbers))
        self.forget(name)
