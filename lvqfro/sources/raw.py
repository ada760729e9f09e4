"""What a reader is given, and what it yields: rows whose types are not all decided yet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError, quoted
from lvqfro.settings import Limits, Settings
from lvqfro.sources.files import BLOCK_BYTES
from lvqfro.table.batches import rebatch
from lvqfro.table.blocks import batch_rows
from lvqfro.table.columns.roles import Role, parse_roles

SHOWN_CHARACTERS = 40  # of a cell, in a message
SHOWN_COLUMNS = 10


class Holds(Enum):
    """What a column of strings may turn out to be."""

    ANYTHING = auto()  # cells as people type them; an empty one is null
    TEXT = auto()  # likewise, but declared to be text
    TEXT_OR_DATES = auto()  # from a format that has numbers, but no dates
    DECIMALS = auto()  # a database's exact numbers


class Origin(NamedTuple):
    """The file or query that some rows come from."""

    name: str  # for messages
    reading: Mapping[str, Any]  # the reader's decisions, for the manifest
    undecided: Mapping[str, Holds] = {}  # the string columns whose type is to be inferred

    def batches(self, schema: pa.Schema, tables: Iterable[pa.Table]) -> Iterator["RawBatch"]:
        """The rows in bounded batches, numbered from 1. Without rows, one empty batch."""
        first = 1
        for table in rebatch(tables, batch_rows(len(schema))):
            yield RawBatch(self, table, np.arange(first, first + len(table)))
            first += len(table)
        if first == 1:
            yield RawBatch(self, schema.empty_table(), np.arange(0))


class RawBatch(NamedTuple):
    origin: Origin
    table: pa.Table
    numbers: np.ndarray  # of each row, as the user's editor counts them


class Cell(NamedTuple):
    file: str
    row: int
    column: str
    value: str

    def __str__(self) -> str:
        shown = self.value
        if len(shown) > SHOWN_CHARACTERS:
            shown = shown[:SHOWN_CHARACTERS] + "…"
        return f"{self.file}, row {self.row}, column {self.column!r} holds {shown!r}"


def check_width(source: str, columns: int, limits: Limits) -> None:
    if columns > limits.max_columns:
        raise InputError(
            f"{source} has {columns:,} columns, over the limit of {limits.max_columns:,}. "
            "Remove some, or raise max_columns."
        )


def refuse_repeated_names(source: str, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has several columns named {repeated[0]!r}. Rename all but one.")


def dropped_columns(schema: pa.Schema, settings: Settings) -> set[str]:
    """The columns that the user leaves out of the output."""
    roles = parse_roles(settings.roles, schema, "")
    return {column.name for column in roles if column.role is Role.DROP}


def longest_row(limits: Limits) -> int:
    """How many characters of an unfinished row a reader holds before it gives up."""
    return 4 * limits.max_cell_bytes + BLOCK_BYTES


def too_large(place: str, limits: Limits) -> InputError:
    return InputError(
        f"{place} is over the limit of {limits.max_cell_bytes:,} bytes for a cell. "
        "Shorten it, or raise max_cell_bytes."
    )


def common_schema(schemas: Mapping[str, pa.Schema], promotion: str = "default") -> pa.Schema:
    """The schema of files that form one table. A column of nulls takes the others' type."""
    first, *others = schemas
    common = schemas[first]
    for name in others:
        schema = schemas[name]
        if unshared := sorted(set(common.names) ^ set(schema.names)):
            raise InputError(
                f"{name} and {first} have different columns: only one has "
                f"{quoted(unshared[:SHOWN_COLUMNS])}. Read files of one table at a time."
            )
        common = unify(f"{name} and {first}", [common, schema], promotion)
    return common


def unify(sources: str, schemas: list[pa.Schema], promotion: str) -> pa.Schema:
    try:
        return pa.unify_schemas(schemas, promote_options=promotion)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(
            f"{sources} have different types. Give each column one type. {error}"
        ) from None
