"""The joint draw. Results are (columns, rows) on the normalized scale, NaN for nulls."""

import numpy as np
from scipy.special import ndtri

from lvqfro.table.arrays import Floats, Ints, kernel

NEIGHBOURS = 10
_ROWS = NEIGHBOURS + 1  # with the parent; a constant, so that the compiler unrolls the mixing
_FLOATS_PER_CACHE_LINE = 8
# Sixteen random bits pick a standard normal value, five times faster than drawing one.
_PICKS = 1 << 16
_NORMALS = ndtri((np.arange(_PICKS) + 0.5) / _PICKS).astype(np.float32)
# Each cell rolls a random byte, and moves if the roll is low enough.
_HIGHEST_ROLL = 255


def draw_jointly(
    values: Floats,
    neighbours: Ints,
    push: Floats,
    spread: float,
    redraw: float,
    parents: Ints,
    rng: np.random.Generator,
) -> Floats:
    """Draw from a Gaussian with each parent's neighbourhood's covariance, around its pushed mean.

    Mixing the neighbours' deviations keeps their correlations without a covariance matrix. The
    share `redraw` of the cells moves, and at least one per row; the others keep the parent's value.

    `values` is (the class's rows, columns). `neighbours` and `parents` hold positions in it.
    """
    rows = len(parents)
    columns = values.shape[1]
    picks = _random_bits(rng, rows * _ROWS, np.uint16).reshape(rows, _ROWS)
    rolls = _random_bits(rng, rows * columns, np.uint8).reshape(rows, columns)
    redrawn_up_to = int(redraw * _HIGHEST_ROLL)
    return _mix(values, neighbours, push, parents, _NORMALS, picks, rolls, spread, redrawn_up_to)


def _random_bits(rng: np.random.Generator, count: int, kind: type[np.uint8 | np.uint16]) -> Ints:
    """Random integers, cut from the generator's raw words of eight bytes."""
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
    rolls: Ints,
    spread: float,
    redrawn_up_to: int,
) -> Floats:
    """`parents` is sorted, so each neighbourhood is prepared once."""
    columns = values.shape[1]
    count = neighbours.shape[1]
    reach = spread / np.sqrt(max(count - 1, 1))
    drawn = np.empty((columns, len(parents)))

    # These describe the current parent's neighbourhood.
    parent_values = np.empty(columns)
    centre = np.empty(columns)  # as an offset from the parent
    deviations = np.zeros((_ROWS, columns))
    null_mask = np.empty(columns, np.uint8)  # turns a null's roll into the highest
    # These describe the current new row.
    factors = np.empty(_ROWS)
    point = np.empty(columns)

    for row, parent in enumerate(parents):
        if row == 0 or parent != parents[row - 1]:
            for column in range(columns):
                parent_values[column] = values[parent, column]
                centre[column] = 0
                null_mask[column] = _HIGHEST_ROLL if np.isnan(values[parent, column]) else 0

            # Touching all the neighbours first lets the memory fetch them side by side.
            for column in range(0, columns, _FLOATS_PER_CACHE_LINE):
                for place in range(count):
                    deviations[place, column] = values[neighbours[parent, place], column]

            # The deviations are first taken from the parent, and then from their own mean.
            for place in range(count):
                neighbour = neighbours[parent, place]
                for column in range(columns):
                    offset = values[neighbour, column] - parent_values[column]
                    deviations[place, column] = 0.0 if np.isnan(offset) else offset
                    centre[column] += deviations[place, column] * (1 / count)
            for place in range(count):
                for column in range(columns):
                    deviations[place, column] = (deviations[place, column] - centre[column]) * reach

            # The push is at most one standard deviation. A longer one would take new rows outside
            # the spread of the real ones.
            for column in range(columns):
                variance = 0.0
                for place in range(_ROWS):
                    variance += deviations[place, column] ** 2
                bound = np.sqrt(variance)
                bounded_push = min(max(spread * push[column], -bound), bound)
                centre[column] = spread * centre[column] + bounded_push

        for place in range(_ROWS):
            factors[place] = normals[picks[row, place]]

        # Every row moves at least one cell: that with the lowest roll, which cannot be a null.
        lowest_roll = _HIGHEST_ROLL
        for column in range(columns):
            lowest_roll = min(lowest_roll, rolls[row, column] | null_mask[column])
        limit = max(redrawn_up_to, lowest_roll)

        # A cell's step is the centre, plus a random mix of the neighbours' deviations.
        for column in range(columns):
            step = centre[column]
            for place in range(_ROWS):
                step += factors[place] * deviations[place, column]
            moves = rolls[row, column] <= limit
            point[column] = parent_values[column] + step * moves
        for column in range(columns):
            drawn[column, row] = point[column]
    return drawn
