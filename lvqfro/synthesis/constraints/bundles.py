"""The columns that must move together when a new row takes cells from another real row."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lvqfro.table.arrays import Ints

NEARLY_ZERO = 1e-6


def bundle_columns(names: Sequence[str], bonds: Sequence[Sequence[str]]) -> list[list[str]]:
    """The names in groups, such that each bond's columns are in one."""
    places = {name: place for place, name in enumerate(names)}
    links = [(places[bond[0]], places[name]) for bond in bonds for name in bond]
    starts, ends = np.array(links, np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (starts, ends)), shape=(len(names), len(names)))
    count, group_of = connected_components(graph, directed=False)
    groups: list[list[str]] = [[] for _ in range(count)]
    for name, group in zip(names, group_of, strict=True):
        groups[group].append(name)
    return groups


def one_hot_groups(codes: Mapping[str, Ints]) -> list[list[str]]:
    """Columns of two values that are linearly dependent, as flags that add up to 1 are.

    Where one flag of the group was dropped, it is enough that each pair of values is a seen one.
    """
    names = [name for name, column in codes.items() if column.max() - column.min() == 1]
    if len(names) < 3:
        return []
    # The shape is (columns, rows).
    flags = np.array([codes[name] > codes[name].min() for name in names], np.float32)

    # A direction without variance is a weighted sum of flags that is the same in every row.
    sums = flags.sum(axis=1, dtype=np.float64)
    scatter = flags @ flags.T - np.outer(sums, sums) / flags.shape[1]
    variances, directions = np.linalg.eigh(scatter)
    constant = directions[:, variances < NEARLY_ZERO]

    # The projection onto those directions links the columns of a group, and no others.
    are_linked = np.abs(constant @ constant.T) > NEARLY_ZERO
    count, group_of = connected_components(are_linked, directed=False)
    groups = []
    for group in range(count):
        places = np.flatnonzero(group_of == group)
        if len(places) > 1:
            groups.append([names[place] for place in places])
    return groups
