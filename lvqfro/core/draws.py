"""New values on the normalized scale. Results are (columns, rows), NaN where a parent is empty."""

import numpy as np
from scipy.special import erf, erfinv

from lvqfro.core.arrays import Floats, Ints, kernel
from lvqfro.core.partitions import Terms

# erfinv costs ten times a look-up, so its smooth middle is tabulated, to within 1e-7.
TABLE_REACH = 0.99
TABLE_STEPS = 1 << 13
_KNOTS = erfinv(np.linspace(-TABLE_REACH, TABLE_REACH, TABLE_STEPS + 1))
_SLOPES = np.sqrt(np.pi) / 2 * np.exp(_KNOTS**2) * (2 * TABLE_REACH / TABLE_STEPS)
# Per knot: value, slope and half the curvature, in steps.
_TABLE = np.column_stack([_KNOTS, _SLOPES, _KNOTS * _SLOPES**2])


def draw_independently(terms: Terms, chosen: Ints, gamma: Floats) -> Floats:
    """Eq. 9: invert each term's Gaussian, cut to its safety interval, at the uniform `gamma`.

    `chosen` holds each cell's term, or -1. Both are (columns, rows).
    """
    width = np.sqrt(2) * terms.sigmas
    start = erf((terms.centres - terms.lows) / width)
    end = erf((terms.centres - terms.highs) / width)
    drawn, tails = _invert(terms.offsets, terms.centres, width, start, end, chosen, gamma, _TABLE)
    cells = drawn.reshape(-1)
    term = terms.offsets[tails // max(chosen.shape[1], 1)] + chosen.reshape(-1)[tails]
    exact = terms.centres[term] - width[term] * erfinv(cells[tails])
    cells[tails] = np.clip(exact, terms.lows[term], terms.highs[term])
    return drawn


@kernel
def _invert(
    offsets: Ints,
    centres: Floats,
    width: Floats,
    start: Floats,
    end: Floats,
    chosen: Ints,
    gamma: Floats,
    table: Floats,
) -> tuple[Floats, Ints]:
    """Cells past the table's reach keep erfinv's argument, and their positions are returned."""
    columns, rows = chosen.shape
    drawn, tails, found = np.empty((columns, rows)), np.empty(columns * rows, np.int64), 0
    for column in range(columns):
        for row in range(rows):
            if chosen[column, row] < 0:
                drawn[column, row] = np.nan
                continue
            term = np.uint64(offsets[column] + chosen[column, row])
            argument = start[term] + gamma[column, row] * (end[term] - start[term])
            if abs(argument) < TABLE_REACH:
                position = (argument + TABLE_REACH) * (TABLE_STEPS / (2 * TABLE_REACH))
                knot = int(position + 0.5)
                step, k = position - knot, np.uint64(knot)
                inverse = table[k, 0] + step * (table[k, 1] + step * table[k, 2])
                drawn[column, row] = centres[term] - width[term] * inverse
            else:
                drawn[column, row], tails[found] = argument, column * rows + row
                found += 1
    return drawn, tails[:found]


@kernel
def draw_jointly(
    values: Floats,
    neighbours: Ints,
    push: Floats,
    parents: Ints,
    normals: Floats,
    lots: Ints,
    spread: float,
    redraw: float,
) -> Floats:
    """A Gaussian with each parent's neighbourhood's covariance, around its pushed mean.

    Mixing the neighbours' deviations by `normals` (rows, neighbours) keeps their correlations
    without a covariance matrix. `lots` (rows, columns) are random bytes that choose the share
    `redraw` of the cells, and at least one per row; the others keep the parent's value.
    `parents` is sorted, so a neighbourhood is prepared once.
    """
    columns, count = values.shape[1], neighbours.shape[1]
    drawn = np.empty((columns, len(parents)))
    centre, deviations, point = np.empty(columns), np.empty((count, columns)), np.empty(columns)
    reach, winning = spread / np.sqrt(max(count - 1, 1)), int(redraw * 255)
    for row, parent in enumerate(parents):
        own = values[parent]
        if row == 0 or parent != parents[row - 1]:
            centre[:] = 0
            for n in range(count):
                other = values[neighbours[parent, n]]
                for c in range(columns):
                    offset = other[c] - own[c]
                    deviations[n, c] = 0.0 if np.isnan(offset) else offset
                    centre[c] += deviations[n, c] * (1 / count)
            for n in range(count):
                for c in range(columns):
                    deviations[n, c] = (deviations[n, c] - centre[c]) * reach
            for c in range(columns):
                centre[c] = spread * (centre[c] + push[c])
        lowest = 255
        for c in range(columns):
            point[c] = centre[c]
            lowest = min(lowest, 255 if np.isnan(own[c]) else lots[row, c])
        for n in range(count):
            normal = normals[row, n]
            for c in range(columns):
                point[c] += normal * deviations[n, c]
        limit = max(winning, lowest)
        for c in range(columns):
            drawn[c, row] = own[c] + point[c] * (lots[row, c] <= limit)
    return drawn
