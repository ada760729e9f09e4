"""What the order of a source's rows says about those that were edited beyond recognition.

Many sources keep their order from run to run. An unknown row that stands between two recognized
rows is then likely to be an earlier row that stood between the same two.
"""

from collections.abc import Iterator

import numpy as np

from lvqfro.table.arrays import Flags, Ints

ORDERED_SHARE = 0.9  # of the recognized rows follow their earlier order, if the source keeps it
# In a short stretch between two recognized rows, an unknown one could be any earlier row of it.
SHORT_STRETCH = 20
# Shares of the unknown rows, whose stretches have changed in length.
TURNOVER_SHARE = 0.02  # from here on, some lengths are also equal by chance
REPLACED_SHARE = 0.6  # from here on, rows are being replaced and not edited, so places say nothing
SEAM_SHARE = 0.1  # of the rows that left at the table's end, as stores differ in size


def keeps_its_order(earlier_rows: Ints) -> bool:
    """`earlier_rows` has the earlier number of each recognized row, in tonight's order."""
    rises = np.diff(earlier_rows) > 0
    return bool(len(rises) and rises.mean() >= ORDERED_SHARE)


def are_in_order(earlier_rows: Ints) -> Flags:
    """For each recognized row: whether it also stood between the two that it now stands between."""
    rises = np.diff(earlier_rows) > 0
    return np.asarray(np.append(True, rises) & np.append(rises, True))


def are_in_step(rows: Ints, earlier_rows: Ints) -> Flags:
    """For each recognized row: whether it is as far from the one before or after it as it was."""
    is_as_far = np.diff(rows) == np.diff(earlier_rows)
    in_step = np.zeros(len(rows), bool)
    in_step[1:] |= is_as_far
    in_step[:-1] |= is_as_far
    return in_step


def rows_aged_out(anchors: Ints, earlier_anchors: Ints, count: int, earlier_count: int) -> Ints:
    """The earlier rows that have left at one end of the table, if others came at its other end."""
    growth_at_start = anchors[0] - earlier_anchors[0]
    growth_at_end = (count - anchors[-1]) - (earlier_count - earlier_anchors[-1])
    if growth_at_start < 0 < growth_at_end:
        return np.arange(-growth_at_start)
    if growth_at_end < 0 < growth_at_start:
        return np.arange(earlier_count + growth_at_end, earlier_count)
    return np.arange(0)


def may_be_at_a_seam(rows: Ints, anchors: Ints, earlier_anchors: Ints, aged_out: int) -> Flags:
    """For some of tonight's rows: whether their stretch lost rows as the table's old end did.

    In a rolling window that is sorted by store, one store's new rows stand where the next one's
    oldest rows stood, although they are no edits of those.
    """
    # The stretches before the first anchor and after the last one are no seams.
    gone_rows = np.pad(np.diff(earlier_anchors) - 1, 1)
    stretches = np.searchsorted(anchors, rows)
    return np.asarray((aged_out > 0) & (gone_rows[stretches] >= SEAM_SHARE * aged_out))


def rows_replaced_one_for_one(
    unknown: Ints, anchors: Ints, earlier_anchors: Ints
) -> tuple[Ints, Ints]:
    """The `unknown` rows in stretches that kept their length, and the rows that stood there."""
    stretches = np.searchsorted(anchors, unknown)
    kept_length = np.pad(np.diff(anchors) == np.diff(earlier_anchors), 1)
    rows = unknown[kept_length[stretches]]
    before = stretches[kept_length[stretches]] - 1
    return rows, earlier_anchors[before] + (rows - anchors[before])


def stretches_of(
    rows: Ints, earlier_rows: Ints, anchors: Ints, earlier_anchors: Ints
) -> tuple[Ints, Ints]:
    """For tonight's rows, and for earlier ones: the earlier number of the anchor before each."""
    tonights = np.append(-1, earlier_anchors)[np.searchsorted(anchors, rows)]
    in_order = np.sort(earlier_anchors)
    return tonights, np.append(-1, in_order)[np.searchsorted(in_order, earlier_rows)]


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
    shifts = np.abs(counted_on - counted_back)
    is_short = earlier_anchors[after] - earlier_anchors[before] - 1 <= SHORT_STRETCH
    has_changed = is_short & (shifts > 0)
    if has_changed.mean() > REPLACED_SHARE and not _fill_the_gaps(anchors, earlier_anchors):
        return

    # Each row could be the earlier ones from `firsts` to `lasts`, which is often just one.
    is_inside = before != after
    is_open = is_inside & is_short & (has_changed | (has_changed.mean() > TURNOVER_SHARE))
    firsts = np.where(is_open, earlier_anchors[before] + 1, np.minimum(counted_on, counted_back))
    lasts = np.where(is_open, earlier_anchors[after] - 1, np.maximum(counted_on, counted_back))
    firsts = np.where(is_inside, np.maximum(firsts, earlier_anchors[before] + 1), firsts)
    lasts = np.where(is_inside, np.minimum(lasts, earlier_anchors[after] - 1), lasts)
    for step in range(SHORT_STRETCH):
        earlier_rows = firsts + step
        exists = (earlier_rows >= 0) & (earlier_rows < earlier_count)
        could_be = exists & (earlier_rows <= lasts)
        yield unknown[could_be], earlier_rows[could_be]


def _fill_the_gaps(anchors: Ints, earlier_anchors: Ints) -> bool:
    """Whether most gone rows have an unknown row in their stretch, as edits among inserts do."""
    gone_rows = np.maximum(np.diff(earlier_anchors) - 1, 0)
    has_unknown_rows = np.diff(anchors) > 1
    return bool(gone_rows[has_unknown_rows].sum() > REPLACED_SHARE * gone_rows.sum())
