"""Choosing one candidate per slot, so that the chosen rows together are distributed as wanted.

Rows are described by the bins that they fall into. Each choice makes up for the earlier ones.
"""

import numpy as np

from lvqfro.table.arrays import Floats, Ints, kernel

PASSES = 3  # the later ones reconsider each choice beside all the others


@kernel
def herd(
    bins: Ints,
    costs: Floats,
    starts: Ints,
    owed: Ints,
    excess: Floats,
    weights: Floats,
) -> Ints:
    """Each slot's candidate, to keep the sum of weights × excess² and of the costs low.

    Slot n has the candidates starts[n] to starts[n + 1], which are rows of `bins` and `costs`, and
    should fill the bins owed[n]. `excess`, the chosen rows less the owed ones, is updated.
    """
    chosen = np.full(len(owed), -1)
    for _ in range(PASSES):
        for slot in range(len(owed)):
            for place in owed[slot] if chosen[slot] < 0 else bins[chosen[slot]]:
                excess[place] -= 1
            least = np.inf
            for candidate in range(starts[slot], starts[slot + 1]):
                cost = costs[candidate]
                for place in bins[candidate]:
                    cost += weights[place] * (2 * excess[place] + 1)
                if cost < least:
                    least = cost
                    chosen[slot] = candidate
            for place in bins[chosen[slot]]:
                excess[place] += 1
    return chosen
