"""The safety intervals as rules.parquet states them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.storage import Location
from lvqfro.table.arrays import Flags, Floats, Ints, kernel
from lvqfro.table.parquet import parquet_table
from lvqfro.table.values import Values, as_numbers


@dataclass(frozen=True)
class Intervals:
    """Indexed by rule. A last entry, which nothing can satisfy, stands for unknown rules."""

    lows: dict[str, Floats]  # NaN where the rule says that the cell is empty
    highs: dict[str, Floats]
    labels: Ints
    columns: set[str]  # all that the rules speak of

    @classmethod
    def read(cls, file: Location, columns: Sequence[str], classes: Sequence[str]) -> "Intervals":
        table = parquet_table([file])
        last = (pc.max(batch["rule"]).as_py() for batch in table.batches(["rule"]))
        rules = max(last, default=-1) + 2
        # The last row of each takes the conditions on other columns.
        lows, highs = (np.full((len(columns) + 1, rules), end) for end in (np.inf, -np.inf))
        labels = np.full(rules, -1)
        named = set()
        for batch in table.batches(["rule", "class", "column", "low", "high"]):
            rule = batch["rule"].to_numpy()
            place = _places(batch["column"], columns)
            lows[place, rule] = as_numbers(batch["low"])
            highs[place, rule] = as_numbers(batch["high"])
            labels[rule] = _places(batch["class"], classes)
            named.update(pc.unique(batch["column"]).to_pylist())
        low_of, high_of = (dict(zip(columns, ends[:-1], strict=True)) for ends in (lows, highs))
        return cls(low_of, high_of, labels, named)

    def labels_of(self, rules: Ints) -> Ints:
        return self.labels[np.where((rules >= 0) & (rules < len(self.labels)), rules, -1)]

    def outside(self, name: str, cells: Values, rules: Ints) -> Flags:
        return _outside(as_numbers(cells), self.lows[name], self.highs[name], rules)


def _places(texts: Values, known: Sequence[str]) -> Ints:
    return np.asarray(pc.index_in(texts, pa.array(known, pa.string())).fill_null(-1).to_numpy())


@kernel
def _outside(numbers: Floats, lows: Floats, highs: Floats, rules: Ints) -> Flags:
    outside = np.empty(len(numbers), np.bool_)
    for row, number in enumerate(numbers):
        rule = np.uint64(rules[row] if 0 <= rules[row] < len(lows) else len(lows) - 1)
        inside = (lows[rule] <= number) & (number <= highs[rule])
        outside[row] = not (inside | (np.isnan(number) & np.isnan(lows[rule])))
    return outside
