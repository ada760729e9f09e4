"""Candidate relations from a sample, kept only where chance cannot explain them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.synthesis.constraints.kinds import (
    FALSE_ALARMS,
    Dependency,
    Formula,
    Operation,
    Tie,
    comparable_family,
    float_error,
    time_factor,
)
from lvqfro.synthesis.constraints.lookups import find_lookups
from lvqfro.synthesis.constraints.scans import scan_arithmetic, scan_dependencies, scan_orders
from lvqfro.synthesis.constraints.ties import EXACT, find_ties
from lvqfro.table.arrays import Floats, Ints, number_distinct_rows
from lvqfro.table.columns.axes import DrawnColumn, half_digit
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.values import (
    SECONDS_PER_DAY,
    as_codes,
    as_numbers,
    is_ordered,
    is_scalar,
    is_time,
    take_rows,
)

PROBE_ROWS = 4_000
PROBE_CELLS = 300_000
LEAST_ROWS = 20
LEAST_TIE_ROWS = 40
TIE_ROWS = 2_000
MOST_FOUND = 100  # of each kind, strongest first


def search(sample: pa.Table, columns: Sequence[Column]) -> list[Formula | Dependency | Tie]:
    columns = [column for column in columns if is_scalar(sample[column.name].type)]
    if len(columns) < 2:
        return []
    size = min(PROBE_ROWS, max(PROBE_CELLS // len(columns), 200))
    rows = np.random.default_rng(0).permutation(sample.num_rows)[:size]
    probe = take_rows(sample.select([column.name for column in columns]), rows)
    codes = np.array([as_codes(column)[0] for column in probe.columns])
    # A repeated row is no further evidence, even under an ID of its own.
    content = codes[[column.role is not Role.PARENT for column in columns]].T
    numbers_of_rows = number_distinct_rows(content)
    distinct = np.zeros(numbers_of_rows.max(initial=-1) + 1, np.int64)
    np.maximum.at(distinct, numbers_of_rows, np.arange(len(content)))
    if len(distinct) < LEAST_ROWS:
        return []
    probe = take_rows(probe, distinct)
    codes = np.ascontiguousarray(codes[:, distinct])
    dependencies = list(_dependencies(columns, codes, probe, rows[distinct]))
    # An ID is no amount, however well it happens to follow one.
    usable = [c for c in columns if c.feature or _is_amount(sample[c.name].type)]
    names = {column.name for column in usable}
    ordered = [
        column
        for column, own in zip(columns, codes, strict=True)
        if column.name in names and is_ordered(probe[column.name].type) and own.max() > 0
    ]
    ties = find_ties(probe.slice(0, TIE_ROWS), usable) if len(probe) >= LEAST_TIE_ROWS else []
    exact = [r for r in ties if not isinstance(r, Tie) or r.rounded or r.looseness <= 3 * EXACT]
    related = {name for relation in exact for name in relation.columns}
    related |= {dependency.value for dependency in dependencies}
    features = [place for place, column in enumerate(columns) if column.feature]
    drawn = [isinstance(c, DrawnColumn) and c.name not in related for c in columns if c.feature]
    measured = [
        isinstance(columns[n], DrawnColumn) and not is_time(probe[columns[n].name].type)
        for n in features
    ]
    feature_names = [columns[n].name for n in features]
    ties += find_lookups(feature_names, codes[features], np.flatnonzero(drawn), np.array(measured))
    if len(ordered) < 2:
        return [*dependencies, *ties]
    formulas: list[Formula] = []
    cells = [probe[column.name] for column in ordered]
    # A plain number beside two times may count the days or the seconds between them.
    for unit in (SECONDS_PER_DAY, 1) if any(is_time(column.type) for column in cells) else (1,):
        numbers = np.array([as_numbers(c) * time_factor(c.type, unit) for c in cells])
        formulas += _arithmetic(ordered, numbers, probe, unit)
    return [*dependencies, *formulas, *_orders(ordered, numbers, probe), *ties]


def _is_amount(kind: pa.DataType) -> bool:
    return is_time(kind) or bool(pa.types.is_floating(kind))


def _beyond_chance(log_p: float, candidates: int) -> bool:
    return bool(log_p < np.log(FALSE_ALARMS / candidates))


def _dependencies(
    columns: Sequence[Column], codes: Ints, probe: pa.Table, rows: Ints
) -> Iterator[Dependency]:
    keys = list(codes)
    owners = list(range(len(columns)))
    free = set()
    for place, column in enumerate(columns):
        if isinstance(column, DrawnColumn):
            free.add(place)
            # Placeholders follow the parent anyway.
            keys[place] = np.where(np.isnan(column.ticks[rows]), -1, codes[place])
        for part in _calendar_parts(probe[column.name]):
            keys.append(as_codes(part)[0])
            owners.append(place)
    candidates = sorted(scan_dependencies(np.array(keys), codes, max(len(rows) // 10, 10)))
    pairs = [(owners[k], b) for log_p, k, b in candidates if _beyond_chance(log_p, len(keys) ** 2)]
    for rank, (a, b) in enumerate(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1])):
        if rank < MOST_FOUND or free & {a, b}:
            free -= {a, b}
            yield Dependency(columns[a].name, columns[b].name)


def _calendar_parts(column: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """A moment seldom repeats, but its hour does, which shows that it determines an hour column."""
    if pa.types.is_date(column.type):
        return [part(column) for part in (pc.year, pc.month, pc.day, pc.day_of_week)]
    if pa.types.is_timestamp(column.type):
        day = pc.local_timestamp(column).cast(pa.date32())
        return [day, *_calendar_parts(day), pc.hour(column), pc.minute(column)]
    return []


def _arithmetic(
    columns: Sequence[Column], numbers: Floats, probe: pa.Table, unit: float
) -> Iterator[Formula]:
    rounding = np.array([half_digit(column) for column in columns])
    errors = np.array([float_error(probe[column.name].type) for column in columns])
    for sign in "+*":
        seen = set()
        for a, b, c in scan_arithmetic(numbers, rounding, errors, sign == "*", MOST_FOUND):
            operation = Operation(columns[a].name, sign, columns[b].name)
            relation = Formula(columns[c].name, "==", operation, rounding[c], unit=unit)
            if frozenset((a, b, c)) not in seen and _needs_each_column(relation, probe):
                seen.add(frozenset((a, b, c)))
                yield relation


def _needs_each_column(relation: Formula, probe: pa.Table) -> bool:
    """Whether shuffling any one of its columns breaks the relation too often for chance."""
    candidates = probe.num_columns**3
    table = probe.select(relation.columns).drop_null()
    shifted = np.roll(np.arange(table.num_rows), 1)
    for place, name in enumerate(relation.columns):
        broken = relation.broken(table.set_column(place, name, table[name].take(shifted))).sum()
        if not _beyond_chance(len(table) * np.log1p(-broken / (len(table) + 1)), candidates):
            return False
    return True


def _orders(columns: Sequence[Column], numbers: Floats, probe: pa.Table) -> Iterator[Formula]:
    families = np.array([comparable_family(probe[column.name].type) for column in columns])
    candidates = [
        (log_p, a, b, ties, compared)
        for log_p, a, b, ties, compared in scan_orders(numbers, families)
        if (isinstance(columns[a], DrawnColumn) or isinstance(columns[b], DrawnColumn))
        and (ties < compared or a > b)  # equal columns are found both ways
    ]
    for log_p, a, b, ties, compared in sorted(candidates)[:MOST_FOUND]:
        if _beyond_chance(log_p, len(columns) * (len(columns) - 1)):
            sign = "==" if ties == compared else "<=" if ties else "<"
            yield Formula(columns[a].name, sign, columns[b].name)
