"""What the order of a source's rows says about those that were edited beyond recognition.

Many sources keep their order from run to run. An unknown row that stands between two recognized
rows is then likely to be an earlier row that stood between the same two.
"""

from collections.abc import Iterator

import numpy as np

from lvqfro.table.arrays import Flags, Ints

ORDERED_SHARE = 0.9  # of the recognized rows follow their earlier order, if the source keeps it
# Where rows came or went between two recognized ones, we cannot tell which of the others is which.
# That is worth caution in a short stretch. A long one is a block that a rolling window replaced.
SHORT_STRETCH = 20
TURNOVER_SHARE = 0.02  # of the unknown rows


def keeps_its_order(earlier_rows: Ints) -> bool:
    """`earlier_rows` has the earlier number of each recognized row, in tonight's order."""
    rises = np.diff(earlier_rows) > 0
    return bool(len(rises) and rises.mean() >= ORDERED_SHARE)


def are_in_order(earlier_rows: Ints) -> Flags:
    """For each recognized row: whether it also stood between the two that it now stands between."""
    rises = np.diff(earlier_rows) > 0
    return np.asarray(np.append(True, rises) & np.append(rises, True))


def rows_in_their_place(
    unknown: Ints, anchors: Ints, earlier_anchors: Ints, earlier_count: int
) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of arrays: some of tonight's `unknown` rows, and an earlier row that each could be.

    `anchors` are the recognized rows, and `earlier_anchors` the numbers that they had.
    """
    following = np.searchsorted(anchors, unknown)
    before = np.maximum(following - 1, 0)
    after = np.minimum(following, len(anchors) - 1)

    # Count on from the anchor before, and back from the one after. The table's ends have only one.
    counted_on = earlier_anchors[before] + (unknown - anchors[before])
    counted_back = earlier_anchors[after] - (anchors[after] - unknown)
    is_plain = (counted_on == counted_back) & (counted_on >= 0) & (counted_on < earlier_count)
    yield unknown[is_plain], counted_on[is_plain]

    # Where the two counts disagree, the row could be any that stood between its anchors.
    # If that is common, they also agree by chance, where one row came and another went.
    stretches = earlier_anchors[after] - earlier_anchors[before] - 1
    disagrees = counted_on != counted_back
    has_turnover = disagrees.mean() > TURNOVER_SHARE
    is_open = (disagrees | has_turnover) & (stretches <= SHORT_STRETCH)
    for step in range(1, SHORT_STRETCH + 1):
        reaches = is_open & (stretches >= step)
        yield unknown[reaches], earlier_anchors[before[reaches]] + step
