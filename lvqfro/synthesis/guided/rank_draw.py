"""The guided method's draw of one column's numbers."""

import numpy as np

from lvqfro.table.arrays import Flags, Floats, Ints, kernel
from lvqfro.table.columns.axes import DrawnColumn

TELLING_ROWS = 2  # a value that no more rows hold, and none of the class, leads back to them
DRAW_WIDTH = 0.03  # of a draw, as a share of the neighbourhood's standard deviation in ranks
LEAST_WIDTH = 1.5  # in rows


class RankDraw:
    """Draws near a real value by its rank, so round amounts and other spikes keep their share."""

    def __init__(self, column: DrawnColumn, neighbours: Ints, telling: Flags) -> None:
        self.column, self.telling = column, telling
        filled = np.flatnonzero(~np.isnan(column.ticks))
        filled = np.random.default_rng(0).permutation(filled)
        order = filled[np.argsort(column.ticks[filled], kind="stable")]
        self.ordered = column.ticks[order]
        self.ranks = np.full(len(column.ticks), np.nan, np.float32)
        self.ranks[order] = np.arange(len(order))

        counts = np.unique(self.ordered, return_counts=True)[1]
        middles, self.always_moves = self.ranks.copy(), telling.copy()
        middles[order] = np.repeat(np.cumsum(counts) - counts / 2, counts)
        self.always_moves[order] |= np.repeat(counts <= TELLING_ROWS, counts)
        around = middles[neighbours]
        deviations = np.where(np.isnan(around), middles[:, np.newaxis], around).std(axis=1)
        self.widths = np.fmax(DRAW_WIDTH * deviations, LEAST_WIDTH)

    def __call__(
        self,
        parents: Ints,
        sources: Ints,
        bounds: tuple[Floats, Floats],
        spread: float,
        widening: float,
        rng: np.random.Generator,
    ) -> Floats:
        """A number is drawn if it comes from a neighbour, or if hardly another row has it."""
        axis, ticks = self.column.axis, self.column.ticks[parents]
        moves = (sources != parents) | self.always_moves[parents]
        rows = np.flatnonzero(moves & ~np.isnan(ticks))
        own, kept = parents[rows], ticks[rows]
        noise = rng.standard_normal(len(rows), np.float32) * self.widths[own] * widening
        starts = self.ranks[own]
        steps = spread * (self.ranks[sources[rows]] - starts + noise)
        drawn = axis.snap(_at_ranks(self.ordered, starts + steps))
        stuck = np.flatnonzero(drawn == kept)
        stuck = stuck[self.telling[own[stuck]]]
        drawn[stuck] = axis.next(kept[stuck], steps[stuck] > 0)
        drawn = np.minimum(np.maximum(drawn, bounds[0][rows]), bounds[1][rows])
        ticks[rows] = axis.avoid_placeholders(drawn, kept)
        return ticks


@kernel
def _at_ranks(ordered: Floats, ranks: Floats) -> Floats:
    """Interpolated between the real values. Reflecting keeps the extremes from gathering rows."""
    values, last = np.empty(len(ranks)), len(ordered) - 1
    for row, wanted in enumerate(ranks):
        rank = min(abs(last - abs(last - np.float64(wanted))), last)
        below = int(rank)
        lower, upper, part = ordered[below], ordered[min(below + 1, last)], rank - below
        values[row] = lower * (1 - part) + upper * part if lower < upper else lower
    return values
