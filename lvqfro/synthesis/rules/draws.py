"""The published draw. Results are (columns, rows) on the normalized scale, NaN for nulls."""

import numpy as np
from scipy.special import erf, erfinv

from lvqfro.synthesis.rules.partitions import Terms
from lvqfro.table.arrays import Floats, Ints, kernel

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
    drawn = np.empty((columns, rows))
    tails = np.empty(columns * rows, np.int64)
    found = 0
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
                step = position - knot
                k = np.uint64(knot)
                inverse = table[k, 0] + step * (table[k, 1] + step * table[k, 2])
                drawn[column, row] = centres[term] - width[term] * inverse
            else:
                drawn[column, row] = argument
                tails[found] = column * rows + row
                found += 1
    return drawn, tails[:found]
