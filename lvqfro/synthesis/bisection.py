"""A binary search for kernels. NumPy's takes far longer to compile."""

from lvqfro.table.arrays import Floats, kernel


@kernel
def count_below(ordered: Floats, value: float) -> int:
    """How many of the sorted values are less than this one. Nulls come last."""
    low = 0
    high = len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
