"""The guided method's draw of one column's numbers."""

import numpy as np

from lvqfro.table.arrays import Flags, Floats, Ints, kernel
from lvqfro.table.columns.axes import DrawnColumn

IDENTIFYING_ROWS = 2  # a value that no more rows hold, and none of the class, leads back to them
DRAW_WIDTH = 0.03  # of a draw, as a share of the neighbourhood's standard deviation in ranks
LEAST_WIDTH = 1.5  # in ranks


class RankDraw:
    """Draws near a real value by its rank, so round amounts and other spikes keep their share.

    The arrays have an entry per teacher row. Nulls and missing-value codes have no tick or rank.
    """

    def __init__(self, column: DrawnColumn, nearest: Ints, must_move: Flags) -> None:
        self.column = column
        self.must_move = must_move

        # Equal values get their ranks in random order.
        filled = np.flatnonzero(~np.isnan(column.ticks))
        filled = np.random.default_rng(0).permutation(filled)
        order = filled[np.argsort(column.ticks[filled], kind="stable")]
        self.ordered_ticks = column.ticks[order]
        self.ranks = np.full(len(column.ticks), np.nan, np.float32)
        self.ranks[order] = np.arange(len(order))

        # A value that hardly another row has is redrawn even if it is the parent's own.
        _, counts = np.unique(self.ordered_ticks, return_counts=True)
        self.always_moves = must_move.copy()
        self.always_moves[order] |= np.repeat(counts <= IDENTIFYING_ROWS, counts)

        # The more a row's neighbours differ in this column, the further its value may move.
        mean_ranks = self.ranks.copy()
        mean_ranks[order] = np.repeat(np.cumsum(counts) - counts / 2, counts)
        of_neighbours = mean_ranks[nearest]
        of_neighbours = np.where(np.isnan(of_neighbours), mean_ranks[:, np.newaxis], of_neighbours)
        self.widths = np.fmax(DRAW_WIDTH * of_neighbours.std(axis=1), LEAST_WIDTH)

    def __call__(
        self,
        parents: Ints,
        sources: Ints,
        bounds: tuple[Floats, Floats],
        spread: float,
        widening: float,
        rng: np.random.Generator,
    ) -> Floats:
        """A tick for each candidate. `sources` lend the value, and may be the parents."""
        axis = self.column.axis
        ticks = self.column.ticks[parents]
        moves = (sources != parents) | self.always_moves[parents]
        moving = np.flatnonzero(moves & ~np.isnan(ticks))
        moving_parents = parents[moving]
        parent_ticks = ticks[moving]

        # Step from the parent's rank to the lender's, and a little beside it.
        noise = rng.standard_normal(len(moving), np.float32)
        noise = noise * self.widths[moving_parents] * widening
        parent_ranks = self.ranks[moving_parents]
        steps = spread * (self.ranks[sources[moving]] - parent_ranks + noise)
        if axis.seen is None:
            drawn = axis.snap(_at_ranks(self.ordered_ticks, parent_ranks + steps))
        else:
            # Only real values may be used, and a whole rank gives one without a search.
            drawn = _at_ranks(self.ordered_ticks, np.rint(parent_ranks + steps))

        # On a coarse grid, a value may round back to the one that identifies its parent.
        stuck = np.flatnonzero((drawn == parent_ticks) & self.must_move[moving_parents])
        drawn[stuck] = axis.next(parent_ticks[stuck], steps[stuck] > 0)

        lows, highs = bounds
        drawn = np.minimum(np.maximum(drawn, lows[moving]), highs[moving])
        ticks[moving] = axis.avoid_placeholders(drawn, parent_ticks)
        return ticks


@kernel
def _at_ranks(ordered: Floats, ranks: Floats) -> Floats:
    """Interpolated between the real values. Reflecting keeps the extremes from gathering rows."""
    values = np.empty(len(ranks))
    last = len(ordered) - 1
    for row, wanted in enumerate(ranks):
        rank = min(abs(last - abs(last - np.float64(wanted))), last)
        below = int(rank)
        lower = ordered[below]
        upper = ordered[min(below + 1, last)]
        part = rank - below
        values[row] = lower * (1 - part) + upper * part if lower < upper else lower
    return values
