"""Each column's role, from its sampled values and, where those cannot tell, from its name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.columns.names import ColumnName
from lvqfro.table.columns.people import names_people
from lvqfro.table.columns.roles import Column, Role
from lvqfro.table.mappers import Mapper
from lvqfro.table.survey import Survey
from lvqfro.table.values import (
    as_array,
    as_codes,
    as_numbers,
    is_number,
    is_ordered,
    is_scalar,
    is_text,
    plain,
)

ENOUGH_ROWS = 20  # to tell an ID from a column whose values just happen to differ
LONGEST_CATEGORY = 60  # mean bytes
LONGEST_ANSWER = 1_000  # mean bytes, in a column of few values
MANY_VALUES = 40  # two columns with more, that map one to one, describe an entity
MOST_CODES = 100  # up to so many values, each with many rows, are codes such as a store's
ROWS_PER_CODE = 20
ROWS_PER_ENTITY = 8  # a typical row shares a person's key with fewer rows than this
FILLER_SHARE = 0.1  # a value this common, such as "" or "unknown", is no one's own
NEARLY_ALL = 0.98  # one mistyped cell does not make an ID a measurement

_NAME_SHAPE = r"^\pL[\pL.'-]*,?( \pL[\pL.'-]*){1,3}$|@"


def decide_roles(
    survey: Survey, given: Sequence[Column], terms: int, threads: Mapper
) -> list[Column]:
    """Every column but the target, with the given role or else an inferred one."""
    known = {column.name: column for column in given}

    def decide(name: str) -> Column:
        cells = as_array(survey.sample[name])
        return known.get(name) or Column(name, *infer_role(name, cells, survey.table_rows, terms))

    names = [name for name in survey.sample.column_names if name != survey.target.column]
    return _with_entities(list(survey.by_column(threads)(decide, names)), survey.sample)


def infer_role(name: str, sample: pa.Array, table_rows: int, terms: int) -> tuple[Role, str]:
    """A column's role and the reason for it."""
    kind = sample.type
    if not is_scalar(kind):
        return Role.PARENT, "no values" if kind == pa.null() else "nested or binary values"
    named = ColumnName(name)
    if named.is_bookkeeping and not (is_text(kind) and len(pc.unique(plain(sample))) <= terms):
        return Role.PARENT, "named like an index, a group or a sample weight"
    # Most measurements show in their first cells, which spares hashing all the rest.
    head = plain(sample[:256]).drop_null()
    if pa.types.is_floating(kind) and len(pc.unique(head)) > terms and _whole_share(head) < 0.5:
        return Role.DRAWN, "a number"
    values = plain(sample).drop_null()
    distinct, counts = _tally(values)
    if not len(counts):
        return Role.PARENT, "no values"
    if _is_long(values, LONGEST_ANSWER):
        return Role.PARENT, "an ID or free text"
    if names_people(named, distinct, terms):
        return Role.PARENT, "names people"
    if len(counts) <= terms and (is_ordered(kind) or len(counts) < max(len(values), 3)):
        return Role.CATEGORY, "one value" if len(counts) == 1 else f"{len(counts)} values"
    integers = is_number(kind) and _whole_share(values) >= NEARLY_ALL
    if is_ordered(kind) and not integers:
        return Role.DRAWN, "a number" if is_number(kind) else "a date or time"
    if _named_like_id(named, counts, integers):
        return Role.PARENT, "named like an ID"
    if integers and _looks_like_id(as_numbers(values), counts, table_rows):
        return Role.PARENT, "looks like an ID"
    if integers and not (named.is_id or named.ends_in_code or _are_codes(as_numbers(values))):
        return Role.DRAWN, "a number"

    own = counts < FILLER_SHARE * len(values)
    if _is_long(values) or (own.sum() > ENOUGH_ROWS and _is_long(distinct.filter(own))):
        return Role.PARENT, "an ID or free text"
    if _mostly_distinct(counts, 0.5) or _mostly_distinct(counts[own], 0.8):
        return Role.PARENT, "an ID or free text"
    if _looks_like_names(named, distinct, counts[own]):
        return Role.PARENT, "names"
    if _few_rows_each(counts[own]):
        return Role.PARENT, "a key with a few rows each"
    return Role.CATEGORY, f"{len(counts)} {'codes' if integers else 'values'}"


def _with_entities(columns: list[Column], sample: pa.Table) -> list[Column]:
    """Two many-valued columns that map one to one, as a card and its address do, name someone."""
    labels = [c for c in columns if c.role is not Role.DRAWN and is_scalar(sample[c.name].type)]
    patterns = {c.name: _pattern(sample[c.name]) for c in labels}
    if not any(patterns.values()):
        return columns
    # Two measurements may map one to one too, so a drawn column counts only beside a label.
    drawn = (c.name for c in columns if c.role is Role.DRAWN and is_number(sample[c.name].type))
    numbers = {n: _pattern(sample[n]) for n in drawn if _whole_share(sample[n][:256]) == 1}
    twins = defaultdict(list)
    for name, pattern in (patterns | numbers).items():
        twins[pattern].append(name)

    def decide(column: Column) -> Column:
        pattern = patterns.get(column.name) or numbers.get(column.name, b"")
        others = [name for name in twins[pattern] if name != column.name] if pattern else []
        if not others or not column.feature or column.chosen or twins[pattern][0] not in patterns:
            return column
        return replace(column, role=Role.PARENT, reason=f"an entity, with {others[0]!r}")

    return list(map(decide, columns))


def _pattern(column: pa.ChunkedArray) -> bytes:
    """Equal for columns that map one to one, as codes count in the order of first appearance.

    Empty for a column without many values that repeat.
    """
    codes = as_codes(column)[0]
    counts = np.bincount(codes[codes >= 0])
    repeats = 2 * len(counts) <= counts.sum()
    return codes.tobytes() if repeats and _effective_values(counts) > MANY_VALUES else b""


def _tally(values: pa.Array) -> tuple[pa.Array, Ints]:
    distinct, counts = pc.value_counts(values).flatten()
    return distinct, counts.to_numpy()


def _effective_values(counts: Ints) -> float:
    """How many equally common values would make two rows agree as often as these do."""
    return float(counts.sum() ** 2 / max(counts @ counts, 1))


def _mostly_distinct(counts: Ints, share: float) -> bool:
    return bool(len(counts) > max(share * counts.sum(), ENOUGH_ROWS))


def _few_rows_each(counts: Ints) -> bool:
    """As accounts have. Codes such as a city's have some very common values."""
    if (effective := _effective_values(counts)) <= MOST_CODES:
        return False
    even = effective > 0.7 * len(counts)
    return bool(counts.sum() / effective < (ROWS_PER_CODE if even else ROWS_PER_ENTITY))


def _named_like_id(named: ColumnName, counts: Ints, integers: bool) -> bool:
    rows_each = counts.sum() / len(counts)
    if named.is_id:
        shared = len(counts) <= MOST_CODES and rows_each >= ROWS_PER_CODE
        shared |= named.mentions_place_or_kind and rows_each > 2
        return not shared or named.mentions_person
    if named.ends_in_number and rows_each < 2:
        return True
    # A number that is called just "user" is one's key. A count of users would be in the plural.
    return named.is_personal and len(counts) > (MOST_CODES if integers else ENOUGH_ROWS)


def _looks_like_names(named: ColumnName, distinct: pa.Array, counts: Ints) -> bool:
    """Text with many values, which its name or its shape shows to be names or addresses."""
    if not is_text(distinct.type) or len(counts) <= ENOUGH_ROWS:
        return False
    if counts.sum() / _effective_values(counts) >= ROWS_PER_CODE:
        return False
    if named.ends_in_name:
        return True
    return bool(pc.mean(pc.match_substring_regex(distinct[:1000], _NAME_SHAPE)).as_py() > 0.8)


def _is_long(values: pa.Array, longest: int = LONGEST_CATEGORY) -> bool:
    return is_text(values.type) and pc.mean(pc.binary_length(values)).as_py() > longest


def _whole_share(values: pa.Array | pa.ChunkedArray) -> float:
    if pa.types.is_integer(values.type):
        return 1.0
    numbers = as_numbers(values)
    return 1 - np.count_nonzero(np.floor(numbers) < numbers) / max(len(numbers), 1)


def _ends_in_any_digit(numbers: Floats) -> bool:
    """Unlike round amounts."""
    return bool(np.bincount((numbers % 10).astype(np.int64)).max() < len(numbers) / 4)


def _are_codes(cells: Floats) -> bool:
    """Whether whole numbers name things, as postcodes do, by their repeats."""
    numbers, counts = np.unique(cells, return_counts=True)
    same_length = numbers[0] >= 1000 and len(f"{numbers[0]:.0f}") == len(f"{numbers[-1]:.0f}")
    if not same_length or len(numbers) < ENOUGH_ROWS or numbers[-1] > 2**53:
        return False
    # An amount repeats about as often as it is one step from another. Codes repeat far more often.
    if np.median(np.repeat(counts, counts)) == 1:
        return False
    equal = (counts * (counts - 1)).sum()
    steps = np.diff(np.rint(numbers)).astype(np.int64)
    adjacent = (counts[1:] * counts[:-1])[steps == np.gcd.reduce(steps)].sum()
    repeated = (counts > 1).mean() > 0.25 and equal > 4 * adjacent + ENOUGH_ROWS
    return bool(repeated and _ends_in_any_digit(cells))


def _looks_like_id(numbers: Floats, counts: Ints, table_rows: int) -> bool:
    """Whole numbers that count the rows, or that are too long to measure anything."""
    low = float(numbers.min())
    high = float(numbers.max())
    if len(counts) < ENOUGH_ROWS or not np.isfinite(high - low):
        return False
    unique = len(counts) == len(numbers)
    # So many digits, and nearly always as many, are a card's or a phone's, unless they tell time.
    digits = np.bincount(np.log10(np.maximum(numbers, 1)).astype(np.int64) + 1)
    long = digits.argmax() >= 8 and digits.max() >= NEARLY_ALL * len(numbers)
    # Unix times in seconds or milliseconds, and then dates spelled as 20210317, with any hours.
    times = any(9 * 10**n <= low and high <= 22 * 10**n for n in (8, 11))
    times |= any(19 * 10**n <= low and high <= 21 * 10**n for n in (6, 10, 12))
    if long and not times and (unique or high > 2**53 or _ends_in_any_digit(numbers)):
        return True
    rising = low >= 1000 and bool(np.all(numbers[1:] > numbers[:-1]))
    return unique and bool(high - low < 1.2 * table_rows or max(-low, high) >= 10**15 or rising)
