"""What happens to each column in new rows, and whether a model may learn from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import pyarrow as pa

from lvqfro.errors import InputError, find_column
from lvqfro.table.values import is_ordered, is_scalar


class Role(StrEnum):
    DRAWN = "drawn"  # a new value inside the rule's safety interval
    CATEGORY = "category"  # a crisp term of the rule
    PARENT = "parent"  # no feature: copied from a real row of the new row's own class
    EMPTY = "empty"  # empty in new rows
    DROP = "drop"  # left out of the output


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    reason: str  # for people to read
    chosen: bool = field(default=False, kw_only=True)  # whether the user gave the role

    @property
    def feature(self) -> bool:
        """Whether a model may learn from it."""
        return self.role in (Role.DRAWN, Role.CATEGORY)


def parse_roles(entries: Sequence[str], schema: pa.Schema, target: str) -> list[Column]:
    """The roles that a user wrote as NAME=ROLE."""
    columns = {}
    for entry in entries:
        name, _, word = entry.rpartition("=")
        name = name.strip()
        word = word.strip()
        if not name:
            raise InputError(f"Write {entry!r} as NAME=ROLE. The roles are {', '.join(Role)}.")
        if word not in set(Role):
            raise InputError(f"There is no role {word!r}. The roles are {', '.join(Role)}.")
        column = schema.field(find_column(name, schema.names))
        role = Role(word)
        if not _suits(role, column.type):
            raise InputError(f"Column {name!r} holds {column.type}, so its role cannot be {role}.")
        if role is Role.EMPTY and not column.nullable:
            raise InputError(f"Column {name!r} allows no nulls, so it cannot be emptied.")
        columns[column.name] = Column(column.name, role, "set by you", chosen=True)
    if target in columns:
        raise InputError(f"{target!r} is the target, so it cannot have another role.")
    return list(columns.values())


def _suits(role: Role, kind: pa.DataType) -> bool:
    if role is Role.DRAWN:
        return is_ordered(kind)
    if role is Role.CATEGORY:
        return is_scalar(kind)
    return True


def feature_columns(columns: Sequence[Column], apart: Collection[str | None] = ()) -> list[Column]:
    """The columns that a model may learn from, but for those `apart`."""
    return [column for column in columns if column.feature and column.name not in apart]
