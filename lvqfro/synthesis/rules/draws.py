"""The published draw. Results are (columns, rows) on the normalized scale, NaN for nulls."""

import numpy as np
from scipy.special import erf, erfinv

from lvqfro.synthesis.rules.partitions import Terms
from lvqfro.table.arrays import Floats, Ints, kernel

# erfinv costs ten times a look-up, so its smooth middle is tabulated, to within 1e-7.
TABLE_REACH = 0.99
TABLE_STEPS = 1 << 13
_STEP_WIDTH = 2 * TABLE_REACH / TABLE_STEPS
_KNOTS = erfinv(np.linspace(-TABLE_REACH, TABLE_REACH, TABLE_STEPS + 1))
_SLOPES = np.sqrt(np.pi) / 2 * np.exp(_KNOTS**2) * _STEP_WIDTH
# Each row is a knot's Taylor series, in steps: its value, its slope and half its curvature.
_TABLE = np.column_stack([_KNOTS, _SLOPES, _KNOTS * _SLOPES**2])


def draw_independently(terms: Terms, chosen: Ints, gamma: Floats) -> Floats:
    """Eq. 9: invert each term's Gaussian, cut to its safety interval, at the uniform `gamma`.

    `chosen` holds each cell's term, or -1. Both are (columns, rows).
    """
    width = np.sqrt(2) * terms.sigmas
    start = erf((terms.centres - terms.lows) / width)
    end = erf((terms.centres - terms.highs) / width)
    drawn, tails = _invert(terms.offsets, terms.centres, width, start, end, chosen, gamma, _TABLE)

    # The few cells past the table's reach are finished with the exact function.
    cells = drawn.reshape(-1)
    tail_columns = tails // max(chosen.shape[1], 1)
    tail_terms = terms.offsets[tail_columns] + chosen.reshape(-1)[tails]
    exact = terms.centres[tail_terms] - width[tail_terms] * erfinv(cells[tails])
    cells[tails] = np.clip(exact, terms.lows[tail_terms], terms.highs[tail_terms])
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
    """Cells past the table's reach keep erfinv's argument. Their flat positions are returned."""
    columns, rows = chosen.shape
    drawn = np.empty((columns, rows))
    tails = np.empty(columns * rows, np.int64)
    tail_count = 0
    for column in range(columns):
        for row in range(rows):
            if chosen[column, row] < 0:
                drawn[column, row] = np.nan
                continue
            term = np.uint64(offsets[column] + chosen[column, row])
            argument = start[term] + gamma[column, row] * (end[term] - start[term])
            if abs(argument) < TABLE_REACH:
                position = (argument + TABLE_REACH) * (TABLE_STEPS / (2 * TABLE_REACH))
                nearest = int(position + 0.5)
                step = position - nearest
                knot = np.uint64(nearest)
                value = table[knot, 0]
                slope = table[knot, 1]
                half_curvature = table[knot, 2]
                inverse = value + step * (slope + step * half_curvature)
                drawn[column, row] = centres[term] - width[term] * inverse
            else:
                drawn[column, row] = argument
                tails[tail_count] = column * rows + row
                tail_count += 1
    return drawn, tails[:tail_count]
