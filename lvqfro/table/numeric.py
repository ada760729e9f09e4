"""A target that is a number, whose extremes are rare."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lvqfro.records.rare import HIGH, LOW, ORDINARY, RareValues
from lvqfro.table.arrays import Ints
from lvqfro.table.target import Target
from lvqfro.table.values import Values, as_numbers


@dataclass(frozen=True)
class NumericTarget(Target):
    """The strata are the ordinary values, and those beyond each bound."""

    rare: RareValues

    @classmethod
    def of(cls, column: str, rare: RareValues) -> "NumericTarget":
        """A target whose rows are not counted yet. `counted_in` counts them."""
        names = [name for name in (LOW, ORDINARY, HIGH) if name == ORDINARY or name in rare.bounds]
        per_block = np.zeros((0, len(names) + 1), np.int64)
        return cls(column, per_block, pa.array(names), rare)

    @property
    def largest(self) -> int:
        """The ordinary stratum, even in a sample that holds more rare rows than ordinary ones."""
        return self.names.index(ORDINARY)

    def codes(self, cells: Values) -> Ints:
        numbers = as_numbers(cells)
        codes = np.where(np.isnan(numbers), self.no_label, self.largest).astype(np.int32)
        for name, bound in self.rare.bounds.items():
            # As a 32-bit float, 0.1 is a little more than the 0.1 of a bound.
            limit = float(np.float32(bound.value)) if cells.type == pa.float32() else bound.value
            beyond = numbers > limit if name == HIGH else numbers < limit
            if bound.inclusive:
                beyond |= numbers == limit
            codes[beyond] = self.names.index(name)
        return codes


def rare_values(target: Target) -> RareValues | None:
    """What a version records about the kind of its target. None for classes."""
    return target.rare if isinstance(target, NumericTarget) else None
