"""What happens to each column in new rows: inferred from its values, or set by the user."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqfro.columns.names import ColumnName
from lvqfro.errors import InputError, find_column
from lvqfro.table.blocks import Mapper
from lvqfro.table.survey import Survey
from lvqfro.table.values import (
    as_integers,
    as_numbers,
    is_number,
    is_ordered,
    is_scalar,
    is_text,
    is_time,
    plain,
    whole,
)

ENOUGH_ROWS = 20  # to tell an ID from a column whose values just happen to differ
MOST_CATEGORIES = 1_000
LONGEST_CATEGORY, LONGEST_ANSWER = 60, 1_000  # mean bytes; the second where there are few values
# An ID with so few values, and so many rows for each, is a code such as a store's.
SHARED_CODES, ROWS_PER_SHARED_CODE = 100, 20
ROWS_PER_KEY, KEY = 12, "a key with a few rows each"
CHOSEN, BOOKKEEPING = "set by you", "named like an index, a group or a sample weight"

_NAME_SHAPE = r"^\pL[\pL.'-]*,?( \pL[\pL.'-]*){1,3}$|@"


class Role(StrEnum):
    DRAWN = "drawn"  # a new value inside the rule's safety interval
    CATEGORY = "category"  # a crisp term of the rule
    PARENT = "parent"  # copied from the parent, and left out of the rules
    EMPTY = "empty"  # empty in new rows
    DROP = "drop"  # left out of the output


Roles = dict[str, tuple[Role, str]]  # by column: its role, and the reason for it


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    reason: str


def decide_roles(survey: Survey, chosen: Roles, terms: int, threads: Mapper) -> list[Column]:
    """Every column but the target, with the chosen role or else an inferred one."""

    def decide(name: str) -> Column:
        cells = whole(survey.sample[name])
        role, reason = chosen.get(name) or infer_role(name, cells, survey.table_rows, terms)
        return Column(name, role, reason)

    names = [name for name in survey.sample.column_names if name != survey.classes.target]
    return list(threads(decide, names))


def parse_roles(entries: Sequence[str], schema: pa.Schema, target: str) -> Roles:
    """The roles that a user wrote as NAME=ROLE."""
    roles = {}
    for entry in entries:
        name, _, word = (part.strip() for part in entry.rpartition("="))
        if not name:
            raise InputError(f"Write {entry!r} as NAME=ROLE. The roles are {', '.join(Role)}.")
        if word not in set(Role):
            raise InputError(f"There is no role {word!r}. The roles are {', '.join(Role)}.")
        field, role = schema.field(find_column(name, schema.names)), Role(word)
        if (role is Role.DRAWN and not is_ordered(field.type)) or (
            role is Role.CATEGORY and not is_scalar(field.type)
        ):
            raise InputError(f"Column {name!r} holds {field.type}, so its role cannot be {role}.")
        if role is Role.EMPTY and not field.nullable:
            raise InputError(f"Column {name!r} allows no nulls, so it cannot be emptied.")
        roles[field.name] = role, CHOSEN
    if target in roles:
        raise InputError(f"{target!r} is the target, so it cannot have another role.")
    return roles


def infer_role(name: str, sample: pa.Array, table_rows: int, terms: int) -> tuple[Role, str]:
    """A column's role and the reason for it, from its name and its sampled cells."""
    kind = sample.type
    if not is_scalar(kind):
        return Role.PARENT, "no values" if kind == pa.null() else "nested or binary values"
    named = ColumnName(name)
    if named.is_bookkeeping and not (is_text(kind) and _few(sample, terms)):
        return Role.PARENT, BOOKKEEPING
    # Most measurements show in their first cells, which spares hashing all the rest.
    head = plain(sample[:256]).drop_null()
    if pa.types.is_floating(kind) and len(pc.unique(head)) > terms and not _whole(head):
        return Role.DRAWN, "a number"
    values = plain(sample).drop_null()
    distinct = len(pc.unique(values))
    if not distinct:
        return Role.PARENT, "no values"
    if _is_long(values, LONGEST_ANSWER):
        return Role.PARENT, "an ID or free text"
    if distinct <= terms and (is_ordered(kind) or distinct < max(len(values), 3)):
        return Role.CATEGORY, "one value" if distinct == 1 else f"{distinct} values"
    if named.is_id or (named.ends_in_number and distinct > len(values) / 2):
        return Role.PARENT, "named like an ID"
    if is_ordered(kind) and not (is_number(kind) and _whole(values) and _are_codes(named, values)):
        if distinct == len(values) and _looks_like_id(values, table_rows):
            return Role.PARENT, "looks like an ID"
        return Role.DRAWN, "a number" if is_number(kind) else "a date or time"
    if distinct > min(MOST_CATEGORIES, max(len(values) / 2, ENOUGH_ROWS)) or _is_long(values):
        return Role.PARENT, "an ID or free text"
    if _names_people(named, values, distinct):
        return Role.PARENT, "names"
    if distinct > max(SHARED_CODES, table_rows / ROWS_PER_KEY) and _evenly_repeated(values):
        return Role.PARENT, KEY
    return Role.CATEGORY, f"{distinct} {'codes' if is_ordered(kind) else 'values'}"


def is_identity(column: Column, sample: pa.Array) -> bool:
    """Whether a copied column says whose row it is, unlike a code that many rows share."""
    if not is_scalar(sample.type):
        return bool(sample.type != pa.null())
    values, named = plain(sample).drop_null(), ColumnName(column.name)
    if not len(values) or is_time(values.type) or (is_number(values.type) and not _whole(values)):
        return False
    distinct = len(pc.unique(values))
    named_by_user = column.reason == CHOSEN and is_text(values.type) and distinct > ENOUGH_ROWS
    if column.reason == KEY or (named_by_user and len(values) < ROWS_PER_SHARED_CODE * distinct):
        return True
    if named.is_id:
        few = distinct <= SHARED_CODES and len(values) >= ROWS_PER_SHARED_CODE * distinct
        few |= named.mentions_place_or_kind and distinct < len(values) / 2
        return not few or named.mentions_person
    return distinct > len(values) / 2 or _is_long(values) or _names_people(named, values, distinct)


def feature_columns(
    columns: Sequence[Column], sample: pa.Table, apart: Collection[str | None]
) -> list[Column]:
    """The columns that a model may learn from, but for those `apart`."""

    def is_feature(column: Column) -> bool:
        if column.role is not Role.PARENT:
            return column.role in (Role.DRAWN, Role.CATEGORY)
        # Codes with many values count, although new rows only copy them.
        cells = whole(sample[column.name])
        usable = is_scalar(cells.type) and column.reason not in (CHOSEN, BOOKKEEPING)
        return usable and not is_identity(column, cells)

    return [column for column in columns if column.name not in apart and is_feature(column)]


def _is_long(values: pa.Array, longest: int = LONGEST_CATEGORY) -> bool:
    return is_text(values.type) and pc.mean(pc.binary_length(values)).as_py() > longest


def _names_people(named: ColumnName, values: pa.Array, distinct: int) -> bool:
    """Text with many values, which its name or its shape shows to be names or addresses."""
    if not is_text(values.type) or distinct <= ENOUGH_ROWS:
        return False
    if named.is_personal:
        return True
    shaped = pc.mean(pc.match_substring_regex(values[:1000], _NAME_SHAPE)).as_py() > 0.8
    return len(values) < ROWS_PER_SHARED_CODE * distinct and (shaped or named.ends_in_name)


def _are_codes(named: ColumnName, values: pa.Array) -> bool:
    """Whether whole numbers name things, as postcodes do, by their name or by their repeats."""
    if named.ends_in_code:
        return True
    numbers, counts = np.unique(as_numbers(values), return_counts=True)
    same_length = numbers[0] >= 1000 and len(f"{numbers[0]:.0f}") == len(f"{numbers[-1]:.0f}")
    if not same_length or len(numbers) < ENOUGH_ROWS or numbers[-1] > 2**53:
        return False
    # An amount repeats about as often as it is one step from another. Codes repeat far more often,
    # and unlike round amounts they end in any digit.
    equal = np.median(np.repeat(counts, counts)) > 1 and (counts * (counts - 1)).sum()
    steps = np.diff(numbers).astype(np.int64)
    adjacent = (counts[1:] * counts[:-1])[steps == np.gcd.reduce(steps)].sum()
    any_digit = np.bincount((numbers % 10).astype(np.int64), counts).max() < counts.sum() / 4
    return bool(any_digit and (counts > 1).mean() > 0.25 and equal > 4 * adjacent + ENOUGH_ROWS)


def _evenly_repeated(values: pa.Array) -> bool:
    """As account numbers are. Codes such as a city's have some very common values."""
    counts = pc.value_counts(values).field("counts").to_numpy()
    return bool(counts.max() <= 4 * counts.mean() + 10)


def _few(sample: pa.Array, terms: int) -> bool:
    return len(pc.unique(plain(sample))) <= terms


def _whole(values: pa.Array) -> bool:
    return bool(
        pa.types.is_integer(values.type) or pc.all(pc.equal(pc.floor(values), values)).as_py()
    )


def _looks_like_id(distinct: pa.Array, table_rows: int) -> bool:
    """Whole numbers, all different, that count the rows or are too long to measure anything."""
    if len(distinct) < ENOUGH_ROWS or not is_number(distinct.type) or not _whole(distinct):
        return False
    numbers = as_integers(distinct).to_numpy(zero_copy_only=False)
    low, high = int(numbers.min()), int(numbers.max())
    if pa.types.is_floating(distinct.type):
        return high - low < table_rows
    # So many digits, and always as many, are a number such as a passport's, unless they count time.
    epoch = any(9 * 10**n <= low and high <= 22 * 10**n for n in (8, 11))
    if low >= 10**7 and len(str(low)) == len(str(high)) and not epoch:
        return True
    rising = bool(np.all(numbers[1:] > numbers[:-1]))
    return high - low < 1.2 * table_rows or max(-low, high) >= 10**15 or (rising and low >= 1000)
