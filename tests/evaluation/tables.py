"""Small tables with known answers, and the steps that come before the evidence."""

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.estimators import preparing
from lvqfro.evaluation.evidence import weigh_evidence
from lvqfro.settings import Settings
from lvqfro.table.blocks import BlockTable, MemoryBlock
from lvqfro.table.mappers import thread_map


def event(rows=600, rate=0.1, strength=0.0, seed=0, columns=4):
    """Normal columns, of which the first is higher by `strength` in the rare class."""
    rng = np.random.default_rng(seed)
    y = (rng.permutation(rows) < rate * rows).astype(int)
    X = rng.normal(size=(columns, rows))
    X[0] += strength * y
    return pa.table({**{f"x{n}": values for n, values in enumerate(X)}, "y": y})


def in_blocks(table, size=None):
    if size is None:
        return BlockTable.from_arrow(table)
    starts = range(0, table.num_rows, size)
    return BlockTable(table.schema, (MemoryBlock(table.slice(start, size)) for start in starts))


def customers(count=300, rows=8, rate=0.15, seed=0):
    """The label is random and belongs to the customer. The columns only say who that is."""
    own = event(count, rate, seed=seed).to_pandas().assign(customer_id=np.arange(count) * 7 + 1000)
    table = own.loc[own.index.repeat(rows)].reset_index(drop=True)
    noise = np.random.default_rng(seed).normal(0, 0.05, (len(table), 4))
    table[["x0", "x1", "x2", "x3"]] += noise
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def bursts(rows=3000, seed=0):
    """Events come in bursts, and slowly drifting columns only say when a row was recorded."""
    rng, hours = np.random.default_rng(seed), np.arange(rows)
    knots = rng.normal(size=(4, rows // 25 + 1))
    columns = {f"x{n}": np.interp(hours / 25, np.arange(len(k)), k) for n, k in enumerate(knots)}
    y = rng.random(rows) < np.repeat(np.where(rng.random(rows // 25) < 0.15, 0.7, 0.02), 25)
    table = pd.DataFrame({**columns, "created": hours.astype("M8[h]").astype("M8[ms]"), "y": 1 * y})
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def prepare(table, block_rows=None, **options):
    table = pa.table(table)
    settings, blocks = Settings(**{"n_jobs": 1, **options}), in_blocks(table, block_rows)
    return blocks, preparing.prepare(blocks, "y", settings).plan, settings


def quicken(monkeypatch, folds=None):
    """For tests that are not about the early-stopped model, nor about the number of folds."""
    monkeypatch.setattr("lvqfro.evaluation.scoring.early_stopping.MOST_ROUNDS", 3)
    if folds:
        monkeypatch.setattr("lvqfro.evaluation.evidence.FOLDS", folds)


def weigh(table, previous=None, **options):
    return weigh_evidence(*prepare(table, **options), thread_map(1), previous=previous)


def trial(evidence, name=None):
    return next(found for found in evidence.trials if found.name == (name or evidence.chosen))
