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
        last_rules = (pc.max(batch["rule"]).as_py() for batch in table.batches(["rule"]))
        rule_count = max(last_rules, default=-1) + 1

        # A spare last row takes the conditions on other columns, whose place is -1.
        shape = len(columns) + 1, rule_count + 1
        lows = np.full(shape, np.inf)
        highs = np.full(shape, -np.inf)
        labels = np.full(rule_count + 1, -1)
        named = set()
        for batch in table.batches(["rule", "class", "column", "low", "high"]):
            rules = batch["rule"].to_numpy()
            places = _places(batch["column"], columns)
            lows[places, rules] = as_numbers(batch["low"])
            highs[places, rules] = as_numbers(batch["high"])
            labels[rules] = _places(batch["class"], classes)
            named.update(pc.unique(batch["column"]).to_pylist())
        lows_by_column = dict(zip(columns, lows[:-1], strict=True))
        highs_by_column = dict(zip(columns, highs[:-1], strict=True))
        return cls(lows_by_column, highs_by_column, labels, named)

    def labels_of(self, rules: Ints) -> Ints:
        is_known = (rules >= 0) & (rules < len(self.labels))
        return self.labels[np.where(is_known, rules, -1)]

    def outside(self, name: str, cells: Values, rules: Ints) -> Flags:
        return _outside(as_numbers(cells), self.lows[name], self.highs[name], rules)


def _places(texts: Values, known: Sequence[str]) -> Ints:
    """Each text's place in `known`, or -1."""
    places = pc.index_in(texts, pa.array(known, pa.string()))
    return np.asarray(places.fill_null(-1).to_numpy())


@kernel
def _outside(numbers: Floats, lows: Floats, highs: Floats, rules: Ints) -> Flags:
    outside = np.empty(len(numbers), np.bool_)
    unknown_rule = len(lows) - 1
    for row, number in enumerate(numbers):
        rule = np.uint64(rules[row] if 0 <= rules[row] < len(lows) else unknown_rule)
        inside = (lows[rule] <= number) & (number <= highs[rule])
        rightly_empty = np.isnan(number) & np.isnan(lows[rule])
        outside[row] = not (inside | rightly_empty)
    return outside
