"""What the joint method learns beyond the published one."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lvqfro.core.arrays import Floats, Ints
from lvqfro.core.joint import NEIGHBOURS
from lvqfro.core.neighbours import nearest_in_leaf, split_into_leaves, standardize
from lvqfro.core.push import push_away
from lvqfro.core.rules import Rows
from lvqfro.table.blocks import Mapper


class Neighbourhoods(NamedTuple):
    rows: Ints  # (members, neighbours + 1): each member, then its nearest ones
    push: Floats  # (drawn columns,) on the normalized scale


def find_neighbourhoods(
    members: Rows, inside: Floats, outside: Floats, threads: Mapper
) -> Neighbourhoods:
    """`inside` and `outside` are bounded samples of the class and of the other classes."""
    known = np.vstack([inside, outside])
    filled = np.maximum(np.count_nonzero(~np.isnan(known), axis=0), 1)
    mean = np.nansum(known, axis=0) / filled
    deviation = np.sqrt(np.nansum((known - mean) ** 2, axis=0) / filled)
    deviation[deviation < 1e-12] = 1
    points, *sides = (standardize(v, mean, deviation) for v in (members.fuzzy, inside, outside))

    leaves = split_into_leaves(points)
    search = partial(nearest_in_leaf, points, members.crisp, NEIGHBOURS)
    found = np.concatenate(list(threads(search, leaves)))
    rows = np.empty_like(found)
    rows[np.concatenate(leaves)] = found
    return Neighbourhoods(rows, push_away(*sides) * deviation)
