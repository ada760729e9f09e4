"""Candidate relations from a sample, kept only where chance cannot explain them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from lvqfro.core.arrays import Floats, Ints
from lvqfro.relations.kinds import Comparison, Dependency, Operation, float_error, time_factors
from lvqfro.relations.scans import scan_arithmetic, scan_dependencies, scan_orders
from lvqfro.table.columns import Column, DrawnColumn
from lvqfro.table.grids import Lattice
from lvqfro.table.values import as_codes, as_numbers, is_number, is_ordered, is_scalar, take_rows

PROBE_ROWS, PROBE_CELLS = 4_000, 300_000
LEAST_ROWS = 20
FALSE_ALARMS = 0.01  # chance findings to expect per table, over all the candidates of a kind
MOST = 100  # of each kind, strongest first


def search(sample: pa.Table, columns: Sequence[Column]) -> list[Comparison | Dependency]:
    columns = [column for column in columns if is_scalar(sample[column.name].type)]
    if len(columns) < 2:
        return []
    size = min(PROBE_ROWS, max(PROBE_CELLS // len(columns), 200))
    rows = np.random.default_rng(0).permutation(sample.num_rows)[:size]
    probe = take_rows(sample.select([column.name for column in columns]), rows)
    codes = np.array([as_codes(column)[0] for column in probe.columns])
    # A repeated row is no further evidence.
    distinct = np.array(list({row.tobytes(): n for n, row in enumerate(codes.T)}.values()))
    if len(distinct) < LEAST_ROWS:
        return []
    probe, codes = take_rows(probe, distinct), np.ascontiguousarray(codes[:, distinct])
    found: list[Comparison | Dependency] = [*_dependencies(columns, codes, rows[distinct])]
    ordered = [
        column
        for column, own in zip(columns, codes, strict=True)
        if is_ordered(probe[column.name].type) and own.max() > 0
    ]
    if len(ordered) > 1:
        numbers = np.array([_in_common_unit(probe[column.name]) for column in ordered])
        found += [*_arithmetic(ordered, numbers, probe), *_orders(ordered, numbers, probe)]
    return found


def _in_common_unit(column: pa.ChunkedArray) -> Floats:
    return as_numbers(column) * time_factors({"": column.type})[""]


def _beyond_chance(log_chance: float, candidates: int) -> bool:
    return bool(log_chance < np.log(FALSE_ALARMS / candidates))


def _dependencies(columns: Sequence[Column], codes: Ints, rows: Ints) -> Iterator[Dependency]:
    keys = codes.copy()
    for key, column in zip(keys, columns, strict=True):
        if isinstance(column, DrawnColumn):  # kept zeros follow the parent anyway
            key[np.isnan(column.ticks[rows])] = -1
    free = {n for n, column in enumerate(columns) if isinstance(column, DrawnColumn)}
    candidates = sorted(scan_dependencies(keys, codes, max(len(rows) // 10, 10)))
    for rank, (chance, a, b) in enumerate(candidates):
        if _beyond_chance(chance, len(columns) ** 2) and (rank < MOST or free & {a, b}):
            free -= {a, b}
            yield Dependency(columns[a].name, columns[b].name)


def _arithmetic(
    columns: Sequence[Column], numbers: Floats, probe: pa.Table
) -> Iterator[Comparison]:
    rounding = np.array([half_digit(column) for column in columns])
    errors = np.array([float_error(probe[column.name].type) for column in columns])
    for sign in "+*":
        seen = set()
        for a, b, c in scan_arithmetic(numbers, rounding, errors, sign == "*", MOST):
            operation = Operation(columns[a].name, sign, columns[b].name)
            relation = Comparison(columns[c].name, "==", operation, rounding[c])
            if frozenset((a, b, c)) not in seen and _needs_each_column(relation, probe):
                seen.add(frozenset((a, b, c)))
                yield relation


def half_digit(column: Column) -> float:
    """How far rounding to the column's last digit can move a number."""
    grid = column.axis.grid if isinstance(column, DrawnColumn) else None
    return 0.5 / 10**grid.decimals if isinstance(grid, Lattice) and is_number(grid.type) else 0.0


def _needs_each_column(relation: Comparison, probe: pa.Table) -> bool:
    """Whether shuffling any one of its columns breaks the relation too often for chance."""
    candidates, table = probe.num_columns**3, probe.select(relation.columns).drop_null()
    shifted = np.roll(np.arange(table.num_rows), 1)
    for place, name in enumerate(relation.columns):
        broken = relation.broken(table.set_column(place, name, table[name].take(shifted))).sum()
        if not _beyond_chance(len(table) * np.log1p(-broken / (len(table) + 1)), candidates):
            return False
    return True


def _orders(columns: Sequence[Column], numbers: Floats, probe: pa.Table) -> Iterator[Comparison]:
    families = np.array([_family(probe[column.name].type) for column in columns])
    candidates = [
        (chance, a, b, ties, compared)
        for chance, a, b, ties, compared in scan_orders(numbers, families)
        if (isinstance(columns[a], DrawnColumn) or isinstance(columns[b], DrawnColumn))
        and (ties < compared or a > b)  # equal columns are found both ways
    ]
    for chance, a, b, ties, compared in sorted(candidates)[:MOST]:
        if _beyond_chance(chance, len(columns) * (len(columns) - 1)):
            sign = "==" if ties == compared else "<=" if ties else "<"
            yield Comparison(columns[a].name, sign, columns[b].name)


def _family(kind: pa.DataType) -> int:
    """Columns are comparable within a family."""
    families = (is_number, pa.types.is_date, pa.types.is_timestamp, pa.types.is_time)
    return next((number for number, test in enumerate(families) if test(kind)), len(families))
