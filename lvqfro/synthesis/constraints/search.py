"""Candidate relations from a sample, kept only where chance cannot explain them.

The search looks at a *probe*: a few thousand distinct rows of the sample, in random order.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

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
LEAST_PROBE_ROWS = 200  # however wide the table is
LEAST_ROWS = 20
LEAST_TIE_ROWS = 40
TIE_ROWS = 2_000
MOST_FOUND = 100  # of each kind, strongest first


class _Probe(NamedTuple):
    table: pa.Table
    codes: Ints  # (columns, probe rows): equal for equal cells, and -1 for nulls
    sample_rows: Ints  # where each probe row is in the sample


def search(sample: pa.Table, columns: Sequence[Column]) -> list[Formula | Dependency | Tie]:
    columns = [column for column in columns if is_scalar(sample[column.name].type)]
    if len(columns) < 2:
        return []
    probe = _draw_probe(sample, columns)
    if probe is None:
        return []
    dependencies = list(_dependencies(columns, probe))

    # An ID is no amount, however well it happens to follow one.
    usable = [c for c in columns if c.feature or _is_amount(sample[c.name].type)]
    ties: list[Tie | Formula] = []
    if len(probe.table) >= LEAST_TIE_ROWS:
        ties += find_ties(probe.table.slice(0, TIE_ROWS), usable)

    # Only a column that nothing else explains exactly is tried as the result of a lookup.
    explained = {name for tie in ties if _is_exact(tie) for name in tie.columns}
    explained |= {dependency.value for dependency in dependencies}
    ties += _lookups(columns, probe, explained)

    usable_names = {column.name for column in usable}
    ordered = []
    for column, codes in zip(columns, probe.codes, strict=True):
        varies = codes.max() > 0
        if column.name in usable_names and is_ordered(probe.table[column.name].type) and varies:
            ordered.append(column)
    return [*dependencies, *_formulas(ordered, probe.table), *ties]


def _draw_probe(sample: pa.Table, columns: Sequence[Column]) -> _Probe | None:
    """None if there are too few distinct rows."""
    size = min(PROBE_ROWS, max(PROBE_CELLS // len(columns), LEAST_PROBE_ROWS))
    rows = np.random.default_rng(0).permutation(sample.num_rows)[:size]
    table = take_rows(sample.select([column.name for column in columns]), rows)
    codes = np.array([as_codes(column)[0] for column in table.columns])

    # A repeated row is no further evidence, even under an ID of its own, so only the last stays.
    is_content = [column.role is not Role.PARENT for column in columns]
    row_codes = number_distinct_rows(codes[is_content].T)
    distinct = np.zeros(row_codes.max(initial=-1) + 1, np.int64)
    np.maximum.at(distinct, row_codes, np.arange(len(row_codes)))
    if len(distinct) < LEAST_ROWS:
        return None
    codes = np.ascontiguousarray(codes[:, distinct])
    return _Probe(take_rows(table, distinct), codes, rows[distinct])


def _is_amount(kind: pa.DataType) -> bool:
    return is_time(kind) or bool(pa.types.is_floating(kind))


def _is_exact(relation: Tie | Formula) -> bool:
    # An exact fit by two keys has a looseness of a little over 2 × EXACT.
    return isinstance(relation, Formula) or relation.rounded or relation.looseness <= 3 * EXACT


def _beyond_chance(log_p: float, candidates: int) -> bool:
    """Whether a p-value is significant, given how many candidates were tried."""
    return bool(log_p < np.log(FALSE_ALARMS / candidates))


def _dependencies(columns: Sequence[Column], probe: _Probe) -> Iterator[Dependency]:
    # Each column may be a key, and so may each calendar part of a date.
    keys = list(probe.codes)
    column_of_key = list(range(len(columns)))
    free = set()  # the drawn columns that are in no dependency yet
    for place, column in enumerate(columns):
        if isinstance(column, DrawnColumn):
            free.add(place)
            # Placeholders follow the parent anyway.
            has_no_amount = np.isnan(column.ticks[probe.sample_rows])
            keys[place] = np.where(has_no_amount, -1, probe.codes[place])
        for part in _calendar_parts(probe.table[column.name]):
            keys.append(as_codes(part)[0])
            column_of_key.append(place)

    least_repeats = max(len(probe.sample_rows) // 10, 10)
    candidates = scan_dependencies(np.array(keys), probe.codes, least_repeats)
    pairs = []
    for log_p, key, value in sorted(candidates):
        if column_of_key[key] != value and _beyond_chance(log_p, len(keys) ** 2):
            pairs.append((column_of_key[key], value))

    # Past the limit, a dependency is kept only if it is the first of a drawn column.
    for rank, (key, value) in enumerate(dict.fromkeys(pairs)):
        if rank < MOST_FOUND or key in free or value in free:
            free -= {key, value}
            yield Dependency(columns[key].name, columns[value].name)


def _calendar_parts(column: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """A moment seldom repeats, but its hour does, which shows that it determines an hour column."""
    if pa.types.is_date(column.type):
        return [part(column) for part in (pc.year, pc.month, pc.day, pc.day_of_week)]
    if pa.types.is_timestamp(column.type):
        day = pc.local_timestamp(column).cast(pa.date32())
        return [day, *_calendar_parts(day), pc.hour(column), pc.minute(column)]
    return []


def _lookups(columns: Sequence[Column], probe: _Probe, explained: set[str]) -> Iterator[Tie]:
    is_feature = [column.feature for column in columns]
    features = [column for column in columns if column.feature]
    is_result = []
    is_measured = []
    for column in features:
        is_drawn = isinstance(column, DrawnColumn)
        is_result.append(is_drawn and column.name not in explained)
        is_measured.append(is_drawn and not is_time(probe.table[column.name].type))
    names = [column.name for column in features]
    results = np.flatnonzero(is_result)
    return find_lookups(names, probe.codes[is_feature], results, np.array(is_measured))


def _formulas(columns: Sequence[Column], probe: pa.Table) -> list[Formula]:
    """The sums, products and orders among columns of numbers and times."""
    if len(columns) < 2:
        return []
    cells = [probe[column.name] for column in columns]

    def in_unit(unit: float) -> Floats:
        """The shape is (columns, probe rows)."""
        return np.array([as_numbers(column) * time_factor(column.type, unit) for column in cells])

    formulas: list[Formula] = []
    # A plain number beside two times may count the days or the seconds between them.
    if any(is_time(column.type) for column in cells):
        formulas += _arithmetic(columns, in_unit(SECONDS_PER_DAY), probe, SECONDS_PER_DAY)
    numbers = in_unit(1)
    formulas += _arithmetic(columns, numbers, probe, 1)
    formulas += _orders(columns, numbers, probe)
    return formulas


def _arithmetic(
    columns: Sequence[Column], numbers: Floats, probe: pa.Table, unit: float
) -> Iterator[Formula]:
    rounding = np.array([half_digit(column) for column in columns])
    errors = np.array([float_error(probe[column.name].type) for column in columns])
    for sign in "+*":
        seen = set()
        triples = scan_arithmetic(numbers, rounding, errors, product=sign == "*", most=MOST_FOUND)
        for left, right, result in triples:
            operation = Operation(columns[left].name, sign, columns[right].name)
            formula = Formula(columns[result].name, "==", operation, rounding[result], unit=unit)
            places = frozenset((left, right, result))
            if places not in seen and _needs_each_column(formula, probe):
                seen.add(places)
                yield formula


def _needs_each_column(relation: Formula, probe: pa.Table) -> bool:
    """Whether shuffling any one of its columns breaks the relation too often for chance."""
    candidates = probe.num_columns**3
    table = probe.select(relation.columns).drop_null()
    # The rows are in random order, so a shift by one row shuffles a column.
    shifted = np.roll(np.arange(table.num_rows), 1)
    for place, name in enumerate(relation.columns):
        shuffled = table.set_column(place, name, table[name].take(shifted))
        broken = relation.broken(shuffled).sum()
        log_p = len(table) * np.log1p(-broken / (len(table) + 1))
        if not _beyond_chance(log_p, candidates):
            return False
    return True


def _orders(columns: Sequence[Column], numbers: Floats, probe: pa.Table) -> Iterator[Formula]:
    families = np.array([comparable_family(probe[column.name].type) for column in columns])
    is_drawn = [isinstance(column, DrawnColumn) for column in columns]
    candidates = []
    for log_p, lower, upper, equal_rows, compared_rows in scan_orders(numbers, families):
        if not (is_drawn[lower] or is_drawn[upper]):
            continue
        if equal_rows < compared_rows:
            sign = "<=" if equal_rows else "<"
            candidates.append((log_p, lower, upper, sign))
        elif lower > upper:  # equal columns are found both ways, and one is enough
            candidates.append((log_p, lower, upper, "=="))

    pairs = len(columns) * (len(columns) - 1)
    for log_p, lower, upper, sign in sorted(candidates)[:MOST_FOUND]:
        if _beyond_chance(log_p, pairs):
            yield Formula(columns[lower].name, sign, columns[upper].name)
