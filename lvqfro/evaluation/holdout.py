"""Setting real rows aside for testing, before anything is learned."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.engine.plan import without_dropped
from lvqfro.errors import InputError, quoted
from lvqfro.evaluation.units import (
    Units,
    duplicate_units,
    group_units,
    positions,
    split_columns,
    stratified_positions,
)
from lvqfro.settings import Settings
from lvqfro.storage import Location
from lvqfro.table.blocks import Block, BlockTable, Mapper, narrow
from lvqfro.table.classes import Classes, count_classes
from lvqfro.table.parquet import parquet_table, write_parquet
from lvqfro.table.roles import Column, Role
from lvqfro.table.survey import Ranges, Survey, find_ranges, merge_ranges
from lvqfro.table.values import as_numbers, take_rows

# Which rows of a batch are set aside, given their numbers in the table.
Rule = Callable[[pa.Table, Ints], Flags]


def split_holdout(
    table: BlockTable,
    survey: Survey,
    roles: list[Column],
    settings: Settings,
    staging: Location,
    holdout: Location,
    mapper: Mapper,
) -> tuple[BlockTable, Survey]:
    """Write `settings.holdout` of the rows under `holdout`. Gives the rest, and their survey."""
    classes, held_schema = survey.classes, without_dropped(table.schema, roles)
    rule = _choose_rule(table, survey, roles, settings, mapper)
    names = [f"part-{number:05}.parquet" for number in range(len(table.blocks))]
    parts = [
        _Part(block, start, staging / name, holdout / name)
        for block, start, name in zip(table.blocks, table.starts, names, strict=True)
    ]
    write = partial(_split, rule, classes, survey.rows, table.schema, held_schema)
    counts, places, ranges = zip(*mapper(write, parts), strict=True)
    if fault := _fault(classes, np.sum(counts, axis=0)[:-1], settings):
        for part in parts:
            part.rest.delete()
            part.held.delete()
        raise InputError(fault)
    rest = parquet_table([part.rest for part in parts])
    sizes = [part.block.rows - held.sum() for part, held in zip(parts, counts, strict=True)]
    rows = np.concatenate(
        [at + start for at, start in zip(places, np.cumsum([0, *sizes]), strict=False)]
    )
    kept = take_rows(survey.sample, np.flatnonzero(~rule(survey.sample, survey.rows)))
    classes = count_classes(rest, classes.target, settings.max_classes, mapper)
    return rest, Survey.of_random_rows(classes, kept, rows, merge_ranges(ranges))


def _fault(classes: Classes, held: Ints, settings: Settings) -> str:
    columns = [name for name in (settings.group_column, settings.time_column) if name]
    split = f"A holdout of {settings.holdout:g}" + (f" by {quoted(columns)}" if columns else "")
    otherwise = ", or split by another column." if columns else "."
    if not held.sum():
        return f"{split} would hold no labelled rows. Raise holdout{otherwise}"
    if lost := [classes.names[label] for label in np.flatnonzero(held == classes.counts)]:
        return f"{split} would leave no training rows of {quoted(lost)}. Lower holdout{otherwise}"
    return ""


@dataclass(frozen=True)
class _Part:
    block: Block
    start: int
    rest: Location
    held: Location


def _numbered(block: Block, start: int) -> Iterator[tuple[pa.Table, Ints]]:
    for batch in block.batches():
        yield batch, np.arange(start, start + batch.num_rows)
        start += batch.num_rows


def _split(
    rule: Rule,
    classes: Classes,
    sampled: Ints,
    schema: pa.Schema,
    held_schema: pa.Schema,
    part: _Part,
) -> tuple[Ints, Ints, Ranges]:
    """Write a block's two files.

    Gives the rows set aside per class and, of the rest, the sampled rows' places and the ranges.
    """
    counts, kept, ranges = np.zeros(len(classes.labels) + 1, np.int64), [], []
    with part.held.create() as file, pq.ParquetWriter(file, held_schema) as writer:

        def rest() -> Iterator[pa.Table]:
            for batch, numbers in _numbered(part.block, part.start):
                held = rule(batch, numbers)
                np.add.at(counts, classes.codes(batch[classes.target])[held], 1)
                writer.write_table(take_rows(batch.select(held_schema.names), np.flatnonzero(held)))
                rows = take_rows(batch, np.flatnonzero(~held))
                kept.append(np.isin(numbers[~held], sampled))
                ranges.append(find_ranges(rows))
                yield rows

        write_parquet(part.rest, schema, rest())
    return counts, np.flatnonzero(np.concatenate(kept)), merge_ranges(ranges)


def _choose_rule(
    table: BlockTable, found: Survey, roles: list[Column], settings: Settings, mapper: Mapper
) -> Rule:
    group, time = split_columns(settings, table.schema)
    share, seed, classes = settings.holdout, settings.seed, found.classes
    if group is not None and time is not None:
        return _newest_groups(narrow(table, [group, time]), group, time, settings, mapper)
    if time is not None:
        times = as_numbers(found.sample[time])
        known = ~np.isnan(times)
        late = times[known][positions(-times[known], found.weights[known]) < share]
        return partial(_is_late, time, late.min(initial=np.inf))
    if group is not None:
        units = group_units(group, seed)
    else:
        # A row that was entered twice often has two IDs, so those are left out.
        features = [c.name for c in roles if c.role in (Role.DRAWN, Role.CATEGORY)]
        units = duplicate_units(found, features, seed)
    keys = units.keys(found.sample, found.rows)
    labelled = found.labels < len(classes.labels)
    keys, labels, weights = keys[labelled], found.labels[labelled], found.weights[labelled]
    seen, first = np.unique(keys, return_index=True)
    rule = _ByUnit(units, seen, stratified_positions(keys, labels, weights)[first] < share, share)
    return rule if group is not None else partial(_if_labelled, classes, rule)


def _is_late(time: str, cutoff: float, batch: pa.Table, numbers: Ints) -> Flags:
    return as_numbers(batch[time]) >= cutoff


def _if_labelled(classes: Classes, rule: Rule, batch: pa.Table, numbers: Ints) -> Flags:
    return rule(batch, numbers) & (classes.codes(batch[classes.target]) < len(classes.labels))


@dataclass(frozen=True)
class _ByUnit:
    units: Units
    known: Ints  # sorted keys whose side is decided
    held: Flags
    share: float  # the chance for any other unit

    def __call__(self, batch: pa.Table, numbers: Ints) -> Flags:
        keys = self.units.keys(batch, numbers)
        at = np.searchsorted(self.known, keys).clip(max=len(self.known) - 1)
        return np.where(self.known[at] == keys, self.held[at], keys < self.share * 2.0**64)


def _newest_groups(
    table: BlockTable, group: str, time: str, settings: Settings, mapper: Mapper
) -> Rule:
    """Whole groups, those that began last. This holds three numbers per group in memory."""
    units = group_units(group, settings.seed)
    placed = zip(table.blocks, table.starts, strict=True)
    keys, starts, rows = _merge(list(mapper(partial(_group_starts, units, time), placed)))
    # The keys are in random order, which settles ties. Groups with no time come last.
    order = np.argsort(-starts, kind="stable")
    held = np.empty(len(keys), bool)
    held[order] = np.cumsum(rows[order]) - rows[order] / 2 < settings.holdout * table.rows
    return _ByUnit(units, keys, held & ~np.isnan(starts), 0)


_Groups = tuple[Ints, Floats, Floats]  # keys, first times and row counts


def _group_starts(units: Units, time: str, placed: tuple[Block, int]) -> _Groups:
    return _merge(
        [
            (units.keys(batch, numbers), as_numbers(batch[time]), np.ones(len(numbers)))
            for batch, numbers in _numbered(*placed)
        ]
    )


def _merge(parts: list[_Groups]) -> _Groups:
    keys, times, rows = (np.concatenate(column) for column in zip(*parts, strict=True))
    keys, group = np.unique(keys, return_inverse=True)
    starts = np.full(len(keys), np.nan)
    np.fmin.at(starts, group, times)
    return keys, starts, np.asarray(np.bincount(group, rows), float)
