"""The joint draw. Results are (columns, rows) on the normalized scale, NaN for nulls."""

import numpy as np
from scipy.special import ndtri

from lvqfro.table.arrays import Floats, Ints, kernel

NEIGHBOURS = 10
_ROWS = NEIGHBOURS + 1  # with the parent; a constant, so that the compiler unrolls the mixing
_FLOATS_PER_CACHE_LINE = 8
# Sixteen random bits pick a standard normal value, five times faster than drawing one.
_NORMALS = ndtri((np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.float32)


def draw_jointly(
    values: Floats,
    neighbours: Ints,
    push: Floats,
    spread: float,
    redraw: float,
    parents: Ints,
    rng: np.random.Generator,
) -> Floats:
    """A Gaussian with each parent's neighbourhood's covariance, around its pushed mean.

    Mixing the neighbours' deviations keeps their correlations without a covariance matrix. The
    share `redraw` of the cells moves, and at least one per row; the others keep the parent's value.
    """
    rows = len(parents)
    columns = values.shape[1]
    picks = _random_bits(rng, rows * _ROWS, np.uint16).reshape(rows, _ROWS)
    tickets = _random_bits(rng, rows * columns, np.uint8).reshape(rows, columns)
    return _mix(
        values, neighbours, push, parents, _NORMALS, picks, tickets, spread, int(redraw * 255)
    )


def _random_bits(rng: np.random.Generator, count: int, kind: type[np.uint8 | np.uint16]) -> Ints:
    words = count * np.dtype(kind).itemsize // 8 + 1
    return np.asarray(rng.bit_generator.random_raw(words).view(kind)[:count])


@kernel
def _mix(
    values: Floats,
    neighbours: Ints,
    push: Floats,
    parents: Ints,
    normals: Floats,
    picks: Ints,
    tickets: Ints,
    spread: float,
    redrawn_up_to: int,
) -> Floats:
    """`parents` is sorted, so each neighbourhood is prepared once."""
    columns = values.shape[1]
    count = neighbours.shape[1]
    drawn = np.empty((columns, len(parents)))
    deviations = np.zeros((_ROWS, columns))
    own = np.empty(columns)
    centre = np.empty(columns)
    point = np.empty(columns)
    z = np.empty(_ROWS)
    is_null = np.empty(columns, np.uint8)  # every row moves one cell, which cannot be a null
    reach = spread / np.sqrt(max(count - 1, 1))
    for row, parent in enumerate(parents):
        if row == 0 or parent != parents[row - 1]:
            for c in range(columns):
                own[c] = values[parent, c]
                centre[c] = 0
                is_null[c] = 255 * np.isnan(values[parent, c])
            # Touching all the neighbours first lets the memory fetch them side by side.
            for c in range(0, columns, _FLOATS_PER_CACHE_LINE):
                for n in range(count):
                    deviations[n, c] = values[neighbours[parent, n], c]
            for n in range(count):
                other = neighbours[parent, n]
                for c in range(columns):
                    offset = values[other, c] - own[c]
                    deviations[n, c] = 0.0 if np.isnan(offset) else offset
                    centre[c] += deviations[n, c] * (1 / count)
            for n in range(count):
                for c in range(columns):
                    deviations[n, c] = (deviations[n, c] - centre[c]) * reach
            for c in range(columns):
                variance = 0.0
                for n in range(_ROWS):
                    variance += deviations[n, c] ** 2
                # A longer push would take new rows outside the spread of the real ones.
                bound = np.sqrt(variance)
                centre[c] = spread * centre[c] + min(max(spread * push[c], -bound), bound)
        for n in range(_ROWS):
            z[n] = normals[picks[row, n]]
        lowest = 255
        for c in range(columns):
            lowest = min(lowest, tickets[row, c] | is_null[c])
        limit = max(redrawn_up_to, lowest)
        for c in range(columns):
            step = centre[c]
            for n in range(_ROWS):
                step += z[n] * deviations[n, c]
            point[c] = own[c] + step * (tickets[row, c] <= limit)
        for c in range(columns):
            drawn[c, row] = point[c]
    return drawn
