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
        name, _, word = (part.strip() for part in entry.rpartition("="))
        if not name:
            raise InputError(f"Write {entry!r} as NAME=ROLE. The roles are {', '.join(Role)}.")
        if word not in set(Role):
            raise InputError(f"There is no role {word!r}. The roles are {', '.join(Role)}.")
        found = schema.field(find_column(name, schema.names))
        role = Role(word)
        if (role is Role.DRAWN and not is_ordered(found.type)) or (
            role is Role.CATEGORY and not is_scalar(found.type)
        ):
            raise InputError(f"Column {name!r} holds {found.type}, so its role cannot be {role}.")
        if role is Role.EMPTY and not found.nullable:
            raise InputError(f"Column {name!r} allows no nulls, so it cannot be emptied.")
        columns[found.name] = Column(found.name, role, "set by you", chosen=True)
    if target in columns:
        raise InputError(f"{target!r} is the target, so it cannot have another role.")
    return list(columns.values())


def feature_columns(columns: Sequence[Column], apart: Collection[str | None] = ()) -> list[Column]:
    """The columns that a model may learn from, but for those `apart`."""
    return [column for column in columns if column.feature and column.name not in apart]
