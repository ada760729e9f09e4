"""Recombining a parent with its neighbours: which real row each part of a new row comes from.

A *level* is one category of one column. Row numbers are teacher rows.
"""

from typing import NamedTuple

import numpy as np

from lvqfro.table.arrays import Flags, Ints, kernel

REMEMBERED_LEVELS = 2_048  # among the commonest, each pair is looked up only once
SEEN = 1
UNSEEN = 2


class Levels(NamedTuple):
    """The real rows' categories, indexed so as to tell whether some row holds a pair of them."""

    of_row: Ints  # (rows, categorical columns); numbered through all columns, commonest first
    rows: Ints  # the rows of level n are rows[starts[n] : starts[n + 1]]
    starts: Ints
    pairs: Ints  # SEEN, UNSEEN, or 0 until it is first asked for

    @classmethod
    def of(cls, codes: Ints) -> "Levels":
        """`codes` count from 0 in each column."""
        sizes = codes.max(axis=0, initial=0) + 1
        numbers = codes + (np.cumsum(sizes) - sizes)
        counts = np.bincount(numbers.ravel())
        commonest = np.argsort(-counts, kind="stable")
        of_row = np.ascontiguousarray(np.argsort(commonest)[numbers], np.int32)
        rows = np.argsort(of_row.ravel(), kind="stable") // max(codes.shape[1], 1)
        remembered = min(len(counts), REMEMBERED_LEVELS)
        pairs = np.zeros((remembered, remembered), np.int8)
        return cls(of_row, rows, np.append(0, np.cumsum(counts[commonest])), pairs)


class Bundles(NamedTuple):
    """The parts of a row that move whole. The matrices are (real rows, bundles)."""

    states: Ints  # a bundle comes only from a row with the parent's nulls and placeholders in it
    must_move: Flags  # from this parent, a new row may not keep the bundle
    barred: Flags  # nor take it from this neighbour
    donated: Flags  # (bundles,) those that always come from the donor
    starts: Ints  # bundle n has the categorical columns starts[n] to starts[n + 1]


@kernel
def recombine(
    lenders: Ints, borrows: Flags, picks: Ints, bundles: Bundles, levels: Levels
) -> tuple[Ints, Flags]:
    """Each candidate's real row per bundle, and whether it got all that it had to.

    A row of `lenders` is a parent, its neighbours and last a donor. A bundle is taken from the
    neighbour in `picks` where `borrows` is set, unless that makes an unseen pair of categories.
    """
    count = len(lenders)
    last = lenders.shape[1] - 1
    sources = np.empty(borrows.shape, np.int32)
    complete = np.ones(count, np.bool_)
    row = np.empty(levels.of_row.shape[1], np.int32)
    states = bundles.states
    starts = bundles.starts
    of_row = levels.of_row
    for n in range(count):
        parent = lenders[n, 0]
        for bundle in range(borrows.shape[1]):
            sources[n, bundle] = parent
        for column in range(len(row)):
            row[column] = of_row[parent, column]
        for bundle in range(borrows.shape[1]):
            donated = bundles.donated[bundle]
            needed = donated or bundles.must_move[parent, bundle]
            if not (needed or borrows[n, bundle]):
                continue
            # A bundle that has to move tries each lender in turn, and the donor last.
            moved = False
            tries = last if needed and not donated else 1
            for attempt in range(tries):
                place = 1 + (picks[n, bundle] + attempt) % max(last - 1, 1)
                source = lenders[n, last if donated or attempt == last - 1 else place]
                if (
                    bundles.barred[source, bundle]
                    or states[source, bundle] != states[parent, bundle]
                ):
                    continue
                first = starts[bundle]
                end = starts[bundle + 1]
                if first == end or _pairs_occur(row, source, first, end, levels):
                    for column in range(first, end):
                        row[column] = of_row[source, column]
                    sources[n, bundle] = source
                    moved = True
                    break
            if needed and not moved:
                complete[n] = False
                break
    return sources, complete


@kernel
def _pairs_occur(row: Ints, source: int, first: int, end: int, levels: Levels) -> bool:
    """Whether the source's categories in these columns occur beside each other one of the row."""
    of_row, rows, starts, pairs = levels
    for column in range(first, end):
        level = of_row[source, column]
        for other in range(len(row) if level != row[column] else 0):
            if first <= other < end or of_row[source, other] == row[other]:
                continue
            # Look through the rows of the rarer category, and remember the answer.
            rarer = max(level, row[other])
            commoner = min(level, row[other])
            known = pairs[rarer, commoner] if rarer < len(pairs) else 0
            if not known:
                place = column if commoner == level else other
                known = UNSEEN
                for at in range(starts[rarer], starts[rarer + 1]):
                    if of_row[rows[at], place] == commoner:
                        known = SEEN
                        break
                if rarer < len(pairs):
                    pairs[rarer, commoner] = known
            if known == UNSEEN:
                return False
    return True
