"""Favours, by which thinning keeps some rows more often than others.

A row with a favour of 2 stays twice as often as the average row of its class.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.picking import scramble

MOST_FAVOUR = 3  # so only a shortlist of this many times the kept rows has to be scored
# The root mean square of the log of new over earlier favours. A model that is fitted again to much
# the same rows stays under this.
MOST_CHANGE = 0.4
RATE_ROUNDS = 10
FAVOURS_SCHEMA = pa.schema({"priority": pa.uint32(), "favour": pa.float32()})

Favours = Callable[[pa.Table], Floats]  # gives each row's. It must pickle, to reach Dask's workers


def steadied(favours: Floats, priorities: Ints, earlier: pa.Table | None) -> Floats:
    """Tonight's favours, but the earlier one for each row that had one, known by its priority.

    If the two no longer agree on the whole, as when a column was dropped, all are tonight's.
    """
    if not earlier:
        return favours
    known = earlier["priority"].to_numpy()
    nearest = np.searchsorted(known, priorities).clip(max=len(known) - 1)
    is_known = known[nearest] == priorities
    remembered = earlier["favour"].to_numpy()[nearest]
    changes = np.log(favours[is_known] / remembered[is_known])
    if np.sum(changes**2) > MOST_CHANGE**2 * len(changes):
        return favours
    return np.where(is_known, remembered, favours)


def thin_sample(
    rows: pa.Table, labels: Ints, weights: Floats, shares: Floats, favours: Favours | None
) -> tuple[Ints, Floats]:
    """Thin a weighted sample as its table is thinned, which keeps `shares` of each class.

    Only the largest class has a share under 1. This gives the places of the rows that stay, and
    how many kept rows each stands for.
    """
    stands_for = weights * shares[labels]
    thinned = np.flatnonzero(shares[labels] < 1)
    if favours and len(thinned):
        # Batch by batch, as other models are being fitted in the same memory.
        by_batch = map(favours, BlockTable.from_arrow(rows).batches())
        row_favours = np.concatenate(list(by_batch))[thinned]
        rates = _rates(row_favours, weights[thinned], shares.min())
        stands_for[thinned] = weights[thinned] * rates

    # A row that stands for less than one stays that often: whenever their sum passes a whole row.
    stays = np.ones(len(labels), bool)
    shuffled = thinned[np.argsort(scramble(thinned, 0))]
    rows_so_far = np.ceil(np.cumsum(stands_for[shuffled].clip(max=1)))
    stays[shuffled] = np.diff(rows_so_far, prepend=0) > 0
    return np.flatnonzero(stays), stands_for[stays].clip(min=1)


def _rates(favours: Floats, weights: Floats, share: float) -> Floats:
    """Each row's chance to stay, such that `share` of all do."""
    highest = min(MOST_FAVOUR * share, 1)
    # Each round gives the others what the rows at the highest rate cannot take.
    rates = favours
    for _ in range(RATE_ROUNDS):
        rates = np.minimum(rates * share / np.average(rates, weights=weights), highest)
    return rates
