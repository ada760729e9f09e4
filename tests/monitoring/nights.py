"""A shop's orders, and an output's nights as calls of the comparison alone."""

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.monitoring.judging import judge
from lvqfro.monitoring.stored import Observed, observe
from lvqfro.settings import Settings
from lvqfro.synthesis.planning import take_survey
from lvqfro.table.blocks import BlockTable, MemoryBlock
from lvqfro.table.classes import count_classes


def orders(rows, seed, rate=0.045):
    """The rare orders are mostly the large ones."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=rows)
    risk = pd.Series(size + rng.normal(0, 0.6, rows)).rank(ascending=False)
    return pd.DataFrame(
        {
            "cents": np.exp(8 + size).astype(int),
            "km": rng.gamma(2, 5, rows).round(2),
            "age": rng.integers(18, 90, rows),
            "shop": [f"shop {number}" for number in rng.integers(60, size=rows)],
            "y": np.where(risk <= rate * rows, "yes", "no"),
        }
    )


HISTORY = orders(6000, 0)


class Nights:
    def __init__(self, *parts, **settings):
        self.settings, self.latest = Settings(n_jobs=1, **settings), None
        self.latest = self._see(parts, "orders.csv")
        self.stopped_rows = []

    def __call__(self, *parts, accept=False, remember=False, name="orders.csv"):
        """Tonight's comparison. Unless it stops, tonight becomes the latest version."""
        found = judge(self._see(parts, name), self.latest, self.stopped_rows)
        if accept or not found.comparison.breaks:
            self.latest, self.stopped_rows = found.tonight, []
        elif remember and found.suspects:
            self.stopped_rows.append(found.suspects)
        return found.comparison

    def breaks(self, *parts):
        return " ".join(self(*parts).breaks)

    def quiet(self, *parts):
        found = self(*parts)
        assert found.breaks + found.drift_sentences == []

    def _see(self, parts, name):
        rows = pa.Table.from_pandas(pd.concat(parts), preserve_index=False)
        blocks = [MemoryBlock(rows[start : start + 2500]) for start in range(0, len(rows), 2500)]
        table = BlockTable(rows.schema, blocks)
        classes = count_classes(table, "y", 100, map)
        survey, roles = take_survey(table, classes, classes.counts > 0, self.settings, map)
        seen = observe(table, survey, roles, self.settings, self.latest, map)
        number = self.latest.version + 1 if self.latest else 1
        return Observed(*seen, "y", name, f"data {number}", {}, number)
