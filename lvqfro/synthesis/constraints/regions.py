"""The region that real rows occupy in each pair of columns, so that new rows can stay inside it.

A region needs no formula. It has holes, such as "no boat, but a boat's age", and edges, such as
"nobody has been a member for longer than they have been an adult". Only a place where independent
columns would have put many rows counts as outside.

Here `columns` has the shape (columns, rows). A category is a code from 0, and a null is NaN.
"""

from dataclasses import dataclass
from itertools import combinations, groupby, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from lvqfro.table.arrays import Flags, Floats, Ints

MOST_ROWS = 20_000
LEAST_ROWS = 1_000
ROW_PAIRS = 50_000_000  # rows × pairs of columns, which bounds the work on wide tables
COLUMNS_AT_ONCE = 100  # the work is quadratic in this, so a pair's columns must lie near each other

BINS = 12  # of a number column, with equally many rows each
COMMON_CATEGORIES = 50  # rarer ones share a bin
EXPECTED_ROWS = 6  # that independent columns would put in a place, for its emptiness to count
MOST_PAIRS_WITH_HOLES = 300

SCREENED_ROWS = 2_000  # on which we look for the corners that are worth tracing
CORNER_SHAPES = ((0.15, 0.15), (0.08, 0.4), (0.4, 0.08), (0.4, 0.4))  # as shares of the two columns
SPARSE_FILLING = 0.3
LEAST_CUT = 0.02  # the share of shuffled rows that an edge must cut off
TYPO_SHARE = 0.004  # of the real rows, that may lie beyond an edge
TYPO_ROWS = 25  # that independent columns would put in the area that one typo opens up
MOST_EDGES = 40  # each discards a few good rows too
TRACED_CORNERS = MOST_EDGES * 3 // 2  # some turn out to cut off too little


class Corner(NamedTuple):
    """Two columns and their signs, as in `Edge`."""

    first: int
    second: int
    x_sign: int
    y_sign: int


class Holes(NamedTuple):
    first: int  # a column's position
    second: int
    is_empty: Flags  # (bins of the first, bins of the second)
    share: float  # of shuffled rows that would fall into them


class Edge(NamedTuple):
    """A rising line through the points (`x`, `y`), which real rows do not exceed.

    `x` and `y` are two columns, each with a sign that turns the empty corner to the top left.
    """

    first: int
    second: int
    x_sign: int
    y_sign: int
    x: Floats
    y: Floats
    share: float  # of shuffled rows that would lie beyond it

    def is_crossed(self, columns: Floats, parents: Floats) -> Flags:
        """For each row, whether it lies beyond the edge, and further out than its parent."""
        return np.asarray(self._excess(columns) > np.fmax(self._excess(parents), 0))

    def _excess(self, columns: Floats) -> Floats:
        x = self.x_sign * columns[self.first]
        y = self.y_sign * columns[self.second]
        return np.asarray(y - np.interp(x, self.x, self.y))


@dataclass(frozen=True)
class Regions:
    bin_edges: list[Floats]  # by column
    holes: list[Holes]
    edges: list[Edge]

    @classmethod
    def learn(cls, columns: Floats, is_category: Flags) -> "Regions":
        """Categories are numbered from the commonest."""
        pairs: list[tuple[int, int]] = []
        for start in range(0, len(columns), COLUMNS_AT_ONCE):
            stop = min(start + COLUMNS_AT_ONCE, len(columns))
            pairs += combinations(range(start, stop), 2)
        # Recombining never makes an unseen pair of categories.
        pairs = [(a, b) for a, b in pairs if not (is_category[a] and is_category[b])]
        number_pairs = [(a, b) for a, b in pairs if not (is_category[a] or is_category[b])]

        size = np.clip(ROW_PAIRS // max(len(pairs), 1), LEAST_ROWS, MOST_ROWS)
        rows = np.random.default_rng(0).permutation(columns.shape[1])[:size]
        columns = np.ascontiguousarray(columns[:, rows])

        bin_edges = list(map(_bin_edges, columns, is_category))
        holes = _find_holes(columns, bin_edges, pairs)
        return cls(bin_edges, holes, _find_edges(columns, number_pairs))

    def contain(self, columns: Floats, parents: Floats) -> Flags:
        """For each row, whether it is inside every region, or no further out than its parent."""
        is_inside = np.ones(columns.shape[1], bool)
        used = {column for holes in self.holes for column in (holes.first, holes.second)}
        bins = {column: _bins(columns[column], self.bin_edges[column]) for column in used}
        for first, second, is_empty, _ in self.holes:
            places = bins[first] * is_empty.shape[1] + bins[second]
            rows = np.flatnonzero(is_empty.ravel().take(places))
            if len(rows):
                # A real row that the search did not see may lie in a hole itself.
                first_bins = _bins(parents[first, rows], self.bin_edges[first])
                second_bins = _bins(parents[second, rows], self.bin_edges[second])
                parent_places = first_bins * is_empty.shape[1] + second_bins
                is_inside[rows] &= places[rows] == parent_places
        for edge in self.edges:
            is_inside &= ~edge.is_crossed(columns, parents)
        return is_inside


def _bin_edges(values: Floats, is_category: bool) -> Floats:
    """Each bin ends with an edge. A value that fills a bin, as zero may, is alone in it."""
    known = values[~np.isnan(values)]
    if is_category:
        return np.unique(known)[:COMMON_CATEGORIES]
    if not len(known):
        return known
    quantiles = np.quantile(known, np.arange(BINS + 1) / BINS, method="lower")
    edges, repeats = np.unique(quantiles, return_counts=True)
    below_common_values = np.nextafter(edges[repeats > 1], -np.inf)
    return np.union1d(np.unique(quantiles[1:-1]), below_common_values)


def _bins(values: Floats, edges: Floats) -> Ints:
    """Nulls are in bin 0."""
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))


def _find_holes(
    columns: Floats, bin_edges: list[Floats], pairs: list[tuple[int, int]]
) -> list[Holes]:
    rows = columns.shape[1]
    bins = list(map(_bins, columns, bin_edges))
    sizes = [len(edges) + 2 for edges in bin_edges]  # with bins for nulls and past the last edge
    shares = [
        np.bincount(column_bins, minlength=size) / rows
        for column_bins, size in zip(bins, sizes, strict=True)
    ]
    all_holes = []
    for first, second in pairs:
        by_chance = np.outer(shares[first], shares[second])
        places = bins[first] * sizes[second] + bins[second]
        counts = np.bincount(places, minlength=by_chance.size).reshape(by_chance.shape)
        is_empty = (counts == 0) & (by_chance * rows >= EXPECTED_ROWS)
        if is_empty.any():
            all_holes.append(Holes(first, second, is_empty, by_chance[is_empty].sum()))
    all_holes.sort(key=lambda holes: holes.share, reverse=True)
    return all_holes[:MOST_PAIRS_WITH_HOLES]


def _find_edges(columns: Floats, pairs: list[tuple[int, int]]) -> list[Edge]:
    corners = []
    for block, in_block in groupby(pairs, key=lambda pair: pair[0] // COLUMNS_AT_ONCE):
        start = block * COLUMNS_AT_ONCE
        screened = columns[start : start + COLUMNS_AT_ONCE, :SCREENED_ROWS]
        corners += _sparse_corners(screened, list(in_block), start)
    corners.sort()  # the emptiest come first

    edges = [_trace_edge(columns, corner) for _, corner in corners[:TRACED_CORNERS]]
    edges = [edge for edge in edges if edge.share >= LEAST_CUT]
    edges.sort(key=lambda edge: edge.share, reverse=True)
    return edges[:MOST_EDGES]


def _sparse_corners(
    columns: Floats, pairs: list[tuple[int, int]], start: int
) -> list[tuple[float, Corner]]:
    """The corners that hold few rows, and how full each is. `columns` begin at column `start`."""
    ranks = pd.DataFrame(columns.T).rank(pct=True).to_numpy(np.float32)  # (rows, columns)
    is_known = (~np.isnan(ranks)).astype(np.float32)
    firsts, seconds = np.array(pairs).T - start

    def count_rows(in_first: Floats, in_second: Floats) -> Floats:
        """By pair, the rows that are flagged in both of its columns."""
        return np.asarray((in_first.T @ in_second)[firsts, seconds])

    rows = np.maximum(count_rows(is_known, is_known), 1)
    corners = []
    for x_sign, y_sign in product((1, -1), repeat=2):
        from_left = ranks if x_sign > 0 else 1 - ranks
        from_top = 1 - ranks if y_sign > 0 else ranks
        fillings = []  # for each shape of corner: its rows, over those that chance would give it
        for width, height in CORNER_SHAPES:
            is_left = (from_left <= width).astype(np.float32)
            is_top = (from_top <= height).astype(np.float32)
            observed = count_rows(is_left, is_top)
            expected = count_rows(is_left, is_known) * count_rows(is_known, is_top) / rows
            fillings.append((observed + 1) / (expected + 1))
        for pair in np.flatnonzero(np.min(fillings, axis=0) < SPARSE_FILLING):
            filling = sum(of_shape[pair] for of_shape in fillings)
            first, second = pairs[pair]
            corners.append((filling, Corner(first, second, x_sign, y_sign)))
    return corners


def _trace_edge(columns: Floats, corner: Corner) -> Edge:
    first, second, x_sign, y_sign = corner
    is_known = ~np.isnan(columns[first]) & ~np.isnan(columns[second])
    x = x_sign * columns[first, is_known]
    y = y_sign * columns[second, is_known]
    rows = len(x)
    order = np.argsort(x)
    x = x[order]
    y = y[order]
    all_x = x
    all_y = np.sort(y)

    typos_left = int(TYPO_SHARE * rows)
    while True:
        # A step is a row that is higher than all rows to its left, and the highest at its own x.
        highest_before = np.maximum.accumulate(np.append(-np.inf, y[:-1]))
        steps = np.flatnonzero(y > highest_before)
        steps = steps[np.diff(x[steps], append=np.inf) > 0]

        # Measured in shares of the rows, an area is the share that independent columns put in it.
        left = np.searchsorted(all_x, x[steps]) / max(rows, 1)
        top = np.searchsorted(all_y, y[steps], "right") / max(rows, 1)
        widths = np.diff(left, append=1)
        areas = widths * np.diff(top, prepend=0)

        # A step that alone opens up a large area is more likely a typo than a part of the edge.
        large_areas = np.count_nonzero(areas * rows >= TYPO_ROWS)
        largest_first = steps[np.argsort(-areas)]
        typos = largest_first[: min(large_areas, typos_left)]
        if not len(typos):
            break
        typos_left -= len(typos)
        x = np.delete(x, typos)
        y = np.delete(y, typos)

    # Even independent columns leave a few rows' worth of a corner empty.
    share = widths @ (1 - top) - EXPECTED_ROWS / max(rows, 1)
    return Edge(first, second, x_sign, y_sign, x[steps], y[steps], float(share))
