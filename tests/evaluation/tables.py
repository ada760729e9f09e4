"""Small tables with known answers, and the steps that come before the evidence."""

import numpy as np
import pyarrow as pa

from lvqfro.evaluation.evidence import weigh_evidence
from lvqfro.evaluation.units import split_columns
from lvqfro.planning import make_plan, take_survey
from lvqfro.settings import Settings
from lvqfro.table.blocks import BlockTable, MemoryBlock, thread_map
from lvqfro.table.classes import count_classes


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


def prepare(table, block_rows=None, **options):
    settings, blocks = Settings(**{"n_jobs": 1, **options}), in_blocks(table, block_rows)
    classes = count_classes(blocks, "y", settings.max_classes, thread_map(1))
    wanted = classes.raised_to(settings.ratio)
    survey, roles = take_survey(blocks, classes, wanted > classes.counts, settings, thread_map(1))
    columns = split_columns(settings, table.schema)
    plan = make_plan(blocks, survey, roles, wanted, settings, thread_map(1), *columns)
    return blocks, plan, settings


def weigh(table, previous=None, **options):
    return weigh_evidence(*prepare(table, **options), previous, thread_map(1))


def trial(evidence, name=None):
    return next(found for found in evidence.trials if found.name == (name or evidence.chosen))
