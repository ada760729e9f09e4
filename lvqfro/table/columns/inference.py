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
HEAD_ROWS = 256  # the first of a column, for a quick look at it
SHAPED_VALUES = 1_000  # that are compared with the shape of a name
MOSTLY_NAMES = 0.8  # of those values
LEAST_LONG_CODE = 1000  # postcodes and serial numbers have at least four digits
LEAST_ID_DIGITS = 8
# Long numbers in these ranges are times: Unix times in seconds and in milliseconds, and then dates
# spelled as 20210317, alone, with minutes and with seconds.
TIME_RANGES = ((9e8, 22e8), (9e11, 22e11), (19e6, 21e6), (19e10, 21e10), (19e12, 21e12))

_NAME_SHAPE = r"^\pL[\pL.'-]*,?( \pL[\pL.'-]*){1,3}$|@"  # two to four words, or an email address


def decide_roles(
    survey: Survey, given: Sequence[Column], terms: int, threads: Mapper
) -> list[Column]:
    """Every column but the target, with the given role or else an inferred one."""
    given_by_name = {column.name: column for column in given}

    def decide(name: str) -> Column:
        if name in given_by_name:
            return given_by_name[name]
        role, reason = infer_role(name, as_array(survey.sample[name]), survey.table_rows, terms)
        return Column(name, role, reason)

    names = [name for name in survey.sample.column_names if name != survey.target.column]
    mapper = survey.by_column(threads)
    columns = list(mapper(decide, names))
    return _with_entities(columns, survey.sample)


def infer_role(name: str, sample: pa.Array, table_rows: int, terms: int) -> tuple[Role, str]:
    """A column's role and the reason for it. Up to `terms` distinct values count as few."""
    kind = sample.type
    if not is_scalar(kind):
        return Role.PARENT, "no values" if kind == pa.null() else "nested or binary values"
    named = ColumnName(name)
    if named.is_bookkeeping:
        has_few_words = is_text(kind) and len(pc.unique(plain(sample))) <= terms
        if not has_few_words:
            return Role.PARENT, "named like an index, a group or a sample weight"

    # Most measurements show in their first cells, which spares hashing all the rest.
    head = plain(sample[:HEAD_ROWS]).drop_null()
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

    # Few values are categories, unless they are three or more texts of which none repeats.
    may_be_categories = is_ordered(kind) or len(counts) < max(len(values), 3)
    if len(counts) <= terms and may_be_categories:
        return Role.CATEGORY, "one value" if len(counts) == 1 else f"{len(counts)} values"

    # Times and fractions are measurements. Whole numbers are too, unless they are IDs or codes.
    is_whole = is_number(kind) and _whole_share(values) >= NEARLY_ALL
    if is_ordered(kind) and not is_whole:
        return Role.DRAWN, "a number" if is_number(kind) else "a date or time"
    if _named_like_id(named, counts, is_whole):
        return Role.PARENT, "named like an ID"
    if is_whole:
        if _looks_like_id(as_numbers(values), counts, table_rows):
            return Role.PARENT, "looks like an ID"
        if not (named.is_id or named.ends_in_code or _are_codes(as_numbers(values))):
            return Role.DRAWN, "a number"

    if reason := _why_no_category(named, values, distinct, counts):
        return Role.PARENT, reason
    return Role.CATEGORY, f"{len(counts)} {'codes' if is_whole else 'values'}"


def _why_no_category(
    named: ColumnName, values: pa.Array, distinct: pa.Array, counts: Ints
) -> str | None:
    """Why many texts or codes are no categories, or None if they are."""
    # A filler such as "unknown" would hide what the other values are like.
    is_specific = counts < FILLER_SHARE * len(values)
    specific_counts = counts[is_specific]
    if _is_long(values):
        return "an ID or free text"
    if len(specific_counts) > ENOUGH_ROWS and _is_long(distinct.filter(is_specific)):
        return "an ID or free text"
    if _mostly_distinct(counts, share=0.5) or _mostly_distinct(specific_counts, share=0.8):
        return "an ID or free text"
    if _looks_like_names(named, distinct, specific_counts):
        return "names"
    if _few_rows_each(specific_counts):
        return "a key with a few rows each"
    return None


def _with_entities(columns: list[Column], sample: pa.Table) -> list[Column]:
    """Two many-valued columns that map one to one, as a card and its address do, name someone."""
    label_patterns = {
        column.name: _pattern(sample[column.name])
        for column in columns
        if column.role is not Role.DRAWN and is_scalar(sample[column.name].type)
    }
    if not any(label_patterns.values()):
        return columns

    # Drawn whole numbers may be keys too.
    patterns = dict(label_patterns)
    for column in columns:
        cells = sample[column.name]
        is_drawn_number = column.role is Role.DRAWN and is_number(cells.type)
        if is_drawn_number and _whole_share(cells[:HEAD_ROWS]) == 1:
            patterns[column.name] = _pattern(cells)
    names_by_pattern = defaultdict(list)
    for name, pattern in patterns.items():
        names_by_pattern[pattern].append(name)

    def decide(column: Column) -> Column:
        pattern = patterns.get(column.name)
        if not pattern or not column.feature or column.chosen:
            return column
        twins = names_by_pattern[pattern]
        others = [name for name in twins if name != column.name]
        # Two measurements may map one to one too, so a drawn column counts only beside a label.
        has_label = any(name in label_patterns for name in twins)
        if not others or not has_label:
            return column
        return replace(column, role=Role.PARENT, reason=f"an entity, with {others[0]!r}")

    return [decide(column) for column in columns]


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
    """Whether values have few rows each, as accounts do. Some city codes are very common."""
    effective_values = _effective_values(counts)
    if effective_values <= MOST_CODES:
        return False
    rows_each = counts.sum() / effective_values
    is_even = effective_values > 0.7 * len(counts)
    return bool(rows_each < (ROWS_PER_CODE if is_even else ROWS_PER_ENTITY))


def _named_like_id(named: ColumnName, counts: Ints, is_whole: bool) -> bool:
    rows_each = counts.sum() / len(counts)
    if named.is_id:
        # An ID that many rows share, such as a store's, is a category, unless it is a person's.
        is_code = len(counts) <= MOST_CODES and rows_each >= ROWS_PER_CODE
        is_place_or_kind = named.mentions_place_or_kind and rows_each > 2
        return named.mentions_person or not (is_code or is_place_or_kind)
    if named.ends_in_number and rows_each < 2:
        return True
    # A number that is called just "user" is one's key. A count of users would be in the plural.
    return named.is_personal and len(counts) > (MOST_CODES if is_whole else ENOUGH_ROWS)


def _looks_like_names(named: ColumnName, distinct: pa.Array, counts: Ints) -> bool:
    """Text with many values, which its name or its shape shows to be names or addresses."""
    if not is_text(distinct.type) or len(counts) <= ENOUGH_ROWS:
        return False
    rows_each = counts.sum() / _effective_values(counts)
    if rows_each >= ROWS_PER_CODE:
        return False
    if named.ends_in_name:
        return True
    has_name_shape = pc.match_substring_regex(distinct[:SHAPED_VALUES], _NAME_SHAPE)
    return bool(pc.mean(has_name_shape).as_py() > MOSTLY_NAMES)


def _is_long(values: pa.Array, longest: int = LONGEST_CATEGORY) -> bool:
    return is_text(values.type) and pc.mean(pc.binary_length(values)).as_py() > longest


def _whole_share(values: pa.Array | pa.ChunkedArray) -> float:
    if pa.types.is_integer(values.type):
        return 1.0
    numbers = as_numbers(values)
    fractions = np.count_nonzero(np.floor(numbers) < numbers)
    return 1 - fractions / max(len(numbers), 1)


def _ends_in_any_digit(numbers: Floats) -> bool:
    """Whether no last digit prevails, as 0 does among round amounts."""
    rows_by_last_digit = np.bincount((numbers % 10).astype(np.int64))
    return bool(rows_by_last_digit.max() < len(numbers) / 4)


def _are_codes(numbers: Floats) -> bool:
    """Whether whole numbers repeat as those that name things do, such as postcodes."""
    distinct, counts = np.unique(numbers, return_counts=True)
    low = distinct[0]
    high = distinct[-1]
    if low < LEAST_LONG_CODE or high > 2**53 or len(distinct) < ENOUGH_ROWS:
        return False
    if len(f"{low:.0f}") != len(f"{high:.0f}"):
        return False
    typical_count = np.median(np.repeat(counts, counts))  # of the value that a row has
    if typical_count == 1:
        return False

    # An amount repeats about as often as it is one step from another. Codes repeat far more often.
    equal_pairs = (counts * (counts - 1)).sum()
    steps = np.diff(np.rint(distinct)).astype(np.int64)
    is_one_step = steps == np.gcd.reduce(steps)
    adjacent_pairs = (counts[1:] * counts[:-1])[is_one_step].sum()
    many_repeat = (counts > 1).mean() > 0.25
    repeats_far_more = equal_pairs > 4 * adjacent_pairs + ENOUGH_ROWS
    return bool(many_repeat and repeats_far_more and _ends_in_any_digit(numbers))


def _looks_like_id(numbers: Floats, counts: Ints, table_rows: int) -> bool:
    """Whole numbers that count the rows, or that are too long to measure anything."""
    low = float(numbers.min())
    high = float(numbers.max())
    if len(counts) < ENOUGH_ROWS or not np.isfinite(high - low):
        return False
    is_unique = len(counts) == len(numbers)

    # So many digits, and nearly always as many, are a card's or a phone's, unless they tell time.
    rows_by_digits = np.bincount(np.log10(np.maximum(numbers, 1)).astype(np.int64) + 1)
    usual_digits = rows_by_digits.argmax()
    is_one_length = rows_by_digits.max() >= NEARLY_ALL * len(numbers)
    tells_time = any(first <= low and high <= last for first, last in TIME_RANGES)
    is_long = usual_digits >= LEAST_ID_DIGITS and is_one_length and not tells_time
    if is_long and (is_unique or high > 2**53 or _ends_in_any_digit(numbers)):
        return True

    if not is_unique:
        return False
    counts_the_rows = high - low < 1.2 * table_rows
    is_huge = max(-low, high) >= 10**15
    is_serial = low >= LEAST_LONG_CODE and bool(np.all(numbers[1:] > numbers[:-1]))
    return counts_the_rows or is_huge or is_serial
