"""The rows of a large table that the teacher learns from, and that may become parents.

A quick pilot model scores every row, block by block. Rows that look rare are kept more often, since
they mark the border and give nearly all new rows. Each is weighted back by its rate of sampling.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from lvqfro.synthesis.guided.pilot import Pilot
from lvqfro.synthesis.model import AllRows, Options
from lvqfro.synthesis.plan import Plan
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import Block
from lvqfro.table.mappers import thread_map
from lvqfro.table.picking import scramble
from lvqfro.table.survey import LEAST_ROWS
from lvqfro.table.target import Target
from lvqfro.table.values import join_rows, take_rows

POOL_ROWS = 80_000
POOL_CELLS = 2_400_000  # bounds the teacher's time
WIDE_ROWS = 20_000
WIDE_CELLS = 12_000_000  # a wide table gets more cells, as a teacher needs rows
PILOT_SHARE = 0.75  # where more of the rows stay, a pilot would change little


def pool_size(plan: Plan) -> int:
    columns = plan.survey.sample.num_columns
    wide = min(WIDE_ROWS, WIDE_CELLS // columns)
    return min(POOL_ROWS, max(POOL_CELLS // columns, wide), plan.survey.affordable_rows)


@dataclass(frozen=True)
class _Selection:
    target: Target
    pilot: Pilot | None
    # Per class, rows are kept at the rate base + slope × the pilot's probability of being rare.
    base: Floats
    slope: Floats
    seed: int

    def pick(self, rows: pa.Table, row_numbers: Ints) -> tuple[Ints, Floats]:
        """The places of the rows that stay, and the rates at which such rows do."""
        labels = self.target.of_rows(rows)
        draws = scramble(row_numbers, self.seed) / 2.0**64
        rates = self.base[labels]
        slopes = self.slope[labels]

        # The pilot is slow, so it skips the rows that no probability could make stay.
        scored = np.flatnonzero((slopes > 0) & (draws < rates + slopes))
        if self.pilot and len(scored):
            rates[scored] += slopes[scored] * self.pilot.probabilities(take_rows(rows, scored))

        kept = np.flatnonzero(draws < rates)
        return kept, np.minimum(rates[kept], 1)


def gather_pool(
    plan: Plan, get_pilot: Callable[[], Pilot], options: Options, all_rows: AllRows
) -> Plan:
    """The plan with the pool as its sample."""
    survey = plan.survey
    if len(survey.rows) == survey.table_rows <= pool_size(plan):
        return plan
    placed = zip(all_rows.table.blocks, all_rows.table.starts, strict=True)
    scan = partial(_scan, _choose_selection(plan, get_pilot, options.seed))
    samples, rows, rates = zip(*all_rows.mapper(scan, placed), strict=True)
    sample = join_rows(samples)
    labels = survey.target.of_rows(sample)

    # In a fold of the cross-validation, each row that was scanned may already stand for several.
    scanned = survey.target.counts
    stands_for = np.bincount(survey.labels, survey.weights, len(scanned))[labels] / scanned[labels]
    pool = replace(
        survey,
        sample=sample,
        rows=np.concatenate(rows),
        labels=labels,
        weights=stands_for / np.concatenate(rates),
    )
    return plan.on(pool, plan.missing, thread_map(options.n_jobs))


def _choose_selection(plan: Plan, get_pilot: Callable[[], Pilot], seed: int) -> _Selection:
    survey = plan.survey
    size = pool_size(plan)
    counts = survey.target.counts
    raised = plan.missing > 0
    least = min(LEAST_ROWS, survey.affordable_rows / len(counts))
    # Raised classes share up to half of the pool, and the others fill it.
    rows_per_class = max(size / 2, size - counts[~raised].sum()) / raised.sum()
    sizes = np.where(raised, np.minimum(counts, max(rows_per_class, least)), 0)
    other_rate = max(size - sizes.sum(), least) / max(counts[~raised].sum(), 1)
    # The last entry is for rows without a label, of which none are kept.
    base = np.append(np.where(raised, sizes / counts, min(other_rate, 1)), 0)
    if other_rate >= PILOT_SHARE or raised.all():
        return _Selection(survey.target, None, base, base * 0, seed)

    # Half of the others' rate goes to all rows alike, and half by the pilot's probability.
    pilot = get_pilot()
    others = np.append(~raised, False)
    slope = np.where(others, other_rate / 2 / pilot.mean_probability, 0)
    return _Selection(survey.target, pilot, np.where(others, base / 2, base), slope, seed)


def _scan(selection: _Selection, placed: tuple[Block, int]) -> tuple[pa.Table, Ints, Floats]:
    block, start = placed
    samples = []
    rows = []
    rates = []
    for batch in block.batches():
        numbers = np.arange(start, start + len(batch))
        kept, kept_rates = selection.pick(batch, numbers)
        samples.append(take_rows(batch, kept))
        rows.append(numbers[kept])
        rates.append(kept_rates)
        start += len(batch)
    return pa.concat_tables(samples), np.concatenate(rows), np.concatenate(rates)
