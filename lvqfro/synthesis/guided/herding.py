"""Herding: choosing one candidate per parent, so that the chosen rows are distributed as wanted.

Rows are described by the bins that they fall into. Each choice makes up for the earlier ones.
"""

import numpy as np

from lvqfro.table.arrays import Floats, Ints, kernel

PASSES = 3  # the later ones reconsider each choice beside all the others


@kernel
def herd(
    bins: Ints, costs: Floats, starts: Ints, owed: Ints, excess: Floats, weights: Floats
) -> Ints:
    """Each parent's candidate, to keep the sum of weights × excess² and of the costs low.

    Parent n has the candidates starts[n] to starts[n + 1], which are rows of `bins` and `costs`. It
    should fill the bins owed[n]. `excess` has each bin's chosen rows less its owed ones.
    It is updated in place.
    """
    chosen = np.full(len(owed), -1)
    for _ in range(PASSES):
        for parent in range(len(owed)):
            # Take back the earlier choice. Before there is one, the parent's own bins are short.
            for place in owed[parent] if chosen[parent] < 0 else bins[chosen[parent]]:
                excess[place] -= 1

            least = np.inf
            for candidate in range(starts[parent], starts[parent + 1]):
                cost = costs[candidate]
                for place in bins[candidate]:
                    cost += weights[place] * (2 * excess[place] + 1)  # by which excess² would grow
                if cost < least:
                    least = cost
                    chosen[parent] = candidate

            for place in bins[chosen[parent]]:
                excess[place] += 1
    return chosen
